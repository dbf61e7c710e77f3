"""The random side of the proof: the resolvent trace (43), and the interpolating path (54).

Both use A = Σ^(1/2)·(ζI + μΣ + XᵀX)⁻¹·Σ^(1/2), whose trace against Q is R(ζ, μ; Q).
"""

import numpy as np
from scipy.optimize import brentq

from ridgesim.errors import InputError
from ridgesim.numerics import linalg
from ridgesim.numerics.floats import EPS, Array

REFRESH = 32
"""Rows that the path adds by Woodbury's identity between eigendecompositions."""


def resolvent_root(x: Array, sigma: Array, zeta: float, mu: float) -> Array:
    """A matrix F with FᵀF = (ζI + μΣ + XᵀX)⁻¹. `sigma` is as in `Written`."""
    matrix = np.tril(mu * (np.diag(sigma) if sigma.ndim == 1 else sigma.T @ sigma))[None]
    linalg.add_gram(matrix, x[None], of_columns=True)
    linalg.diagonal(matrix)[...] += zeta
    sizes = linalg.diagonal(matrix)[0].copy()
    root = linalg.invert_triangle(linalg.cholesky(matrix))[0]
    if not EPS * (np.square(root) @ sizes).sum() < 1e-7:
        raise InputError(
            f"the resolvent at ζ = {zeta:g} is too near singular for float64: raise it"
        )
    return root


def interpolating_path(z: Array, sigma: Array, zeta: float, start: float) -> tuple[Array, Array]:
    """μᵢ and Rᵢ(I) for i = 0 … n, from μ₀ = `start`, as the rows of X = z·√σ are added."""
    x, mu = z * np.sqrt(sigma), [start]
    traces: list[float] = []
    while len(traces) <= len(z):
        first = len(traces)
        root = resolvent_root(x[:first], sigma, zeta, mu[first]) * np.sqrt(sigma)
        values, vectors = np.linalg.eigh(root.T @ root)
        rows = z[first : first + REFRESH] @ vectors
        for i in range(first, min(first + REFRESH, len(z) + 1)):
            fallen = mu[first] - mu[i]
            room = 1 / values[-1] - fallen  # How much further μ may fall before A has a pole.
            if i > first and room < 1.1:
                break
            state = (values, rows[: i - first], fallen)
            traces.append(_trace(0, *state))
            longest = min(1, room * (1 - 1e-13))
            mu.append(mu[i] - brentq(_mismatch, 0, longest, state, xtol=1e-300, rtol=1e-13))
    return np.array(mu[:-1]), np.array(traces)


def _trace(step: float, values: Array, rows: Array, fallen: float) -> float:
    """Tr A, where A had eigenvalues `values` before μ fell by fallen + step and `rows` came."""
    lowered = values / (1 - (fallen + step) * values)
    pulled = rows * lowered
    middle = np.eye(len(rows)) + pulled @ rows.T
    return float(lowered.sum() - np.trace(np.linalg.solve(middle, pulled @ pulled.T)))


def _mismatch(step: float, values: Array, rows: Array, fallen: float) -> float:
    """Zero where μᵢ − μᵢ₊₁ = `step` satisfies (54)."""
    return step * (1 + _trace(step, values, rows, fallen)) - 1
