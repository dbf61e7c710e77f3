"""Summing columns into the few matrices and vectors that the solver needs of them."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ridgesim.numerics import linalg
from ridgesim.numerics.floats import Array
from ridgesim.sampler.sample import Rest

LEVELS = 64
"""The solver needs the summed eigenvalues only roughly, so all pieces past these share an entry."""


class Piece(NamedTuple):
    """`weight` columns, by decreasing eigenvalue. If `triangular`, zᵀ is their Bartlett factor."""

    z: Array
    sigma: Array
    b: Array
    weight: float
    triangular: bool = False


def sum_pieces(pieces: Iterable[Piece], trials: int, n: int) -> Rest:
    """Each piece is used up, and dropped before the next is drawn."""
    gram, weighted, scratch = (np.zeros((trials, n, n)) for _ in range(3))
    (u, v), unit, energy = np.zeros((2, trials, n)), 0.0, 0.0
    masses, counts = np.zeros((2, LEVELS))
    for piece in pieces:
        unit = unit or float(piece.sigma[0])
        s, level = piece.sigma / unit, min(int(np.count_nonzero(counts)), LEVELS - 1)
        if piece.b.any():
            u += piece.z @ piece.b
            v += piece.z @ (s * piece.b)
            energy += float(piece.b @ piece.b)
        _add(gram, weighted, scratch, piece, s, deep=counts.sum() > 8 * n)
        masses[level] += piece.sigma.mean() * piece.weight
        counts[level] += piece.weight
        del piece
    used = counts > 0
    return Rest(unit, gram, weighted, u, v, energy, masses[used] / counts[used], counts[used])


def _add(gram: Array, weighted: Array, scratch: Array, piece: Piece, s: Array, deep: bool) -> None:
    """Add Σ s·zzᵀ and Σ s²·zzᵀ. `deep` says that the columns before have conditioned them well."""
    z = piece.z
    if s[0] == s[-1]:
        square = linalg.square_triangle(z.mT) if piece.triangular else linalg.set_gram(scratch, z)
        linalg.add_scaled(gram, square, s[0])
        linalg.add_scaled(weighted, square, s[0] ** 2)
    elif deep and s[0] < 1.1 * s[-1]:
        # s² = s·s[-1] + s·(s − s[-1]). The second part is so small that float32 moves V by < 1e-9.
        square = linalg.set_gram(scratch, np.multiply(z, np.sqrt(s / s[-1]), out=z))
        linalg.add_scaled(gram, square, s[-1])
        single = z.astype(np.float32)
        single *= np.sqrt(s / s[-1] - 1).astype(np.float32)
        square += linalg.set_gram(np.zeros(gram.shape, np.float32), single)
        linalg.add_scaled(weighted, square, s[-1] ** 2)
    else:
        for total in (gram, weighted):
            linalg.add_gram(total, np.multiply(z, np.sqrt(s), out=z))
