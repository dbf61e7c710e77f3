"""What the dense engine will take: trials in a stack, seconds for a trial, and peak memory."""

import numpy as np

from ridgesim.engines.base import Footprint, Request
from ridgesim.numerics import cost
from ridgesim.numerics.floats import EPS, Array, Indices
from ridgesim.sampler.base import Sampler
from ridgesim.sampler.narrow import NarrowSampler
from ridgesim.sampler.wide import WideSampler
from ridgesim.solver.caps import BULK_CONDITION
from ridgesim.solver.eigensystem import GRAM_TRUSTED

BATCH = 2**18
"""Small trials are stacked until their largest array has this many values."""

# How many arrays of each shape live at once, as measured.
DESIGNS, SPIKE_COLUMNS, SQUARES, TAIL_SQUARES = 2, 4, 4, 2
PIVOTED_DESIGNS, RESIDUALS = 5, 10
CAREFUL_DECOMPOSITIONS = 12
"""The pivoted route to the eigenvectors takes as long as so many of the Gram matrix's."""
# How many calls into NumPy each takes, as measured.
TRIAL_CALLS, POINT_CALLS, STACK_CALLS = 3, 20, 200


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
    values = DESIGNS * rows * (width + chunk) + SPIKE_COLUMNS * side * spikes
    values += (SQUARES if narrow else SQUARES + TAIL_SQUARES) * side**2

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
