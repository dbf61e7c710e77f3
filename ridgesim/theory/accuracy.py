"""What the accuracy in Theorems 1 and 3 depends on: (24) to (29), (31) and C_Σ.

The theorems assume ‖Σ‖ = 1. All here but the λ⋆ in (29) is free of scale, and that is divided by
σ₁.
"""

import math

import numpy as np

from ridgesim.model.problem import Problem
from ridgesim.model.series import Series
from ridgesim.numerics.floats import Array
from ridgesim.theory.dimension import EffectiveDimension, lambda_zero
from ridgesim.theory.risk import Prediction, Traces


def accuracy(problem: Problem, theory: Prediction, eta: float, order: float) -> dict[str, Array]:
    """`order` is Theorem 1's k. χ′ₙ is taken at the largest κ that Theorem 3 allows, C_Σ²/8."""
    spectrum, n, lam, lam_star = problem.spectrum, theory.n, theory.lam, theory.lam_star
    sizes, back = np.unique(n, return_inverse=True)
    d_sigma = EffectiveDimension(spectrum, sizes[-1])(sizes)[back]
    ridgeless = {key: value[back] for key, value in lambda_zero(spectrum, sizes).items()}
    lam_zero = ridgeless["lam_zero"]

    index = np.floor(eta * n * (1 + 1e-14))
    size = np.where(index >= 1, spectrum.at(np.maximum(index, 1)), np.nan)
    size *= d_sigma / n * np.log(d_sigma) ** 2
    chi = np.where(lam > 0, 1 + size / lam, np.nan)
    kappa = np.where(lam > 0, np.minimum(lam / lam_star, theory.df1 / n), np.nan)

    c_sigma = np.full_like(n, np.nan)
    if (wide := lam_zero > 0).any():
        traces = Traces.of(Series(spectrum), float(lam_zero[wide].min()))
        c_sigma[wide] = traces.count(lam_zero[wide])[2] / n[wide]

    rho = _alignment(problem, theory)
    log_common = 3 * np.log(chi) + 2 * np.log(np.log(n)) - (1 - 1 / order) * np.log(n)
    log_shrinkage = (order + 1) * np.log(lam_star / spectrum.at(1)) - np.log(n) - 3 * np.log(kappa)
    log_bias = np.logaddexp(log_shrinkage, log_common - np.log(rho) / 2 - 8.5 * np.log(kappa))
    return ridgeless | {
        "d_sigma": d_sigma,
        "chi": chi,
        "chi_prime": 1 + size / (c_sigma**2 / 8 * lam_zero),
        "kappa": kappa,
        "rho": rho,
        "c_sigma": c_sigma,
        "variance_error_scale": np.exp(log_common - 9.5 * np.log(kappa)),
        "bias_error_scale": np.exp(log_bias),
    }


def _alignment(problem: Problem, theory: Prediction) -> Array:
    """ρ of (27), which needs 0 < ‖Σ^(−1/2)β‖ < ∞."""
    log_norm = problem.signal.times(-2).log_total()
    if problem.has_null_part or not math.isfinite(log_norm):
        return np.full_like(theory.n, np.nan)
    x = theory.lam_star
    if not (x > 0).any():
        return 1 / theory.df1
    direction = problem.signal.times(-2).scaled(-log_norm)
    traces = Traces.of(direction, float(x[x > 0].min()))
    return traces.moment(x, 1, 0, signal=True) / theory.df1
