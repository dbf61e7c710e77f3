"""Theorem 5: c⋆ and the large-n forms of λ⋆, V and B, for three families of spectra at d = ∞.

In each case λ = ν·u and λ⋆ ≈ c⋆·u, where u is the spectrum's `penalty_scale`. The bias integrals
(36), (39) and (42) are all Σ b²·(c⋆u/(σ + c⋆u))², once (39) takes x = u/σₖ.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ridgesim.model.problem import Problem
from ridgesim.model.spectra import LogPower, PowerLaw, Staircase
from ridgesim.numerics.floats import Array
from ridgesim.numerics.search import bisect_log
from ridgesim.theory.risk import Prediction, Traces

COLUMNS = ("c_star", "lam_star_limit", "variance_limit", "bias_limit")
FARTHEST = 1e300
"""c⋆ is sought between 1 over this, and this."""
LOG_REACH = 40
"""Past this distance in log σ, the terms of the staircase's sum are geometric in float64."""


class Limit(NamedTuple):
    """c⋆, V/τ², and the factor before the bias integral."""

    c_star: Array
    variance: Array
    bias_factor: Array


def limits(problem: Problem, theory: Prediction, tau: Array) -> dict[str, Array]:
    """Return the COLUMNS, which are NaN for a spectrum that the theorem does not cover."""
    spectrum = problem.spectrum
    n = theory.n
    if spectrum.rank < math.inf or not isinstance(spectrum, PowerLaw | LogPower | Staircase):
        return {key: np.full_like(n, np.nan) for key in COLUMNS}

    unit = spectrum.penalty_scale(n)
    nu = np.where(unit > 0, theory.lam / unit, np.nan)
    if isinstance(spectrum, PowerLaw):
        limit = _power_law(spectrum.alpha, nu)
    elif isinstance(spectrum, LogPower):
        limit = _log_power(spectrum.alpha, n, nu)
    else:
        limit = _staircase(spectrum, n, nu)

    lam_star = limit.c_star * unit
    traces = Traces.of(problem.signal, float(np.fmin.reduce(lam_star, initial=1.0)))
    bias = limit.bias_factor * traces.moment(lam_star, 0, 2, signal=True)
    values = (limit.c_star, lam_star, tau**2 * limit.variance, bias)
    return dict(zip(COLUMNS, values, strict=True))


def _c_star(nu: Array, share: Callable[[Array], Array]) -> Array:
    """Return the c with ν/c + share(c) = 1, where `share` is the limit of df₁/n."""
    high = np.full_like(nu, FARTHEST)
    c_star = bisect_log(lambda c: nu / c + share(c) > 1, 1 / high, high)
    return np.where(np.isnan(nu), np.nan, c_star)


def _power_law(alpha: float, nu: Array) -> Limit:
    def share(c: Array) -> Array:
        return math.pi / alpha / math.sin(math.pi / alpha) * c ** (-1 / alpha)

    c = _c_star(nu, share)
    slack = 1 + nu / c * (alpha - 1)
    return Limit(c, share(c) * (alpha - 1) / slack, alpha / slack)


def _log_power(alpha: float, n: Array, nu: Array) -> Limit:
    c = nu + 1 / (alpha - 1)
    return Limit(c, 1 / (c * np.log(n)), np.ones_like(n))


def _staircase(spectrum: Staircase, n: Array, nu: Array) -> Limit:
    """Return the limit at ρ, which says how far n is along its step."""
    rho = n / (spectrum.q ** spectrum.steps.level(n // 1) * (spectrum.q - 1))
    c = _c_star(nu, lambda c: _staircase_sum(spectrum, c, 1) / rho)
    share = _staircase_sum(spectrum, c, 2) / rho
    return Limit(c, share / (1 - share), 1 / (1 - share))


def _staircase_sum(spectrum: Staircase, c: Array, r: int) -> Array:
    """Return G_{p,q,r}(c) = Σₖ qᵏ/(1 + c·pᵏ)ʳ, over all whole k.

    The terms near c·pᵏ = 1 are added one by one, and those on either side as geometric series.
    """
    log_p = math.log(spectrum.p)
    log_q = math.log(spectrum.q)
    centre = np.round(np.log(c) / log_p)
    centred = c * np.exp(-centre * log_p)

    reach = math.ceil(LOG_REACH / log_p)
    k = np.arange(-reach, reach + 1)
    near = np.exp(k * log_q - r * np.log1p(centred[:, None] * np.exp(k * log_p))).sum(axis=1)
    before = math.exp(-reach * log_q) / math.expm1(log_q)
    fall = r * log_p - log_q
    after = centred**-r * math.exp(-reach * fall) / math.expm1(fall)
    return np.exp(-centre * log_q) * (near + before + after)
