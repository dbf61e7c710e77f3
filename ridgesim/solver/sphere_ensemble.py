"""The mean of K fits on the sphere. Its map A is the mean of the members' maps.

A kernel's members all combine the kernel at the n inputs. With features, each member has p of its
own, so the ensemble's basis has all K·p of them.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ridgesim.model.terms import Terms
from ridgesim.numerics import linalg
from ridgesim.numerics.floats import EPS, Array, Indices
from ridgesim.sampler.sphere import SphereSample
from ridgesim.sampler.sphere_harmonics import LowDegrees
from ridgesim.solver.decomposition import Decomposition
from ridgesim.solver.ensemble import LEAST_UNFITTED, MeanOfFits
from ridgesim.solver.filters import Filters
from ridgesim.solver.route import DecompositionRoute, RiskRoute
from ridgesim.solver.sphere import SphereSolver
from ridgesim.solver.sphere_diagonal import HARMONICS_A_ROW
from ridgesim.solver.sphere_risk import (
    SPHERE_TRUSTED,
    Instability,
    LinearMap,
    risk_by_harmonics,
)

Evaluation = Callable[[LinearMap], Terms]
"""A quantity as a function of the ensemble's map. Its terms have the shape (1,)."""


class SphereMember(NamedTuple):
    """One fit: its `rows` and its basis functions' `columns` among the ensemble's."""

    rows: Indices
    columns: Indices
    solver: SphereSolver


class SphereEnsembleSolver(MeanOfFits):
    """`sample` holds all n rows, and every member's basis functions."""

    fault = SphereSolver.fault

    def __init__(self, sample: SphereSample, members: list[SphereMember]) -> None:
        self.sample = sample
        self.members = members
        self.n = sample.n

    def risk_routes(self, trial: int, points: int) -> Sequence[RiskRoute]:
        return [self]

    def decomposition_routes(self, trial: int) -> Sequence[DecompositionRoute]:
        return self.members[0].solver.decomposition_routes(0)

    @property
    def decomposition(self) -> Decomposition:
        return self.decomposition_routes(0)[0].decomposition

    @cached_property
    def _low(self) -> LowDegrees:
        return LowDegrees(self.sample, most=HARMONICS_A_ROW * self.n)

    def risk(self, filters: Filters) -> Terms:
        return self._measured(filters, lambda fit: risk_by_harmonics(self._low, fit))

    def training_error(self, filters: Filters) -> Terms:
        def mean_square(fit: LinearMap) -> Terms:
            return self._squares(self._unfitted(fit) / self.n**0.5, fit)

        return self._measured(filters, mean_square)

    def gcv(self, filters: Filters) -> Terms:
        def criterion(fit: LinearMap) -> Terms:
            unfitted = self._unfitted(fit)
            share = unfitted.trace() / self.n
            if abs(share) < LEAST_UNFITTED:
                share = np.nan
            return self._squares(unfitted / (share * self.n**0.5), fit)

        return self._measured(filters, criterion)

    def squared_norm(self, filters: Filters) -> Terms:
        """A kernel's fit has the squared norm aᵀKa, for the coefficients a."""

        def of_map(fit: LinearMap) -> Terms:
            if not self.sample.basis.is_kernel:
                return self._squares(fit.matrix, fit)
            return self._squares(fit.matrix @ self._kernel_root.T, fit)

        return self._measured(filters, of_map)

    @cached_property
    def _kernel_root(self) -> Array:
        return linalg.semidefinite_root(self.sample.values.matrix)

    def _unfitted(self, fit: LinearMap) -> Array:
        """Return the map from y to the residuals on all n rows."""
        return np.eye(self.n) - fit.matrix @ self.sample.values.matrix.T

    def _squares(self, matrix: Array, fit: LinearMap) -> Terms:
        """Return ‖yᵀ·matrix‖², or NaN if the `fit` that it comes from may be inaccurate."""
        sample = self.sample
        signal = sample.targets @ matrix
        if sample.noise is None:
            found = Terms(np.square(signal).sum()[None], np.square(matrix).sum()[None])
        else:
            found = Terms.squared_norm(signal, sample.noise[None] @ matrix)
        is_accurate = fit.instability.relative < SPHERE_TRUSTED
        return found.apply(lambda term: np.where(is_accurate, term, np.nan))

    def _measured(self, filters: Filters, evaluate: Evaluation) -> Terms:
        """Evaluate each point with the members' quick decompositions, and then any careful ones."""
        filters = replace(filters, n=len(self.members[0].rows))  # Each member's penalty is mλ.
        found = Terms.unknown((1, len(filters)), has_cross=self.sample.noise is not None)
        with np.errstate(all="ignore"):
            for route in range(len(self.decomposition_routes(0))):
                for point in np.flatnonzero(found.is_unknown[0])[:, None]:
                    found[0, point] = evaluate(self._mean_map(filters[point], route))
        return found

    def _mean_map(self, filters: Filters, route: int) -> LinearMap:
        """Return the ensemble's A at one point, from this one of each member's routes."""
        count = len(self.members)
        total = np.zeros(self.sample.values.matrix.shape)
        worst = np.zeros(len(Instability._fields))
        for rows, columns, solver in self.members:
            a, instability = solver.decomposition_routes(0)[route].linear_map(filters)
            total[np.ix_(rows, columns)] += a / count
            worst = np.maximum(worst, np.hstack(instability))

        # Averaging may cut the risk by K, and the members' independent errors only by √K.
        relative, leak, in_kernel = worst
        leak += EPS * linalg.norm(total) * np.sqrt(self.sample.second_moments.largest)
        return LinearMap(total, Instability(relative * count**0.5, leak, in_kernel))
