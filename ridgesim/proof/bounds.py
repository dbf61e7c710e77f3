"""The equivalent sequence model, (18) to (21), and Proposition 2.2's bounds, (15) to (17)."""

import numpy as np

from ridgesim.model.problem import Problem
from ridgesim.model.series import Series
from ridgesim.numerics.floats import Array
from ridgesim.theory.risk import Prediction


def sequence_model(theory: Prediction, tau: Array) -> dict[str, Array]:
    """Return the noise level ω that solves (20), and the sequence model's risk (21) at it."""
    slack_share = theory.slack / theory.n
    lost = theory.bias * slack_share  # The bias of estimator (19).
    level = tau**2 + lost
    omega_squared = np.where(level > 0, level / slack_share, 0)
    risk = lost + omega_squared * theory.df2 / theory.n
    return {"omega": np.sqrt(omega_squared), "sequence_risk": risk}


def bounds(problem: Problem, theory: Prediction, tau: Array) -> dict[str, Array]:
    """Return k⋆, the tail's effective ranks there, and the bounds, which need 0 < k⋆ < d."""
    spectrum = problem.spectrum
    n = theory.n
    k_star = spectrum.count_from(theory.lam_star)
    is_defined = (k_star > 0) & (k_star < spectrum.rank)
    k = np.where(is_defined, k_star, 1)

    log_last = spectrum.log_at(k)
    log_next = spectrum.log_at(np.minimum(k + 1, spectrum.rank))
    gap = np.exp(log_last - log_next)
    r1 = np.exp(Series(spectrum).log_tails(k) - log_next)
    r2 = np.exp(Series(spectrum, power=2).log_tails(k) - 2 * log_next)
    r_bar = r1 * (r1 / r2)

    factor = n / theory.slack
    head_bias = np.exp(2 * log_last + problem.signal.times(-2).log_heads(k))
    tail_bias = np.exp(problem.signal.log_tails(k))
    columns = {
        "r1": r1,
        "r2": r2,
        "r_bar": r_bar,
        "gap": gap,
        "bound_factor": factor,
        "variance_bound": factor * tau**2 * (k + r2) / n,
        "variance_bound_loose": factor * tau**2 * (k / n + 4 * gap**2 * n / r_bar),
        "bias_bound": factor * (head_bias + tail_bias),
    }
    defined = {key: np.where(is_defined, value, np.nan) for key, value in columns.items()}
    return {"k_star": k_star} | defined
