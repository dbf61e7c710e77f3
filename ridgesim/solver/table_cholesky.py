"""Ridge with an intercept on a table's rows at τ = 0, by one Cholesky factor for each λ.

With no noise there is no variance to find. So the coefficients are enough, and neither X nor the
test rows need a decomposition. With X and y centred, and D holding the squares of any scales,

    β̂ = (XᵀX + ζD)⁻¹Xᵀy = D⁻¹Xᵀ(XD⁻¹Xᵀ + ζI)⁻¹y

Whichever matrix is smaller is factorised. The fit is then evaluated at all N rows.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ridgesim.model.terms import Terms
from ridgesim.numerics import linalg
from ridgesim.numerics.floats import EPS, Array
from ridgesim.sampler.centred_rows import CentredRows
from ridgesim.sampler.labelled_rows import LabelledRows
from ridgesim.sampler.training_set import Metric
from ridgesim.solver.decomposition import DECOMPOSITION_TRUSTED
from ridgesim.solver.filters import Filters
from ridgesim.solver.ridge_map import LEAST_ENTRY, RowFactor
from ridgesim.solver.route import RiskRoute


class _Coefficients(NamedTuple):
    """β̂, (outputs, columns). Rounding has moved β̂·`units` by a norm of about `rounding`."""

    values: Array
    units: Array
    rounding: float


class _TallSystem:
    """The normal equations of more rows than columns."""

    def __init__(self, rows: CentredRows, n: int, y: Array) -> None:
        """Take XᵀX of the first n rows. `y` is their centred labels, (outputs, n)."""
        self.y = y
        self.means, self.gram = rows.scatter(n)
        self.right_sides = y @ rows.x[:n]  # y sums to 0, so x needs no centring.
        self.squared_scales = _squared_scales(rows, self.gram.diagonal(), n)

        # A column that is only round-off must not be scaled up, so it counts at its usual size.
        self.sizes = np.maximum(self.gram.diagonal(), n * rows.pool.features.least_deviations**2)

    def solve(self, ridge: float) -> _Coefficients | None:
        """Solve in units that give the matrix a diagonal of ones. Return None if it is singular."""
        penalties = ridge * self.squared_scales
        squared_units = self.sizes + penalties
        if not squared_units.min() > LEAST_ENTRY:
            return None
        units = np.sqrt(squared_units)
        matrix = self.gram / units / units[:, None]
        linalg.diagonal(matrix)[...] += penalties / squared_units
        factor, norm, condition = linalg.conditioned_cholesky(matrix)
        if not EPS * condition < DECOMPOSITION_TRUSTED * min(norm, 1):
            return None

        scaled = linalg.solve_cholesky(factor, self.right_sides / units)
        rounding = EPS * condition * (linalg.norm(scaled) + linalg.norm(self.y) / norm)
        return _Coefficients(scaled / units, units, rounding)


class _WideSystem:
    """The dual equations of at most as many rows as columns."""

    def __init__(self, rows: CentredRows, n: int, y: Array) -> None:
        """Centre and scale the first n rows. `y` is their centred labels, (outputs, n)."""
        self.y = y
        self.means = np.ones(n) @ rows.x[:n] / n
        self.x = rows.x[:n] - self.means
        self.scales = np.ones(1)
        if rows.standardizes:
            self.scales = np.sqrt(_squared_scales(rows, linalg.column_norms(self.x) ** 2, n))
            self.x /= self.scales

        # Centring leaves XXᵀ singular along the constant vector, in which y has no part. A usual
        # row's squared norm fills that gap, and also shows up rows that differ only by round-off.
        self.gram = self.x @ self.x.T
        usual = np.square(rows.pool.features.least_deviations / self.scales).sum()
        self.gram += max(self.gram.diagonal().mean(), usual) / n

    def solve(self, ridge: float) -> _Coefficients | None:
        """Solve for the dual coefficients. Return None if XXᵀ + ζI is too near singular."""
        factor = RowFactor.of(self.gram.copy(), ridge)
        if factor is None:
            return None
        duals = linalg.solve_cholesky(factor.lower, self.y)
        rounding = EPS * np.sqrt(factor.condition * factor.norm) * linalg.norm(duals)
        return _Coefficients(duals @ self.x / self.scales, self.scales, rounding)


def _squared_scales(rows: CentredRows, sums_of_squares: Array, n: int) -> Array:
    """Return D's diagonal, from each centred column's sum of squares. A constant one has 1."""
    if not rows.standardizes:
        return np.ones_like(sums_of_squares)
    return np.where(sums_of_squares > 0, sums_of_squares / n, 1)


class TableCholeskyRoute(RiskRoute):
    """The route for the first n of some `rows`, at a few λ ≥ 0. It gives the variance as 0."""

    def __init__(self, rows: CentredRows, n: int) -> None:
        self.rows = rows
        self.n = n
        self.pool = rows.pool
        self._fits: dict[float, tuple[Array, float] | None] = {}

    @cached_property
    def _tested(self) -> np.ndarray:
        return self.pool.tested(self.rows.untested(self.n))

    @cached_property
    def test_rows(self) -> LabelledRows:
        """The real test rows, for reading classes from predictions."""
        return LabelledRows(self.pool.population, self._tested, self.rows.mean_label(self.n))

    def risk(self, filters: Filters) -> Terms:
        found = Terms.unknown((1, len(filters)), has_cross=False)
        for k, _, bias in self._accurate_fits(filters):
            found[0, k] = Terms(np.array(bias), np.zeros(()))
        return found

    def predictions(self, filters: Filters) -> Array:
        found = np.full((len(self.pool.all_labels), len(filters), len(self._tested)), np.nan)
        for k, fitted, _ in self._accurate_fits(filters):
            found[:, k] = fitted + self.rows.mean_label(self.n)[:, None]
        return found

    def _accurate_fits(self, filters: Filters) -> Iterator[tuple[int, Array, float]]:
        """Yield each point that this route can solve, with what `_fit` returns there."""
        for k in np.flatnonzero(filters.is_nonnegative_ridge).tolist():
            ridge = float(filters.ridge[k])
            if ridge not in self._fits:
                self._fits[ridge] = self._fit(ridge)
            if fit := self._fits[ridge]:
                yield k, *fit

    @cached_property
    def _training_labels(self) -> tuple[Array, Array]:
        """The labels' means, (outputs, 1), and the centred labels, (outputs, n)."""
        y = self.pool.all_labels.take(self.rows.rows[: self.n], axis=1)
        means = y.mean(axis=1, keepdims=True)
        return means, y - means

    @cached_property
    def _system(self) -> _TallSystem | _WideSystem:
        _, y = self._training_labels
        system = _TallSystem if self.rows.is_tall(self.n) else _WideSystem
        return system(self.rows, self.n, y)

    def _fit(self, ridge: float) -> tuple[Array, float] | None:
        """Return the test predictions less the mean label, (outputs, tests), and the test error.

        Return None if they may be inaccurate.
        """
        beta = self._system.solve(ridge)
        if beta is None:
            return None
        features = self.pool.features
        centre = self.rows.origin + self._system.means
        at_every_row = Metric(features.root).residuals(beta.values) @ features.population.scores.T
        fitted = at_every_row.take(self._tested, axis=1) - (beta.values @ centre)[:, None]

        mean_label, _ = self._training_labels
        labels = self.pool.all_labels.take(self._tested, axis=1)
        tests = len(self._tested)
        error = linalg.norm(labels - mean_label - fitted) / tests**0.5

        # The test rows may hold all of the table's spread, and be centred far from their own mean.
        spreads = features.table_deviations * (features.population.size / tests) ** 0.5
        spreads = spreads + np.abs(centre)
        rounding = beta.rounding * linalg.norm(spreads / beta.units)
        rounding += features.round_off * linalg.norm(beta.values * spreads)
        rounding += EPS * linalg.norm(labels) / tests**0.5
        bias = float(np.square(error))
        is_accurate = 2 * rounding < DECOMPOSITION_TRUSTED * error and LEAST_ENTRY < bias < np.inf
        return (fitted, bias) if is_accurate else None
