"""One training set, rewritten in terms of its random features Wᵀx."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ridgesim.numerics import linalg
from ridgesim.numerics.floats import TINY, Array, Indices
from ridgesim.sampler.training_set import Metric, RoundOff, TrainingSet


def by_falling_size(x: Array) -> Indices:
    """Return the indices of the columns, from the largest to the smallest.

    Sizes count only to within a factor of e. Standardized columns would otherwise be ordered by
    their rounding errors, and the draw would differ between machines.
    """
    sizes = np.maximum(linalg.column_norms(x), TINY)
    return np.argsort(-np.log(sizes).round(), kind="stable")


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
