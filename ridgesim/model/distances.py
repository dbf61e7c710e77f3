"""Euclidean distances between the rows of a table.

‖x − y‖² = ‖x‖² + ‖y‖² − 2xᵀy is one matrix product, but it cancels where two rows are close, and
a square root then leaves half of the digits. So close pairs are subtracted directly.
"""

from collections.abc import Iterator

import numpy as np

from ridgesim.numerics.floats import Array, Indices

BLOCK_ENTRIES = 2**20
"""Distances are found about so many at a time, which keeps the temporary arrays small."""
CLOSE = 1e-3
"""A squared distance below this share of ‖x‖² + ‖y‖² has lost three digits to cancellation."""


class Distances:
    """The distances between rows of `features`, (N, d), with each column in its own `units`."""

    def __init__(self, features: Array, units: Array) -> None:
        self.features = features
        self.units = units
        self.size = len(features)
        self._centred = features - features.mean(axis=0, dtype=float)
        self._centred /= units
        self._squared_norms = np.vecdot(self._centred, self._centred)

    def squared_blocks(self, rows: Indices) -> Iterator[tuple[slice, Array]]:
        """Yield some places in `rows`, and those rows' squared distances to all N, (places, N)."""
        for places in _slices(len(rows), self.size):
            yield places, self._squared(rows[places])

    def median(self) -> float:
        """Return the median distance over all pairs of two rows."""
        pairs = np.empty(self.size * (self.size - 1) // 2)
        every = np.arange(self.size)
        filled = 0
        for places, squares in self.squared_blocks(every):
            to_later_rows = squares[every[places, None] < every]
            pairs[filled : filled + len(to_later_rows)] = np.sqrt(to_later_rows)
            filled += len(to_later_rows)
        return float(np.median(pairs, overwrite_input=True))

    def _squared(self, rows: Indices) -> Array:
        sums = self._squared_norms[rows, None] + self._squared_norms
        squares = -2 * self._centred[rows] @ self._centred.T
        squares += sums

        sums *= CLOSE
        places, others = np.divmod(np.flatnonzero(squares <= sums), self.size)
        for pairs in _slices(len(places), len(self.units)):
            first = self.features[rows[places[pairs]]].astype(float)
            differences = (first - self.features[others[pairs]]) / self.units
            squares[places[pairs], others[pairs]] = np.vecdot(differences, differences)
        return squares


def _slices(length: int, width: int) -> Iterator[slice]:
    """Cut so many rows of this width into blocks."""
    step = max(1, BLOCK_ENTRIES // width)
    return (slice(start, start + step) for start in range(0, length, step))
