"""The equivalent sequence model, (18) to (21), and Proposition 2.2's bounds, (15) to (17)."""

import numpy as np

from ridgesim.model.problem import Problem
from ridgesim.model.series import Series
from ridgesim.numerics.floats import Array
from ridgesim.theory.risk import Prediction


def sequence_model(theory: Prediction, tau: Array) -> dict[str, Array]:
    """The noise level ω that solves (20), and the sequence model's risk (21) at that level."""
    n, share = theory.n, theory.slack / theory.n
    lost = theory.bias * share  # The bias of estimator (19).
    level = tau**2 + lost
    square = np.where(level > 0, level / share, 0)
    return {"omega": np.sqrt(square), "sequence_risk": lost + square * theory.df2 / n}


def bounds(problem: Problem, theory: Prediction, tau: Array) -> dict[str, Array]:
    """k⋆, the tail's effective ranks there, and the bounds, which need 0 < k⋆ < d."""
    spectrum, n = problem.spectrum, theory.n
    k = spectrum.count_from(theory.lam_star)
    inside = (k > 0) & (k < spectrum.rank)
    at = np.where(inside, k, 1)
    last, following = (spectrum.log_at(np.minimum(i, spectrum.rank)) for i in (at, at + 1))
    r1, r2 = (np.exp(Series(spectrum, q).log_tails(at) - q * following) for q in (1, 2))
    gap, r_bar, factor = np.exp(last - following), r1 * (r1 / r2), n / theory.slack
    learned = np.exp(2 * last + problem.signal.times(-2).log_heads(at))
    columns = {
        "r1": r1,
        "r2": r2,
        "r_bar": r_bar,
        "gap": gap,
        "bound_factor": factor,
        "variance_bound": factor * tau**2 * (k + r2) / n,
        "variance_bound_loose": factor * tau**2 * (k / n + 4 * gap**2 * n / r_bar),
        "bias_bound": factor * (learned + np.exp(problem.signal.log_tails(at))),
    }
    return {"k_star": k} | {key: np.where(inside, value, np.nan) for key, value in columns.items()}
