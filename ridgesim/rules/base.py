"""What a rule for λ provides."""

from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from ridgesim.estimators import Estimator
from ridgesim.model.abilities import NO_LIMITS, OF_PLAIN_RIDGE, Declaration
from ridgesim.model.kind import Kind, written
from ridgesim.model.problem import Problem
from ridgesim.numerics.floats import Array

NEGATIVE = Declaration("a negative λ, or `optimal_signed`", lacks=OF_PLAIN_RIDGE)


class Rule(Kind):
    """A way to choose λ. To add one, subclass this and define `resolve`."""

    depends_on_tau: ClassVar[bool] = False
    """Whether each τ gets a λ, and so a fit, of its own."""

    def penalties(self, problem: Problem, estimator: Estimator, n: Array, tau: Array) -> Array:
        """Return λ at each n, which has its own τ. Where trials choose, this is the theory's λ."""
        if not self.formulas:
            return self.resolve(problem, estimator, n, tau)
        each = [
            self.sized(size).resolve(problem, estimator, n[[k]], tau[[k]])
            for k, size in enumerate(n.tolist())
        ]
        return np.concatenate(each)

    def resolve(self, problem: Problem, estimator: Estimator, n: Array, tau: Array) -> Array:
        """Return λ at each point, as an array with the shape of `n` and of `tau`.

        `problem` holds the spectrum and the signal, and `estimator` is the one that λ is for. Any
        formula in n among the rule's parameters has already been worked out.
        """
        raise NotImplementedError

    def revised(
        self, problem: Problem, estimators: NDArray[Any], n: Array, lam: Array, tau: Array
    ) -> Array:
        """Return λ again, once the theory has chosen the estimator's parameter at this `lam`."""
        return lam

    def tunings(self, tau: Array) -> NDArray[Any]:
        """Return the `Tuning` by which trials choose their own λ at each τ, or else None."""
        return np.full(len(tau), None)

    def declaration(self, sizes: list[float]) -> Declaration:
        """Say what it needs and lacks, at these sample sizes."""
        return NO_LIMITS

    def has_negative_parameter(self, sizes: list[float]) -> bool:
        """Tell whether one of its numbers is below 0 at any of these sample sizes."""
        rules = [self.sized(n) for n in sizes] if self.formulas else [self]
        return any(value < 0 for rule in rules for value in rule.numbers.values())

    @cached_property
    def label(self) -> str:
        parts = [f"{key}={written(value)}" for key, value in self.parameters.items()]
        return ", ".join(parts).removeprefix("lam=") or self.kind
