"""Checking a user's design against the moments that it declares.

Where only those moments stand for some of the columns, a mistake would otherwise go unseen.
"""

import math

import numpy as np

from ridgesim.model.designs import Design
from ridgesim.sampler.seeds import generator

PROBES = 200_000
"""So many coordinates of a user's design are drawn, to check its declared moments."""
PROBE_LIMIT = 6
"""Each moment must be right to within so many standard errors."""
PROBE_ROUNDING = 1e-9
"""This much more is allowed for rounding, since the squares of signs have no standard error."""


def has_declared_moments(design: Design) -> bool:
    """Tell whether `fill` gives the mean 0, the variance 1 and the design's `kurtosis`."""
    z = np.empty((1, PROBES))
    design.fill(generator("moments", 0), z)
    for power, declared in ((z, 0), (z**2, 1), (z**4, design.kurtosis or math.nan)):
        allowed = PROBE_LIMIT * power.std() / PROBES**0.5 + PROBE_ROUNDING
        if not abs(power.mean() - declared) <= allowed:
            return False
    return True


def inherits_wrong_moments(design: Design) -> bool:
    """Tell whether a subclass has changed `fill`, and kept a kurtosis that no longer holds."""
    classes = type(design).__mro__
    nearest = next(cls for cls in classes if {"fill", "kurtosis"} & vars(cls).keys())
    is_inherited = "kurtosis" not in vars(nearest) and design.kurtosis is not None
    return is_inherited and not has_declared_moments(design)
