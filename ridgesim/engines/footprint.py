"""What the dense engine will take: trials in a stack, seconds for a trial, and peak memory."""

from collections.abc import Callable

import numpy as np

from ridgesim.engines.base import BYTES_A_VALUE, MOST_DRAWN, Footprint
from ridgesim.engines.request import Fits, Request
from ridgesim.model.problem import Problem
from ridgesim.numerics import cost
from ridgesim.numerics.floats import Array, Indices
from ridgesim.sampler.base import Sampler
from ridgesim.sampler.effort import Effort, to_reduce_rows
from ridgesim.sampler.narrow import NarrowSampler
from ridgesim.sampler.wide import WideSampler
from ridgesim.settings.base import Draws
from ridgesim.settings.independent import IndependentDraws
from ridgesim.solver.caps import BULK_CONDITION
from ridgesim.solver.effort import (
    CAREFUL_DECOMPOSITIONS,
    FILTER_CALLS,
    RESIDUALS,
    SIZE_CALLS,
    Workload,
    is_steep,
    to_fit_by_gram,
)

BATCH = 2**18
"""Small trials are stacked until their largest array has this many values."""

# How many arrays of each shape the fused routes hold at once, as measured.
DESIGNS = 2
SPIKE_COLUMNS = 4
SQUARES = 4
TAIL_SQUARES = 2
PIVOTED_DESIGNS = 5

# How many calls into NumPy they make for each trial, each point and each stack, as measured.
TRIAL_CALLS = 3
POINT_CALLS = 20
STACK_CALLS = 200

SEARCHED_POINTS = 150
"""A search for the best λ tries about so many."""
COLUMNS_A_ROW = 1.2
"""A matched tail costs about as much as so many columns for each row."""


def dense_footprint(request: Request, draws: Draws, fused: Fits, others: Fits) -> Footprint:
    """Estimate a trial, in which the `fused` fits are done first and then the `others`."""
    plain = Footprint(1, 0.0, 0.0)
    if len(fused):
        assert isinstance(draws, IndependentDraws)
        plain = _FusedRoutes(request, draws.sampler, fused).footprint(
            draws.beyond_fixed_signal(fused.n.astype(np.intp))
        )
    if not len(others):
        return plain

    if are_stacked(draws, others):
        assert isinstance(draws, IndependentDraws)
        rest = _stacked_filters(request, draws, others)
    else:
        single = draws.to_draw() + _to_fit_each_n(request, others, draws.to_fit)
        rest = Footprint(1, single.seconds, BYTES_A_VALUE * single.values)

    batch = min(plain.batch, rest.batch) if len(fused) else rest.batch
    memory = max(plain.memory / plain.batch, rest.memory / rest.batch)
    return Footprint(batch, plain.seconds + rest.seconds, batch * memory)


def are_stacked(draws: Draws, others: Fits) -> bool:
    """Tell whether the fits other than plain ridge can be made on several trials at once."""
    return draws.stacks_filters and not others.is_tuned.any()


def _stacked_filters(request: Request, draws: IndependentDraws, fits: Fits) -> Footprint:
    """Estimate those fits. A trial is written out only if some filter reaches too far down."""
    sampler = draws.sampler
    spectrum = request.problem.spectrum

    def to_fit_quickly(work: Workload) -> Effort:
        rows = min(work.n, draws.rows)
        columns_of_tail = rows if isinstance(sampler, WideSampler) else 0
        return to_fit_by_gram(work, rows, len(sampler.sigma) + columns_of_tail)

    points = zip(fits.estimators, fits.lam.tolist(), strict=True)
    depth = min(estimator.equivalent_penalty(lam) for estimator, lam in points)
    is_tall = draws.rows >= draws.columns
    trial = _FusedRoutes(request, sampler, fits).to_draw()
    if is_steep(spectrum, min(draws.rows, draws.columns), 0 if is_tall else depth):
        trial += draws.to_draw() + _to_fit_each_n(request, fits, draws.to_fit)
    else:
        trial += _to_fit_each_n(request, fits, to_fit_quickly)

    batch = max(1, int(BATCH // trial.values))
    shared_calls = SIZE_CALLS * len(np.unique(fits.n)) + FILTER_CALLS * len(fits)
    calls = TRIAL_CALLS - shared_calls * (1 - 1 / batch)  # `trial` counts them all for each trial.
    return Footprint(batch, trial.seconds + calls * cost.CALL, BYTES_A_VALUE * batch * trial.values)


def _to_fit_each_n(request: Request, fits: Fits, to_fit: Callable[[Workload], Effort]) -> Effort:
    """Estimate fitting a trial at each n in turn."""
    efforts = []
    for n in np.unique(fits.n).tolist():
        at_n = fits.n == n
        work = Workload(
            n,
            points=float(at_n.sum() + SEARCHED_POINTS * fits.is_tuned[at_n].any()),
            outputs=request.problem.sampling.outputs,
            needs_decomposition=any(
                quantity.optional and not quantity.needs_predictions
                for quantity in request.quantities
            ),
            needs_residuals=any(quantity.needs_rows for quantity in request.measured),
        )
        efforts.append(to_fit(work))

    seconds = sum(effort.seconds for effort in efforts)
    return Effort(seconds, max(effort.values for effort in efforts))


class _FusedRoutes:
    """The shapes that decide what plain ridge takes, for distinct fits that are sorted by n."""

    def __init__(self, request: Request, sampler: Sampler, fits: Fits) -> None:
        """Work out the shape of the matrices, and how many eigenvalues are spikes."""
        self.request = request
        self.sampler = sampler
        self.n = fits.n.astype(np.intp)
        self.lam = fits.lam
        self.narrow = sampler if isinstance(sampler, NarrowSampler) else None
        self.chunk = sampler.chunk if isinstance(sampler, WideSampler) else 0

        self.rows = int(sampler.rows(sampler.sizes[-1]))
        self.columns = len(sampler.sigma)
        self.side = min(self.rows, self.columns) if self.narrow else self.rows
        self.drawn_rows = self.rows if self.narrow and sampler.by_bartlett else sampler.n

        bulk_level = max(self.lam.min(), float(request.problem.spectrum.at(sampler.n + 1)))
        is_spike = sampler.sigma / BULK_CONDITION > bulk_level
        self.spikes = int(is_spike.sum()) if bulk_level else 0

    def footprint(self, for_signs: Effort) -> Footprint:
        """Estimate a stack of trials, to each of which a random signal adds `for_signs`."""
        widest = max(self.columns, self.chunk, len(self.n), self.side)
        batch = max(1, BATCH // (self.drawn_rows * widest))
        calls = TRIAL_CALLS + (STACK_CALLS + POINT_CALLS * len(self.n)) / batch

        trial = self.to_draw() + self._to_solve() + self._to_decompose() + for_signs
        values = batch * trial.values + PIVOTED_DESIGNS * self._written_out_values()
        return Footprint(batch, float(trial.seconds + calls * cost.CALL), BYTES_A_VALUE * values)

    def to_draw(self) -> Effort:
        """Estimate drawing one trial of a stack."""
        sampler = self.sampler
        nanoseconds = sampler.design.nanoseconds
        if self.narrow and self.columns <= self.rows:
            seconds = cost.columns(self.columns, self.drawn_rows, nanoseconds, products=1)
        else:
            seconds = sampler.reduction.seconds(sampler.n, sampler.design)
        if self.narrow and self.narrow.rotated:
            seconds += 2 * sampler.n * sampler.dimension * self.columns * cost.FLOP

        effort = Effort(seconds, DESIGNS * self.rows * (self.columns + self.chunk))
        return effort + to_reduce_rows(self.narrow) if self.narrow else effort

    def _to_solve(self) -> Effort:
        is_tall = (self.n >= self.columns) & bool(self.narrow)
        seconds = solving_seconds(self.n, self.lam, is_tall, self.side, self.spikes)
        squares = SQUARES if self.narrow else SQUARES + TAIL_SQUARES
        return Effort(seconds, SPIKE_COLUMNS * self.side * self.spikes + squares * self.side**2)

    def _to_decompose(self) -> Effort:
        """Estimate the quantities other than the risk."""
        seconds = 0.0
        for rank in self._decomposed_ranks():
            is_careful = is_steep(self.request.problem.spectrum, rank)
            seconds += (1 + is_careful * CAREFUL_DECOMPOSITIONS) * cost.eigendecomposition(rank)
        if not self.request.needs_real_rows:
            return Effort(seconds)
        penalties = len(np.unique(self.lam))
        return Effort(seconds, self.rows * (DESIGNS * self.side + RESIDUALS * penalties))

    def _decomposed_ranks(self) -> list[int]:
        if not any(quantity.optional for quantity in self.request.quantities):
            return []
        return np.minimum(np.unique(self.n), self.side).tolist()

    def _written_out_values(self) -> float:
        """Count the entries of a trial that the careful route is likely to need written out."""
        values = self.rows * self.sampler.dimension if self.narrow and self.narrow.rotated else 0.0
        spectrum = self.request.problem.spectrum
        if any(is_steep(spectrum, rank) for rank in self._decomposed_ranks()):
            in_blocks = np.minimum(self.sampler.reduction.blocks.weights, self.rows).sum()
            return max(values, self.rows * (self.columns + in_blocks))
        return values


def solving_seconds(n: Indices, lam: Array, is_tall: np.ndarray, side: int, spikes: int) -> float:
    """Estimate the fused routes' factorisations, of matrices with at most this `side`."""
    is_nested = ~is_tall & (lam == 0)  # One factorisation serves all of these.
    seconds = 0.0
    if is_nested.any():
        seconds = cost.factorisations(float(n[is_nested].max()), 1, spikes)

    sizes, first, counts = np.unique(n[~is_nested], return_index=True, return_counts=True)
    for size, tall, count in zip(sizes.tolist(), is_tall[~is_nested][first], counts, strict=True):
        seconds += cost.factorisations(min(size, side), count, 0 if tall else spikes)
    return seconds


def rough_seconds(problem: Problem, n: Array, lam: Array) -> float:
    """Estimate a trial of plain ridge at these points, without planning it.

    This chooses the engine, so a change to it changes draws.
    """
    if not len(n):
        return 0.0
    d = problem.spectrum.rank
    design = problem.design
    largest = min(n.max(), MOST_DRAWN)
    if d > largest:
        seconds = cost.columns(largest, min(d, COLUMNS_A_ROW * largest), design.nanoseconds)
    else:
        by_bartlett = design.gaussian and not design.scales_rows
        seconds = cost.columns(d, d if by_bartlett else largest, design.nanoseconds, products=1)
    sizes = np.minimum(n, largest).astype(np.intp)
    return seconds + solving_seconds(sizes, lam, n >= d, int(min(d, largest)), spikes=0)
