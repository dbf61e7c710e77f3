"""The sums over a spectrum that the finite-n theory is made of.

With p = σ/(σ + λ⋆), q = 1 − p and w = q·b, they are the sums of pⁱqʲ, w²·pⁱqʲ and w⁴·pⁱqʲ. Every
term is positive, so no sum loses digits, however near p is to 0 or to 1. The degree of a term is
its power of p and q together, counting the q in each w.
"""

import math
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np

from ridgesim.model.series import Series
from ridgesim.numerics.floats import SMALLEST_FLOAT, Array
from ridgesim.numerics.measure import Measure
from ridgesim.theory.risk import Prediction, in_blocks

DEGREE = 6
"""The offsets and spreads need terms of this degree."""
LOG_RANGE = 30
"""Points share one table while their log λ⋆ are this near, so that 8th powers stay in range."""


@dataclass(frozen=True)
class Moments:
    """The sums of one degree m. Row j of each array has qʲ, and column k belongs to point k.

    `plain` holds Σ pᵐ⁻ʲqʲ, `squares` holds Σ w²·pᵐ⁻²⁻ʲqʲ and `fourths` holds Σ w⁴·pᵐ⁻⁴⁻ʲqʲ.
    The vector w is scaled to unit norm, unless it is 0.
    """

    plain: Array
    squares: Array
    fourths: Array
    noise: Array | float = 0
    """The share of Σw² that is sampled noise."""

    @classmethod
    def of(
        cls, theory: Prediction, signal: Series | Measure | None, degree: int = DEGREE
    ) -> "Moments":
        """Compute the sums at each point of `theory`.

        The `signal` is the series of the b², or the eigenvalues weighed by their b⁴. Without it,
        `fourths` stays zero.
        """
        count = len(theory.lam_star)
        plain = np.zeros((degree + 1, count))
        squares = np.zeros((degree - 1, count))
        fourths = np.zeros((degree - 3, count))
        plain[0] = theory.df1  # For least squares p = 1, and w = 0.

        penalised = np.flatnonzero(theory.lam_star > 0)
        logs = np.log(theory.lam_star[penalised])
        groups = (logs - logs.min(initial=np.inf)) // LOG_RANGE
        for group in np.unique(groups):
            points = penalised[groups == group]
            sums = _sums(theory[points], signal, degree)
            plain[:, points] = sums.plain
            squares[:, points] = sums.squares
            fourths[:, points] = sums.fourths
        return cls(plain, squares, fourths)

    def of_degree(self, degree: int) -> "Moments":
        """Return the sums of a degree that is no higher than this one."""
        return Moments(
            lowered(self.plain, degree),
            lowered(self.squares, degree - 2),
            lowered(self.fourths, degree - 4),
            self.noise,
        )

    def with_noise(self, share: Array) -> "Moments":
        """Add sampled noise, which is one more Gaussian coordinate with σ = 0, b = τ and no w⁴."""
        squares = self.squares * (1 - share)
        squares[-1] += share
        return Moments(self.plain, squares, self.fourths * (1 - share) ** 2, share)


def lowered(sums: Array, degree: int) -> Array:
    """Return the sums with `degree` factors of p and q, by using p + q = 1."""
    while len(sums) > degree + 1:
        sums = sums[:-1] + sums[1:]
    return sums


def product_sums(sums: Array, rows: int, columns: int) -> Array:
    """Sum each product of two basis terms. In each basis the power of q counts up from 0.

    The result is (rows, columns, points), and its entry (i, j) is the sum with qⁱ⁺ʲ.
    """
    return sums[np.add.outer(np.arange(rows), np.arange(columns))]


def bilinear(form: Array, left: Array, right: Array) -> Array:
    """Return leftᵀ·form·right at each point. Every array has the points on its last axis."""
    return np.einsum("ijk,ik,jk->k", form, left, right)


def _sums(theory: Prediction, signal: Series | Measure | None, degree: int) -> Moments:
    """Compute the sums at points whose λ⋆ are positive and within LOG_RANGE of each other."""
    lam_star = theory.lam_star
    traces = theory.traces()
    has_own_spectrum = traces.counts.ndim == 2
    least: Any = lam_star[:, None] if has_own_spectrum else lam_star.min()

    def log_q(sigma: Array) -> Array:
        return np.log(least) - np.log(sigma + least)

    # The last sum is infinite at d = ∞, and is never used: every polynomial has a factor p.
    plain = _table(Measure(traces.trace.values, traces.counts), lam_star, degree, q_in_weights=0)
    plain[-1] = 0

    sigma, energy = traces.energy.points
    with np.errstate(divide="ignore"):
        w_squared = np.exp(np.log(energy) + 2 * log_q(sigma))
    unit = np.maximum(w_squared.sum(axis=-1, keepdims=True), SMALLEST_FLOAT)
    squares = _table(Measure(sigma, w_squared / unit), lam_star, degree, q_in_weights=2)
    norm = np.maximum(lowered(squares, 0)[0], SMALLEST_FLOAT)
    if signal is None or not len(energy):
        return Moments(plain, squares / norm, np.zeros((degree - 3, len(lam_star))))

    # b⁴ itself may be far outside float64's range, so it is scaled in logarithms.
    def log_factor(sigma: Array) -> Array:
        return 4 * log_q(sigma) - 2 * np.log(unit)

    if isinstance(signal, Measure):
        w_fourth = Measure(
            signal.values, np.exp(np.log(signal.weights) + log_factor(signal.values))
        )
    else:
        w_fourth = signal.squared().measure(least, log_factor=log_factor)
    fourths = _table(w_fourth, lam_star, degree, q_in_weights=4)
    return Moments(plain, squares / norm, fourths / norm**2)


def _table(measure: Measure, lam_star: Array, degree: int, q_in_weights: int) -> Array:
    """Return Σ weight·pⁱqʲ for each i + j = degree − q_in_weights, as (powers of q, points).

    Each weight already holds `q_in_weights` factors of q, taken at the least λ⋆. From there to
    another λ⋆, p and q/λ⋆ fall by the same factor, so one matrix product gives every point.
    """
    sigma, weights = measure.points
    factors = degree - q_in_weights
    if sigma.ndim == 2:
        return _table_by_point(measure, lam_star[:, None], factors)

    least = lam_star.min()
    shifted = sigma + least
    j = np.arange(factors + 1)[:, None]
    terms_at_least = weights * (sigma / shifted) ** (factors - j) * (least / shifted) ** j

    def sums_at(x: Array) -> Array:
        fall = shifted / (shifted + (x - least))
        fall *= fall
        return terms_at_least @ math.prod([fall] * (degree // 2 - 1), start=fall).T

    return in_blocks(sums_at, lam_star, len(sigma)) * (lam_star / least) ** (q_in_weights + j)


def _table_by_point(measure: Measure, lam_star: Array, factors: int) -> Array:
    """Return `_table` where each point has a row of terms, whose weights hold its own q."""
    sigma, weights = measure.points
    p = sigma / (sigma + lam_star)
    q = lam_star / (sigma + lam_star)
    weighted_powers_of_p = list(accumulate([p] * factors, np.multiply, initial=weights))
    powers_of_q = list(accumulate([q] * factors, np.multiply, initial=np.ones_like(q)))
    return np.array(list(map(np.vecdot, weighted_powers_of_p[::-1], powers_of_q)))
