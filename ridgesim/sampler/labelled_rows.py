"""The real rows that test a classifier, and how a fit's predictions at them are read."""

from dataclasses import dataclass

import numpy as np

from ridgesim.model.population import Population
from ridgesim.numerics import linalg
from ridgesim.numerics.floats import Array, Indices

STAND_IN_CONDITION = 1e3
"""Up to this condition number, stand-ins give predictions well within a tie between classes."""


@dataclass(frozen=True)
class LabelledRows:
    """Some `rows` of a population. A test residual has an entry for each, weighed by 1/√rows.

    `mean_label`, (outputs,), is the mean training label, which a fit with an intercept adds to its
    predictions.
    """

    population: Population
    rows: Indices
    mean_label: Array | None = None

    def predictions(self, fitted: Array) -> Array:
        """Turn a fit's weighted values into labels: (outputs, points, tests) → (…, rows)."""
        found = self._at_rows(fitted)
        return found if self.mean_label is None else found + self.mean_label[:, None, None]

    def _at_rows(self, fitted: Array) -> Array:
        return fitted * len(self.rows) ** 0.5

    def error_rate(self, predictions: Array) -> Array:
        """Return the share of wrong classes: (outputs, points, rows) → (points,)."""
        classes = self.population.classes
        # An intercept brings the labels' rounding. A narrow kernel's tiny predictions have none.
        least_size = 0 if self.mean_label is None else classes.label_size
        is_wrong = classes.nearest(predictions, least_size) != classes.of_rows[self.rows]
        return is_wrong.mean(axis=-1)


class RowsAmongAll(LabelledRows):
    """The same, where a test residual has an entry for each of the population's N rows."""

    def _at_rows(self, fitted: Array) -> Array:
        return super()._at_rows(fitted[..., self.rows])


@dataclass(frozen=True, kw_only=True)
class RowsBehindStandIns(LabelledRows):
    """The same, where a few rows with the same second moments stand in for them.

    Any linear fit is c₀ + scores·c. Its values at the stand-ins give those coefficients, and the
    coefficients give its value at each real row.

    Attributes
    ----------
    stand_ins
        (tests, 1 + rank), their column of ones and their scores.
    factor
        The lower Cholesky factor of those columns' Gram matrix.
    """

    stand_ins: Array
    factor: Array

    @classmethod
    def of(cls, population: Population, rows: Indices, stand_ins: Array) -> LabelledRows | None:
        """Return None if the coefficients would lose digits, as when the rows lack a direction."""
        factor, _, condition = linalg.conditioned_cholesky(stand_ins.T @ stand_ins)
        if condition > STAND_IN_CONDITION:
            return None
        return cls(population, rows, stand_ins=stand_ins, factor=factor)

    def _at_rows(self, fitted: Array) -> Array:
        fits = np.concatenate(fitted)  # (outputs·points, tests)
        coefficients = linalg.solve_cholesky(self.factor, fits @ self.stand_ins)
        at_every_row = coefficients[:, 1:] @ self.population.scores.T
        at_rows = at_every_row.take(self.rows, axis=1) + coefficients[:, :1]
        return at_rows.reshape(*fitted.shape[:-1], -1)
