"""Choosing λ anew on each draw, as the minimiser of a quantity that is measured on it."""

from typing import NamedTuple

import numpy as np

from ridgesim.errors import InputError
from ridgesim.estimators import Estimator
from ridgesim.numerics.floats import Array
from ridgesim.numerics.search import global_minimum
from ridgesim.quantities.base import Quantity
from ridgesim.solver.filters import Filters
from ridgesim.solver.fit import SearchFit, resolved_eigenvalues
from ridgesim.solver.route import Solver

LOG_STEP = 0.25
"""A criterion has its poles at negative λ, so it turns only over whole units of log λ."""
BELOW_SPECTRUM = 100
ABOVE_SPECTRUM = 1e9
"""The search reaches so far past the eigenvalues. From the top, β̂ is 0 to the risk's accuracy."""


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
