"""Equation (5) where every eigenvalue of the tail is far below λ⋆.

The tail's Gram matrix then acts as a multiple of the identity, and what is left is ridge regression
on the leading columns with a larger penalty. What the fit puts into the tail's columns is an error
of its own, and acts on the leading ones as more noise.

Let the rows be x = √v·Σ^(1/2)z, where v is 1 for most designs, and let s₁, s₂ and s₃ be the sums of
σ, σ² and σ³ over the tail. Then Z below has only the leading columns, and:

1. The tail adds s₁ − s₂g + s₃g² to the penalty, where g = Σ 1/(ζ/v + s₁) over the rows.
2. So a row has the weight ω = 1/(ζ/v + s₁ − s₂g + s₃g²), and Ω = diag(ω).
3. The leading columns are fitted by S⁻¹ZᵀΩy, where S = ZᵀΩZ + diag(1/σ).
4. The dual coefficients are Qy, where Q = Ω − ΩZS⁻¹ZᵀΩ.
5. The tail's error is E = (s₂ − 2s₃·Tr Q)·‖Qy‖². The noise in y has the variance τ²/v + E, so E
   stands on both sides, and `Head.with_tail` solves for it.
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
        """Return what the tail adds to ζ. `rows` weighs each v by its number of rows."""
        if not self.first:
            return 0.0
        g = rows.weights @ (rows.values / (ridge + self.first * rows.values))
        return float(self.first - self.second * g + self.third * g * g)

    def gain(self, penalty: float, trace: float) -> float:
        """Return E/‖Qy‖². Q, and so its `trace`, is in units of 1/`penalty`."""
        if not self.first:
            return 0.0
        return (self.second - 2 * self.third * trace / penalty) / penalty / penalty


class Head(NamedTuple):
    """The fit on the leading columns, before the tail's error is fed back.

    The first three are its error, and the `dual_` ones are ‖Qy‖², with Q in units of 1/penalty.
    Each is given for three responses y: label noise, whose variance is 1/v; *flat* noise, whose
    variance is 1 in every row, as the tail's error is; and the signal alone.
    """

    variance: float
    flat_variance: float
    bias: float
    dual_noise: float
    flat_dual_noise: float
    dual_signal: float

    def with_flat_error(self, error: float) -> "Head":
        """Add a part of the signal that the leading columns cannot see."""
        return self._replace(
            bias=self.bias + error * (1 + self.flat_variance),
            dual_signal=self.dual_signal + error * self.flat_dual_noise,
        )

    def with_tail(self, gain: float) -> tuple[float, float]:
        """Return V/τ² and B, where the tail's error is E = gain·‖Qy‖²."""
        feedback = gain * (1 + self.flat_variance) / (1 - gain * self.flat_dual_noise)
        return self.variance + feedback * self.dual_noise, self.bias + feedback * self.dual_signal


def solve(
    grams: Iterable[Array],
    rows: Measure,
    sigma: Array,
    b: Array,
    tail: TailPowers,
    ridge: float,
    tail_signal: Measure | None = None,
) -> tuple[float, float]:
    """Return V/τ² and B for one trial.

    `rows` weighs each v by its number of rows. `grams` has ZᵀZ over the rows of each v in turn, as
    a lower stack of one: (1, columns, columns).

    With a `tail_signal`, which weighs the tail's eigenvalues by their b², B is the mean over random
    signs. What the fit misses of those b is then an error of its own, and acts as flat noise.
    """
    v, counts = rows.points
    penalty = ridge + tail.penalty(ridge, rows)
    ridge_share = ridge / penalty if penalty else 1
    weight = v / (ridge_share + (1 - ridge_share) * v)  # ω, times the penalty.

    # Five matrices ZᵀDZ are needed, with these diagonals D. A factor 1/v marks the label noise.
    diagonals = np.array([weight, weight**2 / v, weight**2, weight**3 / v, weight**3])
    total_weight, label_total, flat_total, _, _ = diagonals @ counts
    system, label_squares, flat_squares, label_cubes, flat_cubes = _sums(grams, diagonals, len(b))

    shrinkage = penalty / sigma
    linalg.diagonal(system)[...] += shrinkage
    inverse = _inverse(system)
    if tail_signal is None:
        missed = (inverse[0] @ (shrinkage * b))[None]
    else:  # Each coordinate is a target of its own.
        missed = inverse[0, b > 0] * (shrinkage * b)[b > 0, None]

    flat_gain = linalg.times_symmetric(inverse, flat_squares)  # S⁻¹·ZᵀΩ²Z.
    label_gain = flat_gain / v[0] if len(v) == 1 else linalg.times_symmetric(inverse, label_squares)

    # For noise of covariance N, the mean of ‖Qy‖² is Tr(Q²N). Expanding Q gives it three terms.
    dual_noise = label_total - 2 * linalg.traces_of_products(inverse, label_cubes)[0]
    dual_noise += linalg.dots(flat_gain, label_gain.mT)[0]
    flat_dual_noise = flat_total - 2 * linalg.traces_of_products(inverse, flat_cubes)[0]
    flat_dual_noise += linalg.dots(flat_gain, flat_gain.mT)[0]

    head = Head(
        variance=linalg.dots(label_gain, inverse)[0],
        flat_variance=linalg.dots(flat_gain, inverse)[0],
        bias=np.vdot(missed, missed),
        dual_noise=dual_noise,
        flat_dual_noise=flat_dual_noise,
        dual_signal=np.vdot(linalg.times_symmetric(missed[None], flat_squares), missed),
    )
    q_trace = total_weight - linalg.traces_of_products(inverse, flat_squares)[0]
    if tail_signal is not None:
        missed_shares = penalty / (penalty + tail_signal.values * q_trace)
        head = head.with_flat_error(float(tail_signal.weights @ missed_shares**2))
    return head.with_tail(tail.gain(penalty, q_trace))


def _sums(grams: Iterable[Array], diagonals: Array, columns: int) -> Array:
    """Return ZᵀDZ for each row of `diagonals`, which holds D's entry for each v."""
    sums = np.zeros((len(diagonals), 1, columns, columns))
    for gram, entries in zip(grams, diagonals.T, strict=True):
        for total, entry in zip(sums, entries, strict=True):
            linalg.add_scaled(total, gram, entry)
    return sums


def _inverse(system: Array) -> Array:
    """Return the whole of S⁻¹, and overwrite S, which is a lower stack of one."""
    # Rows far outnumber columns, so S is well conditioned once it is scaled to a unit diagonal.
    scales = linalg.diagonal(system)[0] ** -0.5
    system *= np.outer(scales, scales)
    linalg.invert_positive_definite(system)
    system *= np.outer(scales, scales)
    return linalg.mirrored(system)
