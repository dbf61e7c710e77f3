"""What the fast routes return, and when it is believed."""

from typing import NamedTuple

from ridgesim.numerics.floats import Array

TRUSTED = 1e-9
"""A result is kept if its estimated error is below this. Estimates are good to a factor of 30."""
PATH = 4
"""From this many penalties at one n, an eigendecomposition beats a Cholesky factor for each."""


class Estimate(NamedTuple):
    """V/τ² and B, each (trials, points), and an estimate of their relative rounding error."""

    variance: Array
    bias: Array
    error: Array
