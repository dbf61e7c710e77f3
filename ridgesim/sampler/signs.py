"""Giving a training set the components of a signal, in place of the β that it was drawn with.

A trial that is a mean over random signs has a target for each component. There may be far more of
those than rows. But any rotation of the components has the same mean, and after one, all but n of
them give y = 0 on these rows. No fit can learn those, so they become a floor under the risk.
"""

from abc import ABC, abstractmethod
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from ridgesim.numerics import linalg
from ridgesim.numerics.floats import Array
from ridgesim.sampler.training_set import Metric, TrainingSet

MOST_A_ROW = 3
"""With more components than this for each row, all but the first n are rotated."""


class Targets(ABC):
    """So many components of β, in the columns of the training sets that they are given to."""

    count: int

    @abstractmethod
    def combined(self, weights: Array) -> tuple[Array, Array | None]:
        """Return β and the metric's offset for some combinations: (targets, components)."""

    @abstractmethod
    def responses(self, x: Array) -> Array:
        """Return Xβ for each component: (components, rows)."""

    @abstractmethod
    def risks(self, metric: Metric) -> Array:
        """Return the risk of β̂ = 0 for each component."""

    def with_drawn_signs(self, data: TrainingSet, rng: Generator) -> TrainingSet:
        """Return the training set with one target, whose signs are drawn."""
        return self._given_to(data, self.signs(rng))

    def signs(self, rng: Generator) -> Array:
        """Draw a sign for each component: (1, components)."""
        return rng.choice([-1.0, 1.0], size=(1, self.count))

    def averaged(self, data: TrainingSet) -> TrainingSet:
        """Return the training set with targets whose biases add up to the mean over the signs."""
        rows = len(data.x)
        if self.count <= MOST_A_ROW * rows:
            return self._given_to(data, np.eye(self.count))

        # The first n components may be far the largest. They stay as they are, or the floor would
        # be a small difference of large risks. The others are rotated into n more targets.
        scales = np.ones(1) if data.column_scales is None else data.column_scales
        weights = np.eye(2 * rows, self.count)
        rotation, _ = linalg.thin_qr(self.responses(data.x * scales)[rows:])
        weights[rows:, rows:] = rotation.T
        data = self._given_to(data, weights)

        metric = data.metric
        in_targets = metric.residuals(data.beta[rows:])
        if metric.offset is not None:
            in_targets += metric.offset[rows:]
        whole = self.risks(Metric(metric.root * scales))[rows:].sum()
        floor = metric.floor + max(whole - linalg.norm(in_targets) ** 2, 0)
        return replace(data, metric=replace(metric, floor=floor))

    def _given_to(self, data: TrainingSet, weights: Array) -> TrainingSet:
        beta, offset = self.combined(weights)
        if data.column_scales is not None:
            beta *= data.column_scales
        metric = replace(data.metric, offset=offset)
        return replace(data, beta=beta, metric=metric, unexplained=None)


class SingleColumns(Targets):
    """Each coordinate of `beta` that is not zero is a component."""

    def __init__(self, beta: Array) -> None:
        self.columns = len(beta)
        self.used = np.flatnonzero(beta) if beta.any() else np.zeros(1, np.intp)
        self.values = beta[self.used]
        self.count = len(self.used)

    def combined(self, weights: Array) -> tuple[Array, None]:
        beta = np.zeros((len(weights), self.columns))
        beta[:, self.used] = weights * self.values
        return beta, None

    def responses(self, x: Array) -> Array:
        return (x[:, self.used] * self.values).T

    def risks(self, metric: Metric) -> Array:
        sizes = linalg.column_norms(np.atleast_2d(metric.root))
        return np.square(sizes[self.used] * self.values)


class Combinations(Targets):
    """Each row of `beta` is a component. `offset` is what a test matrix sees of their null part."""

    def __init__(self, beta: Array, offset: Array | None) -> None:
        self.beta = beta
        self.offset = offset
        self.count = len(beta)

    def combined(self, weights: Array) -> tuple[Array, Array | None]:
        return weights @ self.beta, None if self.offset is None else weights @ self.offset

    def responses(self, x: Array) -> Array:
        return self.beta @ x.T

    def risks(self, metric: Metric) -> Array:
        residuals = metric.residuals(self.beta)
        if self.offset is not None:
            residuals += self.offset
        return np.vecdot(residuals, residuals)
