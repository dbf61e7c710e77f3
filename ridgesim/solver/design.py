"""The routes for one training set that is written out."""

from collections.abc import Sequence
from functools import cache

from ridgesim.sampler.training_set import TrainingSet
from ridgesim.solver.gram import GramRoute
from ridgesim.solver.pivoted import Pivoted
from ridgesim.solver.pivoted_svd import PivotedRoute
from ridgesim.solver.route import Solver
from ridgesim.solver.spectral import SpectralRoute


class DesignSolver(Solver):
    """One decomposition serves every estimator, penalty and quantity."""

    def __init__(self, data: TrainingSet, n: int) -> None:
        """The rows of `data` stand for a sample of size n. A triangle may have fewer."""
        self.n = n
        self.test_rows = data.metric.rows
        self._routes = [GramRoute(data, n), PivotedRoute(cache(lambda: Pivoted(data)), n)]

    def risk_routes(self, trial: int, points: int) -> Sequence[SpectralRoute]:
        return self._routes

    def decomposition_routes(self, trial: int) -> Sequence[SpectralRoute]:
        return self._routes
