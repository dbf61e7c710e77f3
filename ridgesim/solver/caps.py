"""Where the wide route caps the spectrum, and which points can share a cap and a factorisation.

n rows can fit about the first n columns. The columns after those add roughly a multiple of the
identity to K, as ζ does, and the two set K's smallest eigenvalues. A cap at a fixed ratio above
that level bounds the bulk's condition number. A cap that is lower than a point needs is as
accurate, but it makes more spikes, which cost time and memory.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ridgesim.numerics.cost import PATH_LENGTH
from ridgesim.numerics.floats import Array, Indices
from ridgesim.sampler.sample import Sample

BULK_CONDITION = 1e5
"""How far the cap stands above the bulk's smallest eigenvalues. Higher leaves fewer spikes."""
ABOVE_FIRST_UNFITTED = 100
"""The cap also stands this far above σₙ₊₁, so that there are at most n spikes."""
SUMMED_ABOVE_FLOOR = 300
"""How far above K's smallest eigenvalues a column may be, and still be summed into M."""
SMALL_PROBLEM = 100
"""Up to this many rows, spikes cost less than another cap would."""
COSTLY_SPIKES = 1 / 8
"""From this many spikes a row, they slow down each penalty that shares their cap."""
CROWDING_SPIKES = 2 / 3
"""From this many spikes a row, they take so much memory that their cap serves only one n."""
NEAR_PENALTY_RATIO = 1e4
"""How far above a cap with costly spikes λ may be, before it gets a cap of its own."""
FAR_PENALTY_RATIO = 1e40
"""How far above any cap λ may be. Further up, the spikes' terms would underflow."""


class Cap(NamedTuple):
    """A cap and the points that it serves.

    Eigenvalues between `large_above` and the spikes give the bulk's large columns. The points of a
    group share n or share ζ. The group with the most rows comes last.
    """

    value: float
    large_above: float
    groups: list[Indices]


def caps(sample: Sample, rows: Indices, ridge: Array) -> Iterator[Cap]:
    """Yield as few caps as serve every point.

    The point that needs the lowest cap sets it, and shares it with all the others that can use it.
    """
    first_unfitted, unfitted_trace = sample.tail_after(rows)
    level = np.maximum(unfitted_trace, ridge) / rows  # About K's smallest eigenvalues, over n.
    ideal_cap = np.maximum(BULK_CONDITION * level, ABOVE_FIRST_UNFITTED * first_unfitted)

    pending = np.arange(len(rows))
    while len(pending):
        lowest = pending[ideal_cap[pending].argmin()]
        cap = float(ideal_cap[lowest])
        n = rows[lowest]
        spikes_per_row = (sample.sigma > cap).sum() / n if n > SMALL_PROBLEM else 0
        reach = NEAR_PENALTY_RATIO if spikes_per_row > COSTLY_SPIKES else FAR_PENALTY_RATIO

        has_enough_rows = first_unfitted[pending] <= cap  # No more spikes than rows.
        is_within_reach = ridge[pending] / rows[pending] <= reach * cap
        is_served = has_enough_rows & is_within_reach
        if spikes_per_row > CROWDING_SPIKES:
            is_served &= rows[pending] == n
        is_served |= pending == lowest

        floor = max(level[lowest], first_unfitted[lowest])
        yield Cap(cap, SUMMED_ABOVE_FLOOR * floor, _groups(pending[is_served], rows, ridge))
        pending = pending[~is_served]


def _groups(points: Indices, rows: Indices, ridge: Array) -> list[Indices]:
    """Group the points by n where an n has a long path of penalties, and the others by ζ."""
    penalties_at = Counter(rows[points].tolist())
    by_n_then_ridge = points[np.lexsort((ridge[points], rows[points]))]

    groups = defaultdict(list)
    for k in by_n_then_ridge.tolist():
        is_on_path = penalties_at[rows[k]] >= PATH_LENGTH
        shared = ("n", rows[k]) if is_on_path else ("ζ", ridge[k])
        groups[shared].append(k)
    return sorted(map(np.array, groups.values()), key=lambda group: rows[group[-1]])
