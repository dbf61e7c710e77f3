"""Equation (5) where every eigenvalue of the tail is far below λ⋆.

The tail's Gram matrix then acts as a multiple of the identity, and what is left is ridge regression
on the leading columns with a larger penalty. What the fit puts into the tail's columns is an error
of its own, and acts on the leading ones as more noise.

With rows x = √v·Σ^(1/2)z, and the tail's power sums s₁, s₂ and s₃, a row has the weight
ω = 1/(ζ/v + s₁ − s₂g + s₃g²), where g = Σ 1/(ζ/v + s₁). With Ω = diag(ω), S = ZᵀΩZ + diag(1/σ) and
Q = Ω − ΩZS⁻¹ZᵀΩ, the tail's error is E = (s₂ − 2s₃·Tr Q)·‖Qy‖², where y's noise has the variance
τ²/v + E. For most designs v = 1.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ridgesim.numerics import linalg
from ridgesim.numerics.floats import Array
from ridgesim.numerics.measure import Measure


class TailPowers(NamedTuple):
    """Σσ, Σσ² and Σσ³ over the tail."""

    first: float
    second: float
    third: float

    def penalty(self, ridge: float, rows: Measure) -> float:
        """What the tail adds to ζ. `rows` weighs each v by its number of rows."""
        if not self.first:
            return 0.0
        g = rows.weights @ (rows.values / (ridge + self.first * rows.values))
        return float(self.first - self.second * g + self.third * g * g)

    def gain(self, penalty: float, trace: float) -> float:
        """E over ‖Qy‖², with Q in units of 1/`penalty`, in which its trace is `trace`."""
        if not self.first:
            return 0.0
        return (self.second - 2 * self.third * trace / penalty) / penalty / penalty


class Head(NamedTuple):
    """Without the tail's own error. Q is in units of 1 over the whole penalty.

    `variance` and `dual_noise` are the leading columns' error, and ‖Qy‖², for noise of variance
    1/v. The `flat_` ones are for variance 1. `bias` and `dual_signal` are those without noise.
    """

    variance: float
    flat_variance: float
    bias: float
    dual_noise: float
    flat_dual_noise: float
    dual_signal: float

    def with_tail(self, gain: float) -> tuple[float, float]:
        """V/τ² and B."""
        feedback = gain * (1 + self.flat_variance) / (1 - gain * self.flat_dual_noise)
        return self.variance + feedback * self.dual_noise, self.bias + feedback * self.dual_signal


def solve(
    grams: Iterable[Array], rows: Measure, sigma: Array, b: Array, tail: TailPowers, ridge: float
) -> tuple[float, float]:
    """V/τ² and B. `grams` has ZᵀZ, as a lower stack of one, over the rows of each v in `rows`."""
    v, counts = rows.points
    penalty = ridge + tail.penalty(ridge, rows)
    share = ridge / penalty if penalty else 1
    weight = v / (share + (1 - share) * v)  # ω, times the penalty.
    factors = np.array([weight, weight**2 / v, weight**2, weight**3 / v, weight**3])
    sums = np.zeros((len(factors), 1, len(sigma), len(sigma)))
    for gram, own in zip(grams, factors.T, strict=True):
        for total, factor in zip(sums, own, strict=True):
            linalg.add_scaled(total, gram, factor)
    system, noisy, flat, noisy_cubes, flat_cubes = sums

    # Rows far outnumber columns, so S is well conditioned once it is scaled to a unit diagonal.
    shrinkage = penalty / sigma
    linalg.diagonal(system)[...] += shrinkage
    scales = linalg.diagonal(system)[0] ** -0.5
    system *= np.outer(scales, scales)
    linalg.square_triangle(linalg.invert_triangle(linalg.cholesky(system)))
    system *= np.outer(scales, scales)
    inverse = linalg.mirrored(system)

    def against_inverse(lower: Array) -> float:
        return float(
            2 * linalg.dots(inverse, lower)[0] - np.vdot(*map(linalg.diagonal, (inverse, lower)))
        )

    flat_gain = linalg.times_symmetric(inverse, flat)
    noisy_gain = flat_gain / v[0] if len(v) == 1 else linalg.times_symmetric(inverse, noisy)
    missed = inverse[0] @ (shrinkage * b)
    total_weight, total_noisy, total_flat, _, _ = factors @ counts
    head = Head(
        variance=linalg.dots(noisy_gain, inverse)[0],
        flat_variance=linalg.dots(flat_gain, inverse)[0],
        bias=missed @ missed,
        dual_noise=total_noisy
        - 2 * against_inverse(noisy_cubes)
        + linalg.dots(flat_gain, noisy_gain.mT)[0],
        flat_dual_noise=total_flat
        - 2 * against_inverse(flat_cubes)
        + linalg.dots(flat_gain, flat_gain.mT)[0],
        dual_signal=linalg.times_symmetric(missed[None, None], flat)[0, 0] @ missed,
    )
    return head.with_tail(tail.gain(penalty, total_weight - against_inverse(flat)))
