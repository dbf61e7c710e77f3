"""What an experiment will take: trials in a batch, seconds for a trial, and peak memory."""

from dataclasses import dataclass

import numpy as np

from ridgesim.numerics import cost
from ridgesim.numerics.floats import Array
from ridgesim.sampler.draw import Sampler

BATCH = 2**18
"""Small trials are stacked until their largest array has this many values."""
PIVOTED_COPIES = 5


@dataclass(frozen=True)
class Footprint:
    """`seconds` are those of the reference core, and `memory` is in bytes."""

    batch: int
    seconds: float
    memory: float

    @classmethod
    def of(cls, sampler: Sampler, n: Array, lam: Array, spikes: int, s_min: bool) -> "Footprint":
        """For the distinct points (n, lam), with about `spikes` eigenvalues above the cap."""
        rows, width = int(sampler.kept.sum()), len(sampler.sigma)
        side = rows if sampler.summed else min(rows, width)
        drawn = rows if sampler.plain else sampler.n
        batch = max(1, BATCH // (drawn * max(width, sampler.chunk, len(n), side)))

        if sampler.summed or width > rows:
            seconds = sampler.reduction.seconds(sampler.n, sampler.design)
        else:
            seconds = cost.columns(width, drawn, sampler.design.nanoseconds, products=1)
        if sampler.mixed:
            seconds += 2 * sampler.n * sampler.dimension * width * cost.FLOP
        wide = sampler.summed | (n < width)
        if (curve := wide & (lam == 0)).any():
            seconds += cost.factorisations(n[curve].max(), 1, spikes)
        for size, count in zip(*np.unique(n[~curve], return_counts=True), strict=True):
            tall = size >= width and not sampler.summed
            seconds += cost.factorisations(min(size, side), count, 0 if tall else spikes)
        if s_min:
            seconds += sum(cost.factorisations(min(size, side), 1) for size in sampler.sizes)
        seconds += (3 + 20 * (len(n) + 10) / batch) * cost.CALL

        values = 2 * rows * (width + sampler.chunk) + 4 * side * spikes
        values += (6 if sampler.summed else 4) * side**2
        # The pivoted route may take a trial in the user's own columns.
        written = PIVOTED_COPIES * rows * sampler.dimension if sampler.mixed else 0
        return cls(batch, float(seconds), 8.0 * (batch * values + written))
