"""The coordinates in which a user's real rows are fitted."""

from abc import ABC, abstractmethod
from copy import copy
from functools import cached_property
from typing import Self

import numpy as np

from ridgesim.errors import InputError
from ridgesim.model.data import Data
from ridgesim.model.decompose import median_of_nonzero, probed_rows, varies_within
from ridgesim.model.eigenbasis import ROTATION_NOISE
from ridgesim.model.population import Population
from ridgesim.numerics import linalg
from ridgesim.numerics.floats import EPS, Array, Indices, first

BLOCK_ROWS = 4096
"""A pass over all N rows takes so many at a time, so that it needs no copy of the table."""
ABOVE_ROUNDING = 10
"""A table's rounding is measured on some of its rows, and allowed for so many times over."""
SCORES_ERROR = 1e-9
"""Scores may stand in for a table's entries if they give each one to this share of its column's
typical spread. That keeps a risk well within 1e-7."""
FARTHEST = 1e9
"""A row so many typical spreads out leaves the others seven digits, once it is in the mean."""


def blocks_of(size: int) -> list[Indices]:
    """Split the numbers of so many rows into blocks."""
    return np.array_split(np.arange(size), max(1, size // BLOCK_ROWS))


class Features(ABC):
    """The coordinates in which a population's rows are fitted.

    Attributes
    ----------
    root
        What turns a row's scores into its features: (rank, columns), or (rank,) if it is diagonal.
    round_off
        The share of a column's deviation by which an entry may be off.
    follow_scores
        Whether the features of every row are its scores times that root.
    least_deviations
        The least that `deviations` gives on any rows.
    users_units
        What a difference of 1 in each of the user's columns is in these features.
    """

    population: Population
    root: Array
    round_off: float
    follow_scores = True
    least_deviations: Array = np.zeros(1)
    users_units: Array = np.ones(1)

    @cached_property
    def table_deviations(self) -> Array:
        """Each column's standard deviation over all N rows, (columns,)."""
        return self.root if self.root.ndim == 1 else linalg.column_norms(self.root)

    def of_scores(self, scores: Array) -> Array:
        """Turn scores into features: (…, rank) → (…, columns)."""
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
        self.least_deviations = self.root

    def at(self, rows: Indices) -> Array:
        return self.of_scores(self.population.scores[rows])

    def coefficients(self, b: Array) -> Array:
        return b.T / self.root

    def deviations(self, x: Array) -> Array:
        return self.root


class TableColumns(Features):
    """A table's own columns, in which a constant or a dependency among them is exact."""

    def __init__(self, table: Data) -> None:
        """Find each column's centre and unit over all N rows."""
        self.population = self.table = table
        self.root = table.factors.root
        self._blocks = blocks_of(table.size)
        self._probed = probed_rows(table.size)

        # A large mean has too few digits left for the spread, so it is held in two parts.
        features = table.features
        self._medians = np.median(features[self._probed].astype(float), axis=0)
        sums = [(features[block] - self._medians).sum(axis=0) for block in self._blocks]
        self._median_to_mean = np.sum(sums, axis=0) / table.size

        # A column that is constant in the whole table gets an infinite unit, and so is 0.
        is_constant = varies_within(features, EPS)
        self.units = np.where(is_constant, np.inf, self._spreads() if table.standardize else 1)
        self.users_units = np.where(is_constant, 1, 1 / self.units)
        self.round_off = max(ROTATION_NOISE, ABOVE_ROUNDING * self._dropped_share())

    def _centred(self, rows: Indices) -> Array:
        centred = self._copied(rows)
        centred -= self._medians
        centred -= self._median_to_mean
        return centred

    def _copied(self, rows: Indices) -> Array:
        """Return some rows in float64. `take` is up to three times as quick as indexing."""
        return self.table.features.take(rows, axis=0).astype(float, copy=False)

    def _spreads(self) -> Array:
        """Return each column's standard deviation over all N rows."""
        norms = np.array([linalg.column_norms(self._centred(block)) for block in self._blocks])
        return linalg.column_norms(norms) / self.table.size**0.5

    def _typical_spreads(self) -> Array:
        """Return how far each column's entries usually are from its median, if they are off it."""
        distances = np.abs(self.table.features[self._probed] - self._medians) / self.units
        return median_of_nonzero(distances, self.table_deviations)

    def match_scores(self) -> bool:
        """Say whether the scores give back every entry.

        They do not if the table's rank left out some rounding, or if a value is so far from the
        others that their own digits were lost beside it.
        """
        allowed = SCORES_ERROR * self._typical_spreads()
        return all(
            (np.abs(self.at(block) - self.of_scores(self.table.scores[block])) <= allowed).all()
            for block in self._blocks
        )

    def without_scores(self) -> Self:
        """Return these columns for a table whose scores do not match, and so are never used.

        They are centred on the medians, as a far outlier in the mean would cost the others their
        digits. A fit with an intercept does not depend on the centre.
        """
        columns = copy(self)
        columns.follow_scores = False
        columns._median_to_mean = np.zeros_like(self._medians)
        columns._refuse_far_rows()
        return columns

    def _refuse_far_rows(self) -> None:
        """Refuse a row that makes two columns equal to within rounding, once they are centred."""
        limits = FARTHEST * self._typical_spreads()
        for block in self._blocks:
            is_far = np.abs(self.at(block)) > limits
            row = first(is_far.sum(axis=1) > 1)
            if row is not None:
                column = np.argmax(is_far[row])
                value = self.table.features[block[row], column]
                raise InputError(
                    f"row {block[row] + 1} of the table has several values, such as {value:g} in "
                    f"column {column + 1}, that are over {FARTHEST:g} times farther out than their "
                    "columns' usual ones, so a fit would lose the other rows to rounding: remove "
                    "the row, or replace the values if they stand for missing ones"
                )

    def _dropped_share(self) -> float:
        """Measure the part of the columns that the table's rank leaves out as rounding."""
        rows = self._probed
        scores = self.table.scores[rows]
        dropped = self.differences(rows) - self.of_scores(scores - scores[0])
        deviations = self.table_deviations
        varies = deviations > 0
        shares = linalg.column_norms(dropped[:, varies]) / deviations[varies]
        return float(shares.max() / len(rows) ** 0.5)

    def at(self, rows: Indices) -> Array:
        features = self._centred(rows)
        features /= self.units
        return features

    def differences(self, rows: Indices) -> Array:
        """Subtract before anything is rounded, so that a constant column is exactly 0."""
        features = self._copied(rows)
        features -= features[0].copy()
        features /= self.units
        return features

    def coefficients(self, b: Array) -> Array:
        return b.T / np.sqrt(self.table.levels.values) @ self.table.basis.T

    def deviations(self, x: Array) -> Array:
        return linalg.column_norms(x) / len(x) ** 0.5
