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
REGULAR_RUN = 8
ROUGHNESS = 0.01
"""So many values of noise never fall as a formula does: in steps that only grow or only shrink,
give or take this share of a step."""
CLEAR_GAP = 100
"""A matrix has a low rank if its eigenvalues drop so many times, to what rounding explains."""
MANY_ZEROS = 16
"""Rounding moves some of so many zero eigenvalues down, about as far as it moves any up."""
FEWEST_PRINTED = 8
"""A matrix with fewer different entries off its diagonal was probably typed, and is exact."""
MOST_PRINTED_DIGITS = 8
"""Beyond this, the relative error that `precision` finds is allowance enough."""
MOST_ROUND_OFF = 0.01
"""No rounding excuses a negative eigenvalue beyond this share of the largest."""
SAMPLED_ROWS = 200
"""A column's precision is judged from about so many of its values."""
SHORT_DIGITS = 4
"""A decimal of up to so many significant digits is taken as exact."""
ROUNDED_DIGITS = 12
"""Longer values that all stop by so many digits were rounded, if there are several of them."""
SEVERAL = 4
FLOAT32_DIGITS = 9
FLOAT64_DIGITS = 17
"""So many significant digits write any number of each type."""


def column_precision(table: Stored) -> Array:
    """Return each column's typical relative error: its type's, or more if it shows rounding.

    It shows rounding if several of its values are long fractions, and all of them stop short of
    float64's digits or fit in float32. Whole numbers and short decimals are taken as exact.
    """
    sample = np.abs(table[:: max(1, len(table) // SAMPLED_ROWS)]).astype(float)
    digits = _significant_digits(sample)
    most_digits = digits.max(axis=0)

    is_long_fraction = (digits > SHORT_DIGITS) & (sample % 1 != 0)
    long_fractions = np.sort(np.where(is_long_fraction, sample, 0), axis=0)
    has_several = (np.diff(long_fractions, axis=0) > 0).sum(axis=0) >= SEVERAL

    fits_float32 = (np.minimum(sample, 1e38).astype(np.float32) == sample).all(axis=0)
    was_float32 = fits_float32 | (most_digits <= FLOAT32_DIGITS)
    shown = np.maximum(10.0**-most_digits, np.where(was_float32, SINGLE, 0))
    return np.maximum(float(np.finfo(table.dtype).eps), np.where(has_several, shown, 0))


def _significant_digits(sizes: Array) -> NDArray[np.int_]:
    """Count the digits that write each size: at least SHORT_DIGITS, and all if there are many."""
    mantissas = sizes / 10 ** np.floor(np.log10(np.where(sizes > 1e-300, sizes, 1)))
    digits = np.full(sizes.shape, FLOAT64_DIGITS)
    for count in range(ROUNDED_DIGITS, SHORT_DIGITS - 1, -1):
        shifted = mantissas * 10.0 ** (count - 1)
        digits[np.abs(shifted - shifted.round()) <= 2e-15 * shifted] = count
    return digits


def precision(array: Stored) -> float:
    """Return the typical relative error of all the entries of an array together."""
    return float(column_precision(array.reshape(-1, 1))[0])


def round_off(array: Stored) -> float:
    """Return how far storage and an eigensolver may move an eigenvalue, over the largest."""
    return min(8 * precision(array) * len(array) ** 0.5, MOST_ROUND_OFF)


def printed_steps(matrix: Stored) -> Array | None:
    """Return the unit of each entry's last digit, for a square matrix that was rounded to print.

    It may have a fixed number of decimals, or of significant digits. The result has the matrix's
    shape, and is None if the entries are whole, look typed, or have too many digits.
    """
    sampled_rows = np.arange(0, len(matrix), max(1, len(matrix) // 20))
    sample = np.abs(matrix[sampled_rows]).astype(float)
    off_diagonal = sample[sampled_rows[:, None] != np.arange(len(matrix))]
    if len(np.unique(off_diagonal)) < FEWEST_PRINTED or (sample % 1 == 0).all():
        return None
    if _decimals(sample / _decade(sample), MOST_PRINTED_DIGITS - 1) is None:
        return None

    sizes = np.abs(matrix, dtype=float)
    decades = _decade(sizes)
    mantissa_decimals = _decimals(sizes / decades, MOST_PRINTED_DIGITS - 1)
    if not mantissa_decimals:
        return None
    steps = decades * 10.0**-mantissa_decimals
    decimals = _decimals(sizes, MOST_PRINTED_DIGITS)
    return steps if decimals is None else np.maximum(steps, 10.0**-decimals)


def _decade(sizes: Array) -> Array:
    """Return the power of ten at or below each size. Zero gets a negligible one."""
    return 10 ** np.floor(np.log10(np.maximum(sizes, 1e-300)))


def _decimals(sizes: Array, most: int) -> int | None:
    """Return the fewest decimals that write all these sizes, or None if `most` do not."""
    for decimals in range(most + 1):
        shifted = sizes * 10.0**decimals
        if (np.abs(shifted - shifted.round()) <= 16 * EPS * shifted).all():
            return decimals
    return None


def printing_noise(steps: Array | None, values: Array, vectors: Array) -> float:
    """Return how far printing may have moved the zero eigenvalues of a matrix, or else 0.

    `values` (N,) are its eigenvalues, smallest first, and `vectors` (N, N) has a column for each.
    Errors of up to half of `steps` (N, N) move the eigenvalue of a vector v by about 0.4·s, where
    s² = Σᵢⱼ vᵢ²·stepᵢⱼ²·vⱼ². They spread m zeros over about ±0.6·s·√m.
    """
    if steps is None:
        return 0.0
    weights = np.square(vectors[:, :MANY_ZEROS])
    s = np.sqrt((weights * (np.square(steps) @ weights)).sum(axis=0))
    ceiling = MOST_ROUND_OFF * values[-1]

    # A positive eigenvalue is taken for a zero only below a clear gap.
    for zeros in range(min(MANY_ZEROS, len(values)) - 1, 0, -1):
        largest = np.abs(values[:zeros]).max()
        allowed = min(2 * s[:zeros].max() * zeros**0.5, ceiling)
        if largest <= allowed and values[zeros] > CLEAR_GAP * largest:
            return float(largest)
    if 0 < -values[0] <= min(s[0] * len(values) ** 0.5, ceiling):
        return float(-values[0])
    return 0.0


def without_negatives(values: Stored) -> Stored:
    """Set to zero the eigenvalues that are only an eigensolver's noise, and refuse other negatives.

    Negatives show that there is noise. Its positive half goes too if a wide gap sets it apart.
    """
    if values.min() >= 0:
        return values
    noise = round_off(values) * float(values.max())
    row = first(values < -noise)
    if row is not None:
        raise InputError(f"eigenvalue {values[row]:g} in row {row + 1} is negative", "values")
    faint = values <= min(noise, -GAP * float(values.min()))
    apart = values[~faint].min() > GAP * float(np.abs(values[faint]).max())
    return np.where(faint if apart else values < 0, 0, values)


def positive_round_off(values: Stored) -> NDArray[np.bool_]:
    """Mark the values that are zeros that a solver left positive, as an SVD always does.

    They start below a cliff, at about the solver's precision times the largest value, or at the
    square of that precision if singular values were squared.
    """
    precisions = (EPS, SINGLE) if precision(values) >= SINGLE else (EPS,)
    for eps, power in product(precisions, (1, 2)):
        ceiling = (8 * eps * len(values) ** 0.5) ** power * float(values.max())
        below = (values > 0) & (values <= ceiling)
        if not below.any() or below.sum() == np.count_nonzero(values):
            continue
        small = np.sort(values[below].astype(float))
        large = np.sort(values[values > ceiling].astype(float))
        at_precision = small[-1] > (eps / GAP) ** power * large[-1]
        if at_precision and _is_cliff(small, large) and not _is_deliberate(small):
            return below
    return np.zeros(len(values), bool)


def _is_cliff(small: Array, large: Array) -> bool:
    """Say whether the step between two increasing sets is wide, and unlike its neighbours."""
    step = np.log(large[0] / small[-1])
    step_below = np.diff(np.log(np.unique(small)[-2:]))
    step_above = np.diff(np.log(np.unique(large)[:2]))
    beside = [*step_below, *step_above]
    return bool(step > np.log(GAP) and step > CLIFF * min(beside, default=0))


def _is_deliberate(small: Array) -> bool:
    """Say whether these increasing values were typed, or come from a formula."""
    some = small[:: max(1, len(small) // 100)]
    rounded = [float(f"{value:.{TYPED_DIGITS}g}") for value in some]
    typed = np.allclose(some, rounded, rtol=SINGLE, atol=0)
    # LAPACK repeats a value of noise many times over, but not for all of them.
    steps = np.diff(np.log(small[-8 * REGULAR_RUN :]))
    bends = np.diff(steps) / np.maximum(steps[1:], EPS)
    steady = steps.all() and ((bends > -ROUGHNESS).all() or (bends < ROUGHNESS).all())
    is_regular = steady or small[0] == small[-1]
    return bool(typed or (len(small) >= REGULAR_RUN and is_regular))
