"""The routes for one training set that is written out."""

from collections.abc import Sequence
from functools import cache

from ridgesim.sampler.training_set import TrainingSet
from ridgesim.solver.gram import GramRoute
from ridgesim.solver.pivoted import Pivoted
from ridgesim.solver.pivoted_svd import PivotedRoute
from ridgesim.solver.ridge_map import MapRoute
from ridgesim.solver.route import RiskRoute, Solver
from ridgesim.solver.spectral import SpectralRoute


class DesignSolver(Solver):
    """One decomposition serves every estimator, penalty and quantity. One λ needs only its map."""

    def __init__(self, data: TrainingSet, n: int) -> None:
        """The rows of `data` stand for a sample of size n. A triangle may have fewer."""
        self.n = n
        self.test_rows = data.metric.rows
        self._gram = GramRoute(data, n)
        self._routes = [self._gram, PivotedRoute(cache(lambda: Pivoted(data)), n)]

    def map_route(self) -> MapRoute | None:
        """Return that route if it serves these rows, unless they are decomposed already."""
        data = self._gram.data
        return MapRoute(data) if MapRoute.serves(data) and not self._gram.is_decomposed else None

    def risk_routes(self, trial: int, points: int) -> Sequence[RiskRoute]:
        by_map = self.map_route() if points == 1 else None
        return [by_map, *self._routes] if by_map else self._routes

    def decomposition_routes(self, trial: int) -> Sequence[SpectralRoute]:
        return self._routes
