"""The signal of a matched tail, where each trial is a mean over random signs.

A few carriers would give that mean the right value, but too large a spread: the true tail has many
coordinates, whose fluctuations average out. So the signal is spread evenly within groups of
columns. The groups are the blocks, and one more at each end, so that they surround every σ:

- the last quarter of the real columns, on top of their own signal;
- a *faint* block, whose eigenvalue is too small to matter, so that its signal acts only as noise.

Each group's share is chosen to keep the sums Σ b²pʳ, with p = σ/(σ + λ⋆). Of the ways to do so,
the most even is taken, which is exact for a flat signal. The search then checks the spread.
"""

import math
from dataclasses import replace

import numpy as np

from ridgesim.model.problem import Problem
from ridgesim.numerics.floats import TINY, Array
from ridgesim.numerics.measure import Measure
from ridgesim.sampler.reduction import NEARLY_GAUSSIAN, Reduction, TailSignal

TOPPED_UP = 4
"""One in so many of the real columns may take a share of the tail's signal."""
FAINT_TRACE = 1e-12
"""The faint block's whole trace is this share of λ⋆."""
FAINT_COLUMNS = 1000
"""It has so many times n columns."""
KEPT_SUMS = 4
"""The sums for r below this are kept."""
UNEVENNESS_WEIGHT = 1e-7
"""Unevenness counts so little beside the sums that it only decides among equal solutions."""


class RandomTail:
    """Spreads the tail's signal, for reductions that keep at most `len(sigma)` real columns."""

    def __init__(self, problem: Problem, n: float, sigma: Array, energy: Array) -> None:
        """Prepare for n rows. `energy` has the b² of the columns whose eigenvalues are `sigma`."""
        self.sigma = sigma
        self.energy = energy
        self.far_energy = problem.signal.measure(sigma[-1], after=len(sigma))
        # More columns would change the norm of a row on the sphere.
        self.faint_count = 0.0
        if not problem.design.fixed_norm:
            self.faint_count = FAINT_COLUMNS * max(math.ceil(n), NEARLY_GAUSSIAN)

    def matched(self, reduction: Reduction, lam_star: float) -> Reduction:
        """Give the tail's signal to a reduction that has no carriers."""
        m = reduction.columns
        tail = Measure.of((self.sigma[m:], self.energy[m:]), self.far_energy.points)
        if not tail.weights.sum():
            return reduction

        values, counts = reduction.blocks.points
        if self.faint_count:
            values = np.append(values, max(FAINT_TRACE * lam_star / self.faint_count, TINY))
            counts = np.append(counts, self.faint_count)
        topped_up = self.sigma[m - m // TOPPED_UP : m]
        groups = [topped_up, *values[:, None]]
        sizes = np.append(len(topped_up), counts)
        on_each = _shares(groups, sizes, tail, lam_star) / sizes  # A column's b², in each group.

        energy = self.energy[:m].copy()
        energy[m - len(topped_up) :] += on_each[0]
        # The faint block is last, and is left out if it got no signal.
        kept = len(values) if on_each[-1] else len(reduction.blocks)
        return replace(
            reduction,
            blocks=Measure(values[:kept], counts[:kept]),
            signal=TailSignal(energy, on_each[1 : kept + 1]),
        )

    def powers(self, reduction: Reduction, power: int) -> Measure:
        """Weigh each eigenvalue of a reduction by its columns' sum of (b²)^power."""
        m = reduction.columns
        if reduction.signal is None:
            return Measure.of((self.sigma[:m], self.energy[:m] ** power))
        values, counts = reduction.blocks.points
        on_columns, on_blocks = reduction.signal
        return Measure.of((self.sigma[:m], on_columns**power), (values, counts * on_blocks**power))


def _shares(groups: list[Array], sizes: Array, tail: Measure, lam_star: float) -> Array:
    """Return each group's Σ b², given its columns' eigenvalues and their number."""
    from scipy.optimize import nnls  # It is slow to import, and few runs need it.

    def powers(sigma: Array) -> Array:
        return (sigma / (sigma + lam_star)) ** np.arange(KEPT_SUMS)[:, None]

    total = tail.weights.sum()
    of_groups = np.column_stack([powers(sigma).mean(axis=1) for sigma in groups])
    unevenness = UNEVENNESS_WEIGHT * np.diag(np.sqrt(sizes.min() / sizes))
    wanted = np.append(powers(tail.values) @ tail.weights / total, np.zeros(len(sizes)))
    shares, _ = nnls(np.vstack([of_groups, unevenness]), wanted, maxiter=100 * len(sizes))
    return total * shares
