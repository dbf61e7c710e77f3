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
"""Below this, solving a whole stack of Gram matrices is quicker, and nearly always accurate."""
NEAR_PEAK = 1 / 16
"""Up to this |d − n|/n, this route is the quickest."""


def is_near_peak(d: float, n: Indices | Array) -> np.ndarray:
    """Say at which n this route is the one to take, if λ = 0."""
    return (n >= FEWEST_ROWS) & (np.abs(d - n) <= NEAR_PEAK * n)


def solve_square(sample: Sample, rows: Indices, ridge: Array) -> Estimate:
    """Solve each point k on the first rows[k] rows. Every ζ in `ridge` is 0."""
    found = Estimate.unknown(len(sample.z), len(rows))
    for trial, k in np.ndindex(found.error.shape):
        noise = None if sample.noise is None else sample.noise[trial, : rows[k]]
        risk = _risk(sample.z[trial, : rows[k]], sample.sigma, sample.b, noise)
        for target, value in zip(found, risk, strict=True):
            target[trial, k] = value
    return found


def _risk(z: Array, sigma: Array, b: Array, noise: Array | None) -> Estimate:
    """Solve one trial, whose z is (rows, columns)."""
    # A square Bartlett factor is lower triangular, and its transpose is quicker to invert.
    is_lower_triangle = len(z) == z.shape[1] and not z[0, 1:].any()
    is_transposed = len(z) > z.shape[1] or is_lower_triangle
    if is_transposed:
        weights = np.ones(len(z))
        z = z.T
    else:
        weights = np.sqrt(sigma[-1] / sigma)

    # `gain` is the map from y to θ. It starts as that of the interpolant (Z₁⁻¹y, 0).
    n, d = z.shape
    gain = np.zeros((d, n))
    gain[:n] = linalg.inverse(z[:, :n])
    inverse_norm = linalg.norm(gain)
    if not np.isfinite(inverse_norm):
        return Estimate(*np.full(len(Estimate._fields), np.inf))

    missed = np.zeros(1)  # There is no bias unless Z has a null space.
    cancellation = 0.0
    if d > n:
        null = np.vstack([-gain[:n] @ z[:, n:], np.eye(d - n)])
        fit = _weighted_fit(null, weights)
        gain -= null @ (fit[:, :n] @ gain[:n])
        if not is_transposed and b.any():
            missed = null @ (fit @ b)
            cancellation = rounding.of_null_fit(null, fit, weights, b, missed)

    variance = np.array(linalg.norm(gain) ** 2)
    row_size = linalg.norm(z) / n**0.5
    error = rounding.of_square_inverse(row_size, inverse_norm, cancellation)
    if noise is None:
        return Estimate(variance, missed @ missed, error, np.zeros(()))

    fitted_noise = noise @ gain if is_transposed else gain @ noise
    risk = Terms.squared_norm(np.full(fitted_noise.shape, missed), -fitted_noise)
    return Estimate.of_sampled(risk, variance, error)


def _weighted_fit(null: Array, weights: Array) -> Array:
    """Return the map from θ to the t that minimises ‖weights·(θ − Nt)‖: (d − n, d)."""
    # The rows are reversed to put the heaviest first, so that the light ones keep their digits.
    q, r = linalg.thin_qr((null * weights[:, None])[::-1])
    return linalg.solve_upper(r, q[::-1].T * weights)
