"""How exact a user's numbers are, and so what counts as zero among their eigenvalues."""

from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ridgesim.errors import InputError
from ridgesim.numerics.floats import EPS, Array, first

Stored = NDArray[np.floating[Any]]
"""Numbers at the precision in which the user kept them."""
SINGLE = float(np.finfo(np.float32).eps)
GAP = 1e3
"""The least ratio between the smallest true eigenvalue and an eigensolver's noise."""
CLIFF = 3
"""A smooth spectrum's step in log σ is never this many times the step beside it."""
TYPED_DIGITS = 3
"""An eigensolver's noise is hardly ever written with so few significant digits."""
REGULAR_RUN, ROUGHNESS = 8, 0.01
"""So many values of noise never fall as a formula does: in steps that only grow or only shrink,
give or take this share of a step."""


def column_precision(table: Stored) -> Array:
    """Each column's typical relative rounding error: its type's, or more if it shows rounding.

    It does if several of its values are long fractions, and all stop by 12 digits or fit float32.
    Whole numbers and short decimals are taken as exact.
    """
    sample = np.abs(table[:: max(1, len(table) // 200)]).astype(float)
    mantissa = sample / 10 ** np.floor(np.log10(np.where(sample > 1e-300, sample, 1)))
    digits = np.full(sample.shape, 17)
    for count in range(12, 3, -1):
        shifted = mantissa * 10.0 ** (count - 1)
        digits[np.abs(shifted - shifted.round()) <= 2e-15 * shifted] = count
    long = np.sort(np.where((digits > 4) & (sample % 1 != 0), sample, 0), axis=0)
    rounded, most = (np.diff(long, axis=0) > 0).sum(axis=0) >= 4, digits.max(axis=0)
    single = (most <= 9) | (np.minimum(sample, 1e38).astype(np.float32) == sample).all(axis=0)
    shown = np.maximum(10.0**-most, np.where(single, SINGLE, 0))
    return np.maximum(float(np.finfo(table.dtype).eps), np.where(rounded, shown, 0))


def precision(array: Stored) -> float:
    return float(column_precision(array.reshape(-1, 1))[0])


def round_off(array: Stored) -> float:
    """How far storage and an eigensolver may move an eigenvalue, as a share of the largest."""
    return min(8 * precision(array) * len(array) ** 0.5, 0.01)


def without_negatives(values: Stored) -> Stored:
    """Set to zero the eigenvalues that are only an eigensolver's noise, and refuse other negatives.

    Negatives show that there is noise. Its positive half goes too if a wide gap sets it apart.
    """
    if values.min() >= 0:
        return values
    noise = round_off(values) * float(values.max())
    if (row := first(values < -noise)) is not None:
        raise InputError(f"eigenvalue {values[row]:g} in row {row + 1} is negative", "values")
    faint = values <= min(noise, -GAP * float(values.min()))
    apart = values[~faint].min() > GAP * float(np.abs(values[faint]).max())
    return np.where(faint if apart else values < 0, 0, values)


def positive_round_off(values: Stored) -> NDArray[np.bool_]:
    """Which non-negative values are zeros that a solver left positive, as an SVD always does.

    They start below a cliff, at about the solver's precision times the largest value, or at the
    square of that precision if singular values were squared.
    """
    precisions = (EPS, SINGLE) if precision(values) >= SINGLE else (EPS,)
    for eps, power in product(precisions, (1, 2)):
        ceiling = (8 * eps * len(values) ** 0.5) ** power * float(values.max())
        below = (values > 0) & (values <= ceiling)
        if not below.any() or below.sum() == np.count_nonzero(values):
            continue
        small, large = (np.sort(values[side].astype(float)) for side in (below, values > ceiling))
        at_precision = small[-1] > (eps / GAP) ** power * large[-1]
        if at_precision and _is_cliff(small, large) and not _is_deliberate(small):
            return below
    return np.zeros(len(values), bool)


def _is_cliff(small: Array, large: Array) -> bool:
    """Whether the step between two increasing sets of values is wide, and unlike its neighbours."""
    step = np.log(large[0] / small[-1])
    beside = [*np.diff(np.log(np.unique(small)[-2:])), *np.diff(np.log(np.unique(large)[:2]))]
    return bool(step > np.log(GAP) and step > CLIFF * min(beside, default=0))


def _is_deliberate(small: Array) -> bool:
    """Whether these increasing values were typed, or come from a formula."""
    some = small[:: max(1, len(small) // 100)]
    rounded = [float(f"{value:.{TYPED_DIGITS}g}") for value in some]
    typed = np.allclose(some, rounded, rtol=SINGLE, atol=0)
    # LAPACK repeats a value of noise many times over, but not for all of them.
    steps = np.diff(np.log(small[-8 * REGULAR_RUN :]))
    bends = np.diff(steps) / np.maximum(steps[1:], EPS)
    steady = steps.all() and ((bends > -ROUGHNESS).all() or (bends < ROUGHNESS).all())
    return bool(typed or (len(small) >= REGULAR_RUN and (steady or small[0] == small[-1])))
