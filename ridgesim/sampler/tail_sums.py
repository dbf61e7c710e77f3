"""Summing columns into the few matrices and vectors that the solver needs of them."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ridgesim.numerics import linalg
from ridgesim.numerics.floats import Array
from ridgesim.sampler.sample import TailSums

LEVELS = 64
"""The solver needs the summed eigenvalues only roughly, so all pieces past these share an entry."""
WELL_CONDITIONED = 8
"""Once so many times n columns are summed, a small error in the sum stays small in its inverse."""
NEARLY_FLAT = 1.1
"""Within this ratio of eigenvalues, a correction summed in float32 moves V by less than 1e-9."""


class Columns(NamedTuple):
    """A piece of the tail, which stands for `size` of the spectrum's columns.

    z is (trials, rows, width), and may leave out last rows that are all zero. `sigma` decreases.
    It, `b` and any `test` covariance are (width,). If `triangular`, zᵀ is a Bartlett factor, and
    `size` can be far more than the width.
    """

    z: Array
    sigma: Array
    b: Array
    size: float
    triangular: bool = False
    test: Array | None = None


def sum_columns(pieces: Iterable[Columns], trials: int, n: int) -> TailSums:
    """Add up the pieces of a tail. Each is overwritten, and freed before the next is drawn."""
    grams = _Grams(trials, n)
    response, weighted_response = np.zeros((2, trials, n))
    traces, counts = np.zeros((2, LEVELS))
    energy = 0.0
    unit = 0.0
    for columns in pieces:
        if not unit:
            unit = float(columns.sigma[0])  # In this unit, squares of tiny σ do not underflow.
        s = columns.sigma / unit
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

        level = min(int(np.count_nonzero(counts)), LEVELS - 1)
        traces[level] += columns.sigma.mean() * columns.size
        counts[level] += columns.size
        del columns

    used = counts > 0
    return TailSums(
        unit=unit,
        gram=grams.plain,
        weighted_gram=grams.weighted,
        response=response,
        weighted_response=weighted_response,
        energy=energy,
        sigma=traces[used] / counts[used],
        counts=counts[used],
    )


class _Grams:
    """The lower stacks `plain` = Σ s·zzᵀ and `weighted` = Σ s²·zzᵀ. Adding may overwrite z."""

    def __init__(self, trials: int, n: int) -> None:
        self.plain = np.zeros((trials, n, n))
        self.weighted = np.zeros((trials, n, n))
        self._scratch = np.zeros((trials, n, n))

    def add(self, z: Array, s: Array) -> None:
        """Add columns with any eigenvalues, which takes one product for each sum."""
        root = np.sqrt(s)
        z *= root
        linalg.add_gram(self.plain, z)
        z *= root
        linalg.add_gram(self.weighted, z)

    def add_flat(self, columns: Columns, s: float) -> None:
        """Add columns that share one eigenvalue, so that one product serves both sums."""
        trials, rows, _ = columns.z.shape
        if columns.triangular:
            gram = linalg.square_triangle(columns.z.mT)
        elif rows < self.plain.shape[1]:
            gram = linalg.set_gram(np.zeros((trials, rows, rows)), columns.z)
        else:
            gram = linalg.set_gram(self._scratch, columns.z)
        linalg.add_scaled(self.plain, gram, s)
        linalg.add_scaled(self.weighted, gram, s**2)

    def add_nearly_flat(self, z: Array, s: Array) -> None:
        """Add columns with nearly equal eigenvalues, using float32 for the second product.

        With r = s/least, r² = r + r·(r − 1). The first term's sum is already known, and the
        second's is small enough for float32.
        """
        least = s[-1]
        ratio = s / least
        z *= np.sqrt(ratio)
        gram = linalg.set_gram(self._scratch, z)
        linalg.add_scaled(self.plain, gram, least)

        correction = z.astype(np.float32)
        correction *= np.sqrt(ratio - 1).astype(np.float32)
        gram += linalg.set_gram(np.zeros(gram.shape, np.float32), correction)
        linalg.add_scaled(self.weighted, gram, least**2)
