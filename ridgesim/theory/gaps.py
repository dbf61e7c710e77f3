"""Telling whether the λ that have no theory may hide the best one.

A filter's theory is null wherever its mixture of ridges has too few digits. A search steps over
such a gap, and so finds only the best of the other λ, which can be far from the best of all.
"""

import numpy as np

from ridgesim.numerics.floats import Array
from ridgesim.theory.mixtures import FITS_AGREE

NEARBY = 1.4
"""This factor, to either side of a best λ, reaches past the next points of the search's grid."""


class Searched:
    """The values that a search along λ has seen, with NaN in the gaps."""

    def __init__(self) -> None:
        self._values: dict[float, float] = {}

    def add(self, lam: Array, values: Array) -> None:
        """Keep the value at each λ."""
        self._values.update(zip(lam.tolist(), values.tolist(), strict=True))

    def may_hide_minimum(self, best: float) -> bool:
        """Say whether a gap lies near the `best` λ, or beside a dip or the least value.

        A gap with the same value on both sides is taken to be part of a level stretch.
        """
        lam = np.array(sorted(self._values))
        values = np.array([self._values[at] for at in lam.tolist()])
        is_gap = np.isnan(values)
        if not is_gap.any() or (values == 0).any():  # No error is below 0.
            return False

        low, high = sorted([best / NEARBY, best * NEARBY])
        if is_gap.all() or is_gap[(low <= lam) & (lam <= high)].any():
            return True

        known = np.flatnonzero(~is_gap)
        is_low = _is_low(lam[known], values[known])
        if (is_gap[0] and is_low[0]) or (is_gap[-1] and is_low[-1]):
            return True

        # These have an entry for each step from one known value to the next.
        crosses_gap = np.diff(known) > 1
        is_level = np.isclose(values[known[:-1]], values[known[1:]], rtol=FITS_AGREE, atol=0)
        has_low_end = is_low[:-1] | is_low[1:]
        return bool((crosses_gap & has_low_end & ~is_level).any())


def _is_low(lam: Array, values: Array) -> np.ndarray:
    """Mark the dips that are more than rounding, and the values that are as low as the least."""
    padded = np.pad(values, 1, constant_values=np.inf)
    lower_neighbour = np.minimum(padded[:-2], padded[2:])
    is_dip = values * (1 + FITS_AGREE) < lower_neighbour
    is_dip &= lam != 0  # GCV may jump at λ = 0, so a lower value there shows no slope.
    return is_dip | (values <= values.min() * (1 + FITS_AGREE))
