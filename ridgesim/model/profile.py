"""Sequences in the index i that weigh a series' terms, and their sums beyond any index."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.polynomial import chebyshev

from ridgesim.errors import InputError
from ridgesim.formulas import Expression, operate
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
"""A term this far below 1, in logarithm, is past the range of float64."""
SWITCHES: dict[np.ufunc, np.ufunc | None] = {
    **dict.fromkeys((np.less, np.less_equal, np.greater, np.greater_equal, np.floor, np.ceil)),
    **dict.fromkeys((np.minimum, np.maximum, np.absolute), np.less),
}
"""The functions that are not smooth, each with what tells its branches apart if it does not."""
SEEN_ONE_BY_ONE = 2**16
"""Up to this index, a signal's narrowest bump is found."""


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


def _left_range(function: np.ufunc, arguments: tuple[Any, ...], found: Any) -> bool:
    """Whether a step in float64 overflowed or underflowed. An exact zero has done neither."""
    if isinstance(found, Magnitude) or function not in (np.exp, np.power, np.multiply, np.divide):
        return False
    zero = (arguments[0] == 0) | ((arguments[-1] == 0) & (function is not np.power))
    return bool((~zero & ((np.abs(found) < TINY) | (np.abs(found) > HUGE))).any())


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

        def step(function: np.ufunc, *arguments: Any) -> Any:
            found = operate(function, *arguments)
            if _left_range(function, arguments, found):
                found = operate(function, *map(index.like, arguments))
            if branches is not None and function in SWITCHES:
                side = SWITCHES[function] or function
                branch = operate(side, *(*arguments, 0.0)[: side.nin])
                branches.append((branch.value if isinstance(branch, Magnitude) else branch) + 0 * i)
            return found

        with np.errstate(all="ignore"):
            index = Magnitude.index(np.log(i))
            found = index.like(self.formula.evaluate(step, i=i))
            return found.sign + 0 * i, found.log_size + 0 * i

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
    def _first_logs(self) -> Array:
        """A spectrum never rises, so it has no bump to miss."""
        return self.log_at(
            np.arange(0 if self.smooth_in_log else min(self.length, SEEN_ONE_BY_ONE)) + 1.0
        )

    @cached_property
    def breaks(self) -> Array:
        """Halve each panel until a polynomial follows the formula on it, and no switch turns."""
        last = min(self.length, LAST_INDEX)
        ends = np.concatenate([[0], DOUBLINGS[last > DOUBLINGS], [last]])
        left, right, found = ends[:-1], ends[1:], list[float]()
        while (long := (right - left > ORDER) & (right - left > 1e-13 * right)).any():
            left, right = left[long], right[long]
            with np.errstate(all="ignore"):
                rough = self._is_rough(np.maximum(left + 1, np.nextafter(left, np.inf)), right)
            middles = (left[rough] + right[rough]) // 2
            if len(found := [*found, *middles]) > MOST_PANELS:
                raise InputError(
                    f"{self.formula} is too rough to be summed, as near i = {middles[0]:.6g}: "
                    "write it so that nothing cancels or jumps, or give a smaller d"
                )
            left, right = np.append(left[rough], middles), np.append(middles, right[rough])
        return np.unique(found)

    def _is_rough(self, first: Array, last: Array) -> np.ndarray:
        points, branches = chebyshev.chebpts2(DEGREE + 1), list[Array]()
        i = (first + np.outer((points + 1) / 2, last - first)).clip(first, last)
        _, logs = self._evaluate(i, branches)
        peaks = np.fmax.reduce(logs)
        values = (
            logs / np.maximum(np.abs(peaks), 1)
            if self.smooth_in_log
            else np.exp(2 * (logs - peaks))
        )
        coefficients = np.linalg.inv(chebyshev.chebvander(points, DEGREE)) @ values
        rough = ~(np.abs(coefficients[-2:]).max(axis=0) < ACCURACY) & (peaks > -LOG_NEGLIGIBLE)
        for k in np.flatnonzero(~rough & (last <= len(self._first_logs))).tolist():
            true = self._first_logs[int(first[k]) - 1 : int(last[k])]
            curve = chebyshev.chebval(np.linspace(-1, 1, len(true)), coefficients[:, k])
            missed = ~(np.abs(curve - np.exp(2 * (true - peaks[k]))) < 10 * ACCURACY)
            rough[k] = missed.any() and true.max() > -LOG_NEGLIGIBLE
        for branch in branches:
            rough |= np.ptp(np.nan_to_num(branch), axis=0) != 0
        return rough & ~np.isnan(logs[-1])  # That is a fault of another kind.

    def require_finite(self, i: Array) -> None:
        signs, logs = self._evaluate(i)
        if len(faults := i[np.isnan(signs) | ~(logs < np.inf)]):
            raise InputError(f"{self.formula} is not a finite number at i = {faults[0]:.6g}")
