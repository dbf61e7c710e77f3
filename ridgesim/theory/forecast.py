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

from dataclasses import dataclass
from typing import NamedTuple, NoReturn

import numpy as np
import scipy

from ridgesim.common.values import show
from ridgesim.errors import InputError
from ridgesim.model.population import Population
from ridgesim.model.terms import Terms
from ridgesim.numerics import linalg
from ridgesim.numerics.floats import TINY, Array
from ridgesim.numerics.search import bisect_log, global_minimum
from ridgesim.theory.risk import ABOVE_RESOLUTION, Prediction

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
SAME_PENALTY = 1e-9
"""A λ within this share of the least that can be answered is that one."""
BLOCK_ENTRIES = 2**20
"""Rows and penalties are taken in blocks of about so many numbers."""


@dataclass(frozen=True)
class Forecast(Prediction):
    """The forecast at some points. `lam_star` is ν, `df2` is D, and `error` is that of the bias."""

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

        scores = population.scores
        unreached = 1 - (intercepts + np.vecdot(scores, scores)) / self.size  # 1 − Hᵢᵢ at ν = 0.
        has_full_leverage = (unreached < FULL_LEVERAGE) | (self.nullity <= 0)
        unreached[has_full_leverage] = 0
        residuals = np.where(has_full_leverage[:, None], 0, residuals)

        self._highest = self.eigenvalues[0] * PAST_SPECTRUM
        lowest = self.eigenvalues[-1] / PAST_SPECTRUM * unreached[unreached > 0].min(initial=1)
        self._lowest = self._within_limits(max(lowest, ABOVE_RESOLUTION * population.resolution))
        reaches_zero = self._lowest == lowest and not has_full_leverage.any()
        self.least_nu = 0.0 if reaches_zero else self._lowest

        steps = int(np.log(self._highest / self._lowest) / LOG_STEP) + SPLINE_DEGREE + 1
        self._grid = np.geomspace(self._lowest, self._highest, steps)
        moments = self._error_moments(scores, b, residuals, unreached)
        self._spline = scipy.interpolate.make_interp_spline(
            np.log(self._grid), moments, SPLINE_DEGREE
        )

        swayed = np.flatnonzero(self._share_of_repeats(scores, unreached) > REPEATS_SHARE)
        if len(swayed):
            self._grid = self._grid[swayed[-1] + 1 :]
            self.least_nu = float(self._grid[0])

    def least_penalty(self, n: Array) -> Array:
        """Return the least λ that can be answered at each n."""
        return self._penalty(np.full_like(n, self.least_nu), n)

    def stops_at_limit(self, n: Array, lam: Array) -> np.ndarray:
        """Mark the λ that are the least that can be answered, where that is above 0."""
        return (lam > 0) & (lam <= self.least_penalty(n) * (1 + SAME_PENALTY))

    def best_penalty(self, n: float, tau: float) -> float:
        """Return the λ with the least forecast risk, among those that can be answered."""

        def risk(nu: Array) -> Array:
            forecast = self._at(nu, np.full_like(nu, n))
            return forecast.bias + tau**2 * forecast.variance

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

    def _at(self, nu: Array, n: Array, lam: Array | None = None) -> Forecast:
        """Return the forecast at each (nu[k], n[k]). `lam` is their λ, if that is known."""
        unfitted, df2 = self._freedom(nu)
        log_mean, relative_variance = self._spline(np.log(nu.clip(self._lowest, self._highest))).T
        bias = np.exp(log_mean) * (1 - df2 / self.size) / (1 - df2 / n)
        return Forecast(
            n=n,
            lam=self._penalty(nu, n) if lam is None else lam,
            lam_star=nu,
            df1=self.size - unfitted,
            df2=df2,
            slack=n - df2,
            variance=self.outputs * df2 / (n - df2),
            bias=bias,
            traces=_no_traces,
            outputs=self.outputs,
            unfitted=(n - self.size + unfitted) / n,
            error=bias * np.sqrt(relative_variance.clip(min=0) / (self.size - 1)),
        )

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

    def _error_moments(self, scores: Array, b: Array, residuals: Array, unreached: Array) -> Array:
        """Return log mean(e), and var(e)/mean(e)², at each ν of the grid: (grid, 2).

        Leaving out row i turns its residual ((I − H)y)ᵢ into that over 1 − Hᵢᵢ.
        """
        q = self._unfitted_shares()
        unit = np.hypot(linalg.norm(b), linalg.norm(residuals) / self.size**0.5) or 1.0
        sums = np.zeros((2, len(self._grid)))
        for rows in self._blocks():
            diagonal = np.square(scores[rows]) @ q / self.size + unreached[rows, None]
            errors = np.zeros_like(diagonal)
            for inside, outside in zip(b.T, residuals[rows].T, strict=True):
                missed = (scores[rows] * inside) @ q + outside[:, None]
                errors += np.square(missed / unit / diagonal)
            sums += [errors.sum(axis=0), np.square(errors).sum(axis=0)]

        mean, mean_square = sums / self.size
        mean = np.maximum(mean, TINY**0.5)  # Labels that are all alike leave no error.
        return np.column_stack([np.log(mean) + 2 * np.log(unit), mean_square / mean**2 - 1])


def _no_traces() -> NoReturn:
    raise NotImplementedError("a forecast comes from the rows, and not from sums over the spectrum")


def _rounded_up(value: float) -> float:
    """Round up to two digits, so that the value in a message is itself allowed."""
    if not value:
        return 0.0
    unit = 10.0 ** (np.floor(np.log10(value)) - 1)
    return float(np.ceil(value / unit) * unit)
