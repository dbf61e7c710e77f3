"""What every route provides, and what chooses among the routes for one kind of rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import numpy as np

from ridgesim.model.terms import Terms
from ridgesim.numerics.floats import Array
from ridgesim.sampler.labelled_rows import LabelledRows
from ridgesim.solver.decomposition import DECOMPOSITION_TRUSTED, Decomposition
from ridgesim.solver.filters import Filters

Measurement = Callable[[Decomposition, Filters], Terms]
"""A quantity as a function of a decomposition. It is (trials, points), and NaN without digits."""


class RiskRoute(ABC):
    """One way to find the risk. It does no work until it is asked."""

    @abstractmethod
    def risk(self, filters: Filters) -> Terms:
        """Return the risk as (trials, points), with NaN wherever it may be inaccurate."""

    def predictions(self, filters: Filters) -> Array:
        """Return one trial's predictions at its real test rows, as (outputs, points, rows).

        They are NaN wherever they may be inaccurate.
        """
        raise NotImplementedError


def accurate_predictions(routes: Sequence[RiskRoute], filters: Filters) -> Array:
    """Return each point's predictions by the first route that does not give NaN."""
    found = routes[0].predictions(filters)
    for route in routes[1:]:
        if np.isnan(found).any():
            found = np.where(np.isnan(found), route.predictions(filters), found)
    return found


class DecompositionRoute(ABC):
    """One way to decompose X, and so to measure the other quantities."""

    @property
    @abstractmethod
    def decomposition(self) -> Decomposition: ...

    def measure(self, measurement: Measurement, filters: Filters, needs_only_kernel: bool) -> Terms:
        """Return a quantity as (trials, points), with NaN wherever it may be inaccurate."""
        decomposition = self.decomposition
        error = decomposition.error(filters.ridge, needs_only_kernel)
        if not filters.is_ridge.all():
            errors = decomposition.eigenvalue_errors
            sensitivity = filters.sensitivity(decomposition.eigenvalues, errors)
            error = np.where(filters.is_ridge, error, error + sensitivity)
        return self.trusted(measurement(decomposition, filters), error)

    def trusted(self, values: Terms, error: np.ndarray) -> Terms:
        """Return the values with NaN in place of those that are inaccurate or have overflowed."""
        is_accurate = error < DECOMPOSITION_TRUSTED
        return values.apply(lambda term: np.where(is_accurate & np.isfinite(term), term, np.nan))


class Solver(ABC):
    """The first n rows of a stack of trials, and the routes that can fit them, quickest first.

    The first route of a list serves the whole stack at once. The others serve only the one trial.
    """

    n: int
    test_rows: LabelledRows | None = None
    """The real test rows, if they were asked for."""
    fault = "X is too near singular for float64: raise λ"
    """Why a point that no route can solve is refused, and what to change."""

    @abstractmethod
    def risk_routes(self, trial: int, points: int) -> Sequence[RiskRoute]:
        """List the routes to the risk, in the order that is quickest for so many points."""

    @abstractmethod
    def decomposition_routes(self, trial: int) -> Sequence[DecompositionRoute]:
        """List the routes to the other quantities."""
