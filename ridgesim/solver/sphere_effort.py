"""What a trial on the sphere takes. No draw depends on this. `features` is 0 for a kernel."""

from ridgesim.numerics import cost
from ridgesim.sampler.effort import Effort
from ridgesim.solver.effort import Workload
from ridgesim.solver.sphere import BREAK_EVEN

SECONDS_AN_ENTRY = 8e-9
"""Looking up one entry of a series takes this long, and so does drawing one coordinate."""
FEW_INPUTS = 8
SECONDS_NEAR_ONE = 0.03
"""With fewer inputs some cosines are near 1, and summing thousands of terms takes this long."""
MEAN_KERNEL_FLOPS = 5
"""A kernel's mean risk takes from 2.5 to 7 times n³, by how much of it is in low degrees."""
SIZE_CALLS = 300
POINT_CALLS = 30
"""It takes so many calls into NumPy at each n, and so many more for each point."""
QUANTITY_MAPS = 2
"""An ensemble's other quantities take about as long again as its risk."""

# How many arrays of each shape live at once, as measured when every route is tried.
RECTANGLES = 9
SQUARES = 9
FEATURE_SQUARES = 2
GRAM_COPIES = 4
RESIDUAL_SQUARES = 6
MEMBER_COPIES = 4


def _to_fill(entries: float, points: float, dimension: float) -> float:
    """Return the seconds to find so many entries of a series, among so many points in all."""
    seconds = entries * (SECONDS_AN_ENTRY + 2 * min(dimension, points) * cost.FLOP)
    return seconds + SECONDS_NEAR_ONE if dimension < FEW_INPUTS else seconds


def to_draw(rows: float, features: float, dimension: float, drawn_degrees: int) -> Effort:
    """Estimate the points, the features' Ω, and any degrees of a target that is drawn."""
    points = rows + features
    coordinates = points * min(dimension, points)
    effort = Effort(coordinates * SECONDS_AN_ENTRY, 2 * coordinates)
    if features:
        effort += Effort(
            _to_fill(features**2 / 2, points, dimension), FEATURE_SQUARES * features**2
        )
    if drawn_degrees:
        each = points**2 * SECONDS_AN_ENTRY + points**3 / 6 * cost.FLOP
        effort += Effort(drawn_degrees * each, GRAM_COPIES * points**2)
    return effort


def to_fit(work: Workload, features: float, dimension: float, is_sampled: bool) -> Effort:
    """Estimate the fits at one n, by a Cholesky factor for each λ or by one decomposition."""
    n = work.n
    m = features or n
    rank = min(n, m)
    seconds = 2 * _to_fill(n * m / 2, n + features, dimension) + _to_fill(n**2 / 2, n, dimension)
    seconds += (SIZE_CALLS + POINT_CALLS * work.points) * cost.CALL
    target_flops = 0 if is_sampled else 2 * n**2

    flops = rank * n * m if features else 0.0  # The Gram matrix.
    if work.points < BREAK_EVEN:
        to_map = 1.4 * rank**3 + (2 * rank * n * m if features else 0)
        each = to_map + n * m**2 + m * target_flops
        flops += work.points * (each if features or is_sampled else MEAN_KERNEL_FLOPS * n**3)
    else:
        flops += 2 * rank * m * (m + rank + n) + rank * target_flops * (1 + rank / n)
        flops += 2 * work.points * rank**2
    if work.points >= BREAK_EVEN or work.needs_decomposition:
        seconds += cost.eigendecomposition(rank)

    values = RECTANGLES * n * m + SQUARES * n**2
    if work.needs_residuals:
        targets = 1 if is_sampled else n
        flops += 2 * work.points * targets * rank * n
        values += RESIDUAL_SQUARES * n * max(targets, work.points)
    return Effort(seconds + flops * cost.FLOP, values)


def to_fit_ensemble(
    work: Workload, members: int, subsample: float, features: float, dimension: float
) -> Effort:
    """Estimate a decomposition of each member, and the risk of their mean map at each point."""
    n = work.n
    own = features or subsample
    m = members * features or n
    rank = min(subsample, own)
    entries = subsample * own
    decomposing = cost.eigendecomposition(rank) + 3 * rank * entries * cost.FLOP
    decomposing += _to_fill(entries / 2, subsample + features, dimension)
    adding = 2 * rank * entries * cost.FLOP + entries * SECONDS_AN_ENTRY + SIZE_CALLS * cost.CALL

    maps = work.points * (QUANTITY_MAPS if work.needs_decomposition else 1)
    measuring = n * m * (1.5 * m + 3 * n) * cost.FLOP
    seconds = members * decomposing + maps * (members * adding + measuring)
    seconds += 2 * _to_fill(n * m, n + m, dimension)
    return Effort(seconds, MEMBER_COPIES * members * entries + RECTANGLES * n * m + SQUARES * n**2)
