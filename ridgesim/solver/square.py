"""Equation (5) at λ = 0, for about as many rows as columns.

A Gram matrix would square Z's condition number, which is largest here. So Z itself is factorised.
For d ≥ n write Z = [Z₁ Z₂] with Z₁ square. The interpolants θ = Σ^(1/2)β̂ are (Z₁⁻¹y, 0) + Nt, where
N = (−Z₁⁻¹Z₂, I) spans Z's null space. The fit has the least ‖Σ^(−1/2)θ‖, so it is what is left
after a weighted least-squares fit on N, and what that fit takes from b is the bias.

For d < n, Z⁺ is the transpose of the same operator for Zᵀ, with equal weights.
"""

import numpy as np

from ridgesim.model.terms import Terms
from ridgesim.numerics import linalg
from ridgesim.numerics.floats import Array, Indices
from ridgesim.sampler.sample import Sample
from ridgesim.solver import rounding
from ridgesim.solver.rounding import Estimate

FEWEST_ROWS = 100
"""Below this, solving a whole stack of Gram matrices at once is quicker, and seldom in doubt."""
NEAR_PEAK = 1 / 16
"""Up to this |d − n|/n, it is the quickest route."""


def is_near_peak(d: float, n: Indices | Array) -> np.ndarray:
    return (n >= FEWEST_ROWS) & (np.abs(d - n) <= NEAR_PEAK * n)


def solve_square(sample: Sample, rows: Indices, ridge: Array) -> Estimate:
    """The risk on the first rows[k] rows, for each point k. Every ζ is 0."""
    found = Estimate.unknown(len(sample.z), len(rows))
    for trial, k in np.ndindex(found.error.shape):
        noise = None if sample.noise is None else sample.noise[trial, : rows[k]]
        own = _risk(sample.z[trial, : rows[k]], sample.sigma, sample.b, noise)
        for values, value in zip(found, own, strict=True):
            values[trial, k] = value
    return found


def _risk(z: Array, sigma: Array, b: Array, noise: Array | None) -> Estimate:
    tall = len(z) > z.shape[1]
    # A square Bartlett factor is lower triangular, so it is transposed too.
    tall |= len(z) == z.shape[1] and not z[0, 1:].any()
    z, weights = (z.T, np.ones(len(z))) if tall else (z, np.sqrt(sigma[-1] / sigma))
    n, d = z.shape
    gain, missed = np.zeros((d, n)), np.zeros(1)
    gain[:n] = linalg.inverse(z[:, :n])
    if not np.isfinite(start := linalg.norm(gain)):
        return Estimate(*np.full(len(Estimate._fields), np.inf))
    cancellation = 0.0
    if d > n:
        null = np.vstack([-gain[:n] @ z[:, n:], np.eye(d - n)])
        # Reversed, the heaviest rows come first, which keeps the light ones' digits.
        q, r = linalg.thin_qr((null * weights[:, None])[::-1])
        fit = linalg.solve_upper(r, q[::-1].T * weights)
        gain -= null @ (fit[:, :n] @ gain[:n])
        if not tall and b.any():
            missed = null @ (fit @ b)
            cancellation = rounding.of_null_fit(null, fit, weights, b, missed)
    variance = np.array(linalg.norm(gain) ** 2)
    error = rounding.of_square_inverse(linalg.norm(z) / n**0.5, start, cancellation)
    if noise is None:
        return Estimate(variance, missed @ missed, error, np.zeros(()))
    fitted = noise @ gain if tall else gain @ noise
    return Estimate.of_sampled(Terms.squared_norm(missed + 0 * fitted, -fitted), variance, error)
