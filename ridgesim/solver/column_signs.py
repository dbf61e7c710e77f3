"""Ridge at one λ, averaged over random signs of β, for a wide X and a diagonal metric.

Write S(c) = Σⱼ cⱼ·xⱼxⱼᵀ for a weighted sum over the columns, K = S(1) + ζI, and t for the test
variances. Coordinate j alone has the bias βⱼ²·‖√t∘(eⱼ − XᵀK⁻¹xⱼ)‖², and the mean is their sum:

    B = Σⱼ tⱼβⱼ² − 2·Tr(K⁻¹S(tβ²)) + Tr(K⁻¹S(t)·K⁻¹S(β²))        V/τ² = Tr(K⁻¹S(t)·K⁻¹)

So no coordinate is fitted by itself. With K⁻¹ = TᵀT, the traces need only the *whitened* sums

    P = T·S(t)·Tᵀ        N = T·S(β²)·Tᵀ        Q = TTᵀ

The first columns are *large*. Their rounding would drown the *small* ones in a sum, so they are
whitened one by one. What is left of B's three terms may still cancel, and such a point is left to
the other routes.
"""

from typing import NamedTuple, Self

import numpy as np

from ridgesim.model.terms import Terms
from ridgesim.numerics import linalg
from ridgesim.numerics.floats import EPS, TINY, Array
from ridgesim.sampler.training_set import TrainingSet
from ridgesim.solver.decomposition import DECOMPOSITION_TRUSTED
from ridgesim.solver.filters import Filters
from ridgesim.solver.ridge_map import (
    LEAST_ENTRY,
    MapRoute,
    RowFactor,
    one_point,
    single_ridge,
    unknown_risk,
)
from ridgesim.solver.route import RiskRoute

LARGE_A_ROW = 1 / 4
"""So many of the first columns for each row count as large."""
SUM_ERROR = 50
"""A trace's rounding error stays below so many machine epsilons of its size."""
SHORTEST_RUN = 32
"""From so many neighbouring columns with equal weights, one product serves all four sums."""


class ColumnSignsRoute(RiskRoute):
    """The quickest route where each coordinate of `beta`, (columns,), has a sign of its own."""

    def __init__(self, data: TrainingSet, beta: Array) -> None:
        self.data = data
        self.beta = beta

    @staticmethod
    def serves(data: TrainingSet) -> bool:
        """Tell whether the formulas above hold: y has only the signal, and ε is not sampled."""
        rows, columns = data.x.shape
        is_plain = data.noise is None and data.unexplained is None and data.metric.offset is None
        return MapRoute.serves(data) and is_plain and rows < columns and data.metric.root.ndim == 1

    def risk(self, filters: Filters) -> Terms:
        """Evaluate the formulas in units of the largest t and β², so that no product underflows."""
        ridge = single_ridge(filters)
        if ridge is None:
            return unknown_risk(is_sampled=False)

        metric = self.data.metric
        test_unit = np.abs(metric.root).max(initial=TINY)
        signal_unit = np.abs(self.beta).max(initial=TINY)
        test = np.square(metric.root / test_unit)
        signal = np.square(self.beta / signal_unit)
        found = _traces(self.data.x, test, signal, ridge)
        if found is None:
            return unknown_risk(is_sampled=False)

        bias = np.square(test_unit * signal_unit) * found.bias + metric.floor
        bias_rounding = np.square(test_unit * signal_unit) * found.bias_rounding
        variance = np.square(test_unit) * found.variance
        is_accurate = bias_rounding < DECOMPOSITION_TRUSTED * bias < np.inf
        is_accurate &= found.variance_error < DECOMPOSITION_TRUSTED
        is_accurate &= LEAST_ENTRY < min(bias, variance) <= variance < np.inf
        return one_point(bias, variance) if is_accurate else unknown_risk(is_sampled=False)


class _Traces(NamedTuple):
    """B with a bound on its rounding error, and V/τ² with one on its relative error."""

    bias: float
    bias_rounding: float
    variance: float
    variance_error: float


class _Sum(NamedTuple):
    """One of S(t) and S(β²), whitened.

    `small` is its part from the small columns, as a lower stack of one, whose trace was
    `raw_trace` before whitening. `large` has the weights of the large columns, (large,).
    """

    small: Array
    raw_trace: float
    large: Array

    @classmethod
    def of(cls, summed: Array, lower: Array, large: Array) -> Self:
        """Whiten the `summed` small columns in place, by K's `lower` factor."""
        raw_trace = float(linalg.diagonal(summed).sum())
        linalg.whiten_by_factor(summed, lower)
        return cls(summed, raw_trace, large)

    def trace_with(self, matrix: Array, forms: Array) -> float:
        """Return Tr(sum·matrix), given yᵀ·matrix·y for each whitened large column y."""
        return float(linalg.traces_of_products(self.small, matrix)[0] + self.large @ forms)

    def rounding(self, norm: float, raw_norm: float, condition: float) -> float:
        """Bound the error in such a trace, for a matrix M of this `norm`.

        `raw_norm` is that of TᵀMT. Rounding in the sum meets the one, and in whitening the other.
        """
        return EPS * (self.raw_trace * raw_norm + condition**0.5 * linalg.norm(self.small) * norm)


def _traces(x: Array, test: Array, signal: Array, ridge: float) -> _Traces | None:
    """Return B and V/τ² for t = `test` and β² = `signal`, or None if K is too near singular."""
    count = int(LARGE_A_ROW * len(x)) + 1
    weights = np.array([np.ones_like(test), test, signal, test * signal])[:, count:]
    sums = _weighted_sums(x[:, count:], weights)
    gram, test_sum, signal_sum, power_sum = sums[:, None]
    linalg.add_gram(gram, x[None, :, :count])
    factor = RowFactor.of(linalg.mirrored(gram)[0], ridge)
    if factor is None:
        return None

    # From here on K has the norm 1.
    sums /= factor.norm
    lower = factor.lower[None] / factor.norm**0.5
    p = _Sum.of(test_sum, lower, test[:count])
    n = _Sum.of(signal_sum, lower, signal[:count])
    t = linalg.invert_triangle(lower)
    large = x[:, :count].T @ t.mT / factor.norm**0.5  # The Txⱼ, as (1, large, rows).
    q = linalg.gram_of_triangle(t)
    inverse = linalg.square_triangle(t)
    [p_forms], [n_forms], [q_forms] = (
        linalg.quadratic_forms(large, matrix) for matrix in (p.small, n.small, q)
    )

    # Between two large columns the square is not expanded, so a strong signal does not cancel.
    [hat] = large @ large.mT
    among_large = p.large @ np.square(np.eye(count) - hat) @ n.large
    small_power = weights[-1].sum()
    [learned] = linalg.traces_of_products(inverse, power_sum)
    fitted = p.trace_with(n.small, n_forms) + n.large @ p_forms
    bias = among_large + small_power - 2 * learned + fitted
    variance = p.trace_with(q, q_forms)
    if not variance > LEAST_ENTRY:
        return None

    # T is exact for a slightly moved K, which moves each fit's residual as noise in y would.
    squared_duals = n.trace_with(q, q_forms)  # Σⱼ βⱼ²·‖K⁻¹xⱼ‖²
    p_norm = linalg.norm(p.small) + p.large @ hat.diagonal()
    n_norm = linalg.norm(n.small) + n.large @ hat.diagonal()
    moved = EPS * np.sqrt(squared_duals * variance + factor.condition * p_norm * n_norm)
    rounding = moved * (2 * np.sqrt(np.abs(bias)) + moved)
    rounding += EPS * (SUM_ERROR * small_power + power_sum[0].trace() * linalg.norm(inverse))
    rounding += p.rounding(n_norm, squared_duals, factor.condition)
    rounding += n.rounding(p_norm, variance, factor.condition)

    q_norm = linalg.norm(q)
    variance_rounding = p.rounding(q_norm, q_norm**2, factor.condition)
    variance_error = 2 * EPS * factor.condition + variance_rounding / variance
    return _Traces(bias, rounding, variance / factor.norm, variance_error)


def _weighted_sums(x: Array, weights: Array) -> Array:
    """Return S(c) for each row c of `weights`, as a lower stack.

    A block of a matched tail is a run of columns with equal weights. Most columns lie in those.
    """
    rows, columns = x.shape
    changes = np.flatnonzero(np.diff(weights).any(axis=0)) + 1
    starts = np.append(0, changes)
    lengths = np.diff(starts, append=columns)
    is_long = lengths >= SHORTEST_RUN

    sums = np.zeros((len(weights), rows, rows))
    others = np.flatnonzero(np.repeat(~is_long, lengths))
    linalg.add_gram(sums, x.take(others, axis=1) * np.sqrt(weights[:, None].take(others, axis=2)))

    gram = np.zeros((1, rows, rows))
    for start, length in zip(starts[is_long], lengths[is_long], strict=True):
        linalg.set_gram(gram, x[None, :, start : start + length])
        for total, weight in zip(sums[:, None], weights[:, start], strict=True):
            linalg.add_scaled(total, gram, weight)
    return sums
