"""The sums over a spectrum that the finite-n theory is made of.

With p = σ/(σ + λ⋆), q = 1 − p and w = q·b, they are those of pⁱqʲ, w²·pⁱqʲ and w⁴·pⁱqʲ. Every term
is positive, so none loses digits however near p is to 0 or to 1.
"""

from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np

from ridgesim.model.series import Series
from ridgesim.numerics.floats import SMALLEST_FLOAT, Array
from ridgesim.numerics.measure import Measure
from ridgesim.theory.risk import Prediction, in_blocks

DEGREE = 6
"""Of every term in p and q together, counting the q in each w."""
LOG_RANGE = 30
"""Points share one table while their log λ⋆ are this near, so that 6th powers stay in range."""


@dataclass(frozen=True)
class Moments:
    """Row j of each array is a sum with qʲ, and column k is at point k. w has unit norm, or is 0.

    `plain` has Σ p⁶⁻ʲqʲ, `squares` has Σ w²·p⁴⁻ʲqʲ and `fourths` has Σ w⁴·p²⁻ʲqʲ.
    """

    plain: Array
    squares: Array
    fourths: Array
    noise: Array | float = 0
    """The share of Σw² that is sampled noise."""

    def with_noise(self, share: Array) -> "Moments":
        """Sampled noise is one more Gaussian coordinate, with σ = 0, b = τ and so no w⁴."""
        squares = self.squares * (1 - share)
        squares[-1] += share
        return Moments(self.plain, squares, self.fourths * (1 - share) ** 2, share)

    @classmethod
    def of(cls, theory: Prediction, signal: Series | None) -> "Moments":
        """The terms of `signal` give the w⁴. Without it they are left at zero."""
        x = theory.lam_star
        found = cls(*(np.zeros((size + 1, len(x))) for size in (DEGREE, DEGREE - 2, DEGREE - 4)))
        found.plain[0] = theory.df1  # For least squares p = 1, and nothing is missed.
        penalised = np.flatnonzero(x > 0)
        logs = np.log(x[penalised])
        groups = (logs - logs.min(initial=np.inf)) // LOG_RANGE
        for group in np.unique(groups):
            points = penalised[groups == group]
            plain, squares, fourths = _sums(theory[points], signal)
            found.plain[:, points], found.squares[:, points] = plain, squares
            found.fourths[:, points] = fourths
        return found


def lowered(sums: Array, degree: int) -> Array:
    """The sums of a lower degree, by p + q = 1."""
    while len(sums) > degree + 1:
        sums = sums[:-1] + sums[1:]
    return sums


def _sums(theory: Prediction, signal: Series | None) -> tuple[Array, Array, Array]:
    x, traces = theory.lam_star, theory.traces()
    least: Any = x[:, None] if traces.counts.ndim == 2 else x.min()  # Each row has its own.

    def log_q(sigma: Array) -> Array:
        return np.log(least) - np.log(sigma + least)

    # The last sum is infinite at d = ∞, and is never used: every polynomial has a factor p.
    plain = _table(Measure(traces.trace.values, traces.counts), x, DEGREE)
    plain[-1] = 0
    sigma, energy = traces.energy.points
    with np.errstate(divide="ignore"):
        at_least = np.exp(np.log(energy) + 2 * log_q(sigma))
    unit = np.maximum(at_least.sum(axis=-1, keepdims=True), SMALLEST_FLOAT)
    squares = _table(Measure(sigma, at_least / unit), x, DEGREE - 2)
    norm = np.maximum(lowered(squares, 0)[0], SMALLEST_FLOAT)
    if signal is None or not len(energy):
        return plain, squares / norm, np.zeros((DEGREE - 3, len(x)))
    # b⁴ itself may be far outside float64's range.
    fourth = signal.squared().measure(least, log_factor=lambda s: 4 * log_q(s) - 2 * np.log(unit))
    return plain, squares / norm, _table(fourth, x, DEGREE - 4) / norm**2


def _table(measure: Measure, x: Array, degree: int) -> Array:
    """Σ weight·pⁱqʲ with i + j = `degree`, where each weight holds q^(6 − degree) at the least x.

    From the least x to another, p and q/x fall by one factor, so one matrix product gives all.
    """
    (sigma, weights), least = measure.points, x.min()
    if sigma.ndim == 2:  # Each point has terms of its own, whose weights hold its own q.
        p, q = sigma / (sigma + x[:, None]), x[:, None] / (sigma + x[:, None])
        heads, tails = (
            list(accumulate([r] * degree, np.multiply, initial=s))
            for r, s in ((p, weights), (q, q**0))
        )
        return np.array(list(map(np.vecdot, heads[::-1], tails)))
    j = np.arange(degree + 1)[:, None]
    at_least = weights * (sigma / (sigma + least)) ** (degree - j) * (least / (sigma + least)) ** j
    sums = in_blocks(partial(_fallen, at_least, sigma + least, least), x, len(sigma))
    return sums * (x / least) ** (DEGREE - degree + j)


def _fallen(terms: Array, shifted: Array, least: float, x: Array) -> Array:
    fall = shifted / (shifted + (x - least))
    fall *= fall
    return terms @ (fall * fall * fall).T
