"""Formulas in n and i: arithmetic, comparisons and a few named functions."""

import ast
import re
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, Self

import numpy as np

from ridgesim.errors import InputError, unknown
from ridgesim.numerics.floats import Array, first

FUNCTIONS: dict[str, np.ufunc] = {
    **{"log": np.log, "log2": np.log2, "log10": np.log10, "exp": np.exp, "sqrt": np.sqrt},
    **{"abs": np.absolute, "min": np.minimum, "max": np.maximum},
    **{"floor": np.floor, "ceil": np.ceil},
}
OPERATORS: dict[type, np.ufunc] = {
    **{ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.divide},
    **{ast.Pow: np.power, ast.USub: np.negative, ast.UAdd: np.positive},
    **{ast.Lt: np.less, ast.LtE: np.less_equal, ast.Gt: np.greater, ast.GtE: np.greater_equal},
}
CONSTANTS = {"pi": np.float64(np.pi), "e": np.float64(np.e)}
SPELLINGS = {"^": "**", "−": "-", "×": "*", "·": "*", "≤": "<=", "≥": ">=", "\n": " "}
LONGEST, DEEPEST = 500, 60
MEANT_AS_ONE = re.compile(r"(?<![a-zA-Z_])n\b|[*/^×·]|\b(" + "|".join(FUNCTIONS) + r")\(")
"""A minus sign alone makes no formula, as 1-5 is likelier to be meant as a range."""

Operate = Callable[..., Any]
"""What applies a NumPy function to its arguments."""


def operate(function: np.ufunc, *arguments: Any) -> Any:
    """Apply a function in float64. A comparison gives 1 or 0."""
    return function(*arguments) * 1.0


class Expression(str):
    """A formula as it was typed. Making one checks all that does not depend on its variables."""

    names: frozenset[str]

    def __new__(cls, text: object, variables: tuple[str, ...] = ("n",)) -> Self:
        made = super().__new__(cls, str(text).strip())
        made.names = _variables(_spelled(made), variables)
        return made

    def __getnewargs__(self) -> tuple[Any, ...]:
        return str(self), tuple(self.names)

    def evaluate(self, by: Operate = operate, **variables: Any) -> Any:
        """Return its value at these variables. `by` applies each function in it."""
        text = _spelled(self)
        return _evaluate(text, _parsed(text), variables, by)

    def at(self, n: Array) -> Array:
        values = self.evaluate(n=np.asarray(n, float)) + 0.0 * n
        if (k := first(~np.isfinite(np.atleast_1d(values)))) is not None:
            raise InputError(f"{self} is not a finite number at n = {np.atleast_1d(n)[k]:g}")
        return values

    def given(self, n: float) -> "Expression | float":
        """Its value at this n, or if it has other variables the formula in those."""
        if self.names <= {"n"}:
            return float(self.at(np.array(n)))
        return Expression(re.sub(r"\bn\b", repr(float(n)), self), tuple(self.names))


def is_formula(value: object) -> bool:
    return isinstance(value, str) and bool(MEANT_AS_ONE.search(value))


def number_or_formula(text: str) -> "Expression | float":
    expression = Expression(text)
    return expression if expression.names else float(expression.evaluate())


def at(value: "Expression | float", n: Array) -> Array:
    return value.at(n) if isinstance(value, Expression) else np.full_like(n, value)


def _spelled(text: str) -> str:
    return str(text).translate(str.maketrans(SPELLINGS))


def _fault(text: str, start: int, stop: int, cause: str) -> InputError:
    return InputError(f"{cause}\n    {text}\n    {' ' * start}{'^' * max(stop - start, 1)}")


@lru_cache(256)
def _parsed(text: str) -> ast.expr:
    if len(text) > LONGEST:
        raise InputError(f"a formula has at most {LONGEST} characters, got {len(text):,}")
    try:
        return ast.parse(text, mode="eval").body
    except (SyntaxError, ValueError) as error:
        place = max((getattr(error, "offset", 0) or len(text)) - 1, 0)
        cause = "the formula cannot be read here (write a product with *, and close each bracket):"
        raise _fault(text, place, place + 1, cause) from None


@lru_cache(256)
def _variables(text: str, allowed: tuple[str, ...]) -> frozenset[str]:
    def visit(node: ast.expr, depth: int) -> frozenset[str]:
        def fault(cause: str, where: ast.expr = node) -> InputError:
            return _fault(text, where.col_offset, where.end_col_offset or 0, cause)

        parts: list[ast.expr]
        match node:
            case _ if depth > DEEPEST:
                raise fault(f"the formula is nested more than {DEEPEST} deep:")
            case ast.Constant(value=int() | float()):
                parts = []
            case ast.Name(id=name):
                if name not in (*allowed, *CONSTANTS):
                    raise fault(unknown("name", name, [*allowed, *CONSTANTS]))
                return frozenset({name} - set(CONSTANTS))
            case ast.Call(func=ast.Name(id=name), args=parts, keywords=[]):
                if name not in FUNCTIONS:
                    raise fault(unknown("function", name, FUNCTIONS), node.func)
                if len(parts) != FUNCTIONS[name].nin:
                    raise fault(f"{name} takes {('one argument', 'two')[FUNCTIONS[name].nin - 1]}:")
            case ast.BinOp(op=op) if type(op) in OPERATORS:
                parts = [node.left, node.right]
            case ast.UnaryOp(op=op) if type(op) in OPERATORS:
                parts = [node.operand]
            case ast.Compare(ops=[comparison]) if type(comparison) in OPERATORS:
                parts = [node.left, *node.comparators]
            case _:
                raise fault(
                    f"a formula holds only numbers, + - * / ^ < >, and {', '.join(FUNCTIONS)}:"
                )
        names = frozenset[str]().union(*(visit(part, depth + 1) for part in parts))
        if not names and not np.isfinite(_evaluate(text, node, {}, operate)):
            raise fault("this is not a finite number in float64:")
        return names

    return visit(_parsed(text), 0)


def _evaluate(text: str, node: ast.expr, variables: dict[str, Any], by: Operate) -> Any:
    from simpleeval import SimpleEval

    def step(function: np.ufunc, *arguments: Any) -> Any:
        # Python's whole numbers would be raised to a power exactly, however long that took.
        arguments = tuple(np.float64(str(a + 0)) if isinstance(a, int) else a for a in arguments)
        return by(function, *arguments)

    operators, functions = (
        {k: partial(step, f) for k, f in own.items()} for own in (OPERATORS, FUNCTIONS)
    )
    with np.errstate(all="ignore"):
        found = SimpleEval(operators, functions, CONSTANTS | variables).eval(text, node)
        return step(np.positive, found)
