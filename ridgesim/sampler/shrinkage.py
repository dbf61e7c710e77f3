"""A spectrum of any length as a few single columns and blocks, for one point (n, λ).

At one point a column matters only through p = σ/(σ + λ⋆) and w = (1 − p)·b. So here the Gauss rules
are taken in p, and they serve the whole spectrum past the first few columns, not only its tail.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from ridgesim.model.problem import Problem
from ridgesim.numerics.floats import EPS, Array
from ridgesim.numerics.measure import Measure
from ridgesim.sampler.reduction import COUNT_ERROR, EMPTY
from ridgesim.theory.risk import Prediction, Traces

CARRIERS, BLOCKS = 3, (2, 3, 1, 0)
"""The finite-n spreads need Σw² to Σw²p⁴ and Σp to Σp⁶, which rules of three nodes keep. Two blocks
are quicker and are often near enough. A short or negligible remainder may allow only fewer."""
SINGLES = 32 * 2 ** np.arange(9)
"""The numbers of leading columns to try."""


class ShrunkSpectrum(NamedTuple):
    """`columns` real ones and then carriers have `p` and `w`. `blocks` weighs a p by its count."""

    columns: int
    p: Array
    w: Array
    blocks: Measure

    def traces(self, lam_star: float) -> Traces:
        """The sums over the spectrum and the signal that these stand for."""
        p = np.append(self.p, self.blocks.values)
        q = np.maximum(1 - p, EPS)
        sigma, counts = lam_star * p / q, np.append(np.ones_like(self.p), self.blocks.weights)
        energy = (sigma[: len(self.w)], (self.w / q[: len(self.w)]) ** 2)
        return Traces(Measure.of((sigma, sigma * counts)), Measure.of(energy))


def candidates(problem: Problem, point: Prediction, least_count: float) -> Iterator[ShrunkSpectrum]:
    """From the cheapest. Each block has whole columns, or at least `least_count` of them."""
    spectrum, x = problem.spectrum, float(point.lam_star[0])
    if not x:  # Least squares: p = 1, and nothing is missed.
        yield ShrunkSpectrum(0, np.empty(0), np.empty(0), Measure(np.ones(1), point.df1))
        return
    for columns in np.unique(np.minimum(SINGLES, spectrum.rank)).astype(int).tolist():
        i = np.arange(1.0, columns + 1)
        sigma = spectrum.at(i)
        carriers = _in_p(problem.signal.measure(x, columns), x, lambda s: x / (s + x), 2).gauss(
            CARRIERS
        )
        p = np.append(sigma / (sigma + x), carriers.values)
        w = np.append(
            np.abs(problem.signal.roots(i)) * (x / (sigma + x)), np.sqrt(carriers.weights)
        )
        rest = _in_p(problem.eigenvalues.measure(x, columns), x, lambda s: 1 / (s + x), 1)
        rest = Measure.of(rest.points, (carriers.values, -carriers.values))
        for order in BLOCKS:
            rule = rest.gauss(order) if order and rest.weights.sum() > 0 else EMPTY
            counts = rule.weights / rule.values
            whole = (np.abs(counts - counts.round()) < COUNT_ERROR) & (counts > -COUNT_ERROR)
            if (whole | (counts >= least_count)).all():
                counts = np.where(whole, counts.round(), counts)
                yield ShrunkSpectrum(columns, p, w, Measure.of((rule.values, counts)))


def _in_p(measure: Measure, x: float, factor: Callable[[Array], Array], power: int) -> Measure:
    sigma, weights = measure.points
    for _ in range(power):  # One at a time, or the factor's square could underflow.
        weights = weights * factor(sigma)
    return Measure.of((sigma / (sigma + x), weights))
