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
from ridgesim.numerics.floats import HUGE, Array, first, objects
from ridgesim.numerics.search import global_minimum, minimum_on_half_line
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
REAL_GAIN = 1e-7
"""A λ past those ends is taken only if it gains this share, which is more than rounding can."""
SPARE_STEPS = 3
"""A grid that is cut short keeps so many points that cannot win, which show its last slope."""
CLEAR_OF_DIVERGENCE = 1 + 1e-6
"""A descent must converge on an eigenvalue so many times the largest, to allow for its error."""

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
        eigenvalues = resolved_eigenvalues(solver)
        if not len(eigenvalues):
            return 0.0  # X is zero, so every λ gives the same fit.
        largest = estimator.largest_penalty(eigenvalues[-1] * CLEAR_OF_DIVERGENCE)
        if largest <= 0:
            return 0.0  # It diverges at every λ, as the fit will say.
        criterion = _Criterion(self, solver, estimator, largest)

        lowest = np.log(eigenvalues[0] / BELOW_SPECTRUM)
        highest = np.log(eigenvalues[-1] * ABOVE_SPECTRUM)
        grid = np.append(0, np.exp(np.arange(lowest, highest, LOG_STEP)))
        grid = self._worth_searching(grid, criterion)
        best = global_minimum(criterion, np.unique(grid.clip(max=largest)))

        # Under an extreme shift, the minimum can lie far past either end of that grid.
        at_zero, at_best = criterion(np.array([0, best]))
        if np.isfinite(at_zero):
            further = minimum_on_half_line(criterion, grid, largest=HUGE / solver.n)
            if criterion(np.array([further])) < at_best * (1 - REAL_GAIN):
                best = further

        one_step_below = np.array([best * np.exp(-LOG_STEP)])
        if np.isnan(criterion(one_step_below)).any():
            raise InputError(
                f"at n = {solver.n} the {self.criterion.name} still falls at λ = {best:.2g}, below "
                "which this draw is too near singular for float64: list the values of λ instead"
            )
        return best

    def _worth_searching(self, grid: Array, criterion: "_Criterion") -> Array:
        """End the grid soon after the floor has passed the criterion at the grid's start."""
        floor = self.criterion.rising_floor
        if floor is None:
            return grid
        to_beat = np.fmin.reduce(criterion(grid[:2]))
        floors = criterion.of(floor)(grid)
        first_beaten = first(floors > to_beat * (1 + REAL_GAIN))
        return grid if first_beaten is None else grid[: first_beaten + SPARE_STEPS]


class _Criterion:
    """One trial's criterion as a function of λ. It is NaN past the `largest` λ that converges."""

    def __init__(
        self, tuning: Tuning, solver: Solver, estimator: Estimator, largest: float
    ) -> None:
        self.tuning = tuning
        self.solver = solver
        self.estimator = estimator
        self.largest = largest
        self._known: dict[float, float] = {}

    def of(self, quantity: Quantity) -> "_Criterion":
        """Return the same function for another quantity."""
        tuning = self.tuning._replace(criterion=quantity)
        return _Criterion(tuning, self.solver, self.estimator, self.largest)

    def __call__(self, lam: Array) -> Array:
        """Return it at each λ, without measuring any twice."""
        new = [at for at in lam.tolist() if at <= self.largest and at not in self._known]
        if new:
            filters = Filters.of_estimator(self.solver.n, np.array(new), self.estimator)
            fit = SearchFit(self.solver, filters)
            [values] = self.tuning.criterion.measure_at(fit, self.tuning.tau)
            self._known.update(zip(new, values.tolist(), strict=True))
        return np.array([self._known.get(at, np.nan) for at in lam.tolist()])


class Tuned(Optimal):
    """Each trial's λ ≥ 0 that minimises the quantity called `criterion`."""

    criterion: ClassVar[str]

    def best(self, problem: Problem, estimator: Estimator, n: Array, tau: float) -> Array:
        """Return the theory's λ, or NaN if it has none. The trials still choose theirs."""
        if estimator.has_optimal_parameter:  # That parameter cannot be chosen without a λ.
            return super().best(problem, estimator, n, tau)
        return best_penalty.best_penalties(problem, n, tau, estimator)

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
        if estimator.has_optimal_parameter:  # This λ serves only to choose that parameter.
            return super().best(problem, estimator, n, tau)
        unshifted = replace(problem, test=TrainingCovariance())
        if estimator.is_always_ridge and not problem.sampling.is_ensemble:
            return super().best(unshifted, estimator, n, tau)
        criterion = quantities.every()[self.criterion]
        return best_penalty.best_penalties(unshifted, n, tau, estimator, criterion.predict)

    def revised(
        self, problem: Problem, estimators: NDArray[Any], n: Array, lam: Array, tau: Array
    ) -> Array:
        """Minimise the criterion with the parameter held fixed, as each trial does."""
        each = [self.resolve(problem, own, n[[k]], tau[[k]]) for k, own in enumerate(estimators)]
        return np.concatenate(each)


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
