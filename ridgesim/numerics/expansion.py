"""Functions of an index i, held as a leading term and a far smaller second one.

In float64, 1 + 1/i is 1 from i = 10¹⁶ on, so log(1 + 1/i) is 0 there and noisy long before. Here
the 1 and the 1/i are kept apart. When the leading terms cancel, as they do in that logarithm or in
1/i − 1/(i + 1), the second terms give the result with all its digits.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ridgesim.numerics.floats import Array, Function
from ridgesim.numerics.magnitude import Magnitude
from ridgesim.numerics.special import erf, log_erfc

LOG_SMALL = np.log(1e-2)
"""A term below this share of another is kept apart. Above it, cancelling costs only two digits."""
COMPARISONS = (np.less, np.less_equal, np.greater, np.greater_equal, np.equal)
LOGARITHMS = (np.log, np.log2, np.log10)


@dataclass(frozen=True)
class Smooth:
    """What an expansion needs to know of a smooth function f, beside its values.

    Near zero, f(x) = x^`order`·(c₀ + c₁x² + c₂x⁴ + …), where `taylor` lists the c. If f tends to
    ±1, then `log_gap` gives log(1 − f(x)) for a large x.
    """

    slope: Function
    order: int
    taylor: tuple[float, ...]
    log_gap: Function | None = None


ERF_SLOPE = 2 / np.sqrt(np.pi)
"""The slope of erf at zero."""
SMOOTH: dict[Function, Smooth] = {
    np.sin: Smooth(np.cos, 1, (1, -1 / 6, 1 / 120, -1 / 5040)),
    np.cos: Smooth(lambda x: -np.sin(x), 0, (1, -1 / 2, 1 / 24, -1 / 720)),
    np.tanh: Smooth(
        lambda x: np.cosh(x) ** -2.0,
        1,
        (1, -1 / 3, 2 / 15, -17 / 315),
        lambda x: np.log(2) - np.logaddexp(0, 2 * x),
    ),
    erf: Smooth(
        lambda x: ERF_SLOPE * np.exp(-(x**2)),
        1,
        tuple(ERF_SLOPE / divisor for divisor in (1, -3, 10, -42)),
        log_erfc,
    ),
}
SATURATED = 3
"""From this x on, tanh and erf are so near 1 that their gap to it is kept apart."""


@dataclass(frozen=True)
class Expansion:
    """The sum of `lead` and `second`, which is far smaller or zero."""

    lead: Magnitude
    second: Magnitude

    @classmethod
    def of(cls, lead: Magnitude, second: Magnitude | None = None) -> "Expansion":
        """Return the sum of the two, with `second` kept apart only where it is far smaller."""
        zero = lead.like(0.0)
        if second is None:
            return cls(lead, zero)
        log_ratio = second.log_ratio(lead)
        is_large = log_ratio >= LOG_SMALL
        if is_large.any():
            lead = lead.plus(second).where(is_large, lead)
        return cls(lead, second.where(log_ratio < LOG_SMALL, zero))

    @classmethod
    def index(cls, log_i: Array) -> "Expansion":
        return cls.of(Magnitude(log_i, sign=1.0, power=1.0, rest=0.0))

    def like(self, value: Any) -> "Expansion":
        """Return an ordinary number, or an array of them, as an expansion at the same indices."""
        return value if isinstance(value, Expansion) else Expansion.of(self.lead.like(value))

    @property
    def is_one_term(self) -> bool:
        return not np.any(self.second.sign)

    @cached_property
    def total(self) -> Magnitude:
        return self.lead if self.is_one_term else self.lead.plus(self.second)

    def where(self, condition: Any, other: "Expansion") -> "Expansion":
        """Return this expansion where the condition holds, and the other elsewhere."""
        lead = self.lead.where(condition, other.lead)
        return Expansion(lead, self.second.where(condition, other.second))

    def negative(self) -> "Expansion":
        return Expansion(self.lead.negative(), self.second.negative())

    def absolute(self) -> "Expansion":
        return self.negative().where(self.lead.sign < 0, self)

    def plus(self, other: "Expansion") -> "Expansion":
        """Add the two. A lead that is far smaller than the other joins the second terms."""
        log_ratio = other.lead.log_ratio(self.lead)
        is_larger = (log_ratio <= 0) | (other.lead.sign == 0)
        larger = self.lead.where(is_larger, other.lead)
        smaller = other.lead.where(is_larger, self.lead)
        leads = Expansion.of(larger, smaller)

        # Two zeros or two infinities have no ratio, so they are simply added.
        lead = self.lead.plus(other.lead).where(np.isnan(log_ratio), leads.lead)
        second = leads.second
        for term in (self, other):
            if not term.is_one_term:
                second = second.plus(term.second)
        return Expansion.of(lead, second)

    def minus(self, other: "Expansion") -> "Expansion":
        return self.plus(other.negative())

    def times(self, other: "Expansion") -> "Expansion":
        lead = self.lead.times(other.lead)
        if self.is_one_term and other.is_one_term:
            return Expansion.of(lead)
        second = self.lead.times(other.second).plus(self.second.times(other.total))
        return Expansion.of(lead, second)

    def to_the(self, exponent: float) -> "Expansion":
        """Raise to a constant: (a + b)ᵖ = aᵖ·exp(p·log(1 + b/a))."""
        lead = Expansion.of(self.lead.to_the(exponent))
        if self.is_one_term:
            return lead
        log_factor = self._log_factor().times(self.lead.like(exponent))
        return lead.times(Expansion.of(log_factor).exp())

    def to_the_varying(self, exponent: "Expansion") -> "Expansion":
        """Raise to a power that itself depends on i. A negative base needs a whole exponent."""
        size = self.absolute().log().times(exponent).exp()
        sign = np.power(self.lead.sign, exponent.total.value)
        return size.where(self.lead.sign > 0, size.times(self.like(sign)))

    def log(self) -> "Expansion":
        return Expansion.of(self.lead.log(), None if self.is_one_term else self._log_factor())

    def exp(self) -> "Expansion":
        total = self.total
        near_one = Expansion(total.like(1.0), total.through(np.expm1))
        return near_one.where(total.log_size < LOG_SMALL, Expansion.of(total.exp()))

    def through_smooth(self, function: Function) -> "Expansion":
        """Apply one of the SMOOTH functions."""
        smooth = SMOOTH[function]
        total = self.total
        result = self._beside_lead(function, smooth.slope)
        result = self._near_zero(smooth).where(total.log_size < LOG_SMALL, result)
        if smooth.log_gap is None:
            return result

        size = np.abs(total.value)
        gap = Magnitude(total.log_i, -total.sign, 0.0, smooth.log_gap(size))
        return Expansion.of(total.like(total.sign), gap).where(size >= SATURATED, result)

    def _beside_lead(self, function: Function, slope: Function) -> "Expansion":
        """Return f(a + b) as f(a) plus b times the mean slope from a to a + b, if b is small."""
        nodes, weights = np.polynomial.legendre.leggauss(3)
        a = self.lead.value
        b = self.second.value
        slopes = [slope(a + b * (1 + node) / 2) for node in nodes]
        mean_slope = np.average(slopes, axis=0, weights=weights)

        change = self.second.times(self.lead.like(mean_slope))
        apart = self.like(function(a)).plus(Expansion.of(change))
        together = self.like(function(self.total.value))
        return apart.where(self.second.log_size < LOG_SMALL, together)

    def _near_zero(self, smooth: Smooth) -> "Expansion":
        """Return a function's Taylor series, with its first term kept apart from the others."""
        first, *later = smooth.taylor
        square = self.total.to_the(2.0)
        factor = np.polynomial.polynomial.polyval(square.value, later)
        series = Expansion.of(square.like(first), square.times(square.like(factor)))
        return series.times(self) if smooth.order else series

    def _log_factor(self) -> Magnitude:
        """Return log(1 + second/lead)."""
        ratio = self.second.over(self.lead)
        return ratio.through(np.log1p).where(self.second.sign != 0, self.second)


def apply(function: Function, *arguments: Any) -> Any:
    """Apply one of the NumPy functions that a formula may use, to numbers or expansions."""
    expansions = [argument for argument in arguments if isinstance(argument, Expansion)]
    if not expansions:
        return function(*arguments) * 1.0
    a = expansions[0].like(arguments[0])
    b = expansions[0].like(arguments[-1])

    if function in COMPARISONS:
        return a.like(function(a.minus(b).lead.sign, 0))
    if function in LOGARITHMS:
        return a.log() if function is np.log else a.log().times(a.like(function(np.e)))
    if function in SMOOTH:
        return a.through_smooth(function)
    if function in (np.floor, np.ceil):
        return Expansion.of(a.total.rounded(function))
    if function is np.power and not isinstance(arguments[1], Expansion):
        return a.to_the(arguments[1])
    rules: dict[Function, Callable[[], Expansion]] = {
        np.add: lambda: a.plus(b),
        np.subtract: lambda: a.minus(b),
        np.multiply: lambda: a.times(b),
        np.divide: lambda: a.times(b.to_the(-1.0)),
        np.power: lambda: a.to_the_varying(b),
        np.negative: a.negative,
        np.positive: lambda: a,
        np.absolute: a.absolute,
        np.sqrt: lambda: a.to_the(0.5),
        np.exp: a.exp,
        np.minimum: lambda: a.where(a.minus(b).lead.sign <= 0, b),
        np.maximum: lambda: a.where(a.minus(b).lead.sign >= 0, b),
    }
    return rules[function]()


def leads_cancel(function: Function, a: Expansion, b: Expansion) -> Any:
    """Say where a function's result rests on second terms, whose digits float64 would lose.

    `a` is its first argument and `b` its last.
    """
    if function in (np.add, np.subtract):
        signs = a.lead.sign * b.lead.sign
        are_opposed = signs < 0 if function is np.add else signs > 0
        has_second = (a.second.sign != 0) | (b.second.sign != 0)
        return are_opposed & a.lead.has_size_of(b.lead) & has_second
    if function in (*LOGARITHMS, np.power):
        return a.lead.has_size_of(a.lead.like(1.0)) & (a.second.sign != 0)
    return np.False_
