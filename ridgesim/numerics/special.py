"""The error function. SciPy's special functions are slow to import, so they load on first use."""

import math
from typing import Any

from ridgesim.numerics.floats import Array


def erf(x: Any) -> Any:
    """Return the error function at each x."""
    import scipy.special

    return scipy.special.erf(x)


def log_erfc(x: Array) -> Array:
    """Return log(1 − erf(x)), even where that difference is too small for float64."""
    import scipy.special

    return math.log(2) + scipy.special.log_ndtr(-math.sqrt(2) * x)
