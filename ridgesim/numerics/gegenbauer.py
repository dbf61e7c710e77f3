"""Gegenbauer's polynomials Qₖ, which are the spherical harmonics seen as functions of a cosine.

On the sphere in D dimensions, the harmonics of degree k span a space of dimension Nₖ. Summed over
an orthonormal basis of that space, Y(u)·Y(u′) is Nₖ·Qₖ(u·u′). So Qₖ(1) = 1.
"""

from collections.abc import Iterator

import numpy as np

from ridgesim.numerics.floats import Array

EXACT_BELOW = 2.0**45
"""A product of a few thousand ratios that is below this rounds to the right whole number."""


def multiplicities(dimension: float, degrees: int) -> Array:
    """Return Nₖ for each k below `degrees`. One that is past float64 is infinite."""
    k = np.arange(1.0, degrees)
    with np.errstate(over="ignore"):
        binomials = np.cumprod((k + dimension - 3) / k)  # C(k + D − 3, k)
        counts = np.append(1, binomials * ((2 * k + dimension - 2) / (dimension - 2)))
    return np.where(counts < EXACT_BELOW, counts.round(), counts)


def polynomials(dimension: float, degrees: int, cosines: Array) -> Iterator[Array]:
    """Yield Qₖ at the cosines, for each k below `degrees`."""
    before = np.zeros_like(cosines)
    current = np.ones_like(cosines)
    yield current
    for k in range(degrees - 1):
        share = k / (k + dimension - 2)
        after = cosines * current
        after *= 1 + share
        after -= share * before
        before, current = current, after
        yield current


def orthonormal(dimension: float, degrees: int, cosines: Array, factors: Array) -> Iterator[Array]:
    """Yield √Nₖ·Qₖ times the `factors`, without ever forming Nₖ, which may overflow."""
    k = np.arange(1.0, degrees + 1)
    steps = np.sqrt(k / (2 * k + dimension - 2) * ((k + dimension - 3) / (2 * k + dimension - 4)))

    before = np.zeros_like(cosines)
    current = factors
    for step_before, step in zip([0, *steps[:-1]], steps, strict=True):
        yield current
        after = cosines * current
        after -= step_before * before
        after /= step
        before, current = current, after
