"""A fit, from which every quantity is measured. It tries the routes in order, point by point."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TypeVar

import numpy as np

from ridgesim.errors import InputError
from ridgesim.model.terms import Terms
from ridgesim.numerics.floats import Array
from ridgesim.sampler.labelled_rows import LabelledRows
from ridgesim.solver.decomposition import DECOMPOSITION_TRUSTED
from ridgesim.solver.filters import Filters
from ridgesim.solver.route import DecompositionRoute, Measurement, RiskRoute, Solver

Route = TypeVar("Route", RiskRoute, DecompositionRoute)


class Fit:
    """A stack of trials, fitted at one n by each of the `filters`.

    Whatever is measured from it has terms of the shape (trials, points).
    """

    def __init__(self, solver: Solver, filters: Filters) -> None:
        self.solver = solver
        self.filters = filters
        self.n = solver.n

    @cached_property
    def risk(self) -> Terms:
        """The excess risk, whose signal term is the bias and whose noise term is V/τ²."""

        def attempt(route: RiskRoute, filters: Filters) -> Terms:
            return route.risk(filters)

        return self._first_accurate(self._risk_routes, attempt)

    def from_decomposition(
        self, measurement: Measurement, needs_only_kernel: bool = False
    ) -> Terms:
        """Measure a quantity from the singular values and vectors of X.

        `needs_only_kernel` says that it depends only on y and on K = XXᵀ + nλI.
        """

        def attempt(route: DecompositionRoute, filters: Filters) -> Terms:
            return route.measure(measurement, filters, needs_only_kernel)

        return self._first_accurate(self.solver.decomposition_routes, attempt)

    def from_predictions(self, score: Callable[[LabelledRows, Array], Array]) -> Terms:
        """Measure a quantity from the real test rows and the predictions there, at each point's τ.

        `score` takes predictions of the shape (outputs, points, rows), and returns (points,).
        """
        rows = self.solver.test_rows
        assert rows

        def attempt(route: RiskRoute, filters: Filters) -> Terms:
            predictions = route.predictions(filters)
            is_known = np.isfinite(predictions).all(axis=(0, 2))
            return Terms(signal=np.where(is_known, score(rows, predictions), np.nan)[None])

        return self._first_accurate(self._risk_routes, attempt)

    def _risk_routes(self, trial: int) -> Sequence[RiskRoute]:
        return self.solver.risk_routes(trial, len(self.filters))

    def _first_accurate(
        self, routes: Callable[[int], Sequence[Route]], attempt: Callable[[Route, Filters], Terms]
    ) -> Terms:
        """Give each point of each trial the value of the first route that does not return NaN."""
        with np.errstate(all="ignore"):
            found = attempt(routes(0)[0], self.filters)
            for trial in np.flatnonzero(found.is_unknown.any(axis=1)).tolist():
                for route in routes(trial)[1:]:
                    points = np.flatnonzero(found[trial].is_unknown)
                    if len(points):
                        found[trial, points] = attempt(route, self.filters[points])[0]
        return self.complete(found)

    def complete(self, found: Terms) -> Terms:
        """Refuse a point that no route could solve."""
        unsolved = self.filters.lam[found.is_unknown.any(axis=0)]
        if len(unsolved):
            raise InputError(f"at n = {self.n} and λ = {unsolved[0]:g}, {self.solver.fault}")
        return found


class SearchFit(Fit):
    """A fit at the many λ that a search tries. One that cannot be solved is NaN, and ruled out."""

    def _risk_routes(self, trial: int) -> Sequence[RiskRoute]:
        """Leave out any route that would factorise X again for each λ."""
        routes = super()._risk_routes(trial)
        return [route for route in routes if isinstance(route, DecompositionRoute)]

    def complete(self, found: Terms) -> Terms:
        return found


def resolved_eigenvalues(solver: Solver) -> Array:
    """Return the eigenvalues of XᵀX/n that stand above rounding, for a stack of one trial."""
    with np.errstate(all="ignore"):
        for route in solver.decomposition_routes(0):
            decomposition = route.decomposition
            if decomposition.error(np.zeros(1), needs_only_kernel=True) < DECOMPOSITION_TRUSTED:
                break
    eigenvalues = decomposition.eigenvalues
    return eigenvalues[eigenvalues > decomposition.eigenvalue_errors] / solver.n
