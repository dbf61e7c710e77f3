"""Numbers, arrays and text as users give them: read, checked, and written back in messages."""

import math
import re
import reprlib
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ridgesim.errors import InputError

ROUND_OFF_RANGE = 1e3
"""A real part within this factor of the largest imaginary part is itself only round-off."""
LARGEST_SIZE = 1e200
"""The largest n, and the largest finite d."""


def number(value: object) -> float:
    """Read a finite number, which may be written as text."""
    if isinstance(value, np.ndarray) and not value.ndim:
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, Real | str):
        raise InputError("must be a number")
    try:
        result = float(value)
    except (ValueError, OverflowError):
        raise InputError("must be a number") from None
    if not math.isfinite(result):
        raise InputError("must be a finite number")
    if result == 0 and isinstance(value, str):
        mantissa = value.lower().partition("e")[0]
        if float(mantissa):
            raise InputError("is too small for float64")
    return result + 0.0  # -0.0 becomes 0.0


def whole(value: object) -> float:
    """Read a whole number of at least 1. It stays a float, as it may be far past int64."""
    result = number(value)
    if not (result.is_integer() and 1 <= result <= LARGEST_SIZE):
        raise InputError(f"must be a whole number from 1 to {LARGEST_SIZE:g}")
    return result


def is_infinite(value: object) -> bool:
    """Say whether a value is infinity, in any of the ways in which it is written."""
    return str(value).lower().lstrip("+.") in ("inf", "infinity", "∞")


def dimension(value: object) -> float:
    """Read a whole number, or infinity."""
    return math.inf if is_infinite(value) else whole(value)


def real_part(array: NDArray[Any]) -> NDArray[Any]:
    """Drop the imaginary parts that a general eigensolver's round-off leaves."""
    if array.dtype.kind != "c":
        return array
    noise = np.finfo(array.dtype).eps ** 0.5 * np.abs(array).max(initial=0)
    if (np.abs(array.imag) > noise).any():
        raise InputError("must be real numbers, but some are complex")
    round_off = ROUND_OFF_RANGE * np.abs(array.imag).max()
    return np.where(np.abs(array.real) > round_off, array.real, 0)


def numeric_array(value: Any) -> NDArray[np.floating]:
    """Copy finite numbers into a float array. float32 stays, as it says how exact they are."""
    if hasattr(value, "toarray"):
        raise InputError("must be a dense array, not a sparse one: give its .toarray()")
    try:
        if np.ma.isMA(value):
            value = np.ma.filled(value * 1.0, np.nan)
        array = np.asarray(value)
        if array.dtype.kind in "mM":  # Dates and durations would pass for numbers.
            raise TypeError
        array = real_part(array)
        # An array that nobody can change needs no copy.
        frozen = array.flags.owndata and not array.flags.writeable
        dtype = array.dtype if array.dtype in (np.float16, np.float32) else float
        array = array.astype(dtype, order="C", copy=not frozen)
    except (ValueError, TypeError, OverflowError):
        raise InputError("must be real numbers, in rows of equal length") from None
    if array.size == 0:
        raise InputError("must not be empty")
    if not np.isfinite(array).all():
        place = np.argwhere(~np.isfinite(np.atleast_1d(array)))[0] + 1
        where = ", column ".join(map(str, place))
        raise InputError(f"has a missing or infinite value in row {where}")
    return array


def vector_or_matrix(value: object) -> NDArray[np.floating]:
    """Read a table, which becomes a vector if it has one row or one column."""
    array = matrix(value)
    return array.ravel() if 1 in array.shape else array


def vector(value: object) -> NDArray[np.floating]:
    """Read one row or one column of numbers."""
    array = numeric_array(value)
    if array.size != max(array.shape, default=1):
        raise InputError(f"must be one row or one column of numbers, but has shape {array.shape}")
    return array.ravel()


def matrix(value: object) -> NDArray[np.floating]:
    """Read a table of numbers. A vector becomes one column."""
    if "Unnamed: 0" in getattr(value, "columns", ()):
        raise InputError("has a saved index in its column 'Unnamed: 0': drop it")
    array = numeric_array(value)
    if array.ndim > 2:
        raise InputError(f"must be a table, but has shape {array.shape}")
    return np.ascontiguousarray(array if array.ndim == 2 else array.reshape(-1, 1))


def text(value: object) -> str:
    """Return text that any file can hold. The stray bytes of a file's name become escapes."""
    return str(value).encode(errors="backslashreplace").decode()


def show(value: object) -> str:
    """Write a value briefly for a label or a message. A number keeps every digit."""
    if isinstance(value, float):
        return repr(float(value)).removesuffix(".0")
    if isinstance(value, str) and re.fullmatch(r"[\w.+-]{1,40}", value):
        return value
    return reprlib.repr(value)


def counted(count: int, noun: str) -> str:
    """Write a count with its noun, such as "1 row" or "2,000 rows"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"
