"""Ridge on any design: slower than the other routes, but accurate on singular and steep ones.

`RowSpace` gives X = Q·F·Eᵀ, where Q and E have orthonormal columns and F is r×r and invertible.
Every later step is triangular, and keeps each coordinate's digits at its own scale.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from ridgesim.errors import InputError
from ridgesim.model.terms import Terms
from ridgesim.numerics import linalg
from ridgesim.numerics.floats import EPS, HUGE, TINY, Array
from ridgesim.numerics.row_space import RowSpace
from ridgesim.sampler.training_set import Metric, TrainingSet
from ridgesim.solver.filters import Filters
from ridgesim.solver.route import RiskRoute

QR_NOISE = 1e-13
"""What rounding leaves of a dependent unit column after QR, in a design of few rows."""
QR_NOISE_A_ROW = 4 * EPS
"""With many rows it grows by this much for each."""
AMBIGUOUS_PIVOT = 1e-9
"""Below this and above the noise, float64 entries do not determine the ridgeless risk to 1e-7."""
SAFE_PENALTY = 1e-6
"""From this √(nλ) over X's largest column, the penalty hides an ambiguous pivot."""
FEW_DIRECTIONS = 200
NOISE_BLOCKS = 16
"""With more than a few directions, those of ε are taken in so many blocks, to save memory."""


class Pivoted:
    """The factors of one training set, which serve every penalty."""

    def __init__(self, data: TrainingSet) -> None:
        self.data = data
        column_sizes = linalg.column_norms(data.x)
        noise = max(QR_NOISE, QR_NOISE_A_ROW * len(data.x))
        if data.round_off:
            column_sizes = np.maximum(column_sizes, data.round_off.deviations)
            noise = max(noise, data.round_off.share)

        self.space = RowSpace(data.x, column_sizes, noise)
        self._largest_column = column_sizes.max()

    def is_determined(self, ridge: Array | float) -> np.ndarray:
        """Tell at which ζ the entries of X have enough digits to decide the risk.

        Real test rows share their training rows' near dependencies, so those do no harm.
        """
        return np.logical_or(self.data.round_off is not None, self.is_determined_everywhere(ridge))

    def is_determined_everywhere(self, ridge: Array | float) -> np.ndarray:
        """Tell at which ζ they decide the fit even at a row that breaks a near dependency."""
        is_hidden = np.sqrt(np.maximum(ridge, 0)) >= SAFE_PENALTY * self._largest_column
        return np.logical_or(self.space.least_pivot >= AMBIGUOUS_PIVOT, is_hidden)

    @cached_property
    def left(self) -> Array:
        """Q, as (rows, r)."""
        basis_columns = self.space.order[: self.space.rank]
        q, r = np.linalg.qr(self.data.x[:, basis_columns])
        return q * (np.sign(self.space.pivots) * np.sign(r.diagonal()))

    def test_residuals(self, ridge: float) -> tuple[Array, Array]:
        """Return the test residuals at ζ that come from the signal, and from the noise at τ = 1.

        Each is (outputs, tests). If ε is not sampled, the second is some other array whose rows
        have the norm that those residuals have in mean square.
        """
        data = self.data
        metric = data.metric
        reordered = Metric(metric.root[..., self.space.order])
        normal_equations = _NormalEquations(self.space, ridge)

        def predictions(y: Array) -> Array:
            right_sides = self.space.factor.T @ (y @ self.left).T
            return reordered.residuals(normal_equations.solve(right_sides).T)

        beta = data.beta.T[self.space.order]  # (columns, outputs)
        of_signal = reordered.residuals(normal_equations.missed(beta).T)
        if metric.offset is not None:
            of_signal += metric.offset
        if data.unexplained is not None:
            of_signal -= predictions(data.unexplained)

        if data.noise is not None:
            of_noise = -predictions(data.noise)
            if metric.constant is not None:
                of_noise -= np.outer(data.noise.mean(axis=1), metric.constant)
            return of_signal, of_noise

        count = NOISE_BLOCKS if self.space.rank > FEW_DIRECTIONS else 1
        blocks = np.array_split(self.space.factor.T, count, axis=1)
        sizes = [linalg.norm(reordered.residuals(normal_equations.solve(b).T)) for b in blocks]
        if metric.constant is not None:
            sizes.append(linalg.norm(metric.constant) / len(data.x) ** 0.5)
        return of_signal, np.tile(sizes, (len(of_signal), 1))

    def risk(self, ridge: float) -> Terms:
        """Return the risk at one ζ, which must be determined."""
        of_signal, of_noise = self.test_residuals(ridge)
        bias = _squared_norm(of_signal) + self.data.metric.floor
        cross = None if self.data.noise is None else 2 * np.vdot(of_signal, of_noise)
        return Terms(bias, _squared_norm(of_noise), cross)


class _NormalEquations:
    """(FᵀF + ζI)·a = right side, in the coordinates E of X's row space."""

    def __init__(self, space: RowSpace, ridge: float) -> None:
        self.space = space
        self.root_of_ridge = ridge**0.5
        self.triangle = (
            linalg.ridge_triangle(space.factor, self.root_of_ridge) if space.rank else None
        )

    def solve(self, right_sides: Array, scale: float = 1) -> Array:
        """Return scale²·E·a for each column: (r, count) → (columns, count).

        The scale is applied between the two triangular solves, so that neither overflows.
        """
        if self.triangle is None:
            return np.zeros((len(self.space.order), right_sides.shape[1]))
        half = scale * linalg.solve_upper(self.triangle, right_sides, transposed=True)
        return self.space.lift(scale * linalg.solve_upper(self.triangle, half))

    def missed(self, beta: Array) -> Array:
        """Return β − β̂ without noise: what is outside the row space, and what ζ shrinks away."""
        if self.triangle is None:
            return beta
        shrunk = self.solve(self.space.coordinates(beta), scale=self.root_of_ridge)
        return self.space.outside(beta) + shrunk


def _squared_norm(array: Array) -> Array:
    norm = linalg.norm(array)
    if norm and not TINY**0.5 < norm < HUGE**0.5:
        raise InputError("the risk is outside the range of float64: change λ, or rescale")
    return np.array(norm**2)


class TriangularRoute(RiskRoute):
    """The careful route for ridge at λ ≥ 0."""

    def __init__(self, factors: Callable[[], Pivoted]) -> None:
        self.factors = factors

    def risk(self, filters: Filters) -> Terms:
        factors = self.factors()
        found = Terms.unknown((1, len(filters)), has_cross=factors.data.noise is not None)
        for k in np.flatnonzero(factors.is_determined(filters.ridge)).tolist():
            found[0, k] = factors.risk(filters.ridge[k])
        return found
