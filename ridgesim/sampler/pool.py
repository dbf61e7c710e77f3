"""Training sets that are some of a user's N real rows, and are tested on all or on the others."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ridgesim.model.rows import Rows
from ridgesim.numerics import linalg
from ridgesim.numerics.floats import Array, Indices
from ridgesim.sampler.labelled_rows import LabelledRows, RowsBehindStandIns
from ridgesim.sampler.pool_features import BLOCK_ROWS, Features, blocks_of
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

    def training_set(self, rows: Indices, noise: Array | None) -> TrainingSet:
        """Return the rows as they are, for a fit with no intercept."""
        x = self.features.at(rows)
        untested = self.design.untested(rows)
        _, metric = self._test_rows(untested, lambda: self._moments(untested))
        round_off = RoundOff(self.features.round_off, self.features.deviations(x))
        return TrainingSet(x, self.beta, metric, round_off, noise, self._unexplained(rows))

    def centred_training_sets(
        self, rows: Indices, noise: Array | None
    ) -> Callable[[int], TrainingSet]:
        """Return what gives the first n rows, centred for a fit with an intercept. n must not fall.

        Rows are held as differences from the first of them, which centring then makes irrelevant.
        """
        x = self.features.differences(rows)
        [origin] = self.features.at(rows[:1])
        residuals = self._unexplained(rows)
        scatter = _GrowingScatter(x)
        moments = _GrowingSum(lambda start, stop: self._moments(rows[start:stop]))

        def first(n: int) -> TrainingSet:
            """Move the test rows to the same origin, and centre both on the first n rows."""
            untested = self.design.untested(rows[:n])
            constant, metric = self._test_rows(untested, lambda: moments.until(len(untested)))
            metric = replace(metric, root=metric.root - np.outer(constant, origin))
            if metric.rows:
                mean_label = np.ones(n) @ self.population.given_labels.take(rows[:n], axis=0) / n
                metric = replace(metric, rows=replace(metric.rows, mean_label=mean_label))
            first_noise = None if noise is None else noise[:, :n]
            data = TrainingSet(x[:n], self.beta, metric, None, first_noise, residuals[:, :n])
            if n > x.shape[1]:
                scatter.grow_to(n)
                data = data.centred(constant, scatter.means, scatter.gram)
            else:
                data = data.centred(constant)
            deviations = self.features.deviations(data.x)
            return replace(data, round_off=RoundOff(self.features.round_off, deviations))

        return first

    def _test_rows(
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
            tested = np.delete(np.arange(size), untested)
            rows = RowsBehindStandIns.of(self.population, tested, stand_ins[:, : 1 + rank])
            if rows is None:
                return self._every_test_row(untested)

        scores = stand_ins[:, 1 : 1 + rank]
        offset = (stand_ins[:, 1 + rank :] * self._residual_units).T
        return stand_ins[:, 0], Metric(self.features.of_scores(scores), offset, rows=rows)

    def _every_test_row(self, untested: Indices) -> tuple[Array, Metric]:
        """Return the same with no stand-ins."""
        tested = np.delete(np.arange(self.population.size), untested)
        weight = len(tested) ** -0.5
        root = self.features.at(tested) * weight
        rows = LabelledRows(self.population, tested) if self.gives_predictions else None
        metric = Metric(root, self._unexplained(tested) * weight, rows=rows)
        return np.full(len(tested), weight), metric

    def _unexplained(self, rows: Indices) -> Array:
        """Return the target's residuals at some rows, as (outputs, rows) in C order."""
        return np.ascontiguousarray(self.target.residuals.take(rows, axis=0).T)

    def _moments(self, rows: Indices) -> Array:
        """Return the Gram matrix of a column of ones, the scores and the residuals."""
        rows = np.sort(rows)  # They are then read in the order in which they are stored.
        residuals = self._unexplained(rows) / self._residual_units[:, None]
        columns = np.hstack([np.ones((len(rows), 1)), self.population.scores[rows], residuals.T])
        return columns.T @ columns

    @cached_property
    def _whole_moments(self) -> Array:
        blocks = blocks_of(self.population.size)
        return sum(map(self._moments, blocks[1:]), self._moments(blocks[0]))

    @cached_property
    def _residual_units(self) -> Array:
        """Each output's root mean square residual, so that all columns of the moments are alike."""
        units = linalg.column_norms(self.target.residuals) / self.population.size**0.5
        return np.where(units > 0, units, 1)


class _GrowingSum:
    """A sum over a trial's first n rows, which takes only the new rows as n grows."""

    def __init__(self, over_rows: Callable[[int, int], Array]) -> None:
        self._over_rows = over_rows
        self._rows = 0
        self._total = np.zeros(())

    def until(self, n: int) -> Array:
        assert n >= self._rows
        self._total = self._total + self._over_rows(self._rows, n)
        self._rows = n
        return self._total


class _GrowingScatter:
    """The means of a trial's first rows, and XᵀX about them, in a form in which nothing cancels."""

    def __init__(self, x: Array) -> None:
        self._x = x
        self._rows = 0
        self.means = np.zeros(x.shape[1])
        self.gram = np.zeros(())

    def grow_to(self, n: int) -> None:
        """Take in the rows up to the n-th, in blocks that stay in cache."""
        assert n >= self._rows
        for start in range(self._rows, n, BLOCK_ROWS):
            self._add(self._x[start : min(start + BLOCK_ROWS, n)])

    def _add(self, new: Array) -> None:
        """Add the new rows' own scatter, and what the move of the mean adds."""
        new_means = np.ones(len(new)) @ new / len(new)
        centred = new - new_means
        gap = new_means - self.means
        new_share = len(new) / (self._rows + len(new))

        self.gram = self.gram + centred.T @ centred + np.outer(gap, gap * self._rows * new_share)
        self.means = self.means + new_share * gap
        self._rows += len(new)
