"""Finding fonts for names in any script."""

import warnings

from matplotlib import font_manager, rcParams
from matplotlib.ft2font import FT2Font

SHIPPED = "DejaVu Sans"
"""It comes with matplotlib, and has the Greek letters of our own labels."""


def families(text: str) -> list[str]:
    """List the user's own font families, and then others that have what those lack of `text`."""
    found = [*rcParams["font.family"], SHIPPED]
    missing = {letter for letter in text if not letter.isascii() and letter.isprintable()}
    for family in found:
        missing -= _letters_in(
            font_manager.findfont(font_manager.FontProperties(family=[family])), missing
        )

    for font in sorted(font_manager.fontManager.ttflist, key=lambda font: (font.name, font.fname)):
        # matplotlib's Last Resort font has a box for every letter.
        if missing and "Last Resort" not in font.name:
            covered = _letters_in(font.fname, missing)
            missing -= covered
            if covered:
                found.append(font.name)
    if missing:
        letters = "".join(sorted(missing))
        warnings.warn(f"no installed font has {letters!r}: install one, such as Noto", stacklevel=2)
    return list(dict.fromkeys(found))


def _letters_in(path: str, letters: set[str]) -> set[str]:
    font = FT2Font(path)
    return {letter for letter in letters if font.get_char_index(ord(letter))}
