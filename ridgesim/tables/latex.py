"""A table as LaTeX. It is plain ASCII that needs no package, whatever text the table holds."""

import re
import unicodedata

import pandas as pd

from ridgesim.tables.axes import RULE
from ridgesim.tables.digits import MISSING, axis_cells, is_numeric

ROWS_A_PAGE = 40
"""A tabular cannot break across pages, so a longer table becomes several."""
LONGEST_UNWRAPPED = 30
"""A column with more characters than this in a cell is set as paragraphs."""
HEADINGS = {
    "n": "$n$",
    "d": "$d$",
    "lam": r"$\lambda$",
    "lam_rule": r"$\lambda$",
    "tau": r"$\tau$",
    "alpha": r"$\alpha$",
    "nu": r"$\nu$",
    "d_over_n": "$d/n$",
}
NUMBER = re.compile(r"(-?\d+(?:\.\d+)?)(?:e([+-]\d+))?", re.ASCII)

TEXT = {
    **{letter: f"\\{letter}" for letter in "#$%&_{}"},
    # Braces keep these from being read as part of the \\ before them, or from forming ligatures.
    **{letter: f"{{{letter}}}" for letter in "[]*-"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    '"': r"\texttt{\char34}",
    "`": "{}`",
    **{"ß": r"\ss", "æ": r"\ae", "Æ": r"\AE", "œ": r"\oe", "Œ": r"\OE"},
    **{"ø": r"\o", "Ø": r"\O", "ł": r"\l", "Ł": r"\L", "ı": r"\i"},
    **{"‘": "`", "’": "'", "“": "``", "”": "''", "–": "--", "—": "---", "‐": "-", "⁄": "/"},
}
MATH = {
    **{"<": "<", ">": ">", "|": "|", "−": "-", "′": "'", "°": r"^\circ"},
    **{"≤": r"\le", "≥": r"\ge", "≠": r"\ne", "≈": r"\approx", "∼": r"\sim", "∝": r"\propto"},
    **{"±": r"\pm", "×": r"\times", "·": r"\cdot", "⋆": r"\star", "‖": r"\|", "√": r"\surd"},
    **{"∞": r"\infty", "∑": r"\sum", "∂": r"\partial", "∈": r"\in", "→": r"\to", "←": r"\gets"},
    **{"ℓ": r"\ell", "ς": r"\varsigma"},
}
ACCENTS = {
    "\u0300": "`",
    "\u0301": "'",
    "\u0302": "^",
    "\u0303": "~",
    "\u0304": "=",
    "\u0306": "u",
    "\u0307": ".",
    "\u0308": '"',
    "\u030a": "r",
    "\u030b": "H",
    "\u030c": "v",
    "\u0323": "d",
    "\u0327": "c",
}
"""The command for each combining accent that LaTeX's first font encoding has."""
LOOK_LATIN = dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο", "ABEZHIKMNOPTXo", strict=True))
"""The Greek letters for which LaTeX has no command."""
GREEK = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"
SCRIPTS = {"<super>": "^", "<sub>": "_"}


def to_latex(axes: pd.DataFrame, values: pd.DataFrame) -> str:
    """Write the `axes` beside the `values`, which are already text."""
    columns = [axis_cells(column) for _, column in axes.items()]
    columns += [list(column) for _, column in values.items()]
    layout = "".join(map(_alignment, columns))
    headings = [HEADINGS.get(name) or escaped(name) for name in (*axes, *values)]
    if RULE in axes and {"lam", "λ"} & {*axes, *values}:
        headings[axes.columns.tolist().index(RULE)] = "rule"
    rows = [_row([_cell(text) for text in row]) for row in zip(*columns, strict=True)]

    tabulars = []
    for start in range(0, len(rows), ROWS_A_PAGE):
        lines = [rf"\begin{{tabular}}{{{layout}}}", r"\hline", _row(headings), r"\hline"]
        lines += [*rows[start : start + ROWS_A_PAGE], r"\hline", r"\end{tabular}"]
        tabulars.append("\n".join(lines))
    return "\n\n".join(tabulars)


def _alignment(cells: list[str]) -> str:
    if is_numeric(cells):
        return "r"
    return "l" if max(map(len, cells)) <= LONGEST_UNWRAPPED else r"p{0.3\linewidth}"


def _row(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"


def _cell(text: str) -> str:
    """Set a number as mathematics, with a power of ten if it has one, and anything else as text."""
    if text == MISSING:
        return "--"
    if text == "inf":
        return r"$\infty$"
    number = NUMBER.fullmatch(text)
    if not number:
        return escaped(text)
    mantissa, exponent = number.groups()
    if exponent is None:
        return f"${mantissa}$"
    return rf"${mantissa} \times 10^{{{int(exponent)}}}$"


def escaped(text: str) -> str:
    """Write any text so that pdflatex prints it. A letter that it lacks shows as its code point."""
    pieces: list[str] = []
    for letter in unicodedata.normalize("NFC", text):
        base, *marks = list(unicodedata.normalize("NFD", letter))
        if letter in ACCENTS and pieces:
            pieces[-1] = _accented(pieces[-1], letter)
        elif marks and all(mark in ACCENTS for mark in marks):
            pieces.append(_letter(base))
            for mark in marks:
                pieces[-1] = _accented(pieces[-1], mark)
        else:
            pieces.append(_letter(letter))
    return "".join(pieces)


def _accented(piece: str, mark: str) -> str:
    return f"\\{ACCENTS[mark]}{{{piece}}}"


def _letter(letter: str) -> str:
    """Write one character that has no accent."""
    if letter in TEXT:
        return TEXT[letter] if letter.isascii() else f"{{{TEXT[letter]}}}"
    if letter in MATH:
        return f"${MATH[letter]}$"
    if letter.isascii() and letter.isprintable():
        return letter
    if letter in LOOK_LATIN:
        return LOOK_LATIN[letter]
    if letter in GREEK:
        name = unicodedata.name(letter).split()[-1].replace("LAMDA", "LAMBDA")
        return f"$\\{name.title() if letter.isupper() else name.lower()}$"

    plain = unicodedata.normalize("NFKC", letter)  # Such as 2 for ², and fi for its ligature.
    if plain == letter:
        return f"{{[U+{ord(letter):04X}]}}"
    style = unicodedata.decomposition(letter).partition(" ")[0]
    if style in SCRIPTS:
        return rf"${SCRIPTS[style]}{{\mbox{{\scriptsize {escaped(plain)}}}}}$"
    return escaped(plain)
