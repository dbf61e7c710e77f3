"""Training sets that are some of a user's N real rows, and are tested on all or on the others."""

from collections.abc import Callable
from copy import copy
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ridgesim.model.rows import Rows
from ridgesim.numerics import linalg
from ridgesim.numerics.floats import Array, Indices
from ridgesim.sampler.labelled_rows import LabelledRows, RowsBehindStandIns
from ridgesim.sampler.pool_features import Features, blocks_of
from ridgesim.sampler.training_set import Metric, RoundOff, TrainingSet


class Target(NamedTuple):
    """The labels of all N rows, as scores·b + residuals.

    `b` is (rank, outputs), and `residuals` is (N, outputs). A linear signal leaves no residuals.
    """

    b: Array
    residuals: Array


class Pool:
    """The N rows, with their features and labels. The `design` says which of them test a fit.

    If it `gives_predictions`, each metric also says how to read a fit at those rows.
    """

    gives_predictions = False

    def __init__(self, features: Features, target: Target, design: Rows) -> None:
        self.features = features
        self.population = features.population
        self.target = target
        self.design = design
        self.beta = features.coefficients(target.b)

    def giving_predictions(self) -> "Pool":
        """Return the same pool, for fits whose prediction at each test row is wanted."""
        pool = copy(self)
        pool.gives_predictions = True
        return pool

    def labels(self, rows: Indices | slice) -> Array:
        """Return the labels of some rows, (outputs, rows)."""
        return (self.population.scores[rows] @ self.target.b + self.target.residuals[rows]).T

    @cached_property
    def all_labels(self) -> Array:
        """The labels of all N rows, (outputs, N)."""
        return np.ascontiguousarray(self.labels(slice(None)))

    def tested(self, untested: Indices) -> Indices:
        """Return the numbers of all the other rows."""
        return np.delete(np.arange(self.population.size), untested)

    def training_set(self, rows: Indices, noise: Array | None) -> TrainingSet:
        """Return the rows as they are, for a fit with no intercept."""
        x = self.features.at(rows)
        untested = self.design.untested(rows)
        _, metric = self.test_rows(untested, lambda: self.moments(untested))
        round_off = RoundOff(self.features.round_off, self.features.deviations(x))
        return TrainingSet(x, self.beta, metric, round_off, noise, self.unexplained(rows))

    def test_rows(
        self, untested: Indices, their_moments: Callable[[], Array]
    ) -> tuple[Array, Metric]:
        """Return the test rows' column of ones and their metric, with no intercept yet.

        Where the test rows are many, a few rows with the same second moments stand in for them.
        Those moments are the whole table's less the `untested` rows', which is quick, and is safe
        as most rows remain.
        """
        size, rank = self.population.scores.shape
        tests = size - len(untested)
        if not self.features.follow_scores or tests <= max(len(untested), 2 * rank):
            return self._every_test_row(untested)

        stand_ins = linalg.semidefinite_root((self._whole_moments - their_moments()) / tests)
        rows = None
        if self.gives_predictions:
            tested = self.tested(untested)
            rows = RowsBehindStandIns.of(self.population, tested, stand_ins[:, : 1 + rank])
            if rows is None:
                return self._every_test_row(untested)

        scores = stand_ins[:, 1 : 1 + rank]
        offset = (stand_ins[:, 1 + rank :] * self._residual_units).T
        return stand_ins[:, 0], Metric(self.features.of_scores(scores), offset, rows=rows)

    def _every_test_row(self, untested: Indices) -> tuple[Array, Metric]:
        """Return the same with no stand-ins."""
        tested = self.tested(untested)
        weight = len(tested) ** -0.5
        root = self.features.at(tested) * weight
        rows = LabelledRows(self.population, tested) if self.gives_predictions else None
        metric = Metric(root, self.unexplained(tested) * weight, rows=rows)
        return np.full(len(tested), weight), metric

    def unexplained(self, rows: Indices) -> Array:
        """Return the target's residuals at some rows, as (outputs, rows) in C order."""
        return np.ascontiguousarray(self.target.residuals.take(rows, axis=0).T)

    def moments(self, rows: Indices) -> Array:
        """Return the Gram matrix of a column of ones, the scores and the residuals."""
        rows = np.sort(rows)  # They are then read in the order in which they are stored.
        residuals = self.unexplained(rows) / self._residual_units[:, None]
        columns = np.hstack([np.ones((len(rows), 1)), self.population.scores[rows], residuals.T])
        return columns.T @ columns

    @cached_property
    def _whole_moments(self) -> Array:
        blocks = blocks_of(self.population.size)
        return sum(map(self.moments, blocks[1:]), self.moments(blocks[0]))

    @cached_property
    def _residual_units(self) -> Array:
        """Each output's root mean square residual, so that all columns of the moments are alike."""
        units = linalg.column_norms(self.target.residuals) / self.population.size**0.5
        return np.where(units > 0, units, 1)
