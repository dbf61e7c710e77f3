"""Sequences in the index i that weigh a series' terms, and their sums beyond any index."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from ridgesim.errors import InputError
from ridgesim.model.spectrum import FIRST_INTEGRATED, LAST_INDEX, Steps
from ridgesim.numerics.floats import Array
from ridgesim.numerics.magnitude import Magnitude

LOG_STEP = 0.125
LOG_REACH = np.arange(-45, 690, LOG_STEP)
"""The nodes of the trapezoid rule in log(log i − log I), for a sum from the index I.

The rule converges geometrically, and these nodes reach log i = 10³⁰⁰.
"""
FEWEST_NODES = len(LOG_REACH) / 20
"""A formula that stops being a number before so many nodes cannot be summed."""
SLOPE_STEPS = 64
"""The slope at which the terms fall is measured over so many nodes."""
ACCURACY = 1e-9
"""The relative accuracy to which a typed formula is summed."""
LEAST_FALL = 0.05
"""Terms that fall this much faster than 1/i add nothing past the last index that float64 holds."""
LOG_NEGLIGIBLE = 800
"""A term this far below 1, in logarithm, is past the range of float64."""


class Profile(Protocol):
    """A non-negative sequence, such as a spectrum."""

    @property
    def steps(self) -> Steps | None:
        """Return its logarithms, if it is piecewise constant."""

    @property
    def breaks(self) -> Array:
        """Return indices between which it is smooth enough for a Gauss rule."""

    def log_at(self, i: Array) -> Array:
        """Return its logarithm at each index."""

    def far(self, log_i: Array) -> tuple[Any, Any] | None:
        """Return (a, r) such that it is i^a·exp(r), if that is known."""


@dataclass(frozen=True)
class Listing:
    """A piecewise constant sequence, which may have zeros. `steps` holds its logarithms."""

    steps: Steps
    breaks = np.empty(0)

    def log_at(self, i: Array) -> Array:
        return self.steps.at(i)

    def far(self, log_i: Array) -> None:
        return None


Product = Sequence[tuple[Profile, float]]
"""Sequences that are multiplied, each with the exponent to which it is raised."""


def remainder(product: Product, decay: float, first: float) -> tuple[float, float]:
    """Pick an index I ≥ first, and return it with log Σ_{i>I} i^(−decay)·productᵢ."""
    product = [(profile, exponent) for profile, exponent in product if exponent]
    # The sum becomes an integral, which must start past every jump and bump.
    last_break = max((profile.breaks.max(initial=0) for profile, _ in product), default=0)
    start = max(first, FIRST_INTEGRATED, 2 * float(last_break))

    # With u = log(log i − log I), di = i·exp(u)·du. The integrand is i^power·exp(rest).
    log_i = math.log(start) + np.exp(LOG_REACH)
    power = 1 - decay
    rest = LOG_REACH
    with np.errstate(all="ignore"):
        for profile, exponent in product:
            far = profile.far(log_i)
            if far is None:
                return _beyond_last_index(product, decay)
            power = power + exponent * far[0]
            rest = rest + exponent * far[1]
        return start, _log_integral(Magnitude(log_i, 1, power, rest).log_size)


def _log_integral(logs: Array) -> float:
    """Return the logarithm of the trapezoid rule's sum, given that of the integrand at each node.

    Past the last node the integrand is taken to keep its slope, as a power of log i does exactly.
    """
    # A NaN means that two infinite factors have met, so the nodes end there.
    logs = logs[: np.append(np.isnan(logs), True).argmax()]
    if len(logs) < FEWEST_NODES:
        raise InputError("the formula is not a number far down its sum: give a finite d")
    is_falling = logs[-1] == -np.inf or logs[-1] < logs[-SLOPE_STEPS] - ACCURACY
    if not is_falling:
        return math.inf

    total = np.logaddexp.reduce(logs)
    if total < -2 * LOG_NEGLIGIBLE:
        return float(total)
    coarse_total = np.logaddexp.reduce(logs[::2]) + math.log(2)
    error = abs(coarse_total - total) ** 2  # The finer rule has twice the digits.

    if logs[-1] > total + math.log(ACCURACY**2):
        # The rest is a geometric series. Its ratio is measured at two places, to see the error.
        places = np.array([len(logs) - 1, len(logs) // 2])
        falls = (logs[places - SLOPE_STEPS] - logs[places]) / SLOPE_STEPS
        total, other_total = np.logaddexp(total, logs[-1] - np.log(np.expm1(falls)))
        error = abs(other_total - total)
    if not error < ACCURACY:
        raise InputError("the sum does not settle far down, to our accuracy: give a finite d")
    return float(total) + math.log(LOG_STEP)


def _beyond_last_index(product: Product, decay: float) -> tuple[float, float]:
    """Do as `remainder` does, for sequences that are known only as far as float64 counts.

    The rest is then either negligible or infinite, which the slope of i times the terms decides.
    """
    i = np.array([LAST_INDEX**0.5, LAST_INDEX / 4])
    log_product = sum(exponent * profile.log_at(i) for profile, exponent in product)
    logs = (1 - decay) * np.log(i) + log_product
    if logs[1] == -np.inf:
        return float(i[1]), -math.inf

    slope = (logs[1] - logs[0]) / math.log(i[1] / i[0])
    if slope < -LEAST_FALL:
        return float(i[1]), -math.inf
    if slope < 0:
        raise InputError("the sum falls too slowly to be taken to d = inf: give a finite d")
    return float(i[1]), math.inf
