"""Choosing the cheapest reduction that leaves the predictions as they are.

The theory only sizes the reduction. It never enters a simulated value.
"""

import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ridgesim.errors import InputError
from ridgesim.model.problem import Problem
from ridgesim.numerics import cost
from ridgesim.numerics.floats import Array, Indices
from ridgesim.numerics.measure import Measure
from ridgesim.sampler.reduction import EMPTY, NEARLY_GAUSSIAN, Reduction, matched_blocks
from ridgesim.sampler.shifted_tail import ShiftedTail
from ridgesim.theory.finite_n import spreads
from ridgesim.theory.risk import Prediction, Traces

TOLERANCE = 1e-5
"""The most by which the reduced spectrum may change λ⋆ or any predicted quantity."""
SPREAD_TOLERANCE, SPREAD_FLOOR = 0.01, 1e-7
"""Nor may it change a predicted spread by this share, unless by less than a trial's accuracy."""
FEWEST_COLUMNS = 32
"""With fewer real columns the mean is right, but the spread can be halved."""
WIDEST = 10**7
"""The search gives up once it has tried this many leading columns."""
FIRST_WINDOW, WIDENING = 4, 8
"""It looks among so many columns for each row, and failing that among so many times more."""
ORDERS = (2, 0, 3, 4, 5, 6, 7, 8)
"""The numbers of blocks to try. Two are most often best, which rules out many of the others."""
LOG_STEP = 0.1
"""The numbers of columns to try are a tenth apart."""
WATCHED_POINTS = 8
WORTHWHILE, NO_BETTER = 0.9, 1.05
"""A reduction must cost under this share of drawing all. More blocks stop once they cost more."""
HELD_ABOVE_FLOOR = 100
"""The solver must hold the columns that stand this far above the kernel's smallest eigenvalues."""
CARRIER_KURTOSIS = 0.005
"""The most that Σb⁴/(Σb²)² may be in a non-Gaussian tail, for Σ b·z to pass as Gaussian."""

Predicted = Callable[[Prediction], Array]
"""All that a reduction must keep, as a row for each quantity and a column for each point."""


class Goal(NamedTuple):
    """The theory that a reduction must keep, and plain ridge at points that stand for its own."""

    truth: Prediction
    ridge: Prediction

    def at(self, points: Indices) -> "Goal":
        return Goal(self.truth[points], self.ridge[points])


def reduce(problem: Problem, n: float, goal: Goal, predicted: Predicted) -> tuple[Reduction, Array]:
    """The cheapest reduction for n rows that keeps the `goal`, and its error at each point."""
    spectrum, design, d = problem.spectrum, problem.design, problem.spectrum.rank
    exact = np.zeros_like(goal.truth.n)
    if d <= max(goal.ridge.n.max(), NEARLY_GAUSSIAN) or design.mixes(spectrum):
        return Reduction(int(d)), exact
    # Search on a spread of the points, and add any other at which the choice then fails.
    order = np.argsort(goal.ridge.lam_star)
    watched = np.unique(order[np.linspace(0, len(order) - 1, WATCHED_POINTS).astype(np.intp)])
    size = min(d, FIRST_WINDOW * (n + NEARLY_GAUSSIAN), WIDEST // WIDENING)
    window = _Window(problem, n, int(size), predicted)
    while True:
        best = window.cheapest(goal.at(watched))
        if best is None and window.size < min(d, WIDEST):
            window = _Window(problem, n, int(min(d, WIDENING * window.size, WIDEST)), predicted)
            continue
        if best is None and d > window.size:
            raise InputError(
                f"the tail of {spectrum.label} cannot be matched for {design.label} with this "
                "signal: use a gaussian design, or tail: drawn with a finite d"
            )
        every_column = cost.columns(n, d, design.nanoseconds)
        if best is None or best.seconds(n, design) > WORTHWHILE * every_column:
            return Reduction(int(d)), exact
        errors = window.errors(best, goal.truth)
        if errors.max() > TOLERANCE:
            watched = np.append(watched, errors.argmax())
            continue
        if not (lost := window.loses_spread(best, goal.ridge)).any():
            return best, errors
        # Few reductions that keep the means lose the spread, so only now is it worth each check.
        watched, window.checks_spread = np.append(watched, lost.argmax()), True


def relative_changes(changed: Array, true: Array) -> Array:
    """The largest in each column. A true 0 or ∞ cannot change, and NaN is the worst change."""
    with np.errstate(all="ignore"):
        changes = np.abs(np.where((true > 0) & (true < np.inf), changed / true - 1, 0)).max(axis=0)
    return np.where(np.isnan(changes), np.inf, changes)


def loses_spread(reduced: Array, true: Array) -> NDArray[np.bool_]:
    """Which columns have a spread that has changed."""
    return np.logical_or.reduce(np.abs(reduced - true) > SPREAD_TOLERANCE * true + SPREAD_FLOOR)


class _Window:
    """The reductions that draw at most `size` columns."""

    def __init__(self, problem: Problem, n: float, size: int, predicted: Predicted) -> None:
        self.problem, self.design, self.predicted = problem, problem.design, predicted
        self.n, self.size, self.checks_spread = n, size, False
        i, signal = np.arange(1.0, size + 1), problem.signal
        self.sigma, self.energy = problem.spectrum.at(i), signal.roots(i) ** 2
        self.shifted = (
            ShiftedTail(problem, self.sigma, self.energy) if problem.test.diagonal else None
        )
        self.far_trace = problem.eigenvalues.measure(self.sigma[-1], after=size)
        self.far_energy = signal.measure(self.sigma[-1], after=size)
        self.log_far_fourth = (
            -math.inf if self.design.gaussian else signal.squared().log_total(size)
        )

    def cheapest(self, goal: Goal) -> Reduction | None:
        widths = self._widths(goal.ridge)
        best, least = None, math.inf
        for order in ORDERS:
            widths = [m for m in widths if cost.columns(self.n, m, self.design.nanoseconds) < least]
            attempt = cache(partial(self._attempt, order=order, goal=goal))
            first = bisect_left(widths, True, key=lambda m: attempt(m) is not None)
            found = attempt(widths[first]) if first < len(widths) else None
            if found is None:
                continue
            seconds = found.seconds(self.n, self.design)
            if seconds < least:
                best, least = found, seconds
            if first == 0 or (order and seconds > NO_BETTER * least):
                break
        return best

    def _widths(self, truth: Prediction) -> list[int]:
        """The numbers of real columns to try."""
        fewest = FEWEST_COLUMNS if self.design.gaussian else NEARLY_GAUSSIAN
        if self.problem.signal.length <= NEARLY_GAUSSIAN:  # A short signal is simply drawn.
            fewest = max(fewest, int(self.problem.signal.length))
        floor = np.maximum(truth.lam, self.problem.spectrum.at(truth.n // 1 + 1)).min()
        fewest = max(fewest, int((self.sigma / HELD_ABOVE_FLOOR > floor).sum()))
        steps = np.arange(0, math.log(self.size / fewest), LOG_STEP)
        return sorted({*(fewest * np.exp(steps)).astype(int).tolist(), self.size})

    def _attempt(self, m: int, order: int, goal: Goal) -> Reduction | None:
        """The reduction with m columns and `order` blocks, if it is valid and accurate."""
        sigma, energy = self.sigma[m:], self.energy[m:]
        carriers = Measure.of((sigma, energy), self.far_energy.points).gauss(max(order, 2))
        if len(carriers) and not self.design.gaussian:
            scale = max(carriers.weights.sum(), goal.ridge.bias.min())
            far = math.exp(self.log_far_fourth - 2 * math.log(scale))
            if np.sum((energy / scale) ** 2) + far > CARRIER_KURTOSIS:
                return None
        blocks: Measure | None = EMPTY
        if order:
            taken_by_carriers = (carriers.values, -carriers.values)
            tail = Measure.of((sigma, sigma), self.far_trace.points, taken_by_carriers)
            blocks = matched_blocks(tail, order, self.n, self.design)
        if blocks is None:
            return None
        reduction = Reduction(m, blocks, carriers)
        if self.shifted:
            reduction = replace(reduction, test=self.shifted.matched(reduction))
        if self.errors(reduction, goal.truth).max() > TOLERANCE:
            return None
        return (
            None
            if self.checks_spread and self.loses_spread(reduction, goal.ridge).any()
            else reduction
        )

    def _reduced(self, reduction: Reduction, truth: Prediction) -> Prediction:
        m, (values, counts) = reduction.columns, reduction.blocks.points
        single = np.append(self.sigma[:m], reduction.carriers.values)
        energy = Measure.of((self.sigma[:m], self.energy[:m]), reduction.carriers.points)
        test = self.shifted.traces(reduction) if self.shifted else None
        return truth.on(
            Traces(Measure.of((single, single), (values, values * counts)), energy, test=test)
        )

    def errors(self, reduction: Reduction, truth: Prediction) -> Array:
        """At each point, the largest relative change in λ⋆ and in what is predicted."""
        with np.errstate(all="ignore"):
            return relative_changes(
                self.predicted(self._reduced(reduction, truth)), self.predicted(truth)
            )

    def loses_spread(self, reduction: Reduction, truth: Prediction) -> NDArray[np.bool_]:
        """At which points the predicted spread of V, of B, or of the two together changes."""
        signal = self.problem.signal
        drawn = replace(signal, stop=min(signal.stop, reduction.columns))  # Carriers are Gaussian.
        reduced = spreads(self.problem, self._reduced(reduction, truth), drawn)
        lost = loses_spread(reduced, spreads(self.problem, truth, signal))
        return lost | self.shifted.loses_spread(reduction, truth.lam_star) if self.shifted else lost
