"""Functions of an index i that may be far past float64, held as sign·i^power·exp(rest).

The trace of σᵢ = 1/(i·(log i)^1.1) needs log i up to 10⁷⁰. There i·σᵢ is (log i)^(−1.1), which only
survives if the powers of i cancel exactly. So they are kept apart from the rest.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ridgesim.numerics.floats import Array

SAME_POWER = 1e-14
"""Powers that differ by less are equal, and rounding has parted them."""
LOG_NO_FRACTION = 53 * np.log(2)
"""A float64 above 2⁵³ is a whole number."""


@dataclass(frozen=True)
class Magnitude:
    """The value sign·i^power·exp(rest) at each log i. Each part is a number or has log_i's shape.

    Zero has the sign 0 and the rest −∞.
    """

    log_i: Array
    sign: Any
    power: Any
    rest: Any

    def like(self, value: Any) -> "Magnitude":
        """Return an ordinary number, or an array of them, as a magnitude at the same indices."""
        return Magnitude(self.log_i, np.sign(value * 1.0), 0.0, np.log(np.abs(value * 1.0)))

    @property
    def log_size(self) -> Array:
        power = np.where(np.abs(self.power) < SAME_POWER, 0, self.power)
        return power * self.log_i + self.rest

    @property
    def value(self) -> Array:
        return self.sign * np.exp(self.log_size)

    def where(self, condition: Any, other: "Magnitude") -> "Magnitude":
        """Return this magnitude where the condition holds, and the other elsewhere."""
        return Magnitude(
            self.log_i,
            np.where(condition, self.sign, other.sign),
            np.where(condition, self.power, other.power),
            np.where(condition, self.rest, other.rest),
        )

    def has_size_of(self, other: "Magnitude") -> Any:
        """Say where the two are equal in size part by part, and not just by chance at some i."""
        return (np.abs(self.power - other.power) < SAME_POWER) & (self.rest == other.rest)

    def log_ratio(self, other: "Magnitude") -> Array:
        """Return log|self/other|, in which equal powers of i cancel exactly."""
        return Magnitude(self.log_i, 1, self.power - other.power, self.rest - other.rest).log_size

    def times(self, other: "Magnitude") -> "Magnitude":
        sign = self.sign * other.sign
        rest = np.where(sign == 0, -np.inf, self.rest + other.rest)
        return Magnitude(self.log_i, sign, self.power + other.power, rest)

    def over(self, other: "Magnitude") -> "Magnitude":
        return self.times(other.to_the(-1.0))

    def to_the(self, exponent: float) -> "Magnitude":
        """Raise to a constant, which is taken exactly as written so that powers of i can cancel."""
        if exponent == 0:
            return self.like(1.0)
        sign = np.asarray(self.sign) ** exponent
        return Magnitude(self.log_i, sign, self.power * exponent, self.rest * exponent)

    def negative(self) -> "Magnitude":
        return replace(self, sign=-self.sign)

    def plus(self, other: "Magnitude") -> "Magnitude":
        log_ratio = other.log_ratio(self)
        larger = self.where((log_ratio <= 0) | (other.rest == -np.inf), other)

        # The smaller over the larger, with its sign. Of two zeros or infinities, one is dropped.
        log_share = np.where(np.isnan(log_ratio), -np.inf, -np.abs(log_ratio))
        share = self.sign * other.sign * np.exp(log_share)
        sign = np.where(share == -1, 0.0, larger.sign)
        return replace(larger, sign=sign, rest=larger.rest + np.log1p(share))

    def log(self) -> "Magnitude":
        return self.like(np.where(self.sign < 0, np.nan, self.log_size))

    def exp(self) -> "Magnitude":
        return Magnitude(self.log_i, 1.0, 0.0, self.value)

    def through(self, function: Callable[[Array], Array]) -> "Magnitude":
        """Apply log1p or expm1 to a small magnitude, even to one too small for float64."""
        value = self.value
        factor = np.where(value == 0, 1, function(value) / value)
        return replace(self, rest=self.rest + np.log(factor))

    def rounded(self, function: Callable[[Array], Array]) -> "Magnitude":
        """Apply floor or ceil. A number too large to have a fraction stays as it is."""
        # A number too small for float64 still lies on one side of 0.
        value = np.where(self.log_size < -1, self.sign / 2, self.value)
        value = np.where(self.sign == 0, 0, value)
        return self.where(self.log_size > LOG_NO_FRACTION, self.like(function(value)))
