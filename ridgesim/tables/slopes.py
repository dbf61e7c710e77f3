"""The least-squares slope of a log mean on log n, with an interval from a jackknife.

The points of a trial share a draw, so the jackknife leaves out whole trials, a group at a time.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ridgesim.numerics.floats import SMALLEST_FLOAT, Array

CONFIDENCE = 0.95


def slope_weights(x: Array) -> Array:
    """Return the weights whose product with y is the least-squares slope of y on x."""
    centred = x - x.mean()
    return centred / (centred @ centred)


@dataclass(frozen=True)
class Means:
    """A mean over trials at each point of a curve. `totals` and `counts` are (groups, points)."""

    totals: Array
    counts: Array
    usable: NDArray[np.bool_]
    """The points whose mean may enter a slope."""
    systematic_error: Array
    """How far each point's log mean may be wrong in a way that its trials cannot show."""
    kurtosis: float
    """That of a trial's effect on the slope."""

    def slope(self, log_n: Array, inside: NDArray[np.bool_]) -> Array:
        """Return the slope over the points `inside`, and the half-width of its interval."""
        from scipy.special import stdtrit  # It is slow to import, and only rates need it.

        chosen = self.usable & inside
        if chosen.sum() < 2:
            return np.full(2, np.nan)
        totals = self.totals[:, chosen]
        counts = self.counts[:, chosen]
        weights = slope_weights(log_n[chosen])
        slope = np.log(totals.sum(axis=0) / counts.sum(axis=0)) @ weights

        groups = np.count_nonzero(counts, axis=0).min()
        if groups == 1:
            return np.array([slope, np.nan])
        means_of_others = (totals.sum(axis=0) - totals) / (counts.sum(axis=0) - counts)
        slopes_of_others = np.log(np.maximum(means_of_others, SMALLEST_FLOAT)) @ weights
        error = np.sqrt((len(slopes_of_others) - 1) * slopes_of_others.var())

        # N values of kurtosis κ give a variance on 2(N − 1)/(κ − 1) degrees of freedom.
        freedom = max(1, 2 * (groups - 1) / (self.kurtosis - 1))
        by_chance = stdtrit(freedom, (1 + CONFIDENCE) / 2) * error
        return np.array([slope, by_chance + np.abs(weights) @ self.systematic_error[chosen]])
