"""Eigenvalues of real matrices and tables, whose columns may be constant, collinear or unscaled.

Rank is judged on standardised columns, so that a feature in small units is not taken for noise.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ridgesim import linalg
from ridgesim.errors import InputError
from ridgesim.floats import EPS, Array

Stored = NDArray[np.floating[Any]]
"""Numbers at the precision in which the user kept them."""


@dataclass(frozen=True)
class Factors:
    """Σ = vectors·diag(values)·vectorsᵀ, and for a table its whitened rows."""

    values: Array
    vectors: Array
    scores: Array | None = None


def round_off(array: Stored) -> float:
    """The relative error that storage and an eigensolver may have left in `array`'s eigenvalues."""
    eps = float(np.finfo(array.dtype).eps)
    sample = array.ravel()[:: max(1, array.size // 200)].tolist()
    long = any(float(f"{value:.5g}") != value for value in sample)
    if long and all(value in (float(f"{value:.9g}"), float(np.float32(value))) for value in sample):
        eps = max(eps, 5e-7)  # Text with 6 to 9 digits, or float32 that was widened.
    return min(8 * eps * len(array) ** 0.5, 0.01)


def drop_round_off(values: Stored) -> Stored:
    """Set to zero the eigenvalues that are only an eigensolver's noise, and refuse other negatives.

    Negatives show that there is noise. Its positive half goes too if a wide gap sets it apart.
    """
    if values.min() >= 0:
        return values
    with np.errstate(over="ignore"):
        noise = round_off(values) * float(values.max())
    for row in np.flatnonzero(values < -noise):
        raise InputError(f"eigenvalue {values[row]:g} in row {row + 1} is negative", "values")
    faint = values <= min(noise, -1e3 * float(values.min()))
    apart = values[~faint].min() > 1e3 * float(np.abs(values[faint]).max())
    return np.where(faint if apart else values < 0, 0, values)


def checked_covariance(stored: Stored, key: str) -> Array:
    """The symmetric part of a matrix that is a covariance up to round-off."""
    if stored.shape[0] != stored.shape[1]:
        raise InputError(f"the covariance must be square, but has shape {stored.shape}", key)
    matrix, noise = stored.astype(float), round_off(stored)
    scales = np.sqrt(np.abs(matrix.diagonal())) + np.sqrt(EPS * np.abs(matrix).max())
    for i, j in np.argwhere(np.abs(matrix - matrix.T) > noise * np.outer(scales, scales))[:1]:
        raise InputError(
            f"the covariance is not symmetric: row {i + 1}, column {j + 1} is {matrix[i, j]:g} "
            f"but row {j + 1}, column {i + 1} is {matrix[j, i]:g}",
            key,
        )
    matrix = (matrix + matrix.T) / 2
    values = np.linalg.eigvalsh(matrix)
    if values[0] < -noise * values[-1]:
        message = f"the covariance is not positive semi-definite: it has eigenvalue {values[0]:g}"
        raise InputError(message, key)
    return matrix


def factor_covariance(stored: Stored) -> Factors:
    matrix = checked_covariance(stored, "matrix")
    scales = np.sqrt(np.where(matrix.diagonal() > 0, matrix.diagonal(), 1.0))
    values, vectors = np.linalg.eigh(matrix / scales / scales[:, None])
    if values[0] < -round_off(stored) * values[-1]:
        # Its errors are relative to the largest entry, so small columns say nothing of their own.
        scales = np.ones_like(scales)
        values, vectors = np.linalg.eigh(matrix)
    kept = values > 4 * max(np.finfo(stored.dtype).eps * np.linalg.norm(values), -values[0])
    return _factor_root(scales[:, None] * vectors[:, kept] * np.sqrt(values[kept]), scales)


def factor_table(stored: Stored) -> Factors:
    table, eps = stored.astype(float), np.finfo(stored.dtype).eps
    sizes = np.abs(table).max(axis=0)
    table -= table.mean(axis=0)
    table -= table.mean(axis=0)  # Again, for what rounding left of a large mean.
    scales = linalg.column_norms(table) / len(table) ** 0.5
    varying = scales > 4 * eps * sizes
    standard = np.where(varying, table, 0) / np.where(varying, scales, 1) / len(table) ** 0.5
    left, singular, right = np.linalg.svd(standard, full_matrices=False)
    # Each direction's noise: that of the stored digits along it, and that of the SVD.
    digits = np.where(varying, eps * sizes, 0) / np.where(varying, scales, 1)
    kept = singular > 4 * np.linalg.norm(right * digits, axis=1) + 64 * EPS * singular[0]
    root = (scales * varying)[:, None] * right[kept].T * singular[kept]
    return _factor_root(root, scales[varying], left[:, kept] * len(table) ** 0.5)


def _factor_root(root: Array, scales: Array, whitened: Array | None = None) -> Factors:
    """Factor Σ = root·rootᵀ, where `root` has full column rank and rows of the sizes `scales`."""
    if not root.size:
        raise InputError("no feature varies, so the covariance is zero")
    graded = scales.max() > 1e4 * scales.min()
    vectors, singular, right = linalg.svd(root, graded)
    signs = np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(len(singular))])
    scores = None if whitened is None else whitened @ right.T * signs
    with np.errstate(over="ignore"):
        return Factors(singular**2, vectors * signs, scores)
