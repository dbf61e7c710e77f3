"""The rules that take λ from the theory."""

from typing import Annotated

import numpy as np
from pydantic import Field

from ridgesim.estimators import Estimator
from ridgesim.model.abilities import NO_LIMITS, Declaration
from ridgesim.model.kind import Number
from ridgesim.model.problem import Problem
from ridgesim.numerics.floats import Array
from ridgesim.rules.base import NEGATIVE, Rule
from ridgesim.theory import best_penalty


class Edge(Rule):
    """A multiple of the predicted smallest non-zero eigenvalue of XXᵀ/n."""

    kind = "edge"
    edge: Annotated[Number, Field(gt=-1)]

    def resolve(self, problem: Problem, estimator: Estimator, n: Array, tau: Array) -> Array:
        return self.edge * best_penalty.edges(problem, n) + 0.0  # Adding 0 turns −0 into 0.

    def declaration(self, sizes: list[float]) -> Declaration:
        return NEGATIVE if self.has_negative_parameter(sizes) else NO_LIMITS


class Optimal(Rule):
    """The λ ≥ 0 that minimises the predicted risk."""

    kind = "optimal"
    depends_on_tau = True

    def resolve(self, problem: Problem, estimator: Estimator, n: Array, tau: Array) -> Array:
        lam = np.empty_like(n)
        for level in np.unique(tau).tolist():
            lam[tau == level] = self.best(problem, estimator, n[tau == level], level)
        return lam

    def best(self, problem: Problem, estimator: Estimator, n: Array, tau: float) -> Array:
        """Return the best λ at each n, for one τ."""
        lam = best_penalty.best_penalties(problem, n, tau, estimator)
        best_penalty.require_theory_around(problem, estimator, n, lam, tau)
        return lam


class OptimalSigned(Optimal):
    """The λ above −edge that minimises the predicted risk."""

    kind = "optimal_signed"

    def best(self, problem: Problem, estimator: Estimator, n: Array, tau: float) -> Array:
        lam = best_penalty.best_signed_penalties(problem, n, tau, estimator)
        best_penalty.require_theory_around(problem, estimator, n, lam, tau)
        return lam

    def declaration(self, sizes: list[float]) -> Declaration:
        return NEGATIVE
