"""Summing columns into the few matrices and vectors that the solver needs of them."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ridgesim.numerics import linalg
from ridgesim.numerics.floats import Array
from ridgesim.sampler.sample import TailSums

LEVELS = 64
"""The solver needs the summed eigenvalues only roughly, so all groups past these share an entry."""
WELL_CONDITIONED = 8
"""Once so many times n columns are summed, a small error in the sum stays small in its inverse."""
NEARLY_FLAT = 1.1
"""Within this ratio of eigenvalues, a correction summed in float32 moves V by less than 1e-9."""


class Columns(NamedTuple):
    """`size` columns, by decreasing eigenvalue. If `triangular`, zᵀ is their Bartlett factor.

    Rows of zeros at the end may be left out of z.
    """

    z: Array
    sigma: Array
    b: Array
    size: float
    triangular: bool = False
    test: Array | None = None


def sum_columns(groups: Iterable[Columns], trials: int, n: int) -> TailSums:
    """Each group is used up, and dropped before the next is drawn."""
    grams, unit, energy = _Grams(trials, n), 0.0, 0.0
    response, weighted_response = np.zeros((2, trials, n))
    traces, counts = np.zeros((2, LEVELS))
    for columns in groups:
        unit = unit or float(columns.sigma[0])
        s, level = columns.sigma / unit, min(int(np.count_nonzero(counts)), LEVELS - 1)
        if columns.b.any():
            response += columns.z @ columns.b
            weighted_response += columns.z @ (s * columns.b)
            energy += float(columns.b @ columns.b)
        if s[0] == s[-1]:
            grams.add_flat(columns, s[0])
        elif s[0] < NEARLY_FLAT * s[-1] and counts.sum() > WELL_CONDITIONED * n:
            grams.add_nearly_flat(columns.z, s)
        else:
            grams.add(columns.z, s)
        traces[level] += columns.sigma.mean() * columns.size
        counts[level] += columns.size
        del columns
    traces, counts = traces[counts > 0], counts[counts > 0]
    sums = (grams.plain, grams.weighted, response, weighted_response)
    return TailSums(unit, *sums, energy, traces / counts, counts)


class _Grams:
    """Σ s·zzᵀ and Σ s²·zzᵀ. Each way of adding to them overwrites z."""

    def __init__(self, trials: int, n: int) -> None:
        self.plain, self.weighted, self._scratch = (np.zeros((trials, n, n)) for _ in range(3))

    def add(self, z: Array, s: Array) -> None:
        for total in (self.plain, self.weighted):
            linalg.add_gram(total, np.multiply(z, np.sqrt(s), out=z))

    def add_flat(self, columns: Columns, s: float) -> None:
        """With one eigenvalue, one product serves both sums."""
        if columns.triangular:
            gram = linalg.square_triangle(columns.z.mT)
        elif (rows := columns.z.shape[1]) < self.plain.shape[1]:
            gram = linalg.set_gram(np.zeros((len(columns.z), rows, rows)), columns.z)
        else:
            gram = linalg.set_gram(self._scratch, columns.z)
        linalg.add_scaled(self.plain, gram, s)
        linalg.add_scaled(self.weighted, gram, s**2)

    def add_nearly_flat(self, z: Array, s: Array) -> None:
        """s² = s·least + s·(s − least), and the second part is small enough for float32."""
        least = s[-1]
        gram = linalg.set_gram(self._scratch, np.multiply(z, np.sqrt(s / least), out=z))
        linalg.add_scaled(self.plain, gram, least)
        single = z.astype(np.float32)
        single *= np.sqrt(s / least - 1).astype(np.float32)
        gram += linalg.set_gram(np.zeros(gram.shape, np.float32), single)
        linalg.add_scaled(self.weighted, gram, least**2)
