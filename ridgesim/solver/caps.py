"""Where the wide route caps the spectrum, and which points can share a cap and a factorisation."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ridgesim.numerics.cost import PATH_LENGTH
from ridgesim.numerics.floats import Array, Indices
from ridgesim.sampler.sample import Sample

BULK_CONDITION = 1e5
"""How far the cap stands above the bulk's smallest eigenvalues. Higher leaves fewer spikes."""
ABOVE_FIRST_UNSEEN = 100
"""The cap also stands this far above σₙ₊₁, so that there are at most n spikes."""
SUMMED_ABOVE_FLOOR = 300
"""How far above K's smallest eigenvalues a column may be, and still be summed into M."""
SMALL_PROBLEM = 100
"""Up to this many rows, spikes cost less than another cap would."""
COSTLY_SPIKES, CROWDING_SPIKES = 1 / 8, 2 / 3
"""From these many spikes a row, they slow a penalty down, and they crowd memory."""
NEAR_PENALTY, FAR_PENALTY = 1e4, 1e40
"""How far above the cap λ may be: if its spikes are costly, and before their terms underflow."""


class Cap(NamedTuple):
    """A cap, the largest eigenvalue that is summed into M, and the points that it serves.

    The points of a group share n or share ζ. The group with the most rows comes last.
    """

    value: float
    largest_summed: float
    groups: list[Indices]


def caps(sample: Sample, rows: Indices, ridge: Array) -> Iterator[Cap]:
    """As few caps as serve every point. One serves smaller n and larger penalties than its own."""
    first_unseen, tail_trace = sample.beyond(rows)
    level = np.maximum(tail_trace, ridge) / rows  # About K's smallest eigenvalues, over n.
    best = np.maximum(BULK_CONDITION * level, ABOVE_FIRST_UNSEEN * first_unseen)
    pending = np.arange(len(rows))
    while len(pending):
        lowest = pending[best[pending].argmin()]
        cap, n = float(best[lowest]), rows[lowest]
        spikes_a_row = (sample.sigma > cap).sum() / n if n > SMALL_PROBLEM else 0
        reach = NEAR_PENALTY if spikes_a_row > COSTLY_SPIKES else FAR_PENALTY
        served = (first_unseen[pending] <= cap) & (ridge[pending] / rows[pending] <= reach * cap)
        if spikes_a_row > CROWDING_SPIKES:
            served &= rows[pending] == n
        served |= pending == lowest
        floor = max(level[lowest], first_unseen[lowest])
        yield Cap(cap, SUMMED_ABOVE_FLOOR * floor, _groups(pending[served], rows, ridge))
        pending = pending[~served]


def _groups(points: Indices, rows: Indices, ridge: Array) -> list[Indices]:
    counts, groups = Counter(rows[points].tolist()), defaultdict(list)
    for k in points[np.lexsort((ridge[points], rows[points]))].tolist():
        groups[("n", rows[k]) if counts[rows[k]] >= PATH_LENGTH else ("ζ", ridge[k])].append(k)
    return sorted(map(np.array, groups.values()), key=lambda group: rows[group[-1]])
