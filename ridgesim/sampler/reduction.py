"""Choosing a finite spectrum that simulates like the true one.

Columns past the first m reach equation (5) only through Σ σ·zzᵀ and Σ σ²·zzᵀ, whose cumulants
depend on the spectrum only through its power sums. So the tail becomes a few blocks of equal
eigenvalues with the same power sums: the Gauss rule of Σ σ·δ(σ). The theory only sizes this
reduction. It never enters a simulated value.
"""

import math
from bisect import bisect_left
from dataclasses import dataclass, field
from functools import cache, partial

import numpy as np

from ridgesim.errors import InputError
from ridgesim.model.designs import Design
from ridgesim.model.series import Series
from ridgesim.numerics import cost
from ridgesim.numerics.floats import Array
from ridgesim.numerics.measure import Measure
from ridgesim.theory.risk import Prediction, Traces

TOLERANCE = 1e-5
"""The most by which the reduced spectrum may change the predicted λ⋆, V or B."""
MANY = 256
"""Enough non-Gaussian columns for their sum to pass as Gaussian."""
WIDEST = 10**7
"""The search gives up once it has tried this many leading columns."""
NOTHING = Measure(np.empty(0), np.empty(0))


@dataclass(frozen=True)
class Reduction:
    """The first `columns` are drawn as they are, and the others are replaced.

    `blocks` weighs each block's eigenvalue by its number of columns. `carriers` are single Gaussian
    columns that carry the tail's signal, weighed by their b².
    """

    columns: int
    blocks: Measure = field(default=NOTHING)
    carriers: Measure = field(default=NOTHING)

    def wishart(self, n: float, design: Design) -> np.ndarray:
        """Which blocks come from Bartlett's factor. The others have a whole number of columns."""
        return self.blocks.weights >= (n if design.gaussian else max(n, MANY))

    def seconds(self, n: float, design: Design) -> float:
        single = cost.columns(n, self.columns + len(self.carriers), design.nanoseconds)
        wishart = self.wishart(n, design)
        return single + cost.blocks(n, self.blocks.weights, wishart, design.nanoseconds)


def reduce(signal: Series, design: Design, n: float, truth: Prediction) -> tuple[Reduction, Array]:
    """The cheapest reduction for n rows that keeps `truth`, and its error at each point."""
    spectrum, d = signal.spectrum, signal.spectrum.rank
    if d <= max(truth.n.max(), MANY) or design.mixes(spectrum):
        return Reduction(int(d)), np.zeros_like(truth.n)
    # Search on a spread of the points, and add any other at which the choice then fails.
    order = np.argsort(truth.lam_star)
    watched = np.unique(order[np.linspace(0, len(order) - 1, 8).astype(np.intp)])
    window = _Window(signal, design, n, int(min(d, 4 * n + 4 * MANY, WIDEST // 8)))
    while True:
        best = window.cheapest(truth[watched])
        if best is None and window.size < min(d, WIDEST):
            window = _Window(signal, design, n, int(min(d, 8 * window.size, WIDEST)))
            continue
        if best is None and d > window.size:
            raise InputError(
                f"the tail of {spectrum.label} cannot be matched for {design.label} with this "
                "signal: use a gaussian design, or tail: drawn with a finite d"
            )
        if best is None or best.seconds(n, design) > 0.9 * cost.columns(n, d, design.nanoseconds):
            return Reduction(int(d)), np.zeros_like(truth.n)
        errors = window.errors(best, truth)
        if errors.max() <= TOLERANCE:
            return best, errors
        watched = np.append(watched, errors.argmax())


class _Window:
    """The reductions that draw at most `size` columns."""

    def __init__(self, signal: Series, design: Design, n: float, size: int) -> None:
        self.signal, self.design, self.n, self.size = signal, design, n, size
        i = np.arange(1.0, size + 1)
        self.sigma, self.energy = signal.spectrum.at(i), signal.roots(i) ** 2
        self.far_trace = Series(signal.spectrum).measure(self.sigma[-1], after=size)
        self.far_energy = signal.measure(self.sigma[-1], after=size)
        self.log_far_peaks = -math.inf if design.gaussian else signal.squared().log_total(size)

    def cheapest(self, truth: Prediction) -> Reduction | None:
        ladder = self._ladder(truth)
        best, least = None, math.inf
        for order in (2, 0, 3, 4, 5, 6, 7, 8):
            ladder = [m for m in ladder if cost.columns(self.n, m, self.design.nanoseconds) < least]
            attempt = cache(partial(self._attempt, order=order, truth=truth))
            first = bisect_left(ladder, True, key=lambda m: attempt(m) is not None)
            found = attempt(ladder[first]) if first < len(ladder) else None
            if found is None:
                continue
            seconds = found.seconds(self.n, self.design)
            if seconds < least:
                best, least = found, seconds
            if first == 0 or (order and seconds > 1.05 * least):
                break
        return best

    def _ladder(self, truth: Prediction) -> list[int]:
        """The numbers of columns to try."""
        fewest = 32 if self.design.gaussian else MANY
        if self.signal.length <= MANY:
            fewest = max(fewest, int(self.signal.length))
        # The solver must hold the columns that stand far above the kernel's smallest eigenvalues.
        floor = np.maximum(truth.lam, self.signal.spectrum.at(truth.n // 1 + 1)).min()
        fewest = max(fewest, int((self.sigma / 100 > floor).sum()))
        steps = np.arange(0, math.log(self.size / fewest), 0.1)
        return sorted({*(fewest * np.exp(steps)).astype(int).tolist(), self.size})

    def _attempt(self, m: int, order: int, truth: Prediction) -> Reduction | None:
        """The reduction with m columns and `order` blocks, if it is valid and accurate."""
        sigma, energy = self.sigma[m:], self.energy[m:]
        carriers = Measure.of((sigma, energy), self.far_energy.points).gauss(max(order, 2))
        if len(carriers) and not self.design.gaussian:
            # A carrier is Gaussian, which Σ b·z is only if no few columns dominate it.
            scale = max(carriers.weights.sum(), truth.bias.min())
            far = math.exp(self.log_far_peaks - 2 * math.log(scale))
            if np.sum((energy / scale) ** 2) + far > 0.005:
                return None
        blocks: Measure | None = NOTHING
        if order:
            spent = (carriers.values, -carriers.values)
            blocks = self._blocks(Measure.of((sigma, sigma), self.far_trace.points, spent), order)
        if blocks is None:
            return None
        reduction = Reduction(m, blocks, carriers)
        return reduction if self.errors(reduction, truth).max() <= TOLERANCE else None

    def _blocks(self, tail: Measure, order: int) -> Measure | None:
        if len(tail) and tail.weights.sum() <= 0:
            return None
        rule = tail.gauss(order)
        counts = rule.weights / rule.values
        # One block would get the mean right but not the spread, unless the tail is flat.
        uneven = len(rule) == 1 and tail.values[0] > 1.001 * tail.values[-1]
        if uneven or (counts < -1e-6).any():
            return None
        blocks = Measure(rule.values[counts > 1e-6], counts[counts > 1e-6])
        large = Reduction(0, blocks).wishart(self.n, self.design)
        rounded = _round_counts(blocks, ~large)
        if rounded is None or (large & ~Reduction(0, rounded).wishart(self.n, self.design)).any():
            return None
        return rounded

    def errors(self, reduction: Reduction, truth: Prediction) -> Array:
        """At each point, the largest relative change in the predicted λ⋆, V and B."""
        m, (sizes, counts) = reduction.columns, reduction.blocks.points
        single = np.append(self.sigma[:m], reduction.carriers.values)
        energy = Measure.of((self.sigma[:m], self.energy[:m]), reduction.carriers.points)
        traces = Traces(Measure.of((single, single), (sizes, sizes * counts)), energy)
        with np.errstate(all="ignore"):
            # One Newton step is enough: what it leaves is of the order of its square.
            step = traces.newton_step(truth.n, truth.lam, truth.lam_star)
            reduced = traces.prediction(truth.n, truth.lam, truth.lam_star * np.exp(step))
            bias = np.where(truth.bias > 0, reduced.bias / truth.bias - 1, 0)
            errors = np.abs([step, reduced.variance / truth.variance - 1, bias]).max(axis=0)
        return np.where(np.isnan(errors), np.inf, errors)


def _round_counts(blocks: Measure, small: np.ndarray) -> Measure | None:
    """Give the `small` blocks whole numbers of columns, and win back all the power sums we can.

    Newton's method moves every eigenvalue, and the other counts. Each rounding costs one power sum.
    """
    x, counts = blocks.points
    whole = np.where(small, np.maximum(counts.round(), 1), counts)
    if (np.abs(whole - counts) < 1e-6).all() or len(x) == 1:
        return Measure(x * (counts / whole), whole)
    centre, radius = (x[0] + x[-1]) / 2, (x[0] - x[-1]) / 2
    powers = np.arange(len(x) + (~small).sum())[:, None]
    mass = x @ counts
    target = ((x - centre) / radius) ** powers @ (x * counts / mass)
    with np.errstate(all="ignore"):
        for _ in range(8):
            t, weights = (x - centre) / radius, x * whole / mass
            by_count = t**powers * weights
            by_value = by_count + powers * t ** np.maximum(powers - 1, 0) * (weights * x / radius)
            jacobian = np.hstack([by_value, by_count[:, ~small]])
            step = np.linalg.lstsq(jacobian, target - by_count.sum(axis=1))[0]
            if not np.abs(step).max() < 0.7:
                return None
            x = x * np.exp(step[: len(x)])
            whole[~small] *= np.exp(step[len(x) :])
            if np.abs(step).max() < 1e-6:
                return Measure(x, whole) if (np.diff(x) < 0).all() else None
    return None
