"""Euclidean distances between the rows of a table.

‖x − y‖² = ‖x‖² + ‖y‖² − 2xᵀy is one matrix product, of the rows (−2x, ‖x‖², 1) with the rows
(y, 1, ‖y‖²). But it cancels where two rows are close, and a square root then leaves half of the
digits. So close pairs are subtracted directly.
"""

from collections.abc import Iterator

import numpy as np

from ridgesim.numerics.floats import Array, Indices

BLOCK_ENTRIES = 2**20
"""Distances are found about so many at a time, which keeps the temporary arrays small."""
CLOSE = 2e-3
"""A squared distance below this share of ‖x‖² has lost three digits to cancellation."""


class Distances:
    """The distances between rows of `features`, (N, d), with each column in its own `units`."""

    def __init__(self, features: Array, units: Array) -> None:
        self.features = features
        self.units = units
        self.size = len(features)
        self._extended = np.ones((self.size, len(units) + 2))  # The rows (y, 1, ‖y‖²).
        centred = self._extended[:, :-2]
        np.subtract(features, features.mean(axis=0, dtype=float), out=centred)
        centred /= units
        self._extended[:, -1] = np.vecdot(centred, centred)

    def squared(self, rows: Indices) -> Array:
        """Return some rows' squared distances to all N, (rows, N)."""
        centred = self._extended[rows, :-2]
        squared_norms = self._extended[rows, -1:]
        ones = np.ones_like(squared_norms)
        squares = np.hstack([-2 * centred, squared_norms, ones]) @ self._extended.T

        for block in _slices(len(rows), self.size):
            is_close = squares[block] <= CLOSE * squared_norms[block]
            places, others = np.divmod(np.flatnonzero(is_close), self.size)
            squares[block][places, others] = self._by_subtraction(rows[block][places], others)
        return squares

    def median(self) -> float:
        """Return the median distance over all pairs of two rows."""
        pairs = np.empty(self.size * (self.size - 1) // 2)
        every = np.arange(self.size)
        filled = 0
        for block in _slices(self.size, self.size):
            to_later_rows = self.squared(every[block])[every[block, None] < every]
            pairs[filled : filled + len(to_later_rows)] = np.sqrt(to_later_rows)
            filled += len(to_later_rows)
        return float(np.median(pairs, overwrite_input=True))

    def _by_subtraction(self, rows: Indices, others: Indices) -> Array:
        """Return the squared distance from each of the `rows` to its one of the `others`."""
        squares = np.empty(len(rows))
        for pairs in _slices(len(rows), len(self.units)):
            first = self.features[rows[pairs]].astype(float)
            differences = (first - self.features[others[pairs]]) / self.units
            squares[pairs] = np.vecdot(differences, differences)
        return squares


def _slices(length: int, width: int) -> Iterator[slice]:
    """Cut so many rows of this width into blocks."""
    step = max(1, BLOCK_ENTRIES // width)
    return (slice(start, start + step) for start in range(0, length, step))
