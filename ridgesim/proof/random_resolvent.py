"""The random side of the proof: the resolvent trace (43), and the interpolating path (54).

Both use A = Σ^(1/2)·(ζI + μΣ + XᵀX)⁻¹·Σ^(1/2), whose trace against Q is R(ζ, μ; Q).
"""

import numpy as np
from scipy.optimize import brentq

from ridgesim.errors import InputError
from ridgesim.numerics import linalg
from ridgesim.numerics.floats import EPS, Array

ACCURACY = 1e-7
"""A resolvent whose rounding error may exceed this share is refused."""
NEAR_POLE = 1.1
"""μ falls by less than 1 a row, so with less room than this the eigenvectors are refreshed."""
REFRESH = 32
"""Rows that the path adds by Woodbury's identity between eigendecompositions."""


def resolvent_root(x: Array, root: Array, zeta: float, mu: float) -> Array:
    """Return F with FᵀF = (ζI + μΣ + XᵀX)⁻¹. `root` is √σ, or a matrix R with RᵀR = Σ."""
    covariance = np.diag(root**2) if root.ndim == 1 else root.T @ root
    matrix = np.tril(mu * covariance)[None]
    linalg.add_gram(matrix, x[None], of_columns=True)
    linalg.diagonal(matrix)[...] += zeta
    sizes = linalg.diagonal(matrix)[0].copy()
    inverse_factor = linalg.invert_triangle(linalg.cholesky(matrix))[0]
    if not EPS * (np.square(inverse_factor) @ sizes).sum() < ACCURACY:
        raise InputError(
            f"the resolvent at ζ = {zeta:g} is too near singular for float64: raise it"
        )
    return inverse_factor


def interpolating_path(z: Array, sigma: Array, zeta: float, start: float) -> tuple[Array, Array]:
    """Return μᵢ and Rᵢ(I) for i = 0 … n, from μ₀ = `start`, as the rows of X = z·√σ are added."""
    x = z * np.sqrt(sigma)
    mu = [start]
    traces: list[float] = []
    while len(traces) <= len(z):
        first = len(traces)
        root = resolvent_root(x[:first], np.sqrt(sigma), zeta, mu[first]) * np.sqrt(sigma)
        values, vectors = np.linalg.eigh(root.T @ root)
        rows = z[first : first + REFRESH] @ vectors
        for i in range(first, min(first + REFRESH, len(z) + 1)):
            fallen = mu[first] - mu[i]
            room = 1 / values[-1] - fallen  # How much further μ may fall before A has a pole.
            if i > first and room < NEAR_POLE:
                break
            state = (values, rows[: i - first], fallen)
            traces.append(_trace(0, *state))
            longest = min(1, room * (1 - 1e-13))
            mu.append(mu[i] - brentq(_mismatch, 0, longest, state, xtol=1e-300, rtol=1e-13))
    return np.array(mu[:-1]), np.array(traces)


def _trace(step: float, values: Array, rows: Array, fallen: float) -> float:
    """Return Tr A, where A had eigenvalues `values` before `rows` came and μ fell.

    It has fallen by `fallen` since then, and now falls by `step` more.
    """
    lowered = values / (1 - (fallen + step) * values)
    solved = rows * lowered
    middle = np.eye(len(rows)) + solved @ rows.T
    return float(lowered.sum() - np.trace(np.linalg.solve(middle, solved @ solved.T)))


def _mismatch(step: float, values: Array, rows: Array, fallen: float) -> float:
    """Return what is zero where μᵢ − μᵢ₊₁ = `step` satisfies (54)."""
    return step * (1 + _trace(step, values, rows, fallen)) - 1
