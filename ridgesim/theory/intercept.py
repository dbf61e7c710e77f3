"""An intercept that is not penalised takes up one row.

What remains is the same fit on n − 1 rows, out of a pool of N − 1, with the same nλ.
"""

from dataclasses import replace

import numpy as np

from ridgesim.errors import InputError
from ridgesim.model.sampling import Sampling
from ridgesim.numerics.floats import Array
from ridgesim.theory.risk import Prediction
from ridgesim.values import show


def free_rows(sampling: Sampling, n: Array) -> Array:
    """Return the number of rows that are left to fit the coefficients."""
    if np.min(n) <= sampling.intercepts:
        raise InputError(
            f"n = {show(np.min(n))} leaves no row to fit after the intercept: give n of at least 2",
            "n",
        )
    return n - sampling.intercepts


def restored(found: Prediction, sampling: Sampling, n: Array, lam: Array) -> Prediction:
    """Turn the theory on the free rows into that on all n, for one target column."""
    if not sampling.intercepts:
        return found
    free = n - sampling.intercepts
    variance = (n * found.variance + sampling.intercepts) / free
    bias = found.bias * (n / free)
    return replace(found, n=n, lam=lam, variance=variance, bias=bias)
