"""Looking at a function on some intervals, called panels, to see where a polynomial follows it."""

import numpy as np
from numpy.polynomial import chebyshev

from ridgesim.numerics.floats import Array

DEGREE = 16
"""A function is smooth on a panel if a polynomial of this degree follows it there."""
PROBES = chebyshev.chebpts2(DEGREE + 1)
"""Where the function is looked at, on a panel that runs from −1 to 1."""
TO_CHEBYSHEV = np.linalg.inv(chebyshev.chebvander(PROBES, DEGREE))
"""It turns the values at the PROBES into the coefficients of the polynomial through them."""


def across(left: Array, right: Array, nodes: Array = PROBES) -> Array:
    """Move nodes on [−1, 1] to each panel from left[k] to right[k], as (nodes, panels)."""
    return (left + np.outer((nodes + 1) / 2, right - left)).clip(left, right)
