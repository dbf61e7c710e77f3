"""The paper's other scalar results, as groups of table columns."""

from dataclasses import dataclass

import numpy as np

from ridgesim.model.problem import Problem
from ridgesim.numerics.floats import Array
from ridgesim.proof.accuracy import accuracy
from ridgesim.proof.bounds import bounds, sequence_model
from ridgesim.proof.limits import COLUMNS as LIMITS
from ridgesim.proof.limits import limits
from ridgesim.theory.risk import Prediction

GROUPS = ("sequence_model", "bounds", "accuracy", "limits")
COLUMNS = (
    *("omega", "sequence_risk", "k_star", "r1", "r2", "r_bar", "gap", "bound_factor"),
    *("variance_bound", "variance_bound_loose", "bias_bound", "d_sigma", "chi", "chi_prime"),
    *("kappa", "rho", "c_sigma", "lam_zero", "lam_zero_lower", "lam_zero_upper"),
    *("variance_error_scale", "bias_error_scale", *LIMITS),
)


@dataclass(frozen=True)
class Diagnostics:
    """Which GROUPS are wanted, with the η of (24) and Theorem 1's k."""

    groups: tuple[str, ...] = ()
    eta: float = 0.25
    order: float = 10

    def columns(self, problem: Problem, theory: Prediction, tau: Array) -> dict[str, Array]:
        """Return the groups' columns, with NaN where one is undefined or too large for float64."""
        compute = {
            "sequence_model": lambda: sequence_model(theory, tau),
            "bounds": lambda: bounds(problem, theory, tau),
            "accuracy": lambda: accuracy(problem, theory, self.eta, self.order),
            "limits": lambda: limits(problem, theory, tau),
        }
        with np.errstate(all="ignore"):
            found = [item for group in self.groups for item in compute[group]().items()]
        return {key: np.where(np.isfinite(value), value, np.nan) for key, value in found}
