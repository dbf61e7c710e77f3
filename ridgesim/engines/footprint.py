"""What the dense engine will take: trials in a stack, seconds for a trial, and peak memory."""

from typing import NamedTuple

import numpy as np

from ridgesim.engines.base import Footprint, Request
from ridgesim.model.kernel import Kernel
from ridgesim.numerics import cost
from ridgesim.numerics.floats import EPS, Array, Indices
from ridgesim.sampler.base import Sampler
from ridgesim.sampler.effort import Effort, qr_seconds, to_reduce_rows
from ridgesim.sampler.narrow import NarrowSampler
from ridgesim.sampler.wide import WideSampler
from ridgesim.sampler.writers import Writer
from ridgesim.solver.caps import BULK_CONDITION
from ridgesim.solver.eigensystem import GRAM_TRUSTED
from ridgesim.solver.routes import KERNEL_PATH

BATCH = 2**18
"""Small trials are stacked until their largest array has this many values."""

# How many arrays of each shape live at once, as measured.
DESIGNS, SPIKE_COLUMNS, SQUARES, TAIL_SQUARES = 2, 4, 4, 2
PIVOTED_DESIGNS, RESIDUALS = 5, 10
CAREFUL_DECOMPOSITIONS = 12
"""The pivoted route to the eigenvectors takes as long as so many of the Gram matrix's."""
# How many calls into NumPy each takes, as measured.
TRIAL_CALLS, POINT_CALLS, STACK_CALLS = 3, 20, 200

# The same counts for the general solver, which fits one written-out trial at a time.
WRITTEN_DESIGNS, WRITTEN_SQUARES, POINT_VECTORS = 4, 4, 4
SIZE_CALLS, FILTER_CALLS = 150, 5
SEARCHED_POINTS = 150
"""A search for the best λ tries about so many."""


def needs_rows(request: Request) -> bool:
    """Whether no triangle may stand in for rows. Sampled noise has a part in each of them."""
    sampled = request.problem.sampled_noise or request.problem.real_labels
    return any(
        q.needs_rows or (sampled and q.optional) for q in [*request.quantities, *request.criteria]
    )


def dense_footprint(request: Request, sampler: Sampler, n: Indices, lam: Array) -> Footprint:
    """For the distinct points (n, lam)."""
    rows, width = int(sampler.rows(n[-1:])[0]), len(sampler.sigma)
    narrow = sampler if isinstance(sampler, NarrowSampler) else None
    chunk = sampler.chunk if isinstance(sampler, WideSampler) else 0
    side = min(rows, width) if narrow else rows
    drawn = rows if narrow and narrow.by_bartlett else sampler.n
    batch = max(1, BATCH // (drawn * max(width, chunk, len(n), side)))
    floor = max(lam.min(), float(request.problem.spectrum.at(sampler.n + 1)))
    spikes = int((sampler.sigma / BULK_CONDITION > floor).sum()) if floor else 0

    if narrow and width <= rows:
        seconds = cost.columns(width, drawn, sampler.design.nanoseconds, products=1)
    else:
        seconds = sampler.reduction.seconds(sampler.n, sampler.design)
    seconds += solving_seconds(n, lam, (n >= width) & bool(narrow), side, spikes)
    seconds += (TRIAL_CALLS + (STACK_CALLS + POINT_CALLS * len(n)) / batch) * cost.CALL
    values: float = DESIGNS * rows * (width + chunk) + SPIKE_COLUMNS * side * spikes
    values += (SQUARES if narrow else SQUARES + TAIL_SQUARES) * side**2

    if narrow:
        reducing = to_reduce_rows(narrow)
        seconds += reducing.seconds
        values += reducing.values

    explicit = 0.0  # The careful route writes out one trial at a time.
    if narrow and narrow.rotated:
        seconds += 2 * sampler.n * sampler.dimension * width * cost.FLOP
        explicit = rows * sampler.dimension
    if any(quantity.optional for quantity in request.quantities):
        spectrum, sides = request.problem.spectrum, np.minimum(sampler.sizes, side)
        careful = EPS * spectrum.at(1) > GRAM_TRUSTED * spectrum.at(sides)
        routes = np.where(careful, 1 + CAREFUL_DECOMPOSITIONS, 1)
        seconds += routes @ [cost.eigendecomposition(size) for size in sides.tolist()]
        if careful.any():
            counts = sampler.reduction.blocks.weights
            explicit = max(explicit, rows * (width + np.minimum(counts, rows).sum()))
    if needs_rows(request):
        values += rows * (DESIGNS * side + RESIDUALS * len(np.unique(lam)))
    return Footprint(batch, float(seconds), 8.0 * (batch * values + PIVOTED_DESIGNS * explicit))


def solving_seconds(n: Indices, lam: Array, tall: np.ndarray, side: int, spikes: int) -> float:
    nested = ~tall & (lam == 0)  # One factorisation serves all of these.
    seconds = cost.factorisations(float(n[nested].max()), 1, spikes) if nested.any() else 0.0
    sizes, first, counts = np.unique(n[~nested], return_index=True, return_counts=True)
    for size, is_tall, count in zip(sizes.tolist(), tall[~nested][first], counts, strict=True):
        seconds += cost.factorisations(min(size, side), count, 0 if is_tall else spikes)
    return seconds


class _SampleSize(NamedTuple):
    """The work at one n: the design's `rows`, and how many `points` are fitted or searched."""

    rows: float
    points: float


def general_footprint(request: Request, writer: Writer) -> Footprint:
    """Estimate a trial that is drawn once by `writer`, and then fitted at each n in turn."""
    searched = SEARCHED_POINTS if request.criteria else 0
    sizes = [
        _SampleSize(float(min(n, writer.rows)), float(count + searched))
        for n, count in zip(*np.unique(request.theory.n, return_counts=True), strict=True)
    ]
    if request.problem.on_kernel:
        drawing = _to_gather_kernel(request, writer.rows)
        fits = [_to_fit_kernel(request, size) for size in sizes]
    else:
        drawing = Effort(writer.seconds, writer.held)
        fits = [_to_fit_design(request, size, writer.columns) for size in sizes]

    seconds = drawing.seconds + sum(fit.seconds for fit in fits)
    values = drawing.values + max(fit.values for fit in fits)
    return Footprint(1, float(seconds), 8.0 * values)


def _to_fit_design(request: Request, size: _SampleSize, columns: float) -> Effort:
    """Estimate the fits at one n, from the decomposition of a design with so many `columns`."""
    problem = request.problem
    side = min(size.rows, columns)
    entries = size.rows * columns
    seconds = 3 * side * entries * cost.FLOP + cost.eigendecomposition(side)
    total = Effort(seconds, WRITTEN_DESIGNS * entries + WRITTEN_SQUARES * side**2)

    is_steep = EPS * problem.spectrum.at(1) > GRAM_TRUSTED * problem.spectrum.at(side)
    if is_steep:
        seconds = CAREFUL_DECOMPOSITIONS * cost.eigendecomposition(side)
        total += Effort(seconds + 2 * qr_seconds(size.rows, columns), DESIGNS * entries)
    if problem.has_test_matrix or problem.held_out:
        total += Effort(2 * side * columns**2 * cost.FLOP)
    if problem.held_out:  # The rows that are left out have a root of their own at each n.
        total += Effort(3 * columns**3 * cost.FLOP, WRITTEN_SQUARES * columns**2)
    return total + _to_measure(request, size, side, columns)


def _to_measure(request: Request, size: _SampleSize, rank: float, length: float) -> Effort:
    """Estimate the quantities at one n, given `rank` directions and residuals of this `length`."""
    fits = size.points * request.problem.outputs
    seconds = (SIZE_CALLS + FILTER_CALLS * size.points) * cost.CALL
    seconds += 2 * fits * rank * length * cost.FLOP
    values = POINT_VECTORS * fits * (rank + length)

    if any(wanted.needs_rows for wanted in [*request.quantities, *request.criteria]):
        residuals = RESIDUALS * fits * size.rows
        seconds += residuals * (2 * cost.PASS + rank * cost.FLOP)
        values += residuals + DESIGNS * rank * size.rows
    return Effort(seconds, values)


def _distinct_rows(kernel: Kernel, request: Request, rows: float) -> float:
    """Return how many different rows of the kernel a sample of so many `rows` has, on average."""
    if request.problem.held_out:
        return rows
    return float(-kernel.size * np.expm1(-rows / kernel.size))


def _to_gather_kernel(request: Request, rows: float) -> Effort:
    """Estimate picking out the sample's kernel with all N rows, and with itself."""
    kernel = request.problem.population
    assert isinstance(kernel, Kernel)
    distinct = _distinct_rows(kernel, request, rows)
    entries = distinct * (kernel.size + distinct)
    sorting = rows * np.log2(rows + 1) * POINT_VECTORS * cost.PASS
    return Effort(2 * entries * cost.PASS + sorting, entries + POINT_VECTORS * rows)


def _to_fit_kernel(request: Request, size: _SampleSize) -> Effort:
    """Estimate a kernel's fits at one n: by a Cholesky factor for each λ, or by eigenvectors."""
    kernel = request.problem.population
    assert isinstance(kernel, Kernel)
    distinct = _distinct_rows(kernel, request, size.rows)
    entries = distinct * (kernel.size + distinct)
    total = _to_measure(request, size, distinct, kernel.size)

    needs_variance = request.noisy and not request.problem.sampled_noise
    is_path = size.points >= KERNEL_PATH[needs_variance]
    if is_path or any(quantity.optional for quantity in request.quantities):
        total += Effort(cost.eigendecomposition(distinct), WRITTEN_SQUARES * distinct**2)
    if not is_path:
        each = distinct**3 / 3 * cost.FLOP + 2 * entries * cost.PASS
        total += Effort(size.points * each, DESIGNS * distinct**2)
    if needs_variance:  # It takes a solution for each of the N test rows.
        products = 1 if is_path else 3 * size.points
        total += Effort(2 * products * distinct * entries * cost.FLOP, DESIGNS * entries)
    if kernel.has_clear_rank and distinct > kernel.rank:  # A small λ then needs the features.
        total += _to_fit_design(request, size, kernel.rank)
    return total
