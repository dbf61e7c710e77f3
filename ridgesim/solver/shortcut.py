"""A quick route to the risk at a few points, in front of a solver that is costly even to make."""

from collections.abc import Callable, Sequence
from functools import cached_property

from ridgesim.model.terms import Terms
from ridgesim.numerics.floats import Array
from ridgesim.sampler.labelled_rows import LabelledRows
from ridgesim.solver.filters import Filters
from ridgesim.solver.fit import Fit
from ridgesim.solver.route import DecompositionRoute, RiskRoute, Solver, accurate_predictions


class ShortcutSolver(Solver):
    """The `shortcut` serves up to `most_points` points, and the `general` solver all the rest.

    That solver is made only when it is needed. From then on it serves every point.
    """

    def __init__(
        self,
        n: int,
        shortcut: RiskRoute,
        most_points: int,
        general: Callable[[], Solver],
        test_rows: LabelledRows | None = None,
    ) -> None:
        """`test_rows` are the rows that the shortcut predicts, if predictions are wanted."""
        self.n = n
        self.test_rows = test_rows
        self._shortcut = shortcut
        self._most_points = most_points
        self._make_general = general

    @cached_property
    def general(self) -> Solver:
        self._most_points = 0
        return self._make_general()

    def risk_routes(self, trial: int, points: int) -> Sequence[RiskRoute]:
        if points > self._most_points:
            return self.general.risk_routes(trial, points)
        return [self._shortcut, _Deferred(self)]

    def decomposition_routes(self, trial: int) -> Sequence[DecompositionRoute]:
        return self.general.decomposition_routes(trial)


class _Deferred(RiskRoute):
    """All of the general solver's routes, as one."""

    def __init__(self, solver: ShortcutSolver) -> None:
        self._solver = solver

    def risk(self, filters: Filters) -> Terms:
        return Fit(self._solver.general, filters).risk

    def predictions(self, filters: Filters) -> Array:
        return accurate_predictions(self._solver.general.risk_routes(0, len(filters)), filters)
