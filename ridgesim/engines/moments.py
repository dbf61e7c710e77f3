"""Checking a user's design against the moments that it declares.

Where only those moments stand for some of the columns, a mistake would otherwise go unseen.
Each answer is kept, as a model that changes with n asks again at every n.
"""

import math
from functools import lru_cache

import numpy as np

from ridgesim.model.designs import Design
from ridgesim.numerics.floats import Array
from ridgesim.sampler.seeds import generator

PROBES = 200_000
"""So many coordinates of a user's design are drawn, to check its declared moments."""
PROBE_LIMIT = 6
"""Each moment must be right to within so many standard errors."""
PROBE_ROUNDING = 1e-9
"""This much more is allowed for rounding, since the squares of signs have no standard error."""


@lru_cache
def has_declared_moments(design: Design) -> bool:
    """Tell whether `fill` gives the mean 0, the variance 1 and the design's `kurtosis`."""
    z = _probe(design)
    return _has_mean(z, 0) and _has_mean(z**2, 1) and _has_mean(z**4, design.kurtosis or math.nan)


@lru_cache
def wrong_moment(design: Design) -> str | None:
    """Name a user's design's mean or variance, if that is not the 0 or 1 of the theory.

    Without a kurtosis, the tails may be too heavy for a sample to tell.
    """
    if design.built_in() or design.scales_rows or design.kurtosis is None:
        return None
    z = _probe(design)
    if not _has_mean(z, 0):
        return f"the design's mean of {z.mean():.2g} (it should be 0)"
    if not _has_mean(z**2, 1):
        return f"the design's variance of {np.mean(z**2):.3g} (it should be 1)"
    return None


def _probe(design: Design) -> Array:
    z = np.empty((1, PROBES))
    design.fill(generator("moments", 0), z)
    return z


def _has_mean(sample: Array, declared: float) -> bool:
    allowed = PROBE_LIMIT * sample.std() / PROBES**0.5 + PROBE_ROUNDING
    return bool(abs(sample.mean() - declared) <= allowed)


def inherits_wrong_moments(design: Design) -> bool:
    """Tell whether a subclass has changed `fill`, and kept a kurtosis that no longer holds."""
    classes = type(design).__mro__
    nearest = next(cls for cls in classes if {"fill", "kurtosis"} & vars(cls).keys())
    is_inherited = "kurtosis" not in vars(nearest) and design.kurtosis is not None
    return is_inherited and not has_declared_moments(design)
