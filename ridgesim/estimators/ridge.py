"""Ridge regression: the minimiser of ‖y − Xb‖² + nλ‖b‖², and its limit at λ = 0."""

from collections.abc import Iterator

import numpy as np

from ridgesim.estimators.base import Estimator
from ridgesim.model.problem import Problem
from ridgesim.numerics.floats import Array, Indices
from ridgesim.sampler.sample import Draws
from ridgesim.solver.fit import Fit
from ridgesim.solver.risk import solve
from ridgesim.theory.risk import Prediction, predict


class Ridge(Estimator):
    def predict(self, problem: Problem, n: Array, lam: Array) -> Prediction:
        return predict(problem, n, lam)

    def fit(self, draws: Draws, n: Indices, lam: Array) -> Iterator[Fit]:
        ridge = n * lam
        risk = solve(draws, draws.rows(n), ridge)  # At once, as points share factorisations.
        for size in np.unique(n).tolist():
            points = n == size
            yield Fit(draws, size, ridge[points], risk[:, points])
