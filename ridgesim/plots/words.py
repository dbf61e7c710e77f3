"""The words on a figure. Users' text is escaped, so that it never becomes mathematics."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import pandas as pd

from ridgesim import quantities
from ridgesim.columns import of
from ridgesim.model import Spectrum

SYMBOLS = {
    "alpha": (r"\alpha", "α"),
    "d_over_n": ("d/n", "d/n"),
    "df1": (r"\mathrm{df}_1", "df₁"),
    "df2": (r"\mathrm{df}_2", "df₂"),
    "lam": (r"\lambda", "λ"),
    "lam_star": (r"\lambda_\star", "λ*"),
    "nu": (r"\nu", "ν"),
    "tau": (r"\tau", "τ"),
    **{letter: (letter, letter) for letter in "dknpqr"},
}
AXES = {"n": "Sample size $n$", "lam": r"Penalty $\lambda$", "d": "Dimension $d$"}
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


def _rule(point: Mapping[str, Any]) -> Words:
    if point["lam_rule"] == "optimal":
        return Words(r"optimal $\lambda$", "optimal λ")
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
    if column == "lam_rule":
        return _rule(point)
    if not isinstance(value, str):
        return Words("", "") if pd.isna(value) else _equation(column, float(value))
    kind = Spectrum.kinds().get(value) if column in ("spectrum", "spectrum_kind") else None
    if kind and kind.formula:
        return Words(rf"$\sigma_i = {kind.formula}$", value)
    if len(value) > LONGEST:
        value = f"{value[: LONGEST // 2 - 1]}…{value[-LONGEST // 2 :]}"
    text = escaped(f"{value} noise" if column == "noise" else value)
    return Words(text, text, own=not text.isascii())
