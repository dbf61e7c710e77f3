"""The mean of several fits, each on some of the rows.

Every member is a linear map from y to its predictions on the test rows. The ensemble is the mean of
those maps, so its bias comes from the mean of the members' test residuals. Its variance is the
squared norm of the mean map, in which a row's noise reaches each member that was given that row.
"""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Self

import numpy as np

from ridgesim.errors import InputError
from ridgesim.model.terms import Terms
from ridgesim.numerics.floats import Array, Indices
from ridgesim.sampler.training_set import Metric, TrainingSet
from ridgesim.solver.components import solver_for
from ridgesim.solver.decomposition import Decomposition
from ridgesim.solver.design import DesignSolver
from ridgesim.solver.filters import Filters
from ridgesim.solver.ridge_map import MapRoute, SubsampleMapRoute, one_point, unknown_risk
from ridgesim.solver.route import DecompositionRoute, RiskRoute, Solver, accurate_predictions
from ridgesim.solver.spectral import SpectralRoute

LEAST_UNFITTED = 1e-7
"""Where 1 − Tr H/n is below this, the ensemble interpolates and GCV is 0/0 to our accuracy."""


@dataclass(frozen=True)
class Member:
    """One fit of an ensemble.

    Attributes
    ----------
    rows
        Which of the n rows it is given.
    solver
        Its decompositions, each a `SpectralRoute`. All members share their test rows.
    private_tests
        How many test rows, at the end, are instead its alone and independent of the others'.
    data
        All n rows in its own features, if they are written out. Only the risk can do without.
    """

    rows: Indices
    solver: Solver
    private_tests: int = 0
    data: TrainingSet | None = None

    @classmethod
    def of(cls, data: TrainingSet, rows: Indices, outputs: int, private_tests: int = 0) -> Self:
        """Fit some rows of a training set, with an intercept of their own if it has one."""
        return cls(rows, solver_for(data.subsample(rows), len(rows), outputs), private_tests, data)

    def tested_on_training_rows(self, outputs: int) -> "Member":
        """Return the same fit, with the n rows as its test rows."""
        assert self.data
        data = self.data
        weight = len(data.x) ** -0.5
        offset = None if data.unexplained is None else weight * data.unexplained
        constant = np.full(len(data.x), weight) if data.intercepts else None
        metric = Metric(weight * data.x, offset, constant)
        return Member.of(replace(data, metric=metric), self.rows, outputs)

    def tested_on_zero(self, outputs: int, has_own_features: bool) -> "Member":
        """Return the same fit, posed so that its test residual is −β̂."""
        assert self.data
        data = self.data.subsample(self.rows)
        y = data.noiseless_targets(data.beta)
        columns = data.x.shape[1]
        metric = Metric(np.ones(columns), constant=np.zeros(columns) if data.intercepts else None)
        data = replace(data, beta=np.zeros_like(data.beta), unexplained=y, metric=metric)
        private_tests = columns if has_own_features else 0
        return Member(self.rows, solver_for(data, len(self.rows), outputs), private_tests)

    @cached_property
    def routes(self) -> list[SpectralRoute]:
        routes = self.solver.decomposition_routes(0)
        return [route for route in routes if isinstance(route, SpectralRoute)]

    def accurate_routes(self, filters: Filters) -> list[SpectralRoute | None]:
        """Find, for each point, the first route that gives this member's own risk accurately."""
        found: list[SpectralRoute | None] = [None] * len(filters)
        for route in self.routes:
            points = np.flatnonzero([each is None for each in found])
            if len(points):
                for k in points[~route.risk(filters[points]).is_unknown[0]].tolist():
                    found[k] = route
        return found


class _Sums:
    """The members' test residuals at one point, added up with their share 1/K.

    `missed` is that from the signal, (targets, tests). `fitted` is the fit to the noise: to ε as
    (outputs, tests) if that is sampled, and otherwise to each row's unit noise, as (n, tests).
    `private` is the risk on the test rows that members do not share, and `hat_trace` is Tr H.
    """

    def __init__(self, n: int, share: float, is_sampled: bool) -> None:
        self.n = n
        self.share = share
        self.missed = np.zeros(())
        self.fitted = np.zeros(())
        self.private = np.zeros(3)  # The terms of the signal, of the noise, and of their product.
        self.hat_trace = 0.0
        self.floor = 0.0
        self.is_sampled = is_sampled

    def add(self, member: Member, route: SpectralRoute, filters: Filters) -> None:
        """Add one member's fit at the one point, from its decomposition."""
        decomposition = route.decomposition
        [eigenvalues] = decomposition.eigenvalues
        phi, psi = filters.at(eigenvalues)
        gains = route.residuals.lengths * phi / filters.n
        self.hat_trace += self.share * (phi[0] @ eigenvalues / filters.n + decomposition.intercepts)
        self.floor = route.residuals.floor

        if self.is_sampled:
            fitted = route.fitted_noise(gains)[:, 0]
        else:
            fitted = _fit_to_each_row(route, gains[0])
        self.add_residuals(member, route.missed(psi, gains)[:, 0], fitted)

    def add_residuals(self, member: Member, missed: Array, fitted: Array) -> None:
        """Add one member's. Unless the noise is sampled, `fitted` has only the member's rows."""
        shared = missed.shape[1] - member.private_tests
        missed, private_missed = np.split(self.share * missed, [shared], axis=1)
        fitted, private_fitted = np.split(self.share * fitted, [shared], axis=1)
        self.private += self._products(private_missed, private_fitted)
        self.missed = self.missed + missed
        if self.is_sampled:
            self.fitted = self.fitted + fitted
            return
        if not self.fitted.ndim:
            self.fitted = np.zeros((self.n, shared))
        self.fitted[member.rows] += fitted

    def _products(self, missed: Array, fitted: Array) -> Array:
        cross = -2 * np.vdot(missed, fitted) if self.is_sampled else 0.0
        return np.array([np.vdot(missed, missed), np.vdot(fitted, fitted), cross])

    def terms(self, outputs: int) -> Array:
        """Return the three terms of the risk."""
        signal, noise, cross = self.private + self._products(self.missed, self.fitted)
        return np.array([signal + self.floor, noise if self.is_sampled else outputs * noise, cross])


def _fit_to_each_row(route: SpectralRoute, gains: Array) -> Array:
    """Return the test predictions of the fit to a unit noise in each row: (rows, tests)."""
    residuals = route.residuals
    [left_vectors] = route.decomposition.left_vectors
    fitted = reduce(np.matmul, residuals.factors, left_vectors.T * gains)
    if residuals.constant is not None:
        fitted += residuals.constant / len(fitted)
    return fitted


class MeanOfFits(Solver, RiskRoute, DecompositionRoute):
    """An ensemble, which gives the quantities that a single fit takes from its decomposition."""

    @abstractmethod
    def squared_norm(self, filters: Filters) -> Terms:
        """Return ‖β̂‖² for the mean fit, as (1, points)."""

    @abstractmethod
    def training_error(self, filters: Filters) -> Terms:
        """Return the mean fit's mean squared residual on all n rows, as (1, points)."""

    @abstractmethod
    def gcv(self, filters: Filters) -> Terms:
        """Return the mean fit's GCV, as (1, points)."""


class _MeanOfMaps(RiskRoute):
    """The risk at a single λ, from one of the `routes` for each member and no decomposition."""

    def __init__(self, ensemble: "EnsembleSolver", routes: list[MapRoute]) -> None:
        self.ensemble = ensemble
        self.routes = routes

    def risk(self, filters: Filters) -> Terms:
        """Add up the members' maps. If any is in doubt, the point is left to the next route."""
        members = self.ensemble.members
        filters = replace(filters, n=len(members[0].rows))  # Each member's penalty is mλ.
        data = self.routes[0].data
        sums = _Sums(self.ensemble.n, 1 / len(members), is_sampled=data.noise is not None)
        sums.floor = data.metric.floor
        for member, route in zip(members, self.routes, strict=True):
            fit = route.tested(filters)
            if fit is None:
                return unknown_risk(sums.is_sampled)
            sums.add_residuals(member, fit.missed, fit.fitted)
        signal, noise, cross = sums.terms(self.ensemble.outputs)
        return one_point(signal, noise, cross if sums.is_sampled else None)


class EnsembleSolver(MeanOfFits):
    """The general route to each quantity of an ensemble on n rows, whose y has so many `outputs`.

    It has no decomposition as a whole. Its first member's shows a search where to look for λ.
    """

    fault = (
        "a member is too near singular, or the ensemble interpolates so that GCV is 0/0: raise λ"
    )

    def __init__(
        self, members: list[Member], n: int, outputs: int, has_own_features: bool = False
    ) -> None:
        self.members = members
        self.n = n
        self.outputs = outputs
        self.has_own_features = has_own_features
        self.test_rows = members[0].solver.test_rows

    def risk_routes(self, trial: int, points: int) -> Sequence[RiskRoute]:
        solvers = [member.solver for member in self.members]
        by_map = [solver.map_route() for solver in solvers if isinstance(solver, DesignSolver)]
        usable = [route for route in by_map if route]
        if points > 1 or len(usable) < len(solvers):
            return [self]

        data = self.members[0].data
        subsamples = [member.rows for member in self.members]
        if data and not self.has_own_features and SubsampleMapRoute.repays(data, subsamples):
            return [SubsampleMapRoute(data, subsamples), self]
        return [_MeanOfMaps(self, usable), self]

    def decomposition_routes(self, trial: int) -> Sequence[DecompositionRoute]:
        return self.members[0].routes

    @property
    def decomposition(self) -> Decomposition:
        return self.members[0].routes[0].decomposition

    def risk(self, filters: Filters) -> Terms:
        return self._measured(self.members, filters, lambda sums: sums.terms(self.outputs))

    def predictions(self, filters: Filters) -> Array:
        """Return the mean of the members' predictions at the real test rows."""
        filters = replace(filters, n=len(self.members[0].rows))
        total = np.zeros(())
        for member in self.members:
            total = total + accurate_predictions(member.routes, filters)
        return total / len(self.members)

    def squared_norm(self, filters: Filters) -> Terms:
        """Return ‖β̂‖². With random features, β̂ has a coefficient for each of every member's."""
        return self._measured(self._on_zero, filters, lambda sums: sums.terms(self.outputs))

    def training_error(self, filters: Filters) -> Terms:
        return self._measured(self._on_training_rows, filters, self._training_terms)

    def gcv(self, filters: Filters) -> Terms:
        """Return the training error over (1 − Tr H/n)², which is NaN where it is 0/0."""

        def criterion(sums: _Sums) -> Array:
            unfitted = 1 - sums.hat_trace / self.n
            if abs(unfitted) < LEAST_UNFITTED:
                return np.full(3, np.nan)
            return self._training_terms(sums) / unfitted**2

        return self._measured(self._on_training_rows, filters, criterion)

    @cached_property
    def _on_training_rows(self) -> list[Member]:
        self._require_features()
        return [member.tested_on_training_rows(self.outputs) for member in self.members]

    @cached_property
    def _on_zero(self) -> list[Member]:
        self._require_features()
        return [each.tested_on_zero(self.outputs, self.has_own_features) for each in self.members]

    def _require_features(self) -> None:
        if self.members[0].data is None:
            raise InputError("an ensemble on these rows has only its bias, variance and risk")

    def _training_terms(self, sums: _Sums) -> Array:
        """Take the rows' own noise from its fit, as a training residual holds both."""
        data = self.members[0].data
        assert data
        noise = np.eye(self.n) if data.noise is None else data.noise
        sums.fitted = sums.fitted - noise / self.n**0.5
        return sums.terms(self.outputs)

    def _measured(
        self, members: list[Member], filters: Filters, terms_of: Callable[[_Sums], Array]
    ) -> Terms:
        """Add up the members at each point. It is NaN where any of them cannot be solved."""
        filters = replace(filters, n=len(members[0].rows))  # Each member's penalty is mλ.
        found = np.full((3, 1, len(filters)), np.nan)
        with np.errstate(all="ignore"):
            routes = [member.accurate_routes(filters) for member in members]
            is_sampled = members[0].routes[0].decomposition.noise is not None
            for k, at_point in enumerate(zip(*routes, strict=True)):
                if None in at_point:
                    continue
                sums = _Sums(self.n, 1 / len(members), is_sampled)
                for member, route in zip(members, at_point, strict=True):
                    sums.add(member, route, filters[np.array([k])])
                found[:, 0, k] = terms_of(sums)
        signal, noise, cross = found
        return Terms(signal, noise, cross if is_sampled else None)
