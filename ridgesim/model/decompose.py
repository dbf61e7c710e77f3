"""Eigenvalues of real matrices and tables, whose columns may be constant, collinear or unscaled.

Rank is judged on standardised columns, so that a feature in small units is not taken for noise.
"""

import numpy as np
from numpy.typing import NDArray

from ridgesim.errors import InputError
from ridgesim.model.eigenbasis import Factors, factor
from ridgesim.model.precision import (
    SINGLE,
    Stored,
    column_precision,
    precision,
    printed_steps,
    printing_noise,
    round_off,
)
from ridgesim.numerics import linalg
from ridgesim.numerics.floats import EPS, Array, first
from ridgesim.numerics.threads import blas_threads

LARGEST = 1e150
ABOVE_NOISE, NEAR_THE_CUT = 4, 3
"""A direction counts if it stands so far above its noise, and is in doubt so near to that."""
MOST_STORED_NOISE, MOST_INFERRED_NOISE = 0.01, 1e-5
"""The largest share of a column's spread that is put down to its type, or to its printed digits."""


def require_symmetric(stored: Stored, noun: str) -> None:
    if stored.shape[0] != stored.shape[1]:
        advice = ": compute it from these features, or give them as `kind: data`"
        is_table = stored.shape[0] > 2 * stored.shape[1]
        raise InputError(
            f"the {noun} must be square, but has shape {stored.shape}{advice * is_table}"
        )
    matrix = _widened(stored, LARGEST**2)
    sizes = np.sqrt(np.abs(matrix.diagonal())) + np.sqrt(EPS * np.abs(matrix).max())
    unequal = np.abs(matrix - matrix.T) > round_off(stored) * np.outer(sizes, sizes)
    if (cell := first(unequal)) is not None:
        i, j = divmod(cell, len(matrix))
        raise InputError(
            f"the {noun} is not symmetric: row {i + 1}, column {j + 1} is {matrix[i, j]:g} "
            f"but row {j + 1}, column {i + 1} is {matrix[j, i]:g}"
        )


def _correlations(stored: Stored) -> tuple[Array, Array]:
    """The standard deviations, and the correlation matrix. Both are zero for a constant feature."""
    require_symmetric(stored, "covariance")
    matrix, noise = stored.astype(float), round_off(stored)
    variances, largest = matrix.diagonal(), np.abs(matrix).max()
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


def _definite(stored: Stored) -> tuple[Array, Array, Array, float]:
    """Return the standard deviations, and the correlation matrix's eigensystem and its noise."""
    scales, unit = _correlations(stored)
    values, vectors = np.linalg.eigh(unit)

    steps = printed_steps(stored)
    if steps is not None:
        divisors = np.where(scales > 0, scales, np.inf)
        steps /= np.outer(divisors, divisors)
    from_printing = printing_noise(steps, values, vectors)
    if -values[0] > max(round_off(stored) * values[-1], from_printing):
        message = f"its correlation matrix has the eigenvalue {values[0]:g}"
        raise InputError(f"the covariance is not positive semi-definite: {message}")
    from_storage = precision(stored) * float(np.linalg.norm(values))
    return scales, values, vectors, max(from_storage, from_printing, -values[0])


def covariance_root(stored: Stored) -> Array:
    """F with FᵀF = Σ, for a matrix that is a covariance up to round-off."""
    scales, values, vectors, _ = _definite(stored)
    return (vectors * np.sqrt(np.maximum(values, 0))).T * scales


def factor_covariance(stored: Stored) -> Factors:
    """Factor a covariance, without the directions that do not stand above its noise."""
    scales, values, vectors, noise = _definite(stored)
    cut = ABOVE_NOISE * noise
    if ((values > cut / NEAR_THE_CUT) & (values < cut * NEAR_THE_CUT)).any():
        with blas_threads(1):  # The last bits decide the rank, and they differ with the threads.
            scales, values, vectors, noise = _definite(stored)
    kept = values > ABOVE_NOISE * noise
    return factor(scales, vectors[:, kept] * np.sqrt(values[kept]))


def _constant_columns(stored: Stored, scales: Array, sizes: Array) -> NDArray[np.bool_]:
    """Say which columns vary only by the rounding of arithmetic, given their deviations and peaks.

    Nobody computes in float16, and whole numbers, such as years, are not the result of rounding.
    """
    eps = min(float(np.finfo(stored.dtype).eps), SINGLE)
    constant = scales <= 4 * eps * sizes
    for column in np.flatnonzero(constant & (scales > 4 * EPS * sizes)):
        constant[column] = (stored[:, column] % 1 != 0).any()
    return constant


def factor_table(stored: Stored, standardize: bool) -> Factors:
    """A tall table is copied once, and that copy becomes its whitened rows."""
    table, count = _widened(stored, LARGEST), len(stored) ** 0.5
    sizes = np.maximum(table.max(axis=0), -table.min(axis=0))
    table -= table.mean(axis=0)
    table -= table.mean(axis=0)  # Again, for what rounding left of a large mean.
    units = np.where(sizes > 0, sizes, 1)
    table /= units
    scales = units * np.sqrt(np.einsum("ij,ij->j", table, table)) / count
    scales[_constant_columns(stored, scales, sizes)] = 0
    divisors = np.where(scales > 0, scales, np.inf)
    table /= divisors / units * count
    left, singular, right = linalg.svd_in_place(table)
    del table
    left *= count
    # A direction's noise is that of the stored digits along it, and that of the SVD.
    from_type = np.minimum(np.finfo(stored.dtype).eps * sizes / divisors, MOST_STORED_NOISE)
    from_digits = np.minimum(column_precision(stored) * sizes / divisors, MOST_INFERRED_NOISE)
    digits = np.maximum(from_type, from_digits)
    kept = singular > ABOVE_NOISE * np.linalg.norm(right * digits, axis=1) + 64 * EPS * singular[0]
    scales = np.sign(scales) if standardize else scales
    return factor(scales, right[kept].T * singular[kept], left if kept.all() else left[:, kept])


def _widened(stored: Stored, limit: float) -> Array:
    if max(float(stored.max()), -float(stored.min())) > limit:
        raise InputError(f"values above {limit:g} would overflow float64: rescale them")
    return stored.astype(float, order="F")
