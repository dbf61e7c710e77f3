"""Choosing the cheapest reduction that leaves the predictions as they are.

A candidate has m real columns and some number of blocks, its *order*. For each order, bisection
finds the least m that passes the test in `closeness.py`, and the cheapest of those wins.

Two things keep the search quick. It looks only within a *window* of the spectrum's first columns,
which widens if nothing there passes. And it tests only a few *probe* points of the grid. The winner
is then tested at every point, and a point at which it fails becomes one more probe.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ridgesim.errors import InputError
from ridgesim.model.problem import Problem
from ridgesim.numerics import cost
from ridgesim.numerics.floats import Array, Indices
from ridgesim.numerics.measure import Measure
from ridgesim.sampler import closeness
from ridgesim.sampler.closeness import FEWEST_COLUMNS, Closeness
from ridgesim.sampler.random_tail import RandomTail
from ridgesim.sampler.reduction import EMPTY, NEARLY_GAUSSIAN, Reduction, matched_blocks
from ridgesim.sampler.shifted_tail import ShiftedTail
from ridgesim.theory.finite_n import spreads
from ridgesim.theory.general import nearest_ridge
from ridgesim.theory.risk import Prediction, Traces

WIDEST = 10**7
"""The search gives up once it has tried this many leading columns."""
FIRST_WINDOW = 4
"""The first window has about so many columns for each row."""
WIDENING = 8
"""Each later window is so many times wider than the last."""
ORDERS = (2, 0, 3, 4, 5, 6, 7, 8)
"""The numbers of blocks to try. Two are most often best, which rules out many of the others."""
FEWEST_CARRIERS = 2
"""There are as many carriers as blocks, but at least two, which keep Σb²σᵏ up to k = 3."""
LOG_STEP = 0.1
"""The numbers of columns to try are a tenth apart."""
PROBE_POINTS = 8
"""The search starts with so many probes, spread over the grid's range of λ⋆."""
WORTHWHILE = 0.9
"""A reduction is used only if it costs under this share of drawing every column."""
NO_BETTER = 1.05
"""Once an order costs this much more than the best so far, higher ones are not tried."""
STORED_ABOVE_FLOOR = 100
"""A column this far above K's smallest eigenvalues may be a spike, so it must be a real one."""

Predicted = Callable[[Prediction], Array]
"""It picks the means that a reduction must leave unchanged: (quantities, points)."""


class Goal(NamedTuple):
    """What a reduction must leave unchanged.

    `truth` is the theory at each point, which gives the means. `ridge` is that of plain ridge at a
    comparable penalty for each point, and has these `spreads` between trials, (3, points).
    """

    truth: Prediction
    ridge: Prediction
    spreads: Array

    @classmethod
    def of(cls, problem: Problem, truth: Prediction) -> "Goal":
        """Work out the rest of the goal from the theory at its points."""
        ridge = nearest_ridge(problem, truth)
        return cls(truth, ridge, spreads(problem, ridge, problem.signal))

    def at(self, points: Indices) -> "Goal":
        """Return the goal at only these points."""
        return Goal(self.truth[points], self.ridge[points], self.spreads[:, points])


def reduce(problem: Problem, n: float, goal: Goal, predicted: Predicted) -> tuple[Reduction, Array]:
    """Return the cheapest reduction for n rows that meets the goal, and its error at each point."""
    design = problem.design
    d = problem.spectrum.rank
    no_error = np.zeros_like(goal.truth.n)
    if d <= max(goal.ridge.n.max(), NEARLY_GAUSSIAN) or design.mixes(problem.spectrum):
        return Reduction(int(d)), no_error

    probes = _first_probes(goal)
    size = min(d, FIRST_WINDOW * (n + NEARLY_GAUSSIAN), WIDEST // WIDENING)
    window = _Window(problem, n, int(size), predicted)
    while True:
        best = window.cheapest(goal.at(probes))
        if best is None and window.size < min(d, WIDEST):
            size = min(d, WIDENING * window.size, WIDEST)
            window = _Window(problem, n, int(size), predicted)
            continue
        if best is None and d > window.size:
            raise InputError(
                f"the tail of {problem.spectrum.label} cannot be matched for {design.label} with "
                "this signal: use a gaussian design, or tail: drawn with a finite d"
            )

        every_column = cost.columns(n, d, design.nanoseconds)
        if best is None or best.seconds(n, design) > WORTHWHILE * every_column:
            return Reduction(int(d)), no_error

        everywhere = window.compare(best, goal, with_spread=True)
        if everywhere.failing_point is None:
            return best, everywhere.errors
        probes = np.append(probes, everywhere.failing_point)
        if everywhere.fails_on_spread:
            window.checks_spread = True


def _first_probes(goal: Goal) -> Indices:
    """Pick a few points, evenly spaced in the order of their λ⋆."""
    order = np.argsort(goal.ridge.lam_star)
    ranks = np.linspace(0, len(order) - 1, PROBE_POINTS).astype(np.intp)
    return np.unique(order[ranks])


class _Window:
    """The reductions that have at most `size` real columns.

    `sigma` and `energy` = b² list the window's columns. The `far_` sums are over all later ones.
    """

    def __init__(self, problem: Problem, n: float, size: int, predicted: Predicted) -> None:
        """Work out, once, the parts of the spectrum and the signal that every candidate needs."""
        self.problem = problem
        self.design = problem.design
        self.predicted = predicted
        self.n = n
        self.size = size
        self.checks_spread = False
        """Few candidates keep the means and lose the spread, so this waits until one has."""

        i = np.arange(1.0, size + 1)
        signal = problem.signal
        self.sigma = problem.spectrum.at(i)
        self.energy = signal.roots(i) ** 2
        self.shifted: ShiftedTail | None = None
        if problem.test.diagonal:
            self.shifted = ShiftedTail(problem, self.sigma, self.energy)
        self.random = (
            RandomTail(problem, n, self.sigma, self.energy) if problem.averages_signs else None
        )

        self.far_trace = problem.eigenvalues.measure(self.sigma[-1], after=size)
        self.far_energy = signal.measure(self.sigma[-1], after=size)

    def cheapest(self, goal: Goal) -> Reduction | None:
        """Return the cheapest reduction in the window that meets the goal, if there is one."""
        widths = self._widths(goal.ridge)
        too_uneven = self._too_uneven(widths, goal.ridge)

        def attempt(order: int, m: int) -> Reduction | None:
            return None if m in too_uneven else self._attempt(m, order, goal)

        best = None
        best_seconds = math.inf
        for order in ORDERS:
            widths = [m for m in widths if self._column_seconds(m) < best_seconds]
            found = closeness.narrowest(widths, partial(attempt, order))
            if found is None:
                continue

            seconds = found.seconds(self.n, self.design)
            if seconds < best_seconds:
                best = found
                best_seconds = seconds
            has_no_column_to_spare = found.columns == widths[0]
            if has_no_column_to_spare or (order and seconds > NO_BETTER * best_seconds):
                break
        return best

    def compare(self, reduction: Reduction, goal: Goal, with_spread: bool) -> Closeness:
        """Test a reduction at each of the goal's points."""
        with np.errstate(all="ignore"):
            traces = self._traces(reduction)
            reduced = self.predicted(goal.truth.on(traces))
            true = self.predicted(goal.truth)
        lost_spread = partial(self._lost_spread, reduction, traces, goal) if with_spread else None
        return closeness.compare(reduced, true, lost_spread)

    def _column_seconds(self, m: int) -> float:
        return cost.columns(self.n, m, self.design.nanoseconds)

    def _widths(self, ridge: Prediction) -> list[int]:
        """List the numbers of real columns to try, in increasing order."""
        fewest = FEWEST_COLUMNS if self.design.gaussian else NEARLY_GAUSSIAN
        # A short signal is simply drawn. A random one then keeps the fused routes.
        short = max(NEARLY_GAUSSIAN, self.n) if self.random else NEARLY_GAUSSIAN
        if self.problem.signal.length <= short:
            fewest = max(fewest, int(self.problem.signal.length))

        first_unfitted = self.problem.spectrum.at(np.floor(ridge.n) + 1)
        floor = np.maximum(ridge.lam, first_unfitted).min()
        possible_spikes = int((self.sigma / STORED_ABOVE_FLOOR > floor).sum())
        fewest = max(fewest, possible_spikes)

        steps = np.arange(0, math.log(self.size / fewest), LOG_STEP)
        widths = (fewest * np.exp(steps)).astype(int).tolist()
        return sorted({*widths, self.size})

    def _too_uneven(self, widths: list[int], ridge: Prediction) -> set[int]:
        """Find the widths past which a few b are so large that Gaussian carriers would show."""
        if self.design.gaussian or self.random:
            return set()
        columns = np.array(widths, float)
        passes = closeness.has_gaussian_tail(self.problem.signal, columns, ridge.bias.min())
        return set(compress(widths, ~passes))

    def _attempt(self, m: int, order: int, goal: Goal) -> Reduction | None:
        """Return the reduction with m columns and `order` blocks, if it exists and passes."""
        tail_energy = Measure.of((self.sigma[m:], self.energy[m:]), self.far_energy.points)
        carriers = EMPTY if self.random else tail_energy.gauss(max(order, FEWEST_CARRIERS))
        blocks = self._blocks(m, order, carriers)
        if blocks is None:
            return None

        reduction = Reduction(m, blocks, carriers)
        if self.shifted:
            reduction = replace(reduction, test=self.shifted.matched(reduction))
        if self.random:
            reduction = self.random.matched(reduction, float(goal.ridge.lam_star.min()))
        if self.shifted and reduction.signal:
            reduction = replace(reduction, test=self.shifted.with_tail_signal(reduction))
        return reduction if self.compare(reduction, goal, self.checks_spread).passes else None

    def _blocks(self, m: int, order: int, carriers: Measure) -> Measure | None:
        """Match the eigenvalues past the m-th, less the carriers'. Order 0 just drops them."""
        if not order:
            return EMPTY
        sigma = self.sigma[m:]
        taken_by_carriers = (carriers.values, -carriers.values)
        tail = Measure.of((sigma, sigma), self.far_trace.points, taken_by_carriers)
        return matched_blocks(tail, order, self.n, self.design)

    def _traces(self, reduction: Reduction) -> Traces:
        """Return the sums over the reduced spectrum, from which its theory follows."""
        m = reduction.columns
        single = np.append(self.sigma[:m], reduction.carriers.values)
        values, counts = reduction.blocks.points
        trace = Measure.of((single, single), (values, values * counts))
        energy = Measure.of((self.sigma[:m], self.energy[:m]), reduction.carriers.points)
        if self.random:
            energy = self.random.powers(reduction, 1)
        test = self.shifted.traces(reduction) if self.shifted else None
        return Traces(trace, energy, test=test)

    def _lost_spread(self, reduction: Reduction, traces: Traces, goal: Goal) -> NDArray[np.bool_]:
        """Say at which points the predicted spread of V, of B, or of the two together changes."""
        signal = self.problem.signal
        # The design's kurtosis acts only on the real columns' signal, since carriers are Gaussian.
        real_signal = replace(signal, stop=min(signal.stop, reduction.columns))
        fourths = self.random.powers(reduction, 2) if self.random else real_signal
        reduced = spreads(self.problem, goal.ridge.on(traces), fourths)
        is_lost = closeness.spread_differs(reduced, goal.spreads)
        if self.shifted:
            return is_lost | self.shifted.loses_spread(reduction, goal.ridge.lam_star)
        return is_lost
