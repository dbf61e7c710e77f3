"""Checking that what a user's estimator says of its filter is said of one and the same filter.

The theory reads φ or the mixture, and a trial reads φ, ψ or a multiple of ψ. If these contradict
each other, each route gives another number. They are compared where they are used, so a filter
need not be right, or even finite, far from the eigenvalues. Every comparison is of shares of β.
"""

import numpy as np

from ridgesim.errors import InputError
from ridgesim.numerics.floats import Array

RELATIVE_ERROR = 1e-5
"""Two shares may differ by this part of their size: a plain power loses as much in 10¹¹ steps."""
ABSOLUTE_ERROR = 1e-9
"""They may differ by this much more, as a tiny ψ cannot be had more closely from 1 − x·φ."""
PROBES = 33
"""A mixture, or a claim to be ridge, is tried at so many eigenvalues."""
PROBED_RANGE = 1e6
"""Where no eigenvalues are known, those lie within this factor of a typical one."""


def require_same(
    subject: str, x: Array, given: tuple[str, Array], expected: tuple[str, Array], fix: str
) -> None:
    """Refuse two shares of β that differ, naming the eigenvalue x at which they differ most.

    Each share comes after its name, and has the shape of `x`. Where one is not finite, nothing
    can be compared.
    """
    given_name, given_share = given
    expected_name, expected_share = expected
    x, given_share, expected_share = np.broadcast_arrays(x, given_share, expected_share)
    with np.errstate(all="ignore"):
        error = np.abs(given_share - expected_share)
        size = np.maximum(np.abs(given_share), np.abs(expected_share))
        differs = error > RELATIVE_ERROR * size + ABSOLUTE_ERROR
    if not differs.any():
        return

    worst = np.where(differs, error, 0).argmax()
    raise InputError(
        f"{subject} contradicts itself: at x = {x.flat[worst]:.6g}, "
        f"{given_name} is {given_share.flat[worst]:.6g}, "
        f"but {expected_name} is {expected_share.flat[worst]:.6g}. {fix}",
        "estimator",
    )


def scaled_to(psi: Array, relative_psi: Array) -> Array:
    """Return the multiple of `relative_psi` that equals ψ where it is largest, on the last axis."""
    psi, relative_psi = np.broadcast_arrays(psi, relative_psi)
    largest = np.abs(relative_psi).argmax(axis=-1, keepdims=True)
    with np.errstate(all="ignore"):
        shape = relative_psi / np.take_along_axis(relative_psi, largest, axis=-1)
        return shape * np.take_along_axis(psi, largest, axis=-1)
