"""Eigenvalues of real matrices and tables, whose columns may be constant, collinear or unscaled.

Rank is judged on standardised columns, so that a feature in small units is not taken for noise.
"""

import math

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
from ridgesim.numerics.floats import EPS, Array, Indices, first
from ridgesim.numerics.threads import blas_threads

LARGEST = 1e150
"""A larger feature would overflow when it is squared."""
MIRRORED_ROWS = 32
"""So many rows are compared with their columns at a time, which keeps both in cache."""
ABOVE_NOISE = 4
"""A direction counts towards the rank if it stands so many times above its noise."""
NEAR_THE_CUT = 3
"""Within this factor of that cut, the last bits of the arithmetic could change the rank."""
SVD_NOISE = 64 * EPS
"""What an SVD leaves of a zero singular value, as a share of the largest."""
FAINT_VARIANCE = 1e-20
FAINT_CORRELATION = 1e-8
"""Centring leaves a constant feature at most this share of the largest variance, and at most this
correlation with the other features."""
SAME_NUMBER = 8
"""Values within so many rounding errors of each other are one number, computed in several ways."""
PROBED_ROWS = 1000
"""What is usual in a column is learnt from about so many rows."""
OUTLYING = 100
"""A value of over so many times its column's median size says nothing of the others' rounding."""
MOST_STORED_NOISE = 0.01
MOST_INFERRED_NOISE = 1e-5
"""The largest share of a column's spread that is put down to its type, or to its printed digits."""


def require_symmetric(stored: Stored, noun: str) -> None:
    """Refuse a matrix that is not square, or is not symmetric to within its rounding."""
    rows, columns = stored.shape
    if rows != columns:
        message = f"the {noun} must be square, but has shape {stored.shape}"
        if rows > 2 * columns:
            message += ": compute it from these features, or give them as `kind: data`"
        raise InputError(message)

    peak = _checked_peak(stored, LARGEST**2)
    deviations = np.sqrt(np.abs(stored.diagonal(), dtype=float)) + np.sqrt(EPS * peak)
    share = round_off(stored)
    for start in range(0, rows, MIRRORED_ROWS):
        block = slice(start, start + MIRRORED_ROWS)
        gaps = np.subtract(stored[block, start:], stored[start:, block].T, dtype=float)
        cell = first(np.abs(gaps) > share * np.outer(deviations[block], deviations[start:]))
        if cell is not None:
            i, j = (start + offset for offset in divmod(cell, rows - start))
            raise InputError(
                f"the {noun} is not symmetric: row {i + 1}, column {j + 1} is {stored[i, j]:g} "
                f"but row {j + 1}, column {i + 1} is {stored[j, i]:g}"
            )


def _correlations(stored: Stored) -> tuple[Array, Array]:
    """Return the deviations and the correlation matrix. Both are zero for a constant feature."""
    require_symmetric(stored, "covariance")
    matrix = stored.astype(float)
    variances = matrix.diagonal()
    largest = np.abs(matrix).max()

    is_constant = (variances <= 0) & (np.abs(matrix).max(axis=0) <= round_off(stored) * largest)
    row = first((variances <= 0) & ~is_constant)
    if row is not None:
        message = f"its variance in row {row + 1} is {variances[row]:g}"
        raise InputError(f"the covariance is not positive semi-definite: {message}")

    deviations = np.sqrt(np.where(is_constant, np.inf, variances))
    correlations = (matrix + matrix.T) / 2 / deviations / deviations[:, None]

    # A faint feature is a constant if it alone is uncorrelated, and not if the matrix is diagonal.
    is_faint = variances < FAINT_VARIANCE * largest
    among_others = correlations[np.ix_(~is_faint, ~is_faint)]
    if np.count_nonzero(among_others) > len(among_others):
        is_constant |= is_faint & (np.abs(correlations[~is_faint]).max(axis=0) < FAINT_CORRELATION)

    varies = ~is_constant
    return np.where(varies, deviations, 0), correlations * np.outer(varies, varies)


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


def root_of_matrix(stored: Stored) -> Array:
    """Return F with FᵀF = Σ, for a matrix that is a covariance up to round-off."""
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


def varies_within(stored: Stored, eps: float) -> NDArray[np.bool_]:
    """Say which columns hold one number, but for a few rounding errors of this relative size."""
    lowest = stored.min(axis=0).astype(float)
    highest = stored.max(axis=0).astype(float)
    return highest - lowest <= SAME_NUMBER * eps * np.abs(highest)


def constant_columns(stored: Stored) -> NDArray[np.bool_]:
    """Say which columns vary only by the rounding of arithmetic.

    Nobody computes in float16, and whole numbers, such as years, are not the result of rounding.
    """
    eps = min(float(np.finfo(stored.dtype).eps), SINGLE)
    constant = varies_within(stored, eps)
    for column in np.flatnonzero(constant & ~varies_within(stored, EPS)):
        constant[column] = (stored[:, column] % 1 != 0).any()
    return constant


def standard_units(stored: Stored) -> Array:
    """Return each column's standard deviation. A constant one gets inf, which leaves it out."""
    centred = stored - stored.mean(axis=0, dtype=float)
    centred -= centred.mean(axis=0)  # A large mean has too few digits to centre a column alone.
    deviations = linalg.column_norms(centred) / math.sqrt(len(stored))
    return np.where(constant_columns(stored), np.inf, deviations)


def factor_table(stored: Stored, standardize: bool, units: Array | float = 1.0) -> Factors:
    """Factor a table's covariance. A tall one is copied once, and that copy becomes its scores.

    Its columns are taken in the given `units`, unless they are standardised.
    """
    root_rows = len(stored) ** 0.5
    table = _widened(stored, LARGEST)
    peaks = np.maximum(table.max(axis=0), -table.min(axis=0))
    table -= table.mean(axis=0)
    table -= table.mean(axis=0)  # Again, for what rounding left of a large mean.

    # Scale each column to unit norm. Dividing by its peak first keeps its squares in range.
    scales = np.where(peaks > 0, peaks, 1)
    table /= scales
    deviations = scales * np.sqrt(np.einsum("ij,ij->j", table, table)) / root_rows
    deviations[constant_columns(stored)] = 0
    divisors = np.where(deviations > 0, deviations, np.inf)
    table /= divisors / scales * root_rows

    scores, singular_values, right = linalg.svd_in_place(table)
    del table
    scores *= root_rows

    # A direction's noise is that of the stored digits along it, and that of the SVD.
    sizes = np.minimum(peaks, OUTLYING * _typical_sizes(stored)) / divisors
    from_type = np.minimum(np.finfo(stored.dtype).eps * sizes, MOST_STORED_NOISE)
    from_digits = np.minimum(column_precision(stored) * sizes, MOST_INFERRED_NOISE)
    noise = np.linalg.norm(right * np.maximum(from_type, from_digits), axis=1)
    counts = singular_values > ABOVE_NOISE * noise + SVD_NOISE * singular_values[0]

    deviations = np.sign(deviations) if standardize else deviations / units
    if not counts.all():
        scores = scores[:, counts]
    return factor(deviations, right[counts].T * singular_values[counts], scores)


def _typical_sizes(stored: Stored) -> Array:
    """Return the median size of each column's entries that are not 0, from some of the rows."""
    sizes = np.abs(stored[probed_rows(len(stored))].astype(float))
    return median_of_nonzero(sizes, np.inf)


def probed_rows(size: int) -> Indices:
    """Choose evenly spaced rows, from which to learn what is usual in a table of this size."""
    return np.arange(0, size, max(1, size // PROBED_ROWS))


def median_of_nonzero(sizes: Array, otherwise: Array | float) -> Array:
    """Return each column's median over its positive `sizes`, or `otherwise` if it has none."""
    positive = np.count_nonzero(sizes, axis=0)
    middle = len(sizes) - 1 - positive // 2
    medians = np.take_along_axis(np.sort(sizes, axis=0), middle[None], axis=0)[0]
    return np.where(positive > 0, medians, otherwise)


def _widened(stored: Stored, limit: float) -> Array:
    """Return a float64 copy in Fortran order, and refuse values above the limit."""
    _checked_peak(stored, limit)
    return stored.astype(float, order="F")


def _checked_peak(stored: Stored, limit: float) -> float:
    """Return the largest size of any entry, and refuse one above the limit."""
    peak = max(float(stored.max()), -float(stored.min()))
    if peak > limit:
        raise InputError(f"values above {limit:g} would overflow float64: rescale them")
    return peak
