"""Theorem 5: c⋆ and the large-n forms of λ⋆, V and B, for three families of spectra at d = ∞.

In each case λ = ν·u and λ⋆ ≈ c⋆·u, where u is the spectrum's `penalty_scale`. The bias integrals
(36), (39) and (42) are all Σ b²·(c⋆u/(σ + c⋆u))², once (39) takes x = u/σₖ.
"""

import math
from collections.abc import Callable

import numpy as np

from ridgesim.model.problem import Problem
from ridgesim.model.spectra import LogPower, PowerLaw, Staircase
from ridgesim.numerics.floats import Array
from ridgesim.theory.risk import Prediction, Traces

COLUMNS = ("c_star", "lam_star_limit", "variance_limit", "bias_limit")
Case = tuple[Array, Array, Array]
"""c⋆, V/τ², and the factor before the bias integral."""


def limits(problem: Problem, theory: Prediction, tau: Array) -> dict[str, Array]:
    spectrum, n = problem.spectrum, theory.n
    if spectrum.rank < math.inf or not isinstance(spectrum, PowerLaw | LogPower | Staircase):
        return {key: np.full_like(n, np.nan) for key in COLUMNS}
    unit = spectrum.penalty_scale(n)
    nu = np.where(unit > 0, theory.lam / unit, np.nan)
    if isinstance(spectrum, PowerLaw):
        c, variance, factor = _power_law(spectrum.alpha, nu)
    elif isinstance(spectrum, LogPower):
        c = nu + 1 / (spectrum.alpha - 1)
        variance, factor = 1 / (c * np.log(n)), np.ones_like(n)
    else:
        c, variance, factor = _staircase(spectrum, n, nu)
    x = c * unit
    traces = Traces.of(problem.signal, float(np.fmin.reduce(x, initial=1.0)))
    bias = factor * traces.moment(x, 0, 2, signal=True)
    return dict(zip(COLUMNS, (c, x, tau**2 * variance, bias), strict=True))


def _solve(nu: Array, share: Callable[[Array], Array]) -> Array:
    """The c with ν/c + share(c) = 1, for a decreasing `share`, by bisection in log c."""
    low, high = np.full_like(nu, -700.0), np.full_like(nu, 700.0)
    for _ in range(62):
        middle = (low + high) / 2
        short = nu / np.exp(middle) + share(np.exp(middle)) > 1
        low, high = np.where(short, middle, low), np.where(short, high, middle)
    return np.exp(low)


def _power_law(alpha: float, nu: Array) -> Case:
    def share(c: Array) -> Array:
        return math.pi / alpha / math.sin(math.pi / alpha) * c ** (-1 / alpha)

    c = _solve(nu, share)
    slack = 1 + nu / c * (alpha - 1)
    return c, share(c) * (alpha - 1) / slack, alpha / slack


def _staircase(spectrum: Staircase, n: Array, nu: Array) -> Case:
    log_p, log_q = math.log(spectrum.p), math.log(spectrum.q)
    rho = n / (spectrum.q ** spectrum.steps.level(n // 1) * (spectrum.q - 1))
    reach = math.ceil(40 / log_p)
    k = np.arange(-reach, reach + 1)

    def g(c: Array, r: int) -> Array:
        """G_{p,q,r}(c): the terms near c·p^k = 1, and a geometric series on either side."""
        centre = np.round(np.log(c) / log_p)
        t = c * np.exp(-centre * log_p)
        near = np.exp(k * log_q - r * np.log1p(t[:, None] * np.exp(k * log_p))).sum(axis=1)
        fall = r * log_p - log_q
        before = math.exp(-reach * log_q) / math.expm1(log_q)
        return np.exp(-centre * log_q) * (
            near + before + t**-r * math.exp(-reach * fall) / math.expm1(fall)
        )

    c = _solve(nu, lambda c: g(c, 1) / rho)
    share = g(c, 2) / rho
    return c, share / (1 - share), 1 / (1 - share)
