"""Triangles that stand for Gaussian matrices, at a fraction of their random numbers.

Rotate the coordinates so that a first Gaussian vector lies along the first axis. It becomes one χ
length followed by zeros, and the other vectors are still Gaussian. Repeating this in the remaining
axes leaves a triangle, with χ's on its diagonal and normals on one side. Its Gram matrix is that of
the original vectors, so it is Wishart. This is Bartlett's decomposition.
"""

import math
from functools import lru_cache

import numpy as np
from numpy.random import Generator

from ridgesim.numerics import linalg
from ridgesim.numerics.floats import Array


@lru_cache(maxsize=8)
def _below_diagonal(n: int, rows: int) -> np.ndarray:
    """Mark the entries below the diagonal, in the last `rows` rows of an n×n matrix."""
    return np.tri(rows, n, k=n - rows - 1, dtype=bool)


def bartlett(rngs: list[Generator], n: int, count: float) -> Array:
    """Draw a lower stack L, (trials, n, n), such that LᵀL is Wishart on `count` degrees of freedom.

    Below n − 1 the count must be whole, and only so many of the last rows are not zero.
    """
    rows = min(n, math.ceil(count))
    freedom = count - np.arange(rows - 1, -1, -1.0)  # It rises to `count` in the last row.
    below = _below_diagonal(n, rows)
    normals = rows * (2 * n - rows - 1) // 2

    lower = np.zeros((len(rngs), n, n))
    for rng, matrix, diagonal in zip(rngs, lower, linalg.diagonal(lower), strict=True):
        matrix[n - rows :][below] = rng.standard_normal(normals)
        diagonal[n - rows :] = np.sqrt(rng.chisquare(freedom))
    return lower


def trapezoid(rngs: list[Generator], n: int, before: int, count: int) -> Array:
    """Draw `count` Gaussian columns that follow `before` others, with the n rows rotated.

    Column j, counted from 0 among them all, has j normals, a χ on n − j degrees of freedom, and
    then zeros. Only a quantity that singles out a row can tell this from unrotated columns. The
    result is (trials, rows, count), and leaves out the last rows if they are all zero.
    """
    rows = min(n, before + count)
    j = np.arange(before, rows)
    above = ~np.tri(rows, count, -before, dtype=bool)

    z = np.zeros((len(rngs), rows, count))
    for rng, matrix in zip(rngs, z, strict=True):
        matrix[above] = rng.standard_normal(np.count_nonzero(above))
        matrix[j, j - before] = np.sqrt(rng.chisquare(n - j))
    return z


def match_kurtosis(
    rngs: list[Generator], lower: Array, count: float, kurtosis: float, shift: Array | float = 0
) -> None:
    """Give LᵀL's diagonal the mean and variance of Σ z² over `count` columns, and add `shift`.

    L's columns are rescaled in place. Changing the diagonal alone is wrong when `count` is near n.
    """
    trials, _, n = lower.shape
    variance = kurtosis - 1  # Of one z².
    if variance:
        targets = np.array([rng.gamma(count / variance, variance, n) for rng in rngs])
    else:
        targets = np.full((trials, n), count)
    targets = np.maximum(targets + shift, targets / 2)  # A rare large shift must leave it positive.
    lower *= np.sqrt(targets / linalg.column_dots(lower, lower))[:, None]
