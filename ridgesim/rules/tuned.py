"""Choosing λ anew on each draw, as the minimiser of a quantity that is measured on it."""

from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ridgesim import quantities
from ridgesim.errors import InputError
from ridgesim.estimators import Estimator
from ridgesim.model.abilities import OF_PLAIN_RIDGE, Ability, Declaration
from ridgesim.model.problem import Problem
from ridgesim.model.test_covariance import TrainingCovariance
from ridgesim.numerics.floats import Array, objects
from ridgesim.numerics.search import global_minimum
from ridgesim.quantities.base import Quantity
from ridgesim.rules.predicted import Optimal
from ridgesim.solver.filters import Filters
from ridgesim.solver.fit import SearchFit, resolved_eigenvalues
from ridgesim.solver.route import Solver
from ridgesim.theory import best_penalty

LOG_STEP = 0.25
"""A criterion has its poles at negative λ, so it turns only over whole units of log λ."""
BELOW_SPECTRUM = 100
ABOVE_SPECTRUM = 1e9
"""The search reaches so far past the eigenvalues. From the top, β̂ is 0 to the risk's accuracy."""

ORACLE = Declaration("`lambda: oracle`", lacks=OF_PLAIN_RIDGE)
BY_GCV = Declaration("`lambda: gcv`", (Ability.ONE_SET_OF_RESPONSES,), OF_PLAIN_RIDGE)
BY_LEAVE_ONE_OUT = Declaration(
    "`lambda: loo`", (Ability.ONE_SET_OF_RESPONSES, Ability.LEAVE_ONE_OUT), OF_PLAIN_RIDGE
)


class Tuning(NamedTuple):
    """A point's λ is each trial's minimiser of the `criterion`, at this τ."""

    criterion: Quantity
    tau: float

    def best_penalty(self, solver: Solver, estimator: Estimator) -> float:
        """Search one trial for the best λ ≥ 0, among all that float64 can resolve."""

        def criterion(lam: Array) -> Array:
            fit = SearchFit(solver, Filters.of_estimator(solver.n, lam, estimator))
            return self.criterion.measure(fit).at(self.tau)[0]

        eigenvalues = resolved_eigenvalues(solver)
        if not len(eigenvalues):
            return 0.0  # X is zero, so every λ gives the same fit.

        lowest = np.log(eigenvalues[0] / BELOW_SPECTRUM)
        highest = np.log(eigenvalues[-1] * ABOVE_SPECTRUM)
        grid = np.exp(np.arange(lowest, highest, LOG_STEP))
        best = global_minimum(criterion, np.append(0, grid))

        one_step_below = np.array([best * np.exp(-LOG_STEP)])
        if np.isnan(criterion(one_step_below)).any():
            raise InputError(
                f"at n = {solver.n} the {self.criterion.name} still falls at λ = {best:.2g}, below "
                "which this draw is too near singular for float64: list the values of λ instead"
            )
        return best


class Tuned(Optimal):
    """Each trial's λ ≥ 0 that minimises the quantity called `criterion`."""

    criterion: ClassVar[str]

    def tunings(self, tau: Array) -> NDArray[Any]:
        criterion = quantities.every()[self.criterion]
        return objects([Tuning(criterion, level) for level in tau.tolist()])


class Oracle(Tuned):
    """It knows each trial's true risk. Its theory is that of `optimal`."""

    kind = "oracle"
    criterion = "risk"

    def declaration(self, sizes: list[float]) -> Declaration:
        return ORACLE


class Validated(Tuned):
    """A rule that sees only the training rows. Its theory is at the least predicted criterion."""

    def best(self, problem: Problem, estimator: Estimator, n: Array, tau: float) -> Array:
        """For ridge, either criterion predicts the risk as it would be without any shift."""
        unshifted = replace(problem, test=TrainingCovariance())
        if estimator.is_always_ridge:
            return super().best(unshifted, estimator, n, tau)
        criterion = quantities.every()[self.criterion]
        return best_penalty.best_penalties(unshifted, n, tau, estimator, criterion.predict)


class ByGcv(Validated):
    kind = "gcv"
    criterion = "gcv"

    def declaration(self, sizes: list[float]) -> Declaration:
        return BY_GCV


class ByLeaveOneOut(Validated):
    kind = "loo"
    criterion = "loo"

    def declaration(self, sizes: list[float]) -> Declaration:
        return BY_LEAVE_ONE_OUT
