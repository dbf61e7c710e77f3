"""Bartlett's factor, which stands for any number of columns at the price of n²/2 normals."""

import math
from functools import lru_cache

import numpy as np
from numpy.random import Generator

from ridgesim.numerics import linalg
from ridgesim.numerics.floats import Array


@lru_cache(maxsize=8)
def _below_diagonal(n: int, rows: int) -> np.ndarray:
    return np.tri(rows, n, k=n - rows - 1, dtype=bool)


def bartlett(rngs: list[Generator], n: int, count: float) -> Array:
    """A lower stack L such that LᵀL is Wishart on `count` degrees of freedom.

    Below n − 1 the count must be whole, and only so many of the last rows are not zero.
    """
    lower, rows = np.zeros((len(rngs), n, n)), min(n, math.ceil(count))
    freedom, below = count - np.arange(rows - 1, -1, -1.0), _below_diagonal(n, rows)
    for rng, matrix, diagonal in zip(rngs, lower, linalg.diagonal(lower), strict=True):
        matrix[n - rows :][below] = rng.standard_normal(rows * (2 * n - rows - 1) // 2)
        diagonal[n - rows :] = np.sqrt(rng.chisquare(freedom))
    return lower


def trapezoid(rngs: list[Generator], n: int, before: int, count: int) -> Array:
    """Gaussian columns, after so many others, with the n rows rotated to give each one more row.

    Column j then has j normals, a χ on n − j degrees of freedom, and zeros. Rows of zeros are left
    out. Nothing that does not single out a row can tell this from the columns themselves.
    """
    rows, j = min(n, before + count), np.arange(before, min(before + count, n))
    z, above = np.zeros((len(rngs), rows, count)), ~np.tri(rows, count, -before, dtype=bool)
    for rng, matrix in zip(rngs, z, strict=True):
        matrix[above] = rng.standard_normal(np.count_nonzero(above))
        matrix[j, j - before] = np.sqrt(rng.chisquare(n - j))
    return z


def match_kurtosis(
    rngs: list[Generator], lower: Array, count: float, kurtosis: float, shift: Array | float = 0
) -> None:
    """Give LᵀL's diagonal the law of Σ z² over `count` columns, to second order, plus `shift`.

    The whole factor is rescaled. Changing the diagonal alone is wrong when `count` is near n.
    """
    spread = kurtosis - 1
    norms = np.full(lower[:, 0].shape, count)
    if spread:
        norms = np.array([rng.gamma(count / spread, spread, lower.shape[2]) for rng in rngs])
    norms = np.maximum(norms + shift, norms / 2)
    lower *= np.sqrt(norms / np.einsum("tij,tij->tj", lower, lower))[:, None]
