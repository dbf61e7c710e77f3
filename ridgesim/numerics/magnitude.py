"""Functions of an index i that may be far past float64, held as sign·i^power·exp(rest).

At α′ = 1.1 a log-power trace needs log i up to 10⁷⁰. There i·σᵢ is about (log i)^(−α′), which only
survives if the powers of i cancel exactly. So they are kept apart from the rest.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ridgesim.numerics.floats import Array

SAME_POWER = 1e-14
"""Powers that differ by less are equal, and rounding has parted them."""


@dataclass(frozen=True)
class Magnitude:
    log_i: Array
    sign: Any
    power: Any
    rest: Any

    @classmethod
    def index(cls, log_i: Array) -> "Magnitude":
        return cls(log_i, 1.0, 1.0, 0.0)

    def like(self, other: Any) -> "Magnitude":
        if isinstance(other, Magnitude):
            return other
        return Magnitude(self.log_i, np.sign(other * 1.0), 0.0, np.log(np.abs(other * 1.0)))

    @property
    def log_size(self) -> Array:
        return np.where(np.abs(self.power) < SAME_POWER, 0, self.power) * self.log_i + self.rest

    @property
    def value(self) -> Array:
        return self.sign * np.exp(self.log_size)

    def where(self, condition: Any, other: "Magnitude") -> "Magnitude":
        pairs = (self.sign, other.sign), (self.power, other.power), (self.rest, other.rest)
        return Magnitude(self.log_i, *(np.where(condition, *pair) for pair in pairs))

    def times(self, other: "Magnitude") -> "Magnitude":
        sign = self.sign * other.sign
        rest = np.where(sign == 0, -np.inf, self.rest + other.rest)
        return Magnitude(self.log_i, sign, self.power + other.power, rest)

    def to_the(self, other: "Magnitude") -> "Magnitude":
        """A power that itself varies with i has nothing to cancel against."""
        rest = np.where(self.log_size == 0, 0, self.log_size * other.value)
        return Magnitude(self.log_i, np.where(self.sign < 0, np.nan, self.sign), 0.0, rest)

    def over(self, other: "Magnitude") -> "Magnitude":
        return self.times(Magnitude(self.log_i, 1 / other.sign, -other.power, -other.rest))

    def plus(self, other: "Magnitude") -> "Magnitude":
        log_ratio = Magnitude(
            self.log_i, 1, other.power - self.power, other.rest - self.rest
        ).log_size
        larger = self.where((log_ratio <= 0) | (other.rest == -np.inf), other)
        share = self.sign * other.sign * np.exp(-np.abs(np.nan_to_num(log_ratio, nan=np.inf)))
        return replace(larger, sign=larger.sign * (share != -1), rest=larger.rest + np.log1p(share))

    def negative(self) -> "Magnitude":
        return replace(self, sign=-self.sign)

    def minus(self, other: "Magnitude") -> "Magnitude":
        return self.plus(other.negative())

    def rounded(self, function: Callable[[Array], Array]) -> "Magnitude":
        """A number too large to have a fraction stays as it is."""
        return self.where(self.log_size > 53 * np.log(2), self.like(function(self.value)))


def apply(function: np.ufunc, *arguments: Any) -> Magnitude:
    """One of the NumPy functions that a formula may use, where some argument is a Magnitude."""
    some = next(argument for argument in arguments if isinstance(argument, Magnitude))
    a, b = some.like(arguments[0]), some.like(arguments[-1])
    if function in (np.less, np.less_equal, np.greater, np.greater_equal):
        return some.like(function(a.minus(b).sign, 0))
    if function in (np.log, np.log2, np.log10):
        return some.like(np.where(a.sign < 0, np.nan, a.log_size) * function(np.e))
    if function is np.power and not isinstance(arguments[1], Magnitude):
        exponent = arguments[1]  # Exactly as written, so that powers of i can cancel.
        rest = np.where(exponent == 0, 0, a.rest * exponent)
        return Magnitude(a.log_i, np.asarray(a.sign) ** exponent, a.power * exponent, rest)
    rules: dict[np.ufunc, Callable[[], Magnitude]] = {
        np.add: lambda: a.plus(b),
        np.subtract: lambda: a.minus(b),
        np.multiply: lambda: a.times(b),
        np.divide: lambda: a.over(b),
        np.power: lambda: a.to_the(b),
        np.negative: a.negative,
        np.positive: lambda: a,
        np.absolute: lambda: replace(a, sign=np.abs(a.sign)),
        np.sqrt: lambda: apply(np.power, a, 0.5),
        np.exp: lambda: Magnitude(a.log_i, 1.0, 0.0, a.value),
        np.minimum: lambda: a.where(a.minus(b).sign <= 0, b),
        np.maximum: lambda: a.where(a.minus(b).sign >= 0, b),
        np.floor: lambda: a.rounded(np.floor),
        np.ceil: lambda: a.rounded(np.ceil),
    }
    return rules[function]()
