"""A finite spectrum that simulates like the true one.

A *reduction* draws the first m columns as they are, and replaces all the later ones by two things.

**Blocks.** The later columns reach the variance only through Σ σ·zzᵀ and Σ σ²·zzᵀ, whose cumulants
depend on the spectrum only through its power sums Σσ, Σσ², … So they become a few blocks of equal
eigenvalues with the same power sums. Those are the nodes and weights of the Gauss quadrature rule
of the measure Σ σ·δ(σ). A block costs no more than n columns, however many it has.

**Carriers.** The later columns also add Σ b·z to the response, and hold some of the bias. A
*carrier* is a single Gaussian column that takes over a share of that signal. The carriers' σ and b²
are the Gauss rule of Σ b²·δ(σ), and the blocks have no signal. A carrier is a column too, so its σ
is taken out of the power sums that the blocks must match.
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
SINGULAR_FROM = 128
"""From so many rows, even a Gaussian block with fewer than n columns can be quicker as a factor."""
SINGULAR_SHARE = 0.4
"""It must then have at least this share of n columns."""
EMPTY = Measure(np.empty(0), np.empty(0))
"""No blocks, or no carriers."""
FLAT = 1.001
"""A tail whose eigenvalues are all within this ratio is as good as one block."""
COUNT_ERROR = 1e-6
"""A block's count that is this near to a whole number, or to zero, is that number."""
NEWTON_STEPS = 8
"""Refitting rounded blocks gives up after so many steps."""
LONGEST_STEP = 0.7
"""It also gives up at a step this long in a logarithm, which would double a value."""


class TestValues(NamedTuple):
    """The test covariance on each block and on each carrier, and a bias that no fit can touch."""

    blocks: Array
    carriers: Array
    floor: float


class TailSignal(NamedTuple):
    """The b² on each real column, and on each column of each block, in place of carriers."""

    columns: Array
    blocks: Array


@dataclass(frozen=True)
class Reduction:
    """The first `columns` are drawn as they are, and the others are replaced.

    `blocks` weighs each block's eigenvalue by its number of columns. `carriers` weighs each
    carrier's eigenvalue by its b². `test` is there only under a diagonal shift. `signal` is there
    only for a random signal that reaches the tail: see `random_tail.py`.
    """

    columns: int
    blocks: Measure = EMPTY
    carriers: Measure = EMPTY
    test: TestValues | None = None
    signal: TailSignal | None = None

    @property
    def dimension(self) -> float:
        """How many columns the reduced spectrum has."""
        return self.columns + len(self.carriers) + self.blocks.weights.sum()

    def wishart(self, n: float, design: Design) -> NDArray[np.bool_]:
        """Say which blocks come from Bartlett's factor. The others are drawn column by column."""
        is_large = _is_large(self.blocks, n, design)
        if design.gaussian and n >= SINGULAR_FROM:
            return is_large | (self.blocks.weights >= SINGULAR_SHARE * n)
        return is_large

    def written_columns(self, n: int, design: Design) -> Array:
        """Count each block's columns in a trial that is written out. A factor has at most n."""
        counts = self.blocks.weights
        return np.where(self.wishart(n, design), np.minimum(counts, n), counts).round()

    def seconds(self, n: float, design: Design) -> float:
        """Estimate the time to draw and sum a trial of n rows."""
        single = cost.columns(n, self.columns + len(self.carriers), design.nanoseconds)
        wishart = self.wishart(n, design)
        return single + cost.blocks(n, self.blocks.weights, wishart, design.nanoseconds)


def _is_large(blocks: Measure, n: float, design: Design) -> NDArray[np.bool_]:
    """Say which blocks have a Bartlett factor of full rank, so their counts need not be whole."""
    return blocks.weights >= (n if design.gaussian else max(n, NEARLY_GAUSSIAN))


def matched_blocks(tail: Measure, order: int, n: float, design: Design) -> Measure | None:
    """Return at most `order` blocks with the power sums of `tail` = Σ σ·δ(σ).

    The result is None if there are no such blocks that can be drawn.
    """
    if len(tail) and tail.weights.sum() <= 0:
        return None
    rule = tail.gauss(order)
    counts = rule.weights / rule.values

    # One block would get the mean right but not the spread, unless the tail is flat.
    is_uneven = len(rule) == 1 and tail.values[0] > FLAT * tail.values[-1]
    if is_uneven or (counts < -COUNT_ERROR).any():
        return None

    has_columns = counts > COUNT_ERROR
    blocks = Measure(rule.values[has_columns], counts[has_columns])
    large = _is_large(blocks, n, design)
    rounded = _round_counts(blocks, ~large)
    if rounded is None:
        return None
    became_small = large & ~_is_large(rounded, n, design)
    return None if became_small.any() else rounded


def _round_counts(blocks: Measure, small: NDArray[np.bool_]) -> Measure | None:
    """Give the `small` blocks whole numbers of columns, and win back all the power sums we can.

    Newton's method moves the logarithm of every eigenvalue, and of the other counts. Each rounding
    costs one unknown, and so one power sum. The result is None if the method fails.
    """
    sigma, exact_counts = blocks.points
    counts = np.where(small, np.maximum(exact_counts.round(), 1), exact_counts)
    if (np.abs(counts - exact_counts) < COUNT_ERROR).all() or len(sigma) == 1:
        return Measure(sigma * (exact_counts / counts), counts)

    large = np.flatnonzero(~small)
    power_sums = _PowerSums(blocks, how_many=len(sigma) + len(large))
    _, exact_terms = power_sums.derivatives(sigma, exact_counts)
    target = exact_terms.sum(axis=1)

    with np.errstate(all="ignore"):
        for _ in range(NEWTON_STEPS):
            by_value, by_count = power_sums.derivatives(sigma, counts)
            jacobian = np.concatenate([by_value, by_count[:, large]], axis=1)
            step, *_ = np.linalg.lstsq(jacobian, target - by_count.sum(axis=1))
            length = np.abs(step).max()
            if not length < LONGEST_STEP:  # This is also true of NaN.
                return None

            sigma = sigma * np.exp(step[: len(sigma)])
            counts[large] *= np.exp(step[len(sigma) :])
            if length < COUNT_ERROR:
                is_decreasing = (sigma[1:] < sigma[:-1]).all()
                return Measure(sigma, counts) if is_decreasing else None
    return None


class _PowerSums:
    """The sums Σ count·σ·tᵏ/trace, for k = 0, 1, …

    t is σ mapped so that the given blocks span [−1, 1], which keeps the sums well conditioned.
    """

    def __init__(self, blocks: Measure, how_many: int) -> None:
        sigma, counts = blocks.points
        self.centre = (sigma[0] + sigma[-1]) / 2
        self.radius = (sigma[0] - sigma[-1]) / 2
        self.trace = sigma @ counts
        self.powers = np.arange(how_many)[:, None]
        self.lower_powers = np.maximum(self.powers - 1, 0)

    def derivatives(self, sigma: Array, counts: Array) -> tuple[Array, Array]:
        """Return each sum's derivatives by log σ and by log count, each (sums, blocks).

        The derivative by a block's log count is also that block's term of the sum.
        """
        t = (sigma - self.centre) / self.radius
        weights = sigma * counts / self.trace
        by_count = t**self.powers * weights
        slope = self.powers * t**self.lower_powers
        return by_count + slope * (weights * sigma / self.radius), by_count
