"""Array types, and the range of numbers that float64 holds to full precision."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Complex = NDArray[np.complex128]
Indices = NDArray[np.intp]
Function = Callable[..., Any]
"""A function that acts on each entry of its arguments, as NumPy's do."""

EPS = float(np.finfo(np.float64).eps)
TINY = 1e-305
"""Eigenvalues are raised to this, and results below it are refused: their digits are going."""
HUGE = 1e305
SMALLEST_FLOAT = float(np.finfo(np.float64).smallest_subnormal)
"""A divisor is raised to this, so that 0/0 is 0."""


def first(faults: NDArray[np.bool_]) -> int | None:
    """Return the flat index of the first true entry, or None if there is none."""
    return int(faults.argmax()) if faults.any() else None


def objects(items: Sequence[object]) -> NDArray[Any]:
    """Return an array of the items themselves, even if they can be iterated over."""
    return np.fromiter(items, object, len(items))
