"""Random features Wᵀx of any source's rows, by drawing every entry of W."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ridgesim.model.problem import Problem
from ridgesim.numerics import cost, linalg
from ridgesim.numerics.floats import Array, Indices
from ridgesim.sampler import seeds
from ridgesim.sampler.effort import Effort, qr_seconds
from ridgesim.sampler.training_set import Metric, RoundOff, TrainingSet
from ridgesim.settings.base import TrainingSetDraws
from ridgesim.solver.effort import Workload

WEIGHT_COPIES = 3
"""The weights are held so many times, as they are factorised."""
SECONDS_A_NORMAL = 7e-9
"""The time to draw one entry of W, and to scale it."""


class ProjectedDraws(TrainingSetDraws):
    """The `inner` draws, with their columns replaced by p random combinations of them."""

    def __init__(self, problem: Problem, inner: TrainingSetDraws) -> None:
        super().__init__(problem)
        self.inner = inner
        self.features = int(problem.sampling.features)
        self.null_trace = problem.test.null_trace
        self.rows = inner.rows
        self.columns = min(self.features, inner.columns)

    def weights(self, stream: str, trial: int, columns: int) -> Array:
        """Draw W, as (columns, p). It has a stream of its own, so the rows stay as they are."""
        rng = seeds.generator(f"{stream}/weights", trial)
        return rng.standard_normal((columns, self.features)) / self.features**0.5

    def projection(self, stream: str, trial: int, x: Array) -> "Projection":
        """Draw W for these inner rows, and rotate its features."""
        order = by_falling_size(x)
        weights = self.weights(stream, trial, len(order))
        return Projection(linalg.triangle(weights[order].T).T, order)

    def training_sets(self, stream: str, trial: int) -> Callable[[int], TrainingSet]:
        """Multiply the inner rows by one W, drawn once their number of columns is known."""
        first = self.inner.training_sets(stream, trial)
        projection: Projection | None = None

        def projected(n: int) -> TrainingSet:
            nonlocal projection
            data = first(n)
            if projection is None:
                projection = self.projection(stream, trial, data.x)
            data = projection.of(data)
            metric = with_null_space(data.metric, data.beta, self.null_trace / self.features)
            return replace(data, metric=metric)

        return projected

    def to_draw_weights(self) -> Effort:
        """Estimate the work of one `projection`."""
        entries = self.inner.columns * self.features
        seconds = entries * SECONDS_A_NORMAL + qr_seconds(self.features, self.inner.columns)
        return Effort(seconds, WEIGHT_COPIES * entries)

    def to_draw(self) -> Effort:
        inner_rows = Effort(values=self.rows * self.inner.columns)
        return self.inner.to_draw() + inner_rows + self.to_draw_weights()

    def to_fit(self, work: Workload) -> Effort:
        rows_and_tests = min(work.n, self.rows) + 2 * self.columns
        products = 2 * rows_and_tests * self.inner.columns * self.columns
        return super().to_fit(work) + self.inner.to_make_metric() + Effort(products * cost.FLOP)


def by_falling_size(x: Array) -> Indices:
    """Return the indices of the columns, from the largest to the smallest."""
    return np.argsort(-linalg.column_norms(x), kind="stable")


class Projection(NamedTuple):
    """One W, written as W = L·Qᵀ for a lower triangular L and a rotation Q.

    No estimator here can tell rotated features apart, so L serves for W. There are then no more
    features than columns. With the columns in order of size, feature j mixes only columns j and
    later, so that a small column is not lost in the rounding of a large one.

    `lower` is L, (columns, features). Its row k belongs to the column `order[k]`.
    """

    lower: Array
    order: Indices

    @property
    def weights(self) -> Array:
        """L, with its rows in the columns' own order."""
        return self.lower[np.argsort(self.order)]

    def of(self, data: TrainingSet) -> TrainingSet:
        """Return the same trial in terms of the features.

        Their true coefficients are taken to be those that match β on the leading columns. What that
        misses of β, on the other columns, joins the unexplained part of y.
        """
        features = self.lower.shape[1]
        beta = data.beta[:, self.order]
        leading, others = np.split(self.lower, [features])
        matching = linalg.solve_upper(leading.T, beta[:, :features].T, transposed=True).T

        missed = np.zeros_like(data.beta)
        missed[:, self.order[features:]] = beta[:, features:] - matching @ others.T
        unexplained, offset = data.unexplained_with(missed)

        weights = self.weights
        metric = replace(data.metric, root=data.metric.residuals(weights.T).T, offset=offset)
        round_off = None
        if data.round_off:
            deviations = linalg.column_norms(data.round_off.deviations[:, None] * weights)
            round_off = RoundOff(data.round_off.share, deviations)
        return TrainingSet(data.x @ weights, matching, metric, round_off, data.noise, unexplained)


def with_null_space(metric: Metric, coefficients: Array, share: float) -> Metric:
    """Add the error that features make where Σ is zero and the test covariance is not.

    The training rows never see W there. Averaged over that part of W, the error is ‖fit‖² times
    this `share`, the test covariance's trace there over p. `coefficients` are the true ones.
    """
    if not share:
        return metric
    assert metric.offset is not None
    scale = share**0.5
    root = np.vstack([metric.root, scale * np.eye(coefficients.shape[1])])
    return replace(metric, root=root, offset=np.hstack([metric.offset, -scale * coefficients]))
