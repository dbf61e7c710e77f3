"""Ridge at one penalty on a training set that is written out, by one Cholesky factorisation.

The fit is a linear map of the targets, β̂ = y·M, where with ζ = nλ

    M = (XXᵀ + ζI)⁻¹X = X(XᵀX + ζI)⁻¹

A decomposition would serve every λ, but it takes ten times as long as this factorisation.

Each solve is exact for a matrix that is off by about EPS times its norm. The bounds on the errors
follow from that, and a point whose bound is too large is left to the decompositions.
"""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from ridgesim.model.terms import Terms
from ridgesim.numerics import linalg
from ridgesim.numerics.floats import EPS, TINY, Array, Indices
from ridgesim.sampler.training_set import TrainingSet
from ridgesim.solver.decomposition import DECOMPOSITION_TRUSTED
from ridgesim.solver.filters import Filters
from ridgesim.solver.route import RiskRoute

MOST_ROWS_A_COLUMN = 2
"""With more, forming M takes longer than decomposing XᵀX."""
LEAST_ENTRY = TINY / EPS
"""A smaller entry of a Gram matrix may have lost digits to underflow."""

Number = float | np.floating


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
        ridge = single_ridge(filters)
        found = None if ridge is None else self._at_ridge(ridge)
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
            risk = one_point(bias, len(missed) * squares)
        else:
            fitted = metric.residuals(data.noise @ found.matrix)
            squares = np.vdot(fitted, fitted)
            fitted_rounding = found.matrix_rounding * linalg.norm(data.noise)
            risk = one_point(bias, squares, -2 * np.vdot(missed, fitted))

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

    def _at_ridge(self, ridge: float) -> RidgeMap | None:
        rows, columns = self.data.x.shape
        return _wide_map(self.data, ridge) if rows < columns else _tall_map(self.data, ridge)


class SubsampleMapRoute(MapRoute):
    """The same for the mean of the fits on some `subsamples` of the rows, each of them wide.

    Each member's K is a block of the one XXᵀ + ζI. The mean fit is M = AX, where A is the mean of
    those blocks' inverses. So X is multiplied only twice, however many members there are.
    """

    def __init__(self, data: TrainingSet, subsamples: list[Indices]) -> None:
        super().__init__(data)
        self.subsamples = subsamples

    @staticmethod
    def repays(data: TrainingSet, subsamples: list[Indices]) -> bool:
        """Tell whether the members are wide, and their blocks have more entries than XXᵀ."""
        rows, columns = data.x.shape
        size = len(subsamples[0])
        return size < columns and len(subsamples) * size**2 > rows**2

    def risk(self, filters: Filters) -> Terms:
        """Give each member the penalty mλ, for its m rows."""
        return super().risk(replace(filters, n=len(self.subsamples[0])))

    def _at_ridge(self, ridge: float) -> RidgeMap | None:
        """Add up the members' inverses and dual coefficients, each in its own rows' places."""
        x = self.data.x
        gram = x @ x.T
        y = self.data.noiseless_targets(self.data.beta)
        inverses = np.zeros_like(gram)
        duals = np.zeros_like(y)
        condition = 0.0
        moved_y = 0.0
        for rows in self.subsamples:
            factor = RowFactor.of(gram.take(rows, axis=0).take(rows, axis=1), ridge)
            if factor is None:
                return None
            own_duals = linalg.solve_cholesky(factor.lower, y[:, rows])
            duals[:, rows] += own_duals
            block = np.add.outer(len(x) * rows, rows).ravel()  # Flat indices are the quickest.
            inverse = linalg.inverse_from_cholesky(factor.lower)
            np.add.at(inverses.reshape(-1), block, inverse.ravel())
            condition = max(condition, factor.condition)
            moved_y = max(moved_y, factor.norm * linalg.norm(own_duals))

        # A member's own map is at most about √K times as large as the mean of the K maps.
        members = len(self.subsamples)
        matrix = inverses @ x
        matrix /= members
        errors = self.data.beta - duals @ x / members
        return _bounded(self.data, matrix, errors, members**0.5 * condition, members**0.5 * moved_y)


class RowFactor(NamedTuple):
    """The `lower` Cholesky factor of K = XXᵀ + ζI, with K's `norm` and `condition` number."""

    lower: Array
    norm: float
    condition: float

    @classmethod
    def of(cls, gram: Array, ridge: float) -> Self | None:
        """Add ζ to XXᵀ in place, and factorise it. Return None if too few digits would be left."""
        linalg.diagonal(gram)[...] += ridge
        lower, norm, condition = linalg.conditioned_cholesky(gram)
        if EPS * condition < DECOMPOSITION_TRUSTED and norm / condition > LEAST_ENTRY:
            return cls(lower, norm, condition)
        return None


def single_ridge(filters: Filters) -> float | None:
    """Return ζ at the one point, or None unless its estimator is ridge and ζ ≥ 0."""
    [ridge] = filters.ridge
    return float(ridge) if filters.is_nonnegative_ridge[0] else None


def one_point(signal: Number, noise: Number, cross: Number | None = None) -> Terms:
    """Return the risk of one trial at one point, whose terms have the shape (1, 1)."""
    terms = Terms(np.array(signal), np.array(noise), None if cross is None else np.array(cross))
    return terms.apply(np.atleast_2d)


def unknown_risk(is_sampled: bool) -> Terms:
    """Return the risk of one point that is left to another route."""
    return Terms.unknown((1, 1), has_cross=is_sampled)


def _wide_map(data: TrainingSet, ridge: float) -> RidgeMap | None:
    """Solve with K = XXᵀ + ζI, for one column of X at a time."""
    x = data.x
    factor = RowFactor.of(x @ x.T, ridge)
    if factor is None:
        return None
    matrix = linalg.solve_cholesky(factor.lower, x.T).T
    y = data.noiseless_targets(data.beta)
    duals = linalg.solve_cholesky(factor.lower, y)
    moved_y = factor.norm * linalg.norm(duals)
    return _bounded(data, matrix, data.beta - y @ matrix, factor.condition, moved_y)


def _bounded(
    data: TrainingSet, matrix: Array, errors: Array, condition: float, moved_y: float
) -> RidgeMap:
    """Add the bounds on rounding to a wide map.

    Rounding in K has the same effect as moving y by `moved_y` machine epsilons.
    """
    deviations = _test_deviations(data)
    size_of_y = linalg.norm(data.beta * linalg.column_norms(data.x))
    size_of_map = linalg.norm(linalg.column_norms(matrix) * deviations)
    size_of_signal = linalg.norm(data.beta * deviations)
    errors_rounding = EPS * ((size_of_y + moved_y) * size_of_map + size_of_signal)
    return RidgeMap(matrix, EPS * condition * size_of_map, errors, errors_rounding)


def _tall_map(data: TrainingSet, ridge: float) -> RidgeMap | None:
    """Solve with A = XᵀX + ζI, in units that give it a diagonal of ones.

    The errors are (ζβ − unexplained·X)·A⁻¹, in which nothing cancels.
    """
    x = data.x
    gram = x.T @ x
    linalg.diagonal(gram)[...] += ridge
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
    return np.abs(root) if root.ndim == 1 else linalg.column_norms(root)
