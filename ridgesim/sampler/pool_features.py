"""The coordinates in which a user's real rows are fitted."""

from abc import ABC, abstractmethod

import numpy as np

from ridgesim.model.data import Data
from ridgesim.model.eigenbasis import ROTATION_NOISE
from ridgesim.model.population import Population
from ridgesim.numerics import linalg
from ridgesim.numerics.floats import Array, Indices

BLOCK_ROWS = 4096
"""A pass over all N rows takes so many at a time, so that it needs no copy of the table."""
PROBED_ROWS = 1000
ABOVE_ROUNDING = 10
"""A table's rounding is measured on about so many rows, and allowed for so many times over."""


class Features(ABC):
    """The coordinates in which a population's rows are fitted.

    Attributes
    ----------
    root
        What turns a row's scores into its features: (rank, columns), or (rank,) if it is diagonal.
    round_off
        The share of a column's deviation by which an entry may be off.
    """

    population: Population
    root: Array
    round_off: float

    def of_scores(self, scores: Array) -> Array:
        """(…, rank) → (…, columns)."""
        return scores * self.root if self.root.ndim == 1 else scores @ self.root

    @abstractmethod
    def at(self, rows: Indices) -> Array:
        """Return the features of some rows, (rows, columns). A table's are centred on all N."""

    def differences(self, rows: Indices) -> Array:
        """Return the features of some rows, less those of the first of them."""
        features = self.at(rows)
        return features - features[0]

    @abstractmethod
    def coefficients(self, b: Array) -> Array:
        """Return β as (outputs, columns), for a target that is scores·b."""

    @abstractmethod
    def deviations(self, x: Array) -> Array:
        """Return the size of each column against which round-off in these rows is judged."""


class PrincipalComponents(Features):
    """The coordinates along Σ's eigenvectors. There are never more of them than rows."""

    def __init__(self, population: Population, round_off: float = ROTATION_NOISE) -> None:
        self.population = population
        self.root = np.sqrt(population.levels.values)
        self.round_off = round_off

    def at(self, rows: Indices) -> Array:
        return self.of_scores(self.population.scores[rows])

    def coefficients(self, b: Array) -> Array:
        return b.T / self.root

    def deviations(self, x: Array) -> Array:
        return self.root


class TableColumns(Features):
    """A table's own columns, in which a constant or a dependency among them is exact."""

    def __init__(self, table: Data) -> None:
        self.population = self.table = table
        self.root = table.factors.root
        self.means = table.features.mean(axis=0, dtype=float)

        # A column that is constant in the whole table gets an infinite unit, and so is 0.
        is_constant = ~self.root.any(axis=0)
        self.units = np.where(is_constant, np.inf, self._spreads() if table.standardize else 1)
        self.round_off = max(ROTATION_NOISE, ABOVE_ROUNDING * self._dropped_share())

    def _spreads(self) -> Array:
        """Return each column's standard deviation over all N rows."""
        features = self.table.features
        blocks = np.array_split(features, max(1, len(features) // BLOCK_ROWS))
        norms = np.array([linalg.column_norms(block - self.means) for block in blocks])
        return linalg.column_norms(norms) / len(features) ** 0.5

    def _dropped_share(self) -> float:
        """Measure the part of the columns that the table's rank leaves out as rounding."""
        rows = np.arange(0, self.table.size, max(1, self.table.size // PROBED_ROWS))
        scores = self.table.scores[rows]
        dropped = self.differences(rows) - self.of_scores(scores - scores[0])
        deviations = linalg.column_norms(self.root)
        varies = deviations > 0
        shares = linalg.column_norms(dropped[:, varies]) / deviations[varies]
        return float(shares.max() / len(rows) ** 0.5)

    def at(self, rows: Indices) -> Array:
        return (self.table.features[rows] - self.means) / self.units

    def differences(self, rows: Indices) -> Array:
        """Subtract before anything is rounded, so that a constant column is exactly 0."""
        features = self.table.features[rows].astype(float, copy=False)
        return (features - features[0]) / self.units

    def coefficients(self, b: Array) -> Array:
        return b.T / np.sqrt(self.table.levels.values) @ self.table.basis.T

    def deviations(self, x: Array) -> Array:
        return linalg.column_norms(x) / len(x) ** 0.5
