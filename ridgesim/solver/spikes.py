"""Putting the spikes back into the wide route's bulk, by Woodbury's identity.

The letters A, M and u are defined in `bulk.py`, and T, Y, P and Q in `whitening.py`. A spike was
lowered from σ to the cap, which is 1 in these units, so its *excess* is e = σ − 1. Then

    K = A + Z_spikes·diag(e)·Z_spikesᵀ
    K⁻¹ = TᵀΠT,   where Π = I − YS⁻¹Yᵀ and S = diag(1/e) + YᵀY

A huge σ now appears only as 1/e and as g = σ/e, which lies between 1 and 2, so it does no harm.

The variance has one term from the spikes' columns and one from all the others:

    V/τ² = Tr(g²·S⁻¹YᵀQYS⁻¹) + Tr(PΠQΠ)

For the bias, let w = b − e·Z_spikesᵀa on the spikes. Then Ka = Z_spikes·b + u becomes
Aa = Z_spikes·w + u, and solving the two together gives

    w = S⁻¹(b/e − YᵀTu)        a = Tᵀ(Tu + Yw)        b − σ·zᵀa = g·w − b/e on the spikes
"""

from typing import NamedTuple

import numpy as np

from ridgesim.numerics import linalg
from ridgesim.numerics.floats import Array
from ridgesim.solver import rounding
from ridgesim.solver.rounding import Sensitivity, SpikeDiagonals
from ridgesim.solver.whitening import Whitened

LEAST_COLUMN = 0.01
"""A spike's column below this share of its expected size may be round-off. The estimate of the
error takes it to be this large, so that scaling it up cannot hide that."""


class WithSpikes(NamedTuple):
    """The fit at one point.

    `variance` is V/τ², (trials,). `missed` is b − σ·zᵀa on the spikes, (trials, spikes, responses).
    `whitened_dual` is Tu + Yw, (trials, n, responses), which Tᵀ takes to a.
    """

    variance: Array
    missed: Array
    whitened_dual: Array
    sensitivity: Sensitivity


def restore_spikes(
    point: Whitened, inverse_excess: Array, b: Array, expected_size: float
) -> WithSpikes:
    """Apply the formulas above at one point.

    `inverse_excess` is 1/e, (spikes,), and `b` is (spikes, responses). `expected_size` is roughly
    what a diagonal entry of YᵀY should be.
    """
    spikes = len(b)
    if not spikes:
        return WithSpikes(point.variance, b[None], point.tu, point.sensitivity)

    y = point.y
    s = np.zeros((len(y), spikes, spikes))
    linalg.add_gram(s, y, of_columns=True)
    linalg.diagonal(s)[...] += inverse_excess
    s_diagonal = np.maximum(linalg.diagonal(s), LEAST_COLUMN * expected_size)
    s_inverse = linalg.mirrored(linalg.invert_positive_definite(s))
    del s  # There can be nearly n spikes, so at most three such arrays may live at once.

    g = 1 + inverse_excess
    b_over_e = b * inverse_excess[:, None]
    w = s_inverse @ (b_over_e - y.mT @ point.tu)

    # With R = S⁻¹YᵀQYS⁻¹, expanding Π gives Tr(PΠQΠ) = Tr(PQ) + Tr(YᵀPY·R) − 2·Tr(S⁻¹·YᵀPQY).
    r = s_inverse @ (y.mT @ point.qy) @ s_inverse
    from_spikes = linalg.diagonal(r) @ g**2
    quadratic_term = linalg.dots(y.mT @ point.py, r)
    linear_term = linalg.dots(s_inverse, point.py.mT @ point.qy)
    variance = point.variance + from_spikes + (quadratic_term - 2 * linear_term)

    diagonals = SpikeDiagonals(
        s=s_diagonal, ypy=linalg.column_dots(y, point.py), yqy=linalg.column_dots(y, point.qy), g=g
    )
    sensitivity = rounding.with_spikes(point.sensitivity, s_inverse, point.variance, diagonals)
    missed = g[:, None] * w - b_over_e
    return WithSpikes(variance, missed, point.tu + y @ w, sensitivity)
