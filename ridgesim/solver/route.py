"""What every route provides, and what chooses among the routes for one kind of rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import numpy as np

from ridgesim.estimators.base import Filter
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
        error = _relative_error(decomposition, filters, needs_only_kernel)
        return self.trusted(measurement(decomposition, filters), error)

    def trusted(self, values: Terms, error: np.ndarray) -> Terms:
        """Return the values with NaN in place of those that are inaccurate or have overflowed."""
        is_accurate = error < DECOMPOSITION_TRUSTED
        return values.apply(lambda term: np.where(is_accurate & np.isfinite(term), term, np.nan))


def _relative_error(
    decomposition: Decomposition, filters: Filters, needs_only_kernel: bool
) -> Array:
    """Return the relative error, (trials, points), of a quantity under each filter."""
    ridge = filters.ridge
    if filters.is_ridge.all():
        return decomposition.error(ridge, needs_only_kernel)

    eigenvalues = decomposition.eigenvalues
    exact = filters.at(eigenvalues)
    if needs_only_kernel:
        may_hide_more = ~filters.is_ridge & (ridge >= 0)  # A negative λ may put a pole anywhere.
        penalty = np.fmax(ridge, _equivalent_ridge(decomposition, exact))
        ridge = np.where(may_hide_more, penalty, ridge)
    error = decomposition.error(ridge, needs_only_kernel)
    sensitivity = filters.sensitivity(eigenvalues, decomposition.eigenvalue_errors, exact)
    return np.where(filters.is_ridge, error, error + sensitivity)


def _equivalent_ridge(decomposition: Decomposition, exact: Filter) -> Array:
    """Return the ζ, (trials, points), at which rounding would move ridge's residual as much.

    An early stop or a threshold hides the errors of small eigenvalues, as a penalty does. An error
    E in XXᵀ moves the residual ψy by about E·φy/n, so ζ is n‖ψy‖/‖φy‖, which for ridge is nλ.
    The noise and a trace reach every direction, so ζ is also at most n over the largest φ.
    """
    residual = decomposition.squared_norm(exact.psi, weight_outside=1).signal
    dual = decomposition.squared_norm(exact.phi, weight_outside=0).signal
    assert residual is not None and dual is not None
    largest_phi = np.abs(exact.phi).max(axis=2, initial=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        return decomposition.n * np.fmin(np.sqrt(residual / dual), 1 / largest_phi)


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
