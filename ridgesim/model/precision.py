"""How exact a user's numbers are, and so what counts as zero among their eigenvalues."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ridgesim.errors import InputError
from ridgesim.floats import Array, first

Stored = NDArray[np.floating[Any]]
"""Numbers at the precision in which the user kept them."""
SINGLE = float(np.finfo(np.float32).eps)


def column_precision(table: Stored) -> Array:
    """Each column's typical relative rounding error: its type's, or more if it shows rounding.

    It does if several of its values are long fractions, and all stop by 12 digits or fit float32.
    Whole numbers and short decimals are taken as exact.
    """
    sample = np.abs(table[:: max(1, len(table) // 200)]).astype(float)
    mantissa = sample / 10 ** np.floor(np.log10(np.where(sample > 1e-300, sample, 1)))
    digits = np.full(sample.shape, 17)
    for count in range(12, 4, -1):
        shifted = mantissa * 10.0 ** (count - 1)
        digits[np.abs(shifted - shifted.round()) <= 2e-15 * shifted] = count
    long = np.sort(np.where((digits > 5) & (sample % 1 != 0), sample, 0), axis=0)
    rounded, most = (np.diff(long, axis=0) > 0).sum(axis=0) >= 4, digits.max(axis=0)
    single = (most <= 9) | (np.minimum(sample, 1e38).astype(np.float32) == sample).all(axis=0)
    shown = np.maximum(10.0**-most, np.where(single, SINGLE, 0))
    return np.maximum(float(np.finfo(table.dtype).eps), np.where(rounded, shown, 0))


def precision(array: Stored) -> float:
    return float(column_precision(array.reshape(-1, 1))[0])


def round_off(array: Stored) -> float:
    """How far storage and an eigensolver may move an eigenvalue, as a share of the largest."""
    return min(8 * precision(array) * len(array) ** 0.5, 0.01)


def drop_round_off(values: Stored) -> Stored:
    """Set to zero the eigenvalues that are only an eigensolver's noise, and refuse other negatives.

    Negatives show that there is noise. Its positive half goes too if a wide gap sets it apart.
    """
    if values.min() >= 0:
        return values
    noise = round_off(values) * float(values.max())
    if (row := first(values < -noise)) is not None:
        raise InputError(f"eigenvalue {values[row]:g} in row {row + 1} is negative", "values")
    faint = values <= min(noise, -1e3 * float(values.min()))
    apart = values[~faint].min() > 1e3 * float(np.abs(values[faint]).max())
    return np.where(faint if apart else values < 0, 0, values)
