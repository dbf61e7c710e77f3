"""Exact quantities for a design that the user supplies."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ridgesim import solver
from ridgesim.errors import InputError
from ridgesim.model.decompose import covariance_root
from ridgesim.model.kind import number, numeric_array, show, vector
from ridgesim.model.precision import drop_round_off
from ridgesim.numerics.floats import HUGE, Array
from ridgesim.solver.resolvent import resolvent_root
from ridgesim.theory.risk import representable


@dataclass(frozen=True)
class Risk:
    """Floats for one λ, and arrays for a sequence of them."""

    variance: Any
    bias: Any
    risk: Any


def exact_risk(
    X: ArrayLike, sigma: ArrayLike, beta: ArrayLike, lam: ArrayLike = 0, tau: float = 1
) -> Risk:
    """Equation (5): the excess risk of the minimiser of ‖y − Xb‖² + nλ‖b‖², given X.

    X is (n, d). `sigma` is Σ's diagonal (d,), or the whole matrix (d, d). λ = 0 gives the
    minimum-norm solution.
    """
    x, covariance = _design(X, sigma)
    coefficients, noise = _coefficients(beta, x), at_least_zero("tau", tau)
    penalties, back = np.unique(
        checked("lam", lam, numeric_array).astype(float), return_inverse=True
    )
    if penalties[0] < 0 or penalties[-1] > HUGE / len(x):
        worst = penalties[0 if penalties[0] < 0 else -1]
        raise InputError(f"lam must be from 0 to {HUGE / len(x):g}, got {show(worst)}")
    with np.errstate(over="ignore", invalid="ignore"):
        gain, bias = solver.solve_design(x, covariance, coefficients, len(x) * penalties)
        variance = gain * noise * noise
    if not ((representable(variance) | (gain * bool(noise) == 0)) & np.isfinite(bias)).all():
        raise InputError("the risk is outside the range of float64: rescale X, beta or tau")
    found = (values[back].reshape(np.shape(lam)) for values in (variance, bias, variance + bias))
    return Risk(*(values if values.ndim else float(values) for values in found))


def resolvent_trace(
    X: ArrayLike, sigma: ArrayLike, zeta: float, mu: float = 0, beta: ArrayLike | None = None
) -> float:
    """Rₙ(ζ, μ; Q) of (43), with Q = I, or with Q = θθᵀ if `beta` = Σ^(1/2)θ is given."""
    x, covariance = _design(X, sigma)
    root = resolvent_root(x, covariance, positive("zeta", zeta), at_least_zero("mu", mu))
    if beta is not None:
        return float(np.square(root @ _coefficients(beta, x)).sum())
    weighted = root * np.sqrt(covariance) if covariance.ndim == 1 else root @ covariance.T
    return float(np.square(weighted).sum())


def checked(name: str, value: Any, read: Callable[[Any], Any]) -> Any:
    try:
        return read(value)
    except InputError as error:
        raise InputError(f"{name} {error}, got {show(value)}") from None


def at_least_zero(name: str, value: object) -> float:
    if checked(name, value, number) < 0:
        raise InputError(f"{name} must be at least 0, got {show(value)}")
    return number(value)


def positive(name: str, value: object) -> float:
    if checked(name, value, number) <= 0:
        raise InputError(f"{name} must be positive, got {show(value)}")
    return number(value)


def _design(design: ArrayLike, sigma: ArrayLike) -> tuple[Array, Array]:
    """X, and Σ as its diagonal if that is all it has, or else as F with FᵀF = Σ."""
    x, stored = checked("X", design, numeric_array), checked("sigma", sigma, numeric_array)
    if x.ndim != 2:
        raise InputError(f"X must have shape (n, d), but has shape {x.shape}")
    d = x.shape[1]
    if stored.shape == (d, d):
        if np.count_nonzero(stored) > np.count_nonzero(stored.diagonal()):
            return x.astype(float), covariance_root(stored)
        stored = stored.diagonal()
    if stored.size != d or d != max(stored.shape, default=1):
        raise InputError(
            f"sigma must have shape ({d},) or ({d}, {d}), but has shape {stored.shape}"
        )
    return x.astype(float, copy=False), drop_round_off(stored.ravel()).astype(float)


def _coefficients(beta: ArrayLike, x: Array) -> Array:
    values = checked("beta", beta, vector)
    if len(values) != x.shape[1]:
        raise InputError(f"beta has {len(values)} entries, but X has {x.shape[1]} columns")
    return values.astype(float)
