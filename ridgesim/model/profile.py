"""Sequences in the index i that weigh a series' terms, and their sums beyond any index."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.polynomial import chebyshev

from ridgesim.errors import InputError
from ridgesim.formulas import Expression
from ridgesim.model.spectrum import DOUBLINGS, LAST_INDEX, Steps
from ridgesim.numerics.floats import HUGE, TINY, Array
from ridgesim.numerics.magnitude import Magnitude
from ridgesim.numerics.measure import ORDER

FIRST_INTEGRATED = 2.0**53
"""From here a sum equals its integral."""
LOG_STEP = 0.125
LOG_REACH = np.arange(-45, 690, LOG_STEP)
"""The trapezoid rule in log(log i − log I) converges geometrically, and reaches log i = 10³⁰⁰."""
SLOPE_STEPS = 64
ACCURACY = 1e-9
LEAST_FALL = 0.05
"""Terms that fall this much faster than 1/i add nothing past the last index that float64 holds."""
DEGREE, MOST_PANELS = 16, 3000
LOG_NEGLIGIBLE = 800
"""A term this far below the largest, in logarithm, is past the range of float64."""
SWITCHES = (np.less, np.less_equal, np.greater, np.greater_equal, np.minimum, np.maximum)


class Profile(Protocol):
    """A non-negative sequence, such as a spectrum."""

    @property
    def steps(self) -> Steps | None:
        """Its logarithms, if it is piecewise constant."""

    @property
    def breaks(self) -> Array:
        """Indices between which it is smooth enough for a Gauss rule."""

    def log_at(self, i: Array) -> Array: ...

    def far(self, log_i: Array) -> tuple[Any, Any] | None:
        """(a, r) such that it is i^a·exp(r), if that is known."""


Factors = Sequence[tuple[Profile, float]]
"""Sequences that are multiplied, each to a power."""


def remainder(factors: Factors, decay: float, first: float) -> tuple[float, float]:
    """`Spectrum.remainder`, for the terms i^(−decay) times the `factors`."""
    start, factors = max(first, FIRST_INTEGRATED), [pair for pair in factors if pair[1]]
    log_i = math.log(start) + np.exp(LOG_REACH)
    power, rest = 1 - decay, LOG_REACH
    with np.errstate(all="ignore"):
        for profile, exponent in factors:
            if (far := profile.far(log_i)) is None:
                return _beyond_last_index(factors, decay)
            power, rest = power + exponent * far[0], rest + exponent * far[1]
        return start, _log_integral(Magnitude(log_i, 1, power, rest).log_size)


def _log_integral(logs: Array) -> float:
    """It goes on as it ends: exactly so, for a power of log i."""
    logs = logs[: np.append(np.isnan(logs), True).argmax()]  # Two infinite factors have met.
    if len(logs) < len(LOG_REACH) / 20:
        raise InputError("the formula is not a number far down its sum: give a finite d")
    if logs[-1] > -np.inf and not logs[-1] < logs[-SLOPE_STEPS] - ACCURACY:
        return math.inf
    total, halved = np.logaddexp.reduce(logs), np.logaddexp.reduce(logs[::2]) + math.log(2)
    if total < -2 * LOG_NEGLIGIBLE:
        return float(total)
    doubt = abs(halved - total) ** 2  # The finer rule has twice the digits.
    if logs[-1] > total + math.log(ACCURACY**2):
        near, far = (logs[k] - logs[k - SLOPE_STEPS] for k in (-1, len(logs) // 2))
        rests = logs[-1] - np.log(np.expm1(-np.array([near, far]) / SLOPE_STEPS))
        total, other = np.logaddexp(total, rests)
        doubt = abs(other - total)
    if not doubt < ACCURACY:
        raise InputError("the sum does not settle far down, to our accuracy: give a finite d")
    return float(total) + math.log(LOG_STEP)


def _beyond_last_index(factors: Factors, decay: float) -> tuple[float, float]:
    i = np.array([LAST_INDEX**0.5, LAST_INDEX / 4])
    logs = (1 - decay) * np.log(i) + sum(exponent * own.log_at(i) for own, exponent in factors)
    if logs[1] == -np.inf or (slope := (logs[1] - logs[0]) / math.log(i[1] / i[0])) < -LEAST_FALL:
        return float(i[1]), -math.inf
    if slope < 0:
        raise InputError("the sum falls too slowly to be taken to d = inf: give a finite d")
    return float(i[1]), math.inf


@dataclass(frozen=True)
class Listing:
    """A piecewise constant sequence, which may have zeros."""

    steps: Steps
    breaks = np.empty(0)

    def log_at(self, i: Array) -> Array:
        return self.steps.at(i)

    def far(self, log_i: Array) -> None:
        return None


@dataclass(frozen=True)
class Typed:
    """The sizes of a formula's values, for i up to `length`.

    A spectrum is `smooth_in_log`, as each eigenvalue counts however small it is.
    """

    formula: Expression
    length: float
    smooth_in_log: bool
    steps = None

    def _evaluate(self, i: Array, branches: list[Array] | None = None) -> tuple[Array, Array]:
        """Signs and logarithms. `branches` gets which way each switch in the formula goes."""

        def spy(function: np.ufunc, arguments: tuple[Any, ...]) -> None:
            if branches is not None and function in (*SWITCHES, np.absolute, np.floor, np.ceil):
                side = np.less_equal if function in (np.minimum, np.maximum) else function
                branch = arguments[0] < 0 if function is np.absolute else side(*arguments)
                branches.append(branch + 0.0 * i)

        values = self.formula.evaluate(spy, i=i) + 0 * i
        with np.errstate(all="ignore"):
            signs, logs = np.asarray(np.sign(values)), np.asarray(np.log(np.abs(values)))
            if (lost := ~((np.abs(values) > TINY**0.5) & (np.abs(values) < HUGE))).any():
                found = self._magnitude(np.log(i[lost]))
                signs[lost], logs[lost] = found.sign, found.log_size
        return signs, logs

    def _magnitude(self, log_i: Array) -> Magnitude:
        index = Magnitude.index(log_i)
        with np.errstate(all="ignore"):
            return index.like(self.formula.evaluate(i=index))

    def log_at(self, i: Array) -> Array:
        return self._evaluate(np.asarray(i))[1]

    def signs(self, i: Array) -> Array:
        return self._evaluate(i)[0]

    def far(self, log_i: Array) -> tuple[Any, Any]:
        found = self._magnitude(log_i)
        return found.power, found.rest

    @cached_property
    def probes(self) -> Array:
        """Whole indices that would show a fault: all the first, and some in every panel."""
        ends = np.unique(
            [1, *self.breaks, *DOUBLINGS[self.length > DOUBLINGS], min(self.length, LAST_INDEX)]
        )
        inside = (ends[:-1, None] + np.diff(ends)[:, None] * np.arange(1, 5) / 4) // 1
        near = (self.breaks[:, None] + np.arange(-ORDER, ORDER + 1)).clip(1, self.length)
        return np.union1d(np.arange(min(self.length, 1024)) + 1, np.append(inside, near))

    @cached_property
    def breaks(self) -> Array:
        """Halve each panel until a polynomial follows the formula on it, and no switch turns."""
        last = min(self.length, LAST_INDEX)
        ends = np.concatenate([[0], DOUBLINGS[last > DOUBLINGS], [last]])
        left, right, found, peak = ends[:-1], ends[1:], list[float](), -np.inf
        points = chebyshev.chebpts2(DEGREE + 1)
        last_coefficients = np.linalg.inv(chebyshev.chebvander(points, DEGREE))[-2:].T
        while (long := (right - left > ORDER) & (right - left > 1e-13 * right)).any():
            left, right, branches = left[long], right[long], list[Array]()
            low = np.maximum(left + 1, np.nextafter(left, np.inf))[:, None]
            i = (low + (right[:, None] - low) * (points + 1) / 2).clip(low, right[:, None])
            _, logs = self._evaluate(i, branches)
            peaks = np.fmax.reduce(logs, axis=1, keepdims=True)
            peak = max(
                peak, float(np.nan_to_num(peaks[i[:, 0] < FIRST_INTEGRATED]).max(initial=-np.inf))
            )
            with np.errstate(all="ignore"):
                values = (
                    logs / np.maximum(np.abs(peaks), 1)
                    if self.smooth_in_log
                    else np.exp(2 * (logs - peaks))
                )
                rough = ~(np.abs(values @ last_coefficients).max(axis=1) < ACCURACY)
            rough &= (peaks[:, 0] > min(peak, 0) - LOG_NEGLIGIBLE) & ~np.isnan(logs[:, -1])
            for branch in branches:
                rough |= np.ptp(np.nan_to_num(branch), axis=1) != 0
            middles = (left[rough] + right[rough]) // 2
            if len(found := [*found, *middles]) > MOST_PANELS:
                raise InputError(
                    f"{self.formula} is too rough to be summed, as near i = {middles[0]:.0f}: "
                    "list its values instead"
                )
            left, right = np.append(left[rough], middles), np.append(middles, right[rough])
        return np.unique(found)

    def require_finite(self, i: Array) -> None:
        signs, logs = self._evaluate(i)
        if len(faults := i[np.isnan(signs) | ~(logs < np.inf)]):
            raise InputError(f"{self.formula} is not a finite number at i = {faults[0]:.6g}")
