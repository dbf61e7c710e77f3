"""The real rows that test a classifier."""

from dataclasses import dataclass

from ridgesim.model.population import Population
from ridgesim.numerics.floats import Array, Indices


@dataclass(frozen=True)
class LabelledRows:
    """Some `rows` of a population, and where they stand among the entries of a test residual.

    Attributes
    ----------
    places
        The entries that are these rows, if not all are. Each is weighed by 1/√rows.
    mean_label
        (outputs,), the mean training label, which a fit with an intercept adds to its predictions.
    """

    population: Population
    rows: Indices
    places: Indices | None = None
    mean_label: Array | None = None

    def predictions(self, weighted: Array) -> Array:
        """Turn a fit's weighted values into labels: (outputs, points, tests) → (…, rows)."""
        at_rows = weighted if self.places is None else weighted[..., self.places]
        found = at_rows * len(self.rows) ** 0.5
        return found if self.mean_label is None else found + self.mean_label[:, None, None]

    def error_rate(self, predictions: Array) -> Array:
        """Return the share of wrong classes: (outputs, points, rows) → (points,)."""
        return self.population.classes.are_wrong(predictions, self.rows).mean(axis=-1)
