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
"""Eigenvalues this close, relatively, are equal. Rounding turns an eigenvector by EPS over the gap,
so both the turn that is left and the change made to Σ are about 1e-8."""
WIDEST_TIE = 1e-3
"""However noisy two eigenvalues are, they are not equal if they differ by this share."""
EARLIER_FIRST = 1e-4
"""How much more the first column weighs than the last, to decide between equally near ones."""


@dataclass(frozen=True)
class Factors:
    """Σ = vectors·diag(values)·vectorsᵀ, and for a table its whitened rows.

    `root` is diag(√values)·vectorsᵀ. It is formed from the standardised columns, so each feature
    keeps its digits however small its units.
    """

    values: Array
    vectors: Array
    root: Array
    scores: Array | None


def factor(scales: Array, unit: Array, rows: Array | None = None) -> Factors:
    """Factor Σ, given its deviations and a root of its correlations with orthogonal columns.

    `rows` are a table's whitened rows, along the columns of `unit`. They are overwritten.
    """
    if not unit.size:
        raise InputError("no feature varies, so the covariance is zero")
    vectors, singular, rotation = _svd(scales, unit)
    vectors[scales == 0] = 0
    values = singular**2
    # A table's SVD loses the square root of what the eigendecomposition of a covariance loses.
    amplification = linalg.column_norms(unit).max() * _cancellation(scales, vectors, singular)
    noise = 16 * EPS * (amplification**2 if rows is None else amplification)
    settle_ties(values, np.minimum(TIE + noise, WIDEST_TIE), vectors, rotation)
    scores = None if rows is None else linalg.times_in_place(rows, rotation)
    return Factors(values, vectors, (unit @ rotation).T * scales, scores)


def settle_ties(values: Array, tolerance: Array, vectors: Array, *others: Array) -> None:
    """Make tied `values` equal and choose their `vectors`, in place. The `others` turn alike."""
    preference = 1 - EARLIER_FIRST * np.linspace(0, 1, len(vectors))
    for tie in _ties(values, tolerance):
        # Each next eigenvector is the one nearest to a column's own axis, and points along it.
        turn = linalg.pivoted_rotation(vectors[:, tie].T * preference)
        for matrix in (vectors, *others):
            matrix[:, tie] = matrix[:, tie] @ turn
        values[tie] = values[tie].mean()


def _svd(scales: Array, unit: Array) -> tuple[Array, Array, Array]:
    """V, s and W with diag(scales)·unit = V·diag(s)·Wᵀ."""
    root, varying = scales[:, None] * unit, scales[scales > 0]
    graded = varying.max() > GRADED * varying.min()
    if not graded or unit.shape[1] == len(varying):
        vectors, singular, right = linalg.svd(root, graded)
        return vectors, singular, right.T
    # Rounding in large collinear features would tilt the small eigenvectors out of Σ's range.
    weakest = linalg.column_norms(unit).min() / len(scales) ** 0.5
    space = RowSpace(root.T, scales, min(ROTATION_NOISE, weakest / 10))
    left, singular, right = linalg.svd(space.lower.T @ root[space.order[: space.rank]], graded)
    return space.lift(left)[np.argsort(space.order)], singular, right.T


def _cancellation(scales: Array, vectors: Array, singular: Array) -> Array:
    """The deviation along each eigenvector if the features were uncorrelated, over the true one."""
    return linalg.column_norms(scales[:, None] * vectors) / singular


def _ties(values: Array, tolerance: Array) -> list[slice]:
    """The runs of decreasing `values` that are equal, within each one's relative `tolerance`."""
    ends = [0, *(1 + np.flatnonzero(values[1:] < values[:-1] * (1 - tolerance[1:]))), len(values)]
    ties = []
    for start, stop in pairwise(ends):
        # Many small steps can add up to a real slope.
        if values[stop - 1] >= values[start] * (1 - 2 * tolerance[start:stop].max()):
            ties.append(slice(start, stop))
        else:
            ties += [slice(k, k + 1) for k in range(start, stop)]
    return ties
