"""What the accuracy in Theorems 1 and 3 depends on: (24) to (29), (31) and C_Σ.

The theorems assume ‖Σ‖ = 1. All here but the λ⋆ in (29) is free of scale, and that is divided by
σ₁.
"""

import math

import numpy as np

from ridgesim.model.problem import Problem
from ridgesim.model.series import Series
from ridgesim.model.spectrum import Spectrum
from ridgesim.numerics.floats import Array
from ridgesim.proof.dimension import EffectiveDimension, lambda_zero
from ridgesim.theory.risk import Prediction, Traces

ROUNDING = 1e-14
"""A whole ηn must not be rounded down to the number before it."""


def accuracy(problem: Problem, theory: Prediction, eta: float, order: float) -> dict[str, Array]:
    """Return the theorems' constants and error scales. `order` is Theorem 1's k."""
    spectrum = problem.spectrum
    n = theory.n
    lam = theory.lam
    sizes, back = np.unique(n, return_inverse=True)
    d_sigma = EffectiveDimension(spectrum, sizes[-1])(sizes)[back]
    ridgeless = {key: value[back] for key, value in lambda_zero(spectrum, sizes).items()}
    lam_zero = ridgeless["lam_zero"]
    c_sigma = _c_sigma(spectrum, n, lam_zero)

    # χₙ and χ′ₙ compare the penalty with σ at ⌊ηn⌋, times d_Σ·log²(d_Σ)/n.
    index = np.floor(eta * n * (1 + ROUNDING))
    size = np.where(index >= 1, spectrum.at(np.maximum(index, 1)), np.nan)
    size *= d_sigma / n * np.log(d_sigma) ** 2
    chi = np.where(lam > 0, 1 + size / lam, np.nan)
    largest_kappa = c_sigma**2 / 8  # Theorem 3 allows no more.
    chi_prime = 1 + size / (largest_kappa * lam_zero)

    kappa = np.where(lam > 0, np.minimum(lam / theory.lam_star, theory.df1 / n), np.nan)
    rho = _alignment(problem, theory)

    # The powers below are those of Theorem 1. They are taken in logarithms, or they could overflow.
    log_kappa = np.log(kappa)
    log_common = 3 * np.log(chi) + 2 * np.log(np.log(n)) - (1 - 1 / order) * np.log(n)
    log_lam_star = np.log(theory.lam_star / spectrum.at(1))
    log_shrinkage = (order + 1) * log_lam_star - np.log(n) - 3 * log_kappa
    log_bias = np.logaddexp(log_shrinkage, log_common - np.log(rho) / 2 - 8.5 * log_kappa)
    return ridgeless | {
        "d_sigma": d_sigma,
        "chi": chi,
        "chi_prime": chi_prime,
        "kappa": kappa,
        "rho": rho,
        "c_sigma": c_sigma,
        "variance_error_scale": np.exp(log_common - 9.5 * log_kappa),
        "bias_error_scale": np.exp(log_bias),
    }


def _c_sigma(spectrum: Spectrum, n: Array, lam_zero: Array) -> Array:
    """Return C_Σ = 1 − df₂/n at the ridgeless λ⋆, or NaN where that is not positive."""
    c_sigma = np.full_like(n, np.nan)
    wide = lam_zero > 0
    if wide.any():
        traces = Traces.of(Series(spectrum), float(lam_zero[wide].min()))
        c_sigma[wide] = traces.count(lam_zero[wide]).slope / n[wide]
    return c_sigma


def _alignment(problem: Problem, theory: Prediction) -> Array:
    """Return ρ of (27), which needs 0 < ‖Σ^(−1/2)β‖ < ∞."""
    log_norm = problem.signal.times(-2).log_total()
    if problem.has_null_part or not math.isfinite(log_norm):
        return np.full_like(theory.n, np.nan)
    x = theory.lam_star
    if not (x > 0).any():
        return 1 / theory.df1
    direction = problem.signal.times(-2).scaled(-log_norm)
    traces = Traces.of(direction, float(x[x > 0].min()))
    return traces.moment(x, 1, 0, signal=True) / theory.df1
