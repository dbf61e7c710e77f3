"""Numbers and users' formulas, written in the TeX that matplotlib draws."""

import ast

from ridgesim.model.formulas import SPELLINGS

GREEK = ("alpha", "beta", "gamma", "delta", "epsilon", "eta", "kappa", "nu", "pi", "rho", "theta")
SIGNS: dict[type, str] = {
    ast.Add: "+",
    ast.UAdd: "+",
    ast.Sub: "-",
    ast.USub: "-",
    ast.Mult: r"\,",
    ast.Div: "/",
    ast.Lt: "<",
    ast.LtE: r"\leq ",
    ast.Gt: ">",
    ast.GtE: r"\geq ",
    ast.Eq: "=",
}
TYPED_DIGITS = 8
"""A number with no more digits than this is taken to have been typed, and keeps them all."""
COMPARISON, SUM, PRODUCT, POWER, ATOM = range(5)
"""How tightly each kind of term binds. One that binds too loosely for its place gets brackets."""


def number(value: float) -> str:
    """Write a number such as 0.25 or 3 × 10⁻⁵. One from a range is cut to four digits."""
    if float(f"{value:.{TYPED_DIGITS}g}") != value:
        value = float(f"{value:.4g}")
    is_short = value == 0 or 1e-3 <= abs(value) < 1e5
    digits = f"{value:.{TYPED_DIGITS}g}" if is_short else f"{value:.{TYPED_DIGITS}e}"
    mantissa, _, exponent = digits.replace("inf", r"\infty").partition("e")
    if not exponent:
        return mantissa
    power = f"10^{{{int(exponent)}}}"
    return power if float(mantissa) == 1 else rf"{float(mantissa):.{TYPED_DIGITS}g} \times {power}"


def name(text: str) -> str:
    """Write the name of a variable or a function."""
    if text in GREEK:
        return f"\\{text} "
    return text if len(text) == 1 else r"\mathrm{" + text.replace("_", r"\_") + "}"


def formula(text: str) -> str | None:
    """Write a formula such as `2*n^-0.5`, or return None if the text is not one."""
    try:
        return _term(ast.parse(text.translate(str.maketrans(SPELLINGS)), mode="eval").body)
    except (SyntaxError, KeyError, ValueError):
        return None


def _term(node: ast.expr, least_binding: int = COMPARISON) -> str:
    text, binding = _written(node)
    return text if binding >= least_binding else f"({text})"


def _written(node: ast.expr) -> tuple[str, int]:
    """Return a term's TeX, and how tightly it binds."""
    match node:
        case ast.Constant(value=int() | float() as value):
            text = number(value)
            return text, PRODUCT if "^" in text else ATOM
        case ast.Name():
            return name(node.id), ATOM
        case ast.List():
            return f"[{', '.join(map(_term, node.elts))}]", ATOM
        case ast.Call(func=ast.Name(id="sqrt"), args=[inside]):
            return rf"\sqrt{{{_term(inside)}}}", ATOM
        case ast.Call(func=ast.Name(id=function)):
            return f"{name(function)}({', '.join(map(_term, node.args))})", ATOM
        case ast.UnaryOp():
            return SIGNS[type(node.op)] + _term(node.operand, PRODUCT), PRODUCT
        case ast.BinOp(op=ast.Pow()):
            return f"{_term(node.left, ATOM)}^{{{_term(node.right)}}}", POWER
        case ast.BinOp(op=ast.Add() | ast.Sub()):
            return _term(node.left, SUM) + SIGNS[type(node.op)] + _term(node.right, PRODUCT), SUM
        case ast.BinOp():
            right = _term(node.right, POWER)
            needs_dot = isinstance(node.op, ast.Mult) and (
                right[0].isdigit() or "/" in _term(node.left)
            )
            sign = r"\cdot " if needs_dot else SIGNS[type(node.op)]
            return _term(node.left, PRODUCT) + sign + right, PRODUCT
        case ast.Compare():
            steps = zip(node.ops, node.comparators, strict=True)
            rest = "".join(SIGNS[type(sign)] + _term(side, SUM) for sign, side in steps)
            return _term(node.left, SUM) + rest, COMPARISON
    raise ValueError(ast.unparse(node))
