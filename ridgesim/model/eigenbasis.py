"""Σ's eigenvectors, from a root of its correlations: accurate in any units, and always the same.

Any rotation of the eigenvectors of a repeated eigenvalue is as valid as another, and LAPACK's
choice changes with the machine and the number of threads. So the choice is made here.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ridgesim.errors import InputError
from ridgesim.numerics import linalg
from ridgesim.numerics.floats import EPS, Array
from ridgesim.numerics.row_space import RowSpace

GRADED = 1e4
"""From this ratio of the features' deviations, an ordinary SVD loses the small eigenvalues."""
ROTATION_NOISE = 1e-12
"""What rounding may leave, in a feature's own deviations, after a rotation to the eigenvectors."""
TIE = 1e-8
"""Eigenvalues this close, relatively, are equal. Rounding rotates an eigenvector by EPS over the
gap, so both the rotation that is left and the change made to Σ are about 1e-8."""
NOISE_MARGIN = 16
"""An eigenvalue's relative error is taken as so many times EPS, times its amplification."""
WIDEST_TIE = 1e-3
"""However noisy two eigenvalues are, they are not equal if they differ by this share."""
EARLIER_FIRST = 1e-4
"""How much more the first column weighs than the last, to decide between equally near ones."""


@dataclass(frozen=True)
class Factors:
    """Σ = vectors·diag(values)·vectorsᵀ, with `values` (rank,) and `vectors` (columns, rank).

    `root` is diag(√values)·vectorsᵀ, (rank, columns). It comes from the standardised columns, so
    each feature keeps its digits however small its units. `scores` are a table's whitened rows,
    (rows, rank), and None for a covariance matrix.
    """

    values: Array
    vectors: Array
    root: Array
    scores: Array | None


def factor(scales: Array, unit: Array, rows: Array | None = None) -> Factors:
    """Factor Σ = diag(scales)·unit·unitᵀ·diag(scales).

    `scales` are the features' standard deviations, (columns,). `unit` is a root of their
    correlations with orthogonal columns, (columns, rank). `rows` are a table's whitened rows along
    the columns of `unit`, (rows, rank), and they are overwritten.
    """
    if not unit.size:
        raise InputError("no feature varies, so the covariance is zero")
    vectors, singular, rotation = _svd(scales, unit)
    vectors[scales == 0] = 0
    values = singular**2

    # A table's SVD loses the square root of what the eigendecomposition of a covariance loses.
    amplification = linalg.column_norms(unit).max() * _cancellation(scales, vectors, singular)
    noise = NOISE_MARGIN * EPS * (amplification**2 if rows is None else amplification)
    settle_ties(values, np.minimum(TIE + noise, WIDEST_TIE), vectors, rotation)

    root = (unit @ rotation).T * scales
    scores = None if rows is None else linalg.times_in_place(rows, rotation)
    return Factors(values, vectors, root, scores)


def settle_ties(values: Array, tolerance: Array, vectors: Array, *others: Array) -> None:
    """Make tied `values` equal and choose their `vectors`, in place.

    The columns of the `others` are rotated along with those of `vectors`.
    """
    preference = 1 - EARLIER_FIRST * np.linspace(0, 1, len(vectors))
    for tie in _ties(values, tolerance):
        # Each next eigenvector is the one nearest to a column's own axis, and points along it.
        rotation = linalg.pivoted_rotation(vectors[:, tie].T * preference)
        for matrix in (vectors, *others):
            matrix[:, tie] = matrix[:, tie] @ rotation
        values[tie] = values[tie].mean()


def _svd(scales: Array, unit: Array) -> tuple[Array, Array, Array]:
    """Return V, s and W with diag(scales)·unit = V·diag(s)·Wᵀ."""
    root = scales[:, None] * unit
    varying = scales[scales > 0]
    is_graded = varying.max() > GRADED * varying.min()
    has_full_rank = unit.shape[1] == len(varying)
    if has_full_rank or not is_graded:
        vectors, singular, right = linalg.svd(root, is_graded)
        return vectors, singular, right.T

    # Rounding in large collinear features would tilt the small eigenvectors out of Σ's range.
    # So that range is found first, and the SVD is taken inside it.
    weakest = linalg.column_norms(unit).min() / len(scales) ** 0.5
    space = RowSpace(root.T, scales, min(ROTATION_NOISE, weakest / 10))
    independent_rows = root[space.order[: space.rank]]
    left, singular, right = linalg.svd(space.lower.T @ independent_rows, is_graded)
    vectors = space.lift(left)[np.argsort(space.order)]
    return vectors, singular, right.T


def _cancellation(scales: Array, vectors: Array, singular: Array) -> Array:
    """Return each eigenvector's deviation if features were uncorrelated, over its true one."""
    return linalg.column_norms(scales[:, None] * vectors) / singular


def _ties(values: Array, tolerance: Array) -> list[slice]:
    """Return the runs of decreasing `values` that are equal within their relative `tolerance`."""
    falls = values[1:] < values[:-1] * (1 - tolerance[1:])
    ends = [0, *(1 + np.flatnonzero(falls)), len(values)]
    ties = []
    for start, stop in pairwise(ends):
        # Many small steps can add up to a real slope.
        if values[stop - 1] >= values[start] * (1 - 2 * tolerance[start:stop].max()):
            ties.append(slice(start, stop))
        else:
            ties += [slice(k, k + 1) for k in range(start, stop)]
    return ties
