"""The rules that take λ from the theory."""

from typing import Annotated

import numpy as np
from pydantic import Field

from ridgesim.common.values import show
from ridgesim.errors import InputError
from ridgesim.estimators import Estimator
from ridgesim.model.abilities import NO_LIMITS, Declaration
from ridgesim.model.kind import Number
from ridgesim.model.problem import Problem
from ridgesim.numerics.floats import Array, first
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
        _require_found(estimator, n, lam)
        return lam


class OptimalSigned(Optimal):
    """The λ above −edge that minimises the predicted risk."""

    kind = "optimal_signed"

    def best(self, problem: Problem, estimator: Estimator, n: Array, tau: float) -> Array:
        lam = best_penalty.best_signed_penalties(problem, n, tau, estimator)
        _require_found(estimator, n, lam)
        return lam

    def declaration(self, sizes: list[float]) -> Declaration:
        return NEGATIVE


def _require_found(estimator: Estimator, n: Array, lam: Array) -> None:
    """Refuse a best λ that the theory could not find."""
    k = first(np.isnan(lam))
    if k is not None:
        raise InputError(
            f"at n = {show(n[k])}, {estimator.label} has no theory at some λ that may be best, so "
            "the best λ cannot be predicted: list the values of λ, or give oracle"
        )
