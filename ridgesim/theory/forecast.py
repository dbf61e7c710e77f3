"""The test error that ridge would have on more rows than the N that a user holds.

The held-out formula has a meaning past n = N, but at n = N it reduces to GCV, which treats all rows
as alike, and on real rows it is up to 28% too low. So it is anchored to the exact leave-one-out
error. Let the whole table be fitted with the penalty Nν, let df₁ and df₂ be its degrees of freedom
there, each with 1 added for an intercept, and let eᵢ be row i's squared leave-one-out error. Then

    D = (N·df₂ − df₁²)/(N − 2df₁ + df₂)        which estimates the population's own df₂
    λ = ν·(1 − df₁/n)/(1 − df₁/N)
    B = mean(e)·(1 − D/N)/(1 − D/n)            V = τ²·D/(n − D) for each output

N rows say nothing about a λ that is too small for them, so there is a least ν. Repeated rows
need care: each leaves a direction that no ν fits, which D takes for a sign that the population has
few dimensions. Where all other rows are nearly interpolated, one such pair can halve the forecast.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple, NoReturn

import numpy as np
import scipy

from ridgesim.common.values import show
from ridgesim.errors import InputError
from ridgesim.model.data import Data
from ridgesim.model.population import Population
from ridgesim.model.terms import Terms
from ridgesim.numerics import linalg
from ridgesim.numerics.floats import TINY, Array, Indices
from ridgesim.numerics.measure import Measure
from ridgesim.numerics.search import bisect_log, global_minimum
from ridgesim.theory import refit
from ridgesim.theory.risk import ABOVE_RESOLUTION, Prediction, Traces

LARGEST_SHARE = 0.5
"""D may be at most this share of N. Past it, the forecast and its standard error both collapse."""
REPEAT_RESIDUAL = 0.4
"""Two rows that are fitted as one have 1 − Hᵢᵢ ≥ 1/2. A row may be a repeat from this value on."""
STANDS_OUT = 2
"""It is taken for one if its 1 − Hᵢᵢ is also so many times the mean."""
REPEATS_SHARE = 0.1
"""Such rows may make up this share of ‖I − H‖². They lower the forecast by about as much."""
PAST_SPECTRUM = 1e8
"""So far from every eigenvalue, a function of ν has eight digits of its limit."""
LOG_STEP = 0.25
"""The leave-one-out errors are found at steps of this in log ν, and then interpolated."""
SPLINE_DEGREE = 7
"""The errors have their poles at negative ν, so such a spline in log ν has about nine digits."""
FULL_LEVERAGE = 1e-13
"""A row's leverage is 1 if it is within this of 1, which is the rounding of the eigenvectors."""
LEAST_DIAGONAL = 1e-6
"""1 − Hᵢᵢ is a difference from 1, so below this it has fewer than nine digits."""
LOST_DIAGONAL = 1e-8
"""Below this, the scores' rounding leaves a row's error fewer than seven digits."""
OUTLYING = 0.05
"""A row is outlying if its 1 − Hᵢᵢ falls below this share of the mean."""
SAME_PENALTY = 1e-9
"""A λ within this share of the least that can be answered is that one."""
BLOCK_ENTRIES = 2**20
"""Rows and penalties are taken in blocks of about so many numbers."""


@dataclass(frozen=True)
class Forecast(Prediction):
    """The forecast at some points. `lam_star` is ν, `slack` is n − D, and `error` is the bias's.

    `df1` and `df2` are sums over the spectrum at ν, as in any prediction: they count no intercept.
    """

    unfitted: Array
    error: Array

    @property
    def unfitted_share(self) -> Array:
        return self.unfitted

    @property
    def squared_norm(self) -> Terms:
        """Return NaN, as ‖β̂‖² has no formula on held-out rows."""
        return self.test_error.apply(lambda term: np.full_like(term, np.nan))


class _Freedom(NamedTuple):
    """N − df₁, and D, at each ν."""

    unfitted: Array
    population_df2: Array


class Forecaster:
    """The forecasts from one table or kernel and its labels. It keeps nothing of size N×N."""

    def __init__(self, population: Population, b: Array, residuals: Array, intercepts: int) -> None:
        """The labels are scores·b + residuals, with the shapes (rank, outputs) and (N, outputs)."""
        self.size = population.size
        self.outputs = b.shape[1]
        self.eigenvalues = population.levels.values
        self.nullity = self.size - intercepts - len(self.eigenvalues)
        no_signal = Measure(np.empty(0), np.empty(0))
        self._traces = Traces(Measure(self.eigenvalues, self.eigenvalues), no_signal)

        scores = population.scores
        labels = scores @ b + residuals
        unreached = 1 - (intercepts + np.vecdot(scores, scores)) / self.size  # 1 − Hᵢᵢ at ν = 0.
        has_full_leverage = (unreached < FULL_LEVERAGE) | (self.nullity <= 0)
        # Such a row may only be a far outlier. A table's is then refitted, but a kernel's is not.
        is_singular_kernel = self.nullity > 0 and not isinstance(population, Data)
        if not is_singular_kernel:
            unreached[has_full_leverage] = 0
            residuals = np.where(has_full_leverage[:, None], 0, residuals)

        self._highest = self.eigenvalues[0] * PAST_SPECTRUM
        lowest = self.eigenvalues[-1] / PAST_SPECTRUM * unreached[~has_full_leverage].min(initial=1)
        within_limits = self._within_limits(max(lowest, ABOVE_RESOLUTION * population.resolution))
        reaches_zero = within_limits == lowest and not has_full_leverage.any()
        self.least_nu = 0.0 if reaches_zero else within_limits

        steps = int(np.log(self._highest / within_limits) / LOG_STEP) + SPLINE_DEGREE + 1
        self._grid = np.geomspace(within_limits, self._highest, steps)
        is_unsound = self._share_of_repeats(scores, unreached) > REPEATS_SHARE
        if is_singular_kernel:
            is_unsound |= self._loses_a_row(scores, unreached)
        if is_unsound.any():
            self._grid = self._grid[np.flatnonzero(is_unsound)[-1] + 1 :]
            self.least_nu = float(self._grid[0])
        self._errors = self._left_out_errors(population, labels, b, residuals, unreached)

    def least_penalty(self, n: Array) -> Array:
        """Return the least λ that can be answered at each n."""
        return self._penalty(np.full_like(n, self.least_nu), n)

    def stops_at_limit(self, n: Array, lam: Array) -> np.ndarray:
        """Mark the λ that are the least that can be answered, where that is above 0."""
        return (lam > 0) & (lam <= self.least_penalty(n) * (1 + SAME_PENALTY))

    def best_penalty(self, n: float, tau: float) -> float:
        """Return the λ with the least forecast risk, among those that can be answered."""

        def risk(nu: Array) -> Array:
            total, _ = self._errors.at(nu)
            bias, variance = self._bias_and_variance(total, self._freedom(nu).population_df2, n)
            return bias + tau**2 * variance

        best = global_minimum(risk, np.union1d(self.least_nu, self._grid))
        return float(self._penalty(np.array([best]), np.array([n]))[0])

    def predict(self, n: Array, lam: Array) -> Forecast:
        """Forecast at each (n[k], lam[k]), and refuse a λ that the rows cannot speak for."""
        least = self.least_penalty(n)
        is_too_small = lam < least * (1 - SAME_PENALTY)
        if is_too_small.any():
            k = np.where(is_too_small, least, -1).argmax()
            raise InputError(
                f"{self.size:,} rows cannot forecast the error at n = {show(n[k])} with "
                f"λ = {lam[k]:g}: the least λ that they can speak for there is "
                f"{_rounded_up(least[k]):g}. Raise λ, or keep n below {self.size:,}",
                "lambda",
            )

        # ν lies between λ·(1 − df₁/N) and λ.
        low = np.maximum(self.least_nu, lam * self.nullity / self.size)
        nu = bisect_log(lambda nu: self._penalty(nu, n) < lam, low, np.maximum(lam, low))
        return self._at(nu, n, lam)

    def _at(self, nu: Array, n: Array, lam: Array) -> Forecast:
        """Return the forecast at each (nu[k], n[k]), which stands for the penalty lam[k]."""
        unfitted, population_df2 = self._freedom(nu)
        total, squared_shares = self._errors.at(nu)
        relative_variance = self.size * squared_shares - 1  # var(e)/mean(e)²
        bias, variance = self._bias_and_variance(total, population_df2, n)
        return Forecast(
            n=n,
            lam=lam,
            lam_star=nu,
            df1=self._traces.moment(nu, 1, 0),
            df2=self._traces.moment(nu, 2, 0),
            slack=n - population_df2,
            variance=variance,
            bias=bias,
            traces=_no_traces,
            outputs=self.outputs,
            unfitted=(n - self.size + unfitted) / n,
            error=bias * np.sqrt(relative_variance.clip(min=0) / (self.size - 1)),
        )

    def _bias_and_variance(
        self, total: Array, population_df2: Array, n: Array | float
    ) -> tuple[Array, Array]:
        """Carry Σe, the `total` of the leave-one-out errors, to n rows. V is for τ = 1."""
        bias = total / self.size * (1 - population_df2 / self.size) / (1 - population_df2 / n)
        variance = self.outputs * population_df2 / (n - population_df2)
        return bias, variance

    def _penalty(self, nu: Array, n: Array) -> Array:
        """Return the λ at n rows that the whole table's ν stands for."""
        unfitted = self._freedom(nu).unfitted
        return nu * ((n - self.size + unfitted) / n) / (unfitted / self.size)

    def _freedom(self, nu: Array) -> _Freedom:
        """With q = ν/(σ + ν) along each direction of the N rows, D = N − (Σq)²/Σq²."""
        blocks = 1 + len(nu) * len(self.eigenvalues) // BLOCK_ENTRIES
        sums = []
        for some in np.array_split(nu, blocks):
            q = some[:, None] / (self.eigenvalues + some[:, None])
            sums.append([q.sum(axis=1), np.vecdot(q, q)])
        total, squares = np.hstack(sums) + self.nullity
        return _Freedom(total, np.maximum(self.size - total**2 / squares, 0))

    def _within_limits(self, nu: float) -> float:
        """Raise ν, if need be, to where D is at most its largest share of N."""

        def is_too_small(nu: Array) -> np.ndarray:
            return self._freedom(nu).population_df2 > LARGEST_SHARE * self.size

        low = np.array([nu])
        if not is_too_small(low):
            return nu
        return float(bisect_log(is_too_small, low, np.array([self._highest / 10]))[0])

    def _share_of_repeats(self, scores: Array, unreached: Array) -> Array:
        """Return the share of ‖I − H‖² = Σq² that lies in repeated rows, at each ν of the grid."""
        threshold = STANDS_OUT * self._freedom(self._grid).unfitted / self.size
        shares = np.zeros_like(threshold)
        may_stand_out = threshold < 1
        if not may_stand_out.any():
            return shares
        threshold = np.maximum(threshold[may_stand_out], REPEAT_RESIDUAL)
        q = self._unfitted_shares()[:, may_stand_out]
        total = np.square(q).sum(axis=0) + self.nullity

        for rows in self._blocks():
            weights = np.square(scores[rows]) / self.size
            is_repeat = weights @ q + unreached[rows, None] > threshold
            squared_norms = weights @ q**2 + unreached[rows, None]
            shares[may_stand_out] += (squared_norms * is_repeat).sum(axis=0) / total
        return shares

    def _unfitted_shares(self) -> Array:
        """Return q = ν/(σ + ν), as (rank, grid)."""
        return self._grid / (self.eigenvalues[:, None] + self._grid)

    def _blocks(self) -> list[slice]:
        """Cut the N rows into blocks."""
        step = max(1, BLOCK_ENTRIES // max(len(self.eigenvalues), len(self._grid)))
        return [slice(start, start + step) for start in range(0, self.size, step)]

    def _least_diagonal(self, scores: Array, unreached: Array) -> Array:
        """Return each row's 1 − Hᵢᵢ at the least ν of the grid."""
        q = self._unfitted_shares()[:, 0]
        along = [np.square(scores[rows]) @ q for rows in self._blocks()]
        return np.concatenate(along) / self.size + unreached

    def _loses_a_row(self, scores: Array, unreached: Array) -> np.ndarray:
        """Mark the ν of the grid at which some row's 1 − Hᵢᵢ has too few digits."""
        rows = self._least_diagonal(scores, unreached) < LOST_DIAGONAL
        along = np.square(scores[rows]) @ self._unfitted_shares() / self.size
        return np.any(along + unreached[rows, None] < LOST_DIAGONAL, axis=0)

    def _rows_to_refit(self, table: Data, diagonal: Array) -> Indices:
        """Find the rows whose 1 − Hᵢᵢ, the `diagonal`, has too few digits.

        Where least squares is sure to fit a row exactly, nothing cancels in it. It then has only
        the scores' rounding, which counts in proportion to the largest q.
        """
        rows = np.flatnonzero(diagonal < LEAST_DIAGONAL)
        if not len(rows):
            return rows
        is_fitted_exactly = (self.nullity <= 0) | refit.alone_in_a_column(table, rows)
        has_digits = diagonal[rows] > LOST_DIAGONAL * self._unfitted_shares()[-1, 0]
        return rows[~(is_fitted_exactly & has_digits)]

    def _left_out_errors(
        self, population: Population, labels: Array, b: Array, residuals: Array, unreached: Array
    ) -> "_LeftOutErrors":
        """Find every row's leave-one-out errors at each ν of the grid.

        Leaving out row i turns its residual ((I − H)y)ᵢ into that over 1 − Hᵢᵢ.
        """
        scores = population.scores
        q = self._unfitted_shares()
        unit = np.hypot(linalg.norm(b), linalg.norm(residuals) / self.size**0.5) or 1.0

        def errors(rows: Indices) -> Iterator[Array]:
            """Yield those of each output in the `unit`, as (rows, grid)."""
            some = scores[rows]
            diagonal = np.square(some) @ q / self.size + unreached[rows, None]
            for inside, residual in zip(b.T, residuals[rows].T, strict=True):
                yield ((some * inside) @ q + residual[:, None]) / unit / diagonal

        diagonal = self._least_diagonal(scores, unreached)
        is_outlying = diagonal < OUTLYING * diagonal.mean()
        is_refitted = np.zeros_like(is_outlying)
        of_outliers = []  # Each is (rows, outputs, grid).
        if isinstance(population, Data):
            is_refitted[self._rows_to_refit(population, diagonal)] = True
            for row in np.flatnonzero(is_refitted).tolist():
                refitted = refit.errors_by_refitting(population, labels, row, self._grid)
                of_outliers.append(refitted[None] / unit)
        of_outliers.append(np.stack(list(errors(np.flatnonzero(is_outlying & ~is_refitted))), 1))

        sums = np.zeros((2, len(self._grid)))
        usual = np.flatnonzero(~is_outlying & ~is_refitted)
        for block in self._blocks():
            squares = reduce(np.add, map(np.square, errors(usual[block])))
            sums += [squares.sum(axis=0), np.square(squares).sum(axis=0)]
        return _LeftOutErrors(self._grid, sums, np.concatenate(of_outliers), unit)


class _LeftOutErrors:
    """The squared leave-one-out errors e, interpolated in log ν.

    Most rows enter by the logarithm of their sum. An outlying row may make up nearly all of the
    sum at one ν, and have no error at the next, so its errors are interpolated with their signs.
    """

    def __init__(self, grid: Array, sums: Array, of_outliers: Array, unit: float) -> None:
        """Take the other rows' Σe and Σe², (2, grid), and the errors (outliers, outputs, grid)."""
        self._grid = grid
        self._unit = unit
        total = np.maximum(sums[0], TINY**0.5)  # Labels that are all alike leave no error.
        signed = of_outliers.reshape(-1, len(grid))
        values = np.vstack([np.log(total), sums[1] / total**2, signed])
        self._outliers_shape = of_outliers.shape[:2]
        self._spline = scipy.interpolate.make_interp_spline(np.log(grid), values.T, SPLINE_DEGREE)

    def at(self, nu: Array) -> tuple[Array, Array]:
        """Return Σe, and Σe²/(Σe)², at each ν."""
        values = self._spline(np.log(nu.clip(self._grid[0], self._grid[-1]))).T
        of_others = np.exp(values[0])
        of_outliers = np.square(values[2:]).reshape(*self._outliers_shape, len(nu)).sum(axis=1)
        total = of_others + of_outliers.sum(axis=0)
        shares = values[1] * (of_others / total) ** 2 + np.square(of_outliers / total).sum(axis=0)
        return total * self._unit * self._unit, shares


def _no_traces() -> NoReturn:
    raise NotImplementedError("a forecast comes from the rows, and not from sums over the spectrum")


def _rounded_up(value: float) -> float:
    """Round up to two digits, so that the value in a message is itself allowed."""
    if not value:
        return 0.0
    unit = 10.0 ** (np.floor(np.log10(value)) - 1)
    return float(np.ceil(value / unit) * unit)
