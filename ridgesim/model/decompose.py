"""Eigenvalues of real matrices and tables, whose columns may be constant, collinear or unscaled.

Rank is judged on standardised columns, so that a feature in small units is not taken for noise.
"""

from dataclasses import dataclass

import numpy as np

from ridgesim import linalg
from ridgesim.errors import InputError
from ridgesim.floats import EPS, Array, first
from ridgesim.model.precision import Stored, column_precision, precision, round_off

LARGEST = 1e150


@dataclass(frozen=True)
class Factors:
    """Σ = vectors·diag(values)·vectorsᵀ, and for a table its whitened rows.

    `noise` bounds the error that the decomposition leaves in a whitened coordinate.
    """

    values: Array
    vectors: Array
    noise: float
    scores: Array | None


def _correlations(stored: Stored) -> tuple[Array, Array]:
    """The standard deviations, and the correlation matrix. Both are zero for a constant feature."""
    if stored.shape[0] != stored.shape[1]:
        raise InputError(f"the covariance must be square, but has shape {stored.shape}")
    matrix, noise = _widened(stored, LARGEST**2), round_off(stored)
    variances, largest = matrix.diagonal(), np.abs(matrix).max()
    sizes = np.sqrt(np.abs(variances)) + np.sqrt(EPS * largest)
    if (cell := first(np.abs(matrix - matrix.T) > noise * np.outer(sizes, sizes))) is not None:
        i, j = divmod(cell, len(matrix))
        raise InputError(
            f"the covariance is not symmetric: row {i + 1}, column {j + 1} is {matrix[i, j]:g} "
            f"but row {j + 1}, column {i + 1} is {matrix[j, i]:g}"
        )
    constant = (variances <= 0) & (np.abs(matrix).max(axis=0) <= noise * largest)
    if (row := first((variances <= 0) & ~constant)) is not None:
        message = f"its variance in row {row + 1} is {variances[row]:g}"
        raise InputError(f"the covariance is not positive semi-definite: {message}")
    scales = np.sqrt(np.where(constant, np.inf, variances))
    unit = (matrix + matrix.T) / 2 / scales / scales[:, None]
    # Centring leaves a constant feature a minute variance, and no correlation with the others.
    faint = variances < 1e-20 * largest
    if np.count_nonzero(unit[np.ix_(~faint, ~faint)]) > (~faint).sum():
        constant |= faint & (np.abs(unit[~faint]).max(axis=0) < 1e-8)
    return np.where(constant, 0, scales), unit * np.outer(~constant, ~constant)


def _require_definite(values: Stored, stored: Stored) -> None:
    if values[0] < -round_off(stored) * values[-1]:
        message = f"its correlation matrix has the eigenvalue {values[0]:g}"
        raise InputError(f"the covariance is not positive semi-definite: {message}")


def checked_covariance(stored: Stored) -> Array:
    """The symmetric part of a matrix that is a covariance up to round-off."""
    _require_definite(np.linalg.eigvalsh(_correlations(stored)[1]), stored)
    return np.add(stored, stored.T, dtype=float) / 2


def factor_covariance(stored: Stored) -> Factors:
    scales, unit = _correlations(stored)
    values, vectors = np.linalg.eigh(unit)
    _require_definite(values, stored)
    kept = values > 4 * max(precision(stored) * np.linalg.norm(values), -values[0])
    # With no null space the eigenvectors are only a rotation, whatever their errors.
    condition = 1 if kept.all() or not kept.any() else values[-1] / values[kept][0]
    return _factor_root(scales, vectors[:, kept] * np.sqrt(values[kept]), condition)


def factor_table(stored: Stored) -> Factors:
    table, count = _widened(stored, LARGEST), len(stored) ** 0.5
    sizes = np.abs(table).max(axis=0)
    table -= table.mean(axis=0)
    table -= table.mean(axis=0)  # Again, for what rounding left of a large mean.
    scales = linalg.column_norms(table) / count
    scales[scales <= 4 * np.finfo(stored.dtype).eps * sizes] = 0
    divisors = np.where(scales > 0, scales, np.inf)
    left, singular, right = np.linalg.svd(table / divisors / count, full_matrices=False)
    # A direction's noise is that of the stored digits along it, and that of the SVD. Rounding that
    # is only inferred never counts for more than 1e-5 of a column's spread.
    certain, inferred = np.finfo(stored.dtype).eps, column_precision(stored)
    digits = np.maximum(certain * sizes / divisors, np.minimum(inferred * sizes / divisors, 1e-5))
    kept = singular > 4 * np.linalg.norm(right * digits, axis=1) + 64 * EPS * singular[0]
    condition = count * singular[0] / singular[kept][-1] if kept.any() else 1
    return _factor_root(scales, right[kept].T * singular[kept], condition, left[:, kept] * count)


def _widened(stored: Stored, limit: float) -> Array:
    if float(np.abs(stored).max()) > limit:
        raise InputError(f"values above {limit:g} would overflow float64: rescale them")
    return stored.astype(float)


def _factor_root(
    scales: Array, root: Array, condition: float, rows: Array | None = None
) -> Factors:
    """Factor Σ, given its standard deviations and a full-rank root of its correlation matrix."""
    if not root.size:
        raise InputError("no feature varies, so the covariance is zero")
    graded = scales.max() > 1e4 * scales[scales > 0].min()
    vectors, singular, right = linalg.svd(scales[:, None] * root, graded)
    vectors[scales == 0] = 0
    signs = np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(len(singular))])
    scores = None if rows is None else rows @ right.T * signs
    return Factors(singular**2, vectors * signs, min(1e3 * EPS * condition, 1e-7), scores)
