"""The words on a figure. Users' text is escaped, so that it never becomes mathematics."""

import textwrap
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import pandas as pd

from ridgesim import quantities
from ridgesim.common.columns import EQUIVALENT, NONE, of
from ridgesim.model import Spectrum
from ridgesim.plots import tex
from ridgesim.plots.layout import RISK_PLUS_NOISE
from ridgesim.tables.axes import RULE

SYMBOLS = {
    "d_over_n": "d/n",
    "df1": r"\mathrm{df}_1",
    "df2": r"\mathrm{df}_2",
    "lam": r"\lambda",
    "lam_star": r"\lambda_\star",
    "edge": r"\lambda/\mathrm{edge}",
    "sigma": r"\sigma_i",
    "beta": r"\beta_i",
    "values": r"\sigma",
    "random_features": "p",
    "members": "K",
    "subsample": "m",
    "step_size": r"\eta",
    "time": "t",
    "tau": r"\tau",
    "estimator_alpha": r"\alpha_\mathrm{estimator}",
    "test_alpha": r"\alpha_\mathrm{test}",
    "test_sigma": r"\sigma_i^\mathrm{test}",
}
AXES = {
    "n": "Sample size $n$",
    "lam": r"Penalty $\lambda$",
    "d": "Dimension $d$",
    "tau": r"Noise $\tau$",
    "time": "Time $t$",
    "steps": "Steps",
    "random_features": "Random features $p$",
    "observed": "Observed features",
    "members": "Members $K$",
    "subsample": "Subsample size $m$",
    "edge": r"Penalty $\lambda$ over the edge",
    EQUIVALENT: r"Penalty $\lambda$, $1/t$ or $1/(\eta k)$",
    RISK_PLUS_NOISE: r"$R + \tau^2$",
}
SAME_IN_EVERY_TRIAL = "same in every trial"
"""It stands for all the rules that do not choose λ from the draw, which make one curve along λ."""
RULES_IN_WORDS = {
    SAME_IN_EVERY_TRIAL: "fixed λ",
    "optimal": "optimal λ",
    "optimal_signed": "optimal λ of either sign",
    "gcv": "λ by GCV",
    "loo": "λ by leave-one-out",
    "oracle": "oracle λ",
}
KINDS_IN_WORDS = {
    "gaussian": "Gaussian",
    "rademacher": "Rademacher",
    "laplace": "Laplace",
    "log_concave": "log-concave",
    "student_t": "Student's t",
    "pcr": "PCR",
    "formula": "",  # Its formula follows.
}
STATISTICS = {
    "ratio": " / theory",
    "rms_error": ":\nRMS relative error",
    "local_slope": ": local slope",
    **{name: f": {name}" for name in ("mean", "median", "z", "offset", "spread", "theory")},
}
LONGEST = 60
"""Longer text loses its middle."""
DIGITS = 8
"""A setting is said to so many digits."""


class Phrase(NamedTuple):
    """A few words with mathematics, and without. `is_own` marks text that a user wrote."""

    tex: str
    plain: str
    is_own: bool = False


Words = tuple[Phrase, ...]


def joined(parts: Iterable[Words]) -> Words:
    """Run some words together, leaving out empty phrases."""
    return tuple(phrase for part in parts for phrase in part if phrase.plain)


def written(words: Words, width: int = LONGEST) -> str:
    """Return the text to draw, in lines of about `width` letters."""
    # Text with mathematics in it cannot fall back on the font that another script needs.
    needs_font = any(phrase.is_own and not phrase.plain.isascii() for phrase in words)
    text = ""
    used = 0
    for phrase in words:
        if text and used + len(phrase.plain) > width:
            text += ",\n"
            used = 0
        elif text:
            text += ", "
        used += len(phrase.plain) + 2
        if needs_font or phrase.is_own:
            text += escaped(textwrap.fill(phrase.plain, width))
        else:
            text += phrase.tex
    return text


def escaped(text: str) -> str:
    """Keep matplotlib from reading a user's dollar signs as mathematics."""
    return text.replace("$", r"\$")


def literal(text: str) -> Words:
    """Quote a user's own text."""
    if len(text) > LONGEST:
        text = f"{text[: LONGEST // 2 - 1]}…{text[-LONGEST // 2 :]}"
    return (Phrase(text, text, is_own=True),)


def axis(column: str) -> str:
    """Label an axis that shows a quantity or a column."""
    for name, quantity in quantities.every().items():
        if column == name:
            return f"{quantity.title} ${quantity.symbol}$" if quantity.symbol else quantity.title
        for statistic, meaning in STATISTICS.items():
            if column == of(name, statistic):
                return quantity.title + meaning
    if column in AXES:
        return AXES[column]
    has_symbol = column in SYMBOLS or column in tex.GREEK or len(column) == 1
    return f"${_symbol(column)}$" if has_symbol and column.isascii() else escaped(column)


def kind(role: str, name: str) -> Words:
    """Say what a kind without a name of the user's is. Its parameters are said apart."""
    if role == RULE:
        text = RULES_IN_WORDS.get(name, "")
        return (Phrase(text.replace("λ", r"$\lambda$"), text),)
    if role == "test_spectrum":
        text = "no shift" if name == NONE else f"test on {name.replace('_', ' ')}"
        return literal(text)
    spectrum = Spectrum.kinds().get(name) if role == "spectrum" else None
    if spectrum and spectrum.formula:
        return (Phrase(rf"$\sigma_i = {spectrum.formula}$", name.replace("_", " ")),)
    return literal(KINDS_IN_WORDS.get(name, name.replace("_", " ")))


def parameters(role: str, values: Mapping[str, Any]) -> list[Words]:
    """Say each of a kind's parameters. A decaying λ's two are said as one formula."""
    scale = values.get("scale")
    decay = values.get("decay")
    if role == RULE and isinstance(scale, float) and isinstance(decay, float) and pd.notna(decay):
        power = f"n^{-decay:g}"
        return [setting("lam", power if scale == 1 else f"{scale:g}*{power}")]
    return [setting(name, value) for name, value in values.items()]


def setting(column: str, value: Any) -> Words:
    """Say one setting, such as α = 2. One that does not apply gets no words."""
    if pd.isna(value):
        return ()
    if column == "spectrum_kind":
        return kind("spectrum", value)
    if column == "case" or value == "true":
        return literal(str(value) if column == "case" else column)
    if column == "noise":
        return literal(f"{value} noise")

    is_number = pd.api.types.is_number(value) and not isinstance(value, bool)
    plain = f"{column} = {value:.{DIGITS}g}" if is_number else f"{column} = {value}"
    can_be_formula = column in SYMBOLS or column in ("d", "k") or not str(value).isidentifier()
    if is_number:
        right = tex.number(float(value))
    elif can_be_formula and len(plain) <= LONGEST:
        right = tex.formula(str(value)) or ""
    else:
        right = ""
    if not (right and column.isidentifier() and column.isascii()):
        return literal(plain)
    return (Phrase(f"${_symbol(column)} = {right}$", plain),)


def as_said(value: Any) -> Any:
    """Round a computed number as a legend does, so that round-off sets no two curves apart."""
    return float(f"{value:.{DIGITS}g}") if isinstance(value, float) else value


def absent(column: str) -> Words:
    """Say that a case does not have a setting, such as: no p."""
    if column == EQUIVALENT:
        column = "lam"
    if column not in SYMBOLS:
        return literal(f"no {column}")
    return (Phrase(f"no ${SYMBOLS[column]}$", f"no {column}"),)


def _symbol(column: str) -> str:
    return SYMBOLS.get(column) or tex.name(column).strip()
