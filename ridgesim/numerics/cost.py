"""Operation counts, as seconds on one reference core.

They choose between reductions and share out work, so they must not depend on the machine. A
change to any number here can change the matched tail or the engine, and so the draws.
"""

import numpy as np

from ridgesim.numerics.floats import Array

FLOP = 17e-12
"""Seconds for each floating-point operation of a large matrix product."""
PASS = 0.6e-9
"""Seconds for each element that a pass over an array touches."""
CALL = 3e-6
"""Seconds for each call into NumPy or LAPACK."""
PATH_LENGTH = 4
"""From this many penalties at one n, an eigendecomposition beats a Cholesky factor for each."""
BARTLETT_ENTRY = 3.5e-9
"""Seconds to draw Bartlett's factor, for each of its n² entries. Half of them are normals."""
TRIANGLE_SAVING = 2.7
"""Squaring a triangle takes a third of n³ flops, but runs a little slower than a full product."""
VECTOR_FLOP = 1e-11
"""Seconds for each operation of the products of a matrix with one penalty's vectors."""
TRIDIAGONAL_ENTRY = 55e-9
"""Seconds that an eigendecomposition spends on each entry, besides its matrix products."""


def columns(n: float, count: float, nanoseconds: float, products: int = 2) -> float:
    """Estimate drawing `count` columns and adding them to `products` Gram matrices."""
    drawing = n * (nanoseconds * 1e-9 + products * PASS)
    summing = products * n * n * FLOP
    return count * (drawing + summing)


def blocks(n: float, counts: Array, wishart: np.ndarray, nanoseconds: float) -> float:
    """Estimate drawing blocks: by Bartlett's factor where `wishart`, and otherwise by column."""
    by_column = columns(n, counts[~wishart].sum(), nanoseconds, products=1)
    one_factor = n * n * (BARTLETT_ENTRY + PASS) + n**3 * FLOP / TRIANGLE_SAVING + 4 * CALL
    adding_one = 3 * n * n * PASS + CALL
    return by_column + wishart.sum() * one_factor + len(counts) * adding_one


def factorisations(size: float, penalties: int, spikes: float = 0) -> float:
    """Estimate solving several penalties at one matrix size, by the cheaper factorisation."""
    one_cholesky = 2.5 * size**3 * FLOP + 8 * size * size * PASS + 8 * CALL
    factorising = min(penalties * one_cholesky, eigendecomposition(size))

    woodbury = (8 * size * size * spikes + 10 * size * spikes**2) * FLOP
    vector_products = 30 * size * size * VECTOR_FLOP
    return factorising + penalties * (woodbury + vector_products + CALL)


def eigendecomposition(size: float) -> float:
    """Estimate finding all the eigenvalues and eigenvectors of a symmetric matrix."""
    return 6 * size**3 * FLOP + TRIDIAGONAL_ENTRY * size * size
