"""Formulas: arithmetic, comparisons and a few named functions.

A formula has its own variables, such as n and i. Any other name in it is unbound: it stands for d
or for a parameter of the user's, and must be replaced by a number before the formula is evaluated.
"""

import ast
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any, Self

import numpy as np

from ridgesim.common.values import show
from ridgesim.errors import InputError, blame, unknown
from ridgesim.numerics.floats import Array, Function, first
from ridgesim.numerics.special import erf

FUNCTIONS: dict[str, Function] = {
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "exp": np.exp,
    "sqrt": np.sqrt,
    "abs": np.absolute,
    "min": np.minimum,
    "max": np.maximum,
    "floor": np.floor,
    "ceil": np.ceil,
    "tanh": np.tanh,
    "erf": erf,
    "sin": np.sin,
    "cos": np.cos,
}
OF_TWO_ARGUMENTS = ("min", "max")
OPERATORS: dict[type, Function] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
}
CONSTANTS = {"pi": np.float64(np.pi), "e": np.float64(np.e)}
SPELLINGS = {"^": "**", "−": "-", "×": "*", "·": "*", "≤": "<=", "≥": ">=", "\n": " "}
LONGEST = 500
DEEPEST = 60
"""A formula has at most so many characters and levels, so that reading it is always quick."""
SHOWN_CHARACTERS = 72
"""An error shows so much of a formula, so that its marks line up in a terminal."""
MEANT_AS_ONE = re.compile(r"(?<![a-zA-Z_])n\b|[*/^×·]|\b(" + "|".join(FUNCTIONS) + r")\(")
"""What shows that text is meant as a formula.

A minus sign alone makes no formula, as 1-5 is likelier to be meant as a range.
"""
NAME = re.compile(r"(?<![\w.])([A-Za-z]\w*)(?=(\s*(?:\^|\*\*))?)")
"""A name, and the sign of a power if one follows it."""

Operate = Callable[..., Any]
"""What applies a NumPy function to its arguments."""


def operate(function: Function, *arguments: Any) -> Any:
    """Apply a function in float64. A comparison gives 1 or 0."""
    return function(*arguments) * 1.0


class Expression(str):
    """A formula as it was typed. Making one checks all that does not depend on its variables."""

    variables: tuple[str, ...]
    names: frozenset[str]
    """The variables and the unbound names that it uses."""
    template: str
    """Its text before any name was bound."""
    rule_for_words = "must be a number"
    """What to say of the formula if it is one word that turns out to be no name."""

    def __new__(cls, text: object, variables: tuple[str, ...] = ("n",)) -> Self:
        made = super().__new__(cls, str(text).strip())
        made.variables = variables
        made.names = _names(_spelled(made))
        made.template = str(made)
        return made

    def __getnewargs__(self) -> tuple[Any, ...]:
        return str(self), self.variables

    @property
    def unbound(self) -> frozenset[str]:
        """Return the names that are not its variables."""
        return self.names.difference(self.variables)

    def require_names(self, known: Iterable[str] = (), key: str | None = None) -> None:
        """Refuse an unbound name that is not among the `known`. The formula is that of `key`."""
        valid = [*self.variables, *known, *CONSTANTS]
        if self.names.issubset(valid):
            return
        if key and self.isidentifier():  # It may never have been meant as a formula.
            cause = unknown("name", str(self), valid)
            raise InputError(f"{key} {self.rule_for_words}, got {self}: {cause}", key)

        text = _spelled(self)
        for node in ast.walk(_parsed(text)):
            if isinstance(node, ast.Name) and node.id in self.names.difference(valid):
                with blame(key or ""):
                    raise _fault_at(text, node, unknown("name", node.id, valid))

    def bound(self, values: Mapping[str, float]) -> "Expression":
        """Return the formula that has these numbers typed in place of their names."""

        def typed(match: re.Match[str]) -> str:
            name, power = match.groups()
            if name not in values:
                return name
            digits = show(float(values[name]))
            return f"({digits})" if power and values[name] < 0 else digits

        formula = Expression(NAME.sub(typed, self), self.variables)
        formula.template = self.template
        return formula

    def evaluate(self, by: Operate = operate, **variables: Any) -> Any:
        """Return its value at these variables. `by` applies each function in it."""
        self.require_names()
        text = _spelled(self)
        return _evaluate(text, _parsed(text), variables, by)

    def over(self, values: Mapping[str, Any]) -> Any:
        """Return its value where each name, bound or not, has an array of `values`."""
        text = _spelled(self)
        return _evaluate(text, _parsed(text), dict(values), operate)

    def at(self, n: Array) -> Array:
        """Return its value at each n, and refuse one that is not finite."""
        values = self.evaluate(n=np.asarray(n, float)) + np.zeros(np.shape(n))
        if (k := first(~np.isfinite(np.atleast_1d(values)))) is not None:
            raise InputError(f"{self} is not a finite number at n = {np.atleast_1d(n)[k]:g}")
        return values

    def given(self, n: float) -> "Expression | float":
        """Return its value at this n or, if it has other variables, the formula in those."""
        if self.names <= {"n"}:
            return float(self.at(np.array(n)))
        return Expression(re.sub(r"\bn\b", repr(float(n)), self), self.variables)


class BoundNumber(float):
    """The value of a formula whose names have all been bound. Labels show its `template`."""

    template: str

    def __new__(cls, value: float, template: str = "") -> Self:
        made = super().__new__(cls, value)
        made.template = template
        return made


def as_count(value: float) -> float:
    """Round a formula's value to a whole number. One between 0 and 1 becomes 1."""
    return 1.0 if 0 < value < 1 else float(round(value))


def is_formula(value: object) -> bool:
    """Say whether a value is text that is meant as a formula."""
    if isinstance(value, Expression):
        return True
    return isinstance(value, str) and bool(MEANT_AS_ONE.search(value))


def has_names(value: object) -> bool:
    """Say whether a value is text that can be read as a formula with names, such as "a + 1"."""
    if not isinstance(value, str):
        return False
    with suppress(ValueError):
        float(value)  # "inf" and "nan" are not names.
        return False
    try:
        return bool(Expression(value).names)
    except InputError:
        return False


def number_or_formula(text: str) -> "Expression | float":
    """Read a formula, and work it out at once if it has no variable."""
    expression = Expression(text)
    return expression if expression.names else float(expression.evaluate())


def at(value: "Expression | float", n: Array) -> Array:
    """Return the value of a number or a formula at each n."""
    return value.at(n) if isinstance(value, Expression) else np.full_like(n, value)


def _spelled(text: str) -> str:
    """Write a formula with Python's symbols."""
    return str(text).translate(str.maketrans(SPELLINGS))


def _fault(text: str, start: int, stop: int, cause: str) -> InputError:
    """Return an error that shows the formula, with its characters from start to stop marked."""
    first = 0 if len(text) <= SHOWN_CHARACTERS else max(start - SHOWN_CHARACTERS // 2, 0)
    last = first + SHOWN_CHARACTERS
    before = "…" if first else ""
    after = "…" if last < len(text) else ""
    margin = " " * (len(before) + start - first)
    marks = "^" * max(min(stop, last) - start, 1)
    return InputError(f"{cause}\n    {before}{text[first:last]}{after}\n    {margin}{marks}")


@lru_cache(256)
def _parsed(text: str) -> ast.expr:
    """Return a formula's syntax tree."""
    if len(text) > LONGEST:
        raise InputError(f"a formula has at most {LONGEST} characters, got {len(text):,}")
    try:
        return ast.parse(text, mode="eval").body
    except (SyntaxError, ValueError) as error:
        place = max((getattr(error, "offset", 0) or len(text)) - 1, 0)
        cause = "the formula cannot be read here (write a product with *, and close each bracket):"
        raise _fault(text, place, place + 1, cause) from None


@lru_cache(256)
def _names(text: str) -> frozenset[str]:
    """Check every part of a formula, and return the names that it uses, other than constants."""

    def visit(node: ast.expr, depth: int) -> frozenset[str]:
        """Check one node and all below it."""
        if depth > DEEPEST:
            raise _fault_at(text, node, f"the formula is nested more than {DEEPEST} deep:")
        if isinstance(node, ast.Name):
            return frozenset({node.id} - set(CONSTANTS))

        names = frozenset[str]().union(*(visit(part, depth + 1) for part in _operands(text, node)))
        if not names and not _is_finite(text, node):
            raise _fault_at(text, node, "this is not a finite number in float64:")
        return names

    return visit(_parsed(text), 0)


def _is_finite(text: str, node: ast.expr) -> bool:
    """Say whether a part of a formula that has no names is a finite number."""
    if isinstance(node, ast.Constant):
        return bool(np.isfinite(_as_float(node.value)))
    return bool(np.isfinite(_evaluate(text, node, {}, operate)))


def _operands(text: str, node: ast.expr) -> list[ast.expr]:
    """Return what a node's function or operator is applied to, and refuse any other node."""
    match node:
        case ast.Constant(value=int() | float()):
            return []
        case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]):
            if name not in FUNCTIONS:
                raise _fault_at(text, node.func, unknown("function", name, FUNCTIONS))
            count = 2 if name in OF_TWO_ARGUMENTS else 1
            if len(arguments) != count:
                wanted = "one argument" if count == 1 else "two"
                raise _fault_at(text, node, f"{name} takes {wanted}:")
            return arguments
        case ast.BinOp(op=op) if type(op) in OPERATORS:
            return [node.left, node.right]
        case ast.UnaryOp(op=op) if type(op) in OPERATORS:
            return [node.operand]
        case ast.Compare(ops=[comparison]) if type(comparison) in OPERATORS:
            return [node.left, *node.comparators]
    cause = f"a formula holds only numbers, + - * / ^ < > ==, and {', '.join(FUNCTIONS)}:"
    raise _fault_at(text, node, cause)


def _fault_at(text: str, node: ast.expr, cause: str) -> InputError:
    return _fault(text, node.col_offset, node.end_col_offset or 0, cause)


def _evaluate(text: str, node: ast.expr, variables: dict[str, Any], by: Operate) -> Any:
    """Work out a node of the formula `text`, with `by` applying each function."""
    from simpleeval import SimpleEval

    def step(function: Function, *arguments: Any) -> Any:
        return by(function, *map(_as_float, arguments))

    operators = {symbol: partial(step, function) for symbol, function in OPERATORS.items()}
    functions = {name: partial(step, function) for name, function in FUNCTIONS.items()}
    with np.errstate(all="ignore"):
        value = SimpleEval(operators, functions, CONSTANTS | variables).eval(text, node)
        return step(np.positive, value)  # A bare number or variable takes one step too.


def _as_float(value: Any) -> Any:
    """Turn a whole number into a float, as Python would take any time to raise it to a power."""
    if isinstance(value, int):
        return np.float64(str(int(value)))  # Through text, so that a huge one becomes ∞.
    return value
