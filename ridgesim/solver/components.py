"""The mean over a signal's random signs, on one training set that is written out.

Each row of β is then one component of the signal, and is fitted as a target of its own. The terms
of the signal add up over the components. The noise is still that of one target.
"""

from dataclasses import replace
from functools import cache, cached_property, reduce

import numpy as np

from ridgesim.model.terms import Terms
from ridgesim.numerics import linalg
from ridgesim.numerics.floats import EPS, Array
from ridgesim.sampler.training_set import TrainingSet
from ridgesim.solver.design import DesignSolver
from ridgesim.solver.filters import Filters
from ridgesim.solver.gram import GramRoute
from ridgesim.solver.pivoted import Pivoted
from ridgesim.solver.pivoted_svd import PivotedRoute
from ridgesim.solver.ridge_map import MapRoute
from ridgesim.solver.rounding import TRUSTED
from ridgesim.solver.route import Measurement
from ridgesim.solver.spectral import SpectralRoute

FORM_REPAYS = 3
"""From so many points, forming the bias as a quadratic form in the filter is the quicker way."""
ROUNDING_MARGIN = 100
"""That form's rounding error is below so many machine epsilons of its terms' sizes."""


def solver_for(data: TrainingSet, n: int, outputs: int) -> DesignSolver:
    """Choose the routes for a training set, whose y has so many columns."""
    return DesignSolver(data, n) if len(data.beta) == outputs else ComponentSolver(data, n)


class ComponentSolver(DesignSolver):
    """The routes for a training set whose targets are the components of one signal."""

    def __init__(self, data: TrainingSet, n: int) -> None:
        self.n = n
        self._routes = [_Gram(data, n), _Pivoted(cache(lambda: Pivoted(data)), n)]

    def map_route(self) -> MapRoute | None:
        """Return none, as that route would count the noise once for each component."""
        return None


class _OverComponents(SpectralRoute):
    """What changes in a route. No array has both an axis of components and one of points."""

    def trusted(self, values: Terms, error: np.ndarray) -> Terms:
        """Count the noise once, where the formulas have counted it for each component."""
        if values.noise is not None:
            components = self.decomposition.signal.inside.shape[1]
            values = replace(values, noise=values.noise / components)
        return super().trusted(values, error)

    def measure(self, measurement: Measurement, filters: Filters, needs_only_kernel: bool) -> Terms:
        at_point = super().measure
        points = np.arange(len(filters))[:, None]
        found = [at_point(measurement, filters[k], needs_only_kernel) for k in points]
        return Terms.joined(found, axis=1)

    def mean_bias(self, psi: Array, gains: Array) -> Array:
        bias = np.full(len(psi), np.nan)
        if len(psi) >= FORM_REPAYS:
            bias = self._by_quadratic_form(np.hstack([psi, -gains]))
        for k in np.flatnonzero(np.isnan(bias)).tolist():
            [bias[k]] = super().mean_bias(psi[[k]], gains[[k]])
        return bias

    @cached_property
    def _form(self) -> tuple[Array, Array, float]:
        """Return H, c and the constant in B = fᵀHf + 2cᵀf + constant, for f = (ψ, −gains)."""
        residuals = self.residuals
        parts = [residuals.beta_inside]  # Each is (components, r).
        if residuals.unexplained.any():
            parts.append(residuals.unexplained)
        along = np.hstack(parts)
        directions = reduce(np.matmul, residuals.factors)  # (r, tests)

        overlaps = np.tile(directions @ directions.T, (len(parts), len(parts)))
        with_unreachable = np.tile(residuals.unreachable @ directions.T, len(parts))
        constant = linalg.norm(residuals.unreachable) ** 2 + residuals.floor
        return along.T @ along * overlaps, (along * with_unreachable).sum(axis=0), constant

    def _by_quadratic_form(self, shares: Array) -> Array:
        """Return the bias for each row f of `shares`, or NaN where its terms cancel too far."""
        matrix, vector, constant = self._form
        shares = shares[:, : len(vector)]
        bias = np.vecdot(shares @ matrix, shares) + 2 * shares @ vector + constant
        size = shares**2 @ matrix.diagonal() + constant
        return np.where(ROUNDING_MARGIN * EPS * size <= TRUSTED * bias, bias, np.nan)


class _Gram(_OverComponents, GramRoute):
    """The quick route, summed over the components."""


class _Pivoted(_OverComponents, PivotedRoute):
    """The careful route, summed over the components."""
