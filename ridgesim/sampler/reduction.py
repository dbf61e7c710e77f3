"""A finite spectrum that simulates like the true one.

Columns past the first m reach equation (5) only through Σ σ·zzᵀ and Σ σ²·zzᵀ, whose cumulants
depend on the spectrum only through its power sums. So the tail becomes a few blocks of equal
eigenvalues with the same power sums: the Gauss rule of Σ σ·δ(σ).
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ridgesim.model.designs import Design
from ridgesim.numerics import cost
from ridgesim.numerics.floats import Array
from ridgesim.numerics.measure import Measure

NEARLY_GAUSSIAN = 256
"""Enough non-Gaussian columns for their sum to pass as Gaussian."""
SINGULAR_FROM, SINGULAR_SHARE = 128, 0.4
"""From so many rows, a Gaussian block with this share of as many columns is quicker as a factor."""
EMPTY = Measure(np.empty(0), np.empty(0))
FLAT = 1.001
"""A tail whose eigenvalues are all within this ratio is as good as one block."""
COUNT_ERROR = 1e-6
"""A block's count that is this near to a whole number, or to zero, is that number."""
NEWTON_STEPS, LONGEST_STEP = 8, 0.7
"""Refitting rounded blocks gives up after so many steps, or at one that would double a value."""


class TestValues(NamedTuple):
    """Under a shift: A on each block and on each carrier, and a bias that no fit can touch."""

    blocks: Array
    carriers: Array
    floor: float


@dataclass(frozen=True)
class Reduction:
    """The first `columns` are drawn as they are, and the others are replaced.

    `blocks` weighs each block's eigenvalue by its number of columns. `carriers` are single Gaussian
    columns that carry the tail's signal, weighed by their b².
    """

    columns: int
    blocks: Measure = EMPTY
    carriers: Measure = EMPTY
    test: TestValues | None = None

    @property
    def dimension(self) -> float:
        return self.columns + len(self.carriers) + self.blocks.weights.sum()

    def wishart(self, n: float, design: Design) -> NDArray[np.bool_]:
        """Which blocks come from Bartlett's factor. The others are drawn column by column."""
        singular = design.gaussian and n >= SINGULAR_FROM
        return _is_wishart(self.blocks, n, design) | singular & (
            self.blocks.weights >= SINGULAR_SHARE * n
        )

    def seconds(self, n: float, design: Design) -> float:
        single = cost.columns(n, self.columns + len(self.carriers), design.nanoseconds)
        wishart = self.wishart(n, design)
        return single + cost.blocks(n, self.blocks.weights, wishart, design.nanoseconds)


def _is_wishart(blocks: Measure, n: float, design: Design) -> NDArray[np.bool_]:
    return blocks.weights >= (n if design.gaussian else max(n, NEARLY_GAUSSIAN))


def matched_blocks(tail: Measure, order: int, n: float, design: Design) -> Measure | None:
    """At most `order` blocks that can be drawn, with the power sums of Σ σ·δ(σ) = `tail`."""
    if len(tail) and tail.weights.sum() <= 0:
        return None
    rule = tail.gauss(order)
    counts = rule.weights / rule.values
    # One block would get the mean right but not the spread, unless the tail is flat.
    uneven = len(rule) == 1 and tail.values[0] > FLAT * tail.values[-1]
    if uneven or (counts < -COUNT_ERROR).any():
        return None
    blocks = Measure(rule.values[counts > COUNT_ERROR], counts[counts > COUNT_ERROR])
    large = _is_wishart(blocks, n, design)
    rounded = _round_counts(blocks, ~large)
    if rounded is None or (large & ~_is_wishart(rounded, n, design)).any():
        return None
    return rounded


def _round_counts(blocks: Measure, small: NDArray[np.bool_]) -> Measure | None:
    """Give the `small` blocks whole numbers of columns, and win back all the power sums we can.

    Newton's method moves the logarithm of every eigenvalue, and of the other counts. Each rounding
    costs one power sum. The powers are those of the eigenvalues mapped to [−1, 1].
    """
    sigma, counts = blocks.points
    whole = np.where(small, np.maximum(counts.round(), 1), counts)
    if (np.abs(whole - counts) < COUNT_ERROR).all() or len(sigma) == 1:
        return Measure(sigma * (counts / whole), whole)
    centre, radius = (sigma[0] + sigma[-1]) / 2, (sigma[0] - sigma[-1]) / 2
    powers, trace = np.arange(len(sigma) + (~small).sum())[:, None], sigma @ counts

    def derivatives(sigma: Array, counts: Array) -> tuple[Array, Array]:
        """Of each power sum, by log σ and by log count. The latter add up to the sum itself."""
        t, weights = (sigma - centre) / radius, sigma * counts / trace
        by_count = t**powers * weights
        slope = powers * t ** np.maximum(powers - 1, 0)
        return by_count + slope * (weights * sigma / radius), by_count

    target = derivatives(sigma, counts)[1].sum(axis=1)
    with np.errstate(all="ignore"):
        for _ in range(NEWTON_STEPS):
            by_value, by_count = derivatives(sigma, whole)
            jacobian = np.hstack([by_value, by_count[:, ~small]])
            step, *_ = np.linalg.lstsq(jacobian, target - by_count.sum(axis=1))
            if not np.abs(step).max() < LONGEST_STEP:
                return None
            sigma = sigma * np.exp(step[: len(sigma)])
            whole[~small] *= np.exp(step[len(sigma) :])
            if np.abs(step).max() < COUNT_ERROR:
                return Measure(sigma, whole) if (np.diff(sigma) < 0).all() else None
    return None
