"""A formula in the index i, evaluated so that it neither overflows nor loses its digits.

float64 is exact for whole numbers, which comparisons such as 2^i <= 8 rely on. But it overflows,
and it loses the 1/i in 1 + 1/i. An `Expansion` does neither, but it works in logarithms and so is
never exact. So each step of the formula is taken both ways, and each index keeps the better result.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ridgesim.model.formulas import Expression, operate
from ridgesim.numerics import expansion
from ridgesim.numerics.expansion import LOG_SMALL, LOGARITHMS, Expansion
from ridgesim.numerics.floats import HUGE, TINY, Array, Function

AGREEMENT = 1e-12
"""The two results of a step are the same number if they differ by less than this share."""


@dataclass(frozen=True)
class Value:
    """A part of a formula at each index. `plain` holds it wherever it `fits` in float64."""

    plain: Array
    fits: np.ndarray
    expanded: Expansion

    @property
    def sign(self) -> Array:
        return np.where(self.fits, np.sign(self.plain), self.expanded.lead.sign)

    @cached_property
    def log_size(self) -> Array:
        return np.where(self.fits, np.log(np.abs(self.plain)), self.expanded.total.log_size)

    def like(self, other: Any) -> "Value":
        """Return a constant as a value at the same indices."""
        if isinstance(other, Value):
            return other
        plain = np.broadcast_to(other, self.plain.shape)
        return Value(plain, np.broadcast_to(True, plain.shape), self.expanded.like(other))


class Step(NamedTuple):
    """One function that a formula applies to something that depends on i."""

    function: Function
    arguments: tuple[Value, ...]
    result: Value


def signs_and_logs(formula: Expression, i: Array) -> tuple[Array, Array]:
    """Return the sign of the formula at each index, and the logarithm of its size."""
    shape = np.shape(i)
    i = np.ravel(i)
    is_unsafe = np.zeros(len(i), bool)

    def in_float64(function: Function, *arguments: Any) -> Any:
        result = operate(function, *arguments)
        is_unsafe[:] |= _leaves_range(function, arguments, result)
        is_unsafe[:] |= _may_cancel(function, arguments, result)
        return result

    with np.errstate(all="ignore"):
        values = np.broadcast_to(formula.evaluate(in_float64, i=i), i.shape)
        signs = np.sign(values)
        logs = np.log(np.abs(values))
        if is_unsafe.any():
            careful = steps(formula, i[is_unsafe])[-1].result
            signs[is_unsafe] = careful.sign
            logs[is_unsafe] = careful.log_size
    return signs.reshape(shape), logs.reshape(shape)


def steps(formula: Expression, i: Array) -> list[Step]:
    """Evaluate the formula both ways, and return its steps in order. The last gives its value."""
    taken: list[Step] = []

    def both_ways(function: Function, *arguments: Any) -> Any:
        if not any(isinstance(argument, Value) for argument in arguments):
            constant = operate(function, *arguments)
            if not _leaves_range(function, arguments, constant):
                return constant
            arguments = (index.like(arguments[0]), *arguments[1:])
        values = tuple(map(index.like, arguments))
        # A constant stays a number, so that a constant exponent is taken exactly as written.
        expansions = [given.expanded if isinstance(given, Value) else given for given in arguments]
        result = _better_result(function, values, expansion.apply(function, *expansions))
        taken.append(Step(function, values, result))
        return result

    with np.errstate(all="ignore"):
        index = Value(i, np.full(i.shape, True), Expansion.index(np.log(i)))
        whole = index.like(formula.evaluate(both_ways, i=index))
    return taken or [Step(np.positive, (whole,), whole)]


def far_out(formula: Expression, log_i: Array) -> tuple[Any, Any]:
    """Return (a, r) such that the formula's size is i^a·exp(r), at indices past float64."""
    with np.errstate(all="ignore"):
        index = Expansion.index(log_i)
        total = index.like(formula.evaluate(expansion.apply, i=index)).total
    return total.power, total.rest


def _better_result(function: Function, arguments: tuple[Value, ...], expanded: Expansion) -> Value:
    """Take a step in float64 too, and put the better result in place of the worse at each index."""
    plain_arguments = tuple(argument.plain for argument in arguments)
    plain = operate(function, *plain_arguments)
    total = expanded.total
    from_expansion = total.value

    first = arguments[0]
    last = arguments[-1]
    agree = np.abs(plain - from_expansion) <= AGREEMENT * np.abs(plain)
    cancelled = expansion.leads_cancel(function, first.expanded, last.expanded)
    has_lost_digits = cancelled & ~(agree & ((plain != 0) | (total.sign == 0)))
    is_in_range = first.fits & last.fits & ~_leaves_range(function, plain_arguments, plain)
    plain_is_right = is_in_range & ~has_lost_digits

    expansion_is_wrong = plain_is_right & ~agree
    if expansion_is_wrong.any():
        expanded = expanded.like(plain).where(expansion_is_wrong, expanded)
    size = np.abs(from_expansion)
    fits = plain_is_right | (total.sign == 0) | ((size > TINY) & (size < HUGE))
    return Value(np.where(plain_is_right, plain, from_expansion), fits, expanded)


def _leaves_range(function: Function, arguments: tuple[Any, ...], result: Any) -> Any:
    """Say where a step in float64 overflowed or underflowed. An exact zero has done neither."""
    if function not in (np.exp, np.power, np.multiply, np.divide):
        return np.False_
    has_zero = arguments[0] == 0
    if function is not np.power:
        has_zero = has_zero | (arguments[-1] == 0)
    size = np.abs(result)
    return np.logical_not(has_zero) & ((size < TINY) | (size > HUGE))


def _may_cancel(function: Function, arguments: tuple[Any, ...], result: Any) -> Any:
    """Say where a step in float64 may have lost digits that an expansion would keep."""
    small = 2 * np.exp(LOG_SMALL)
    if function in (np.add, np.subtract):
        return np.abs(result) < small * np.abs(arguments[0])
    if function in (*LOGARITHMS, np.power):
        return np.abs(arguments[0] - 1) < small
    return np.False_
