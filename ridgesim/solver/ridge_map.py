"""Ridge at one penalty on a training set that is written out, by one Cholesky factorisation.

The fit is a linear map of the targets, β̂ = y·M, where with ζ = nλ

    M = (XXᵀ + ζI)⁻¹X = X(XᵀX + ζI)⁻¹

A decomposition would serve every λ, but it takes ten times as long as this factorisation.

Each solve is exact for a matrix that is off by about EPS times its norm. The bounds on the errors
follow from that, and a point whose bound is too large is left to the decompositions.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ridgesim.model.terms import Terms
from ridgesim.numerics import linalg
from ridgesim.numerics.floats import EPS, TINY, Array
from ridgesim.sampler.training_set import TrainingSet
from ridgesim.solver.decomposition import DECOMPOSITION_TRUSTED
from ridgesim.solver.filters import Filters
from ridgesim.solver.route import RiskRoute

MOST_ROWS_A_COLUMN = 2
"""With more, forming M takes longer than decomposing XᵀX."""
LEAST_ENTRY = TINY / EPS
"""A smaller entry of a Gram matrix may have lost digits to underflow."""


class RidgeMap(NamedTuple):
    """M, (rows, columns), and the `errors` β − β̂ of the fit without noise, (outputs, columns).

    Once tested, rounding has moved M by a norm of at most `matrix_rounding`, and the errors by
    at most `errors_rounding`.
    """

    matrix: Array
    matrix_rounding: float
    errors: Array
    errors_rounding: float


class MeasuredFit(NamedTuple):
    """One fit's test residuals, and the `risk` that they add up to.

    `missed` is that from the signal, (outputs, tests). `fitted` is the fit to the noise: to ε as
    (outputs, tests) if that is sampled, and otherwise to each row's unit noise, as (rows, tests).
    """

    missed: Array
    fitted: Array
    risk: Terms


class MapRoute(RiskRoute):
    """The quickest route to the risk at a single λ ≥ 0."""

    def __init__(self, data: TrainingSet) -> None:
        self.data = data

    @staticmethod
    def serves(data: TrainingSet) -> bool:
        """Leave out real rows, whose round-off only a decomposition can tell from their rank."""
        rows, columns = data.x.shape
        is_drawn = data.round_off is None and data.metric.rows is None and not data.intercepts
        return is_drawn and 0 < rows <= MOST_ROWS_A_COLUMN * columns

    def risk(self, filters: Filters) -> Terms:
        fit = self.tested(filters)
        return unknown_risk(self.data.noise is not None) if fit is None else fit.risk

    def tested(self, filters: Filters) -> MeasuredFit | None:
        """Return the fit at the one point, or None unless it is ridge and is accurate."""
        found = self._map(filters)
        if found is None:
            return None
        data = self.data
        metric = data.metric
        missed = metric.residuals(found.errors)
        if metric.offset is not None:
            missed += metric.offset
        bias, bias_rounding = self._bias(found, missed)

        if data.noise is None:
            fitted = metric.residuals(found.matrix)
            squares = np.vdot(fitted, fitted)
            fitted_rounding = found.matrix_rounding
            risk = Terms(_cell(bias), _cell(len(missed) * squares))
        else:
            fitted = metric.residuals(data.noise @ found.matrix)
            squares = np.vdot(fitted, fitted)
            fitted_rounding = found.matrix_rounding * linalg.norm(data.noise)
            risk = Terms(_cell(bias), _cell(squares), _cell(-2 * np.vdot(missed, fitted)))

        is_accurate = bias_rounding <= DECOMPOSITION_TRUSTED * bias < np.inf
        is_accurate &= 2 * fitted_rounding < DECOMPOSITION_TRUSTED * np.sqrt(squares) < np.inf
        return MeasuredFit(missed, fitted, risk) if is_accurate else None

    def _bias(self, found: RidgeMap, missed: Array) -> tuple[float, float]:
        """Return the bias, and a bound on its rounding error."""
        metric = self.data.metric
        size = linalg.norm(missed)
        rounding = found.errors_rounding
        if metric.offset is not None:
            rounding += EPS * linalg.norm(metric.offset)
        return np.square(size) + metric.floor, rounding * (2 * size + rounding)

    def _map(self, filters: Filters) -> RidgeMap | None:
        [ridge] = filters.ridge
        if not filters.is_ridge[0] or ridge < 0:
            return None
        rows, columns = self.data.x.shape
        return _wide_map(self.data, ridge) if rows < columns else _tall_map(self.data, ridge)


class RandomSignsMapRoute(MapRoute):
    """The same for the mean over random signs of `beta`, with a wide X and a diagonal metric.

    With the test deviations w, coordinate j alone has the bias βⱼ²·‖w∘(eⱼ − xⱼᵀM)‖². The sum of
    these needs only n×n products, but its three terms cancel where the bias is small.
    """

    def __init__(self, data: TrainingSet, beta: Array) -> None:
        super().__init__(replace(data, beta=np.zeros((1, len(beta)))))
        self.beta = beta

    @staticmethod
    def serves(data: TrainingSet) -> bool:
        rows, columns = data.x.shape
        is_plain = data.noise is None and data.unexplained is None and data.metric.offset is None
        return MapRoute.serves(data) and is_plain and rows < columns and data.metric.root.ndim == 1

    def _bias(self, found: RidgeMap, missed: Array) -> tuple[float, float]:
        x = self.data.x
        root = self.data.metric.root
        powers = np.square(root * self.beta)
        tested = found.matrix * root
        responses = x * self.beta
        of_tests = tested @ tested.T
        of_responses = responses @ responses.T

        learned = powers @ np.einsum("ij,ij->j", x, found.matrix)
        bias = powers.sum() - 2 * learned + np.vdot(of_tests, of_responses)
        cancelled = powers.sum() + of_tests.trace() * of_responses.trace()

        # Coordinate j has the dual coefficients βⱼMⱼ, and M is exact for a slightly moved XXᵀ.
        duals = linalg.norm(found.matrix * self.beta)
        moved = EPS * np.vdot(x, x) * duals * linalg.norm(tested)
        rounding = EPS * cancelled + moved * (2 * np.sqrt(np.abs(bias)) + moved)
        return bias + self.data.metric.floor, rounding


def unknown_risk(is_sampled: bool) -> Terms:
    """Return the risk of one point that is left to another route."""
    return Terms(_cell(np.nan), _cell(np.nan), _cell(np.nan) if is_sampled else None)


def _cell(value: float | np.floating) -> Array:
    return np.full((1, 1), value)


def _wide_map(data: TrainingSet, ridge: float) -> RidgeMap | None:
    """Solve with K = XXᵀ + ζI, for one column of X at a time."""
    x = data.x
    gram = x @ x.T
    gram[np.diag_indices_from(gram)] += ridge
    factor, norm, condition = linalg.conditioned_cholesky(gram)
    if not (EPS * condition < DECOMPOSITION_TRUSTED and norm / condition > LEAST_ENTRY):
        return None
    matrix = linalg.solve_cholesky(factor, x.T).T

    y = data.beta @ x.T
    size_of_y = linalg.norm(data.beta * _lengths(x))
    if data.unexplained is not None:
        y += data.unexplained
    duals = linalg.solve_cholesky(factor, y)

    deviations = _test_deviations(data)
    size_of_map = linalg.norm(_lengths(matrix) * deviations)
    moved_y = size_of_y + norm * linalg.norm(duals)
    errors_rounding = EPS * (moved_y * size_of_map + linalg.norm(data.beta * deviations))
    return RidgeMap(matrix, EPS * condition * size_of_map, data.beta - y @ matrix, errors_rounding)


def _tall_map(data: TrainingSet, ridge: float) -> RidgeMap | None:
    """Solve with A = XᵀX + ζI, in units that give it a diagonal of ones.

    The errors are (ζβ − unexplained·X)·A⁻¹, in which nothing cancels.
    """
    x = data.x
    gram = x.T @ x
    gram[np.diag_indices_from(gram)] += ridge
    if not gram.diagonal().min() > LEAST_ENTRY:
        return None
    units = np.sqrt(gram.diagonal())
    factor, _, condition = linalg.conditioned_cholesky(gram / units / units[:, None])
    if not EPS * condition < DECOMPOSITION_TRUSTED:
        return None
    matrix = linalg.solve_cholesky(factor, x / units)

    errors = linalg.solve_cholesky(factor, ridge * data.beta / units)
    size_of_errors = linalg.norm(errors)
    if data.unexplained is not None:
        errors -= data.unexplained @ matrix
        size_of_errors += linalg.norm(data.unexplained) * linalg.norm(matrix)

    rounding = EPS * condition * linalg.norm(_test_deviations(data) / units)
    return RidgeMap(
        matrix / units, rounding * linalg.norm(matrix), errors / units, rounding * size_of_errors
    )


def _test_deviations(data: TrainingSet) -> Array:
    """Return the root of the risk of a unit error in each coefficient, (columns,)."""
    root = data.metric.root
    return np.abs(root) if root.ndim == 1 else _lengths(root)


def _lengths(matrix: Array) -> Array:
    """Return the columns' norms in one pass, and overstate any that would underflow."""
    return np.sqrt(np.einsum("ij,ij->j", matrix, matrix) + TINY)
