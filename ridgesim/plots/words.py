"""The words on a figure. Users' text is escaped, so that it never becomes mathematics."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import pandas as pd

from ridgesim import quantities
from ridgesim.common.columns import EQUIVALENT, NONE, RULES, of
from ridgesim.model import Spectrum
from ridgesim.plots.settings import PLAIN_NUMBER

SYMBOLS = {
    "alpha": (r"\alpha", "α"),
    "d_over_n": ("d/n", "d/n"),
    "df1": (r"\mathrm{df}_1", "df₁"),
    "df2": (r"\mathrm{df}_2", "df₂"),
    "lam": (r"\lambda", "λ"),
    "lam_star": (r"\lambda_\star", "λ*"),
    "nu": (r"\nu", "ν"),
    "sigma": (r"\sigma_i", "σᵢ"),
    "beta": (r"\beta_i", "βᵢ"),
    "random_features": ("p", "p"),
    "step_size": (r"\eta", "η"),
    "time": ("t", "t"),
    "test_alpha": (r"\alpha_\mathrm{test}", "test α"),
    "tau": (r"\tau", "τ"),
    **{letter: (letter, letter) for letter in "dknpqr"},
}
AXES = {
    "n": "Sample size $n$",
    "lam": r"Penalty $\lambda$",
    "d": "Dimension $d$",
    "time": "Time $t$",
    "steps": "Steps",
    "random_features": "Random features $p$",
    "edge": r"Penalty $\lambda$ over the edge",
    EQUIVALENT: r"Equivalent penalty: $\lambda$, $1/t$ or $1/(\eta k)$",
}
NAMED_RULES = {
    "optimal": "optimal λ",
    "optimal_signed": "optimal λ of either sign",
    "gcv": "λ by GCV",
    "loo": "λ by leave-one-out",
    "oracle": "oracle λ",
}
STATISTICS = {
    "ratio": "mean / theory",
    "rms_error": "RMS relative error",
    "local_slope": "local slope",
    **{name: name for name in ("mean", "median", "z", "offset", "spread", "theory")},
}
LONGEST = 60


class Words(NamedTuple):
    """With mathematics, and without. `own` marks a user's text that needs a font of its own."""

    tex: str
    plain: str
    own: bool = False


def joined(parts: Iterable[Words]) -> str:
    """Text that holds any mathematics cannot fall back on another font, so then it holds none."""
    parts = [part for part in parts if part.plain]
    plain = any(part.own for part in parts)
    return ", ".join(part.plain if plain else part.tex for part in parts)


def escaped(text: str) -> str:
    return text.replace("$", r"\$")


def axis(column: str) -> str:
    for name, quantity in quantities.every().items():
        if column == name:
            return f"{quantity.title} ${quantity.symbol}$" if quantity.symbol else quantity.title
        for statistic, meaning in STATISTICS.items():
            if column == of(name, statistic):
                return f"{quantity.title}: {meaning}"
    return AXES.get(column, f"${SYMBOLS[column][0]}$" if column in SYMBOLS else column)


def _number(value: float) -> str:
    mantissa, _, exponent = f"{value:.6g}".replace("inf", r"\infty").partition("e")
    if not exponent:
        return mantissa
    return (rf"{mantissa} \times " if mantissa != "1" else "") + f"10^{{{int(exponent)}}}"


def _equation(column: str, value: float) -> Words:
    tex, plain = SYMBOLS.get(column, (r"\mathrm{" + column.replace("_", r"\_") + "}", column))
    return Words(f"${tex} = {_number(value)}$", f"{plain} = {value:.6g}")


def _formula(column: str, text: str) -> Words:
    tex, plain = SYMBOLS[column]
    text = escaped(_shortened(text.replace("**", "^")))
    return Words(f"${tex}$ = {text}", f"{plain} = {text}", own=not text.isascii())


def _shortened(text: str) -> str:
    return f"{text[: LONGEST // 2 - 1]}…{text[-LONGEST // 2 :]}" if len(text) > LONGEST else text


def _rule(point: Mapping[str, Any]) -> Words:
    rule = point["lam_rule"]
    if rule in NAMED_RULES:
        return Words(NAMED_RULES[rule].replace("λ", r"$\lambda$"), NAMED_RULES[rule])
    if not re.fullmatch(rf"((\w+=)?{PLAIN_NUMBER}(, )?)+", rule):
        return (
            _formula("lam", rule)
            if "=" not in rule.replace("<=", "").replace(">=", "")
            else Words(rule, rule)
        )
    if pd.notna(point.get("edge")):
        return Words(rf"$\lambda = {_number(point['edge'])}$ edge", f"λ = {point['edge']:.6g} edge")
    if pd.notna(point.get("nu")):
        return _equation("nu", point["nu"])
    if pd.isna(point.get("decay")) or not point["decay"]:
        return _equation("lam", point["lam"])
    scale, decay = float(point["scale"]), float(point["decay"])
    power = rf"{_number(scale)}\," * (scale != 1) + f"n^{{{_number(-decay)}}}"
    tex = {1: f"{_number(scale)}/n", 0.5: rf"{_number(scale)}/\sqrt{{n}}"}.get(decay, power)
    return Words(rf"$\lambda = {tex}$", f"λ = {scale:.6g}/n" + f"^{decay:.6g}" * (decay != 1))


def setting(column: str, value: Any, point: Mapping[str, Any]) -> Words:
    """Such as α = 2, or nothing where a parameter does not apply. `point` is a row that has it."""
    if not isinstance(value, str):
        return Words("", "") if pd.isna(value) else _equation(column, float(value))
    if column == "lam_rule":
        return _rule(point)
    if column in RULES.values():
        return _formula(column.removesuffix("_rule"), value)
    if column == "test_spectrum":
        own = Words("no shift", "no shift") if value == NONE else setting("spectrum", value, point)
        prefix = "" if value == NONE else "test "
        return Words(
            prefix + own.tex.replace(r"\alpha", r"\alpha_\mathrm{test}"),
            prefix + own.plain,
            own.own,
        )
    if typed := re.fullmatch(r"formula\((sigma|beta)=(.*)\)", value):
        return _formula(typed[1], typed[2])
    kind = Spectrum.kinds().get(value) if column in ("spectrum", "spectrum_kind") else None
    if kind and kind.formula:
        return Words(rf"$\sigma_i = {kind.formula}$", value)
    text = escaped(f"{value} noise" if column == "noise" else _shortened(value))
    return Words(text, text, own=not text.isascii())
