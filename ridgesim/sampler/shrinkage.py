"""A spectrum of any length as a few single columns and blocks, for one point (n, λ).

At one point a column matters only through p = σ/(σ + λ⋆) and w = (1 − p)·b. So here the Gauss rules
are taken in p, and they serve the whole spectrum past the first few columns, not only its tail.
Blocks and carriers are as in `reduction.py`: the blocks match Σ p·δ(p), and the carriers Σ w²·δ(p).
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ridgesim.model.problem import Problem
from ridgesim.numerics.floats import EPS, Array
from ridgesim.numerics.measure import Measure
from ridgesim.sampler.reduction import COUNT_ERROR, EMPTY
from ridgesim.theory.risk import Prediction, Traces

CARRIERS = 3
"""The finite-n spreads need Σw² to Σw²p⁴, which a rule of three nodes keeps."""
BLOCKS = (2, 3, 1, 0)
"""The numbers of blocks to try. Three keep Σp to Σp⁶, which the spreads need, but two are quicker
and are often near enough. A short or negligible remainder may allow only fewer."""
SINGLES = 32 * 2 ** np.arange(9)
"""The numbers of leading columns to try."""


class ShrunkSpectrum(NamedTuple):
    """A spectrum and a signal, in terms of p and w.

    `p` and `w` list the first `columns` and then the carriers. `blocks` weighs each block's p by
    its number of columns.
    """

    columns: int
    p: Array
    w: Array
    blocks: Measure

    def traces(self, lam_star: float) -> Traces:
        """Go back from p and w to σ and b, and return the sums that the theory needs."""
        p = np.append(self.p, self.blocks.values)
        q = np.maximum(1 - p, EPS)
        sigma = lam_star * p / q
        counts = np.append(np.ones_like(self.p), self.blocks.weights)

        singles = slice(len(self.w))
        b = self.w / q[singles]
        return Traces(Measure.of((sigma, sigma * counts)), Measure.of((sigma[singles], b**2)))


def candidates(problem: Problem, point: Prediction, least_count: float) -> Iterator[ShrunkSpectrum]:
    """Yield shortened spectra, cheapest first.

    Each block has a whole number of columns, or else at least `least_count` of them.
    """
    spectrum = problem.spectrum
    lam_star = float(point.lam_star[0])
    if not lam_star:  # Least squares: p = 1, and nothing is missed.
        yield ShrunkSpectrum(0, np.empty(0), np.empty(0), Measure(np.ones(1), point.df1))
        return

    for columns in np.unique(np.minimum(SINGLES, spectrum.rank)).astype(int).tolist():
        i = np.arange(1.0, columns + 1)
        sigma = spectrum.at(i)
        leading_p = sigma / (sigma + lam_star)
        leading_w = np.abs(problem.signal.roots(i)) * (lam_star / (sigma + lam_star))

        carriers = _later_signal(problem, lam_star, columns).gauss(CARRIERS)
        p = np.append(leading_p, carriers.values)
        w = np.append(leading_w, np.sqrt(carriers.weights))

        taken_by_carriers = (carriers.values, -carriers.values)
        rest = Measure.of(_later_spectrum(problem, lam_star, columns).points, taken_by_carriers)
        for order in BLOCKS:
            blocks = _blocks(rest, order, least_count)
            if blocks is not None:
                yield ShrunkSpectrum(columns, p, w, blocks)


def _later_signal(problem: Problem, lam_star: float, columns: int) -> Measure:
    """Return Σ w²·δ(p) past so many columns."""
    sigma, energy = problem.signal.measure(lam_star, columns).points
    q = lam_star / (sigma + lam_star)
    return Measure.of((sigma / (sigma + lam_star), energy * q * q))  # q² alone could underflow.


def _later_spectrum(problem: Problem, lam_star: float, columns: int) -> Measure:
    """Return Σ p·δ(p) past so many columns."""
    sigma, trace = problem.eigenvalues.measure(lam_star, columns).points
    p_over_sigma = 1 / (sigma + lam_star)
    return Measure.of((sigma / (sigma + lam_star), trace * p_over_sigma))


def _blocks(rest: Measure, order: int, least_count: float) -> Measure | None:
    """Return `order` blocks that match `rest`, or None if their counts cannot be drawn."""
    rule = rest.gauss(order) if order and rest.weights.sum() > 0 else EMPTY
    counts = rule.weights / rule.values
    is_whole = (np.abs(counts - counts.round()) < COUNT_ERROR) & (counts > -COUNT_ERROR)
    if not (is_whole | (counts >= least_count)).all():
        return None
    return Measure.of((rule.values, np.where(is_whole, counts.round(), counts)))
