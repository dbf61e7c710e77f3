"""Finding fonts for names in any script."""

import warnings

from matplotlib import font_manager, rcParams
from matplotlib.ft2font import FT2Font

SHIPPED = "DejaVu Sans"
"""It comes with matplotlib, and has the Greek letters and superscripts of our own labels."""


def families(text: str) -> list[str]:
    """The user's own font families, and then others that have what those lack of `text`."""
    found = [*rcParams["font.family"], SHIPPED]
    missing = {letter for letter in text if not letter.isascii() and letter.isprintable()}
    own = [
        (SHIPPED, font_manager.findfont(font_manager.FontProperties(family=[name])))
        for name in found
    ]
    installed = sorted((font.name, font.fname) for font in font_manager.fontManager.ttflist)
    # matplotlib's Last Resort font has a box for every letter.
    for name, path in own + [font for font in installed if "Last Resort" not in font[0]]:
        if not missing:
            break
        face = FT2Font(path)
        if covered := {letter for letter in missing if face.get_char_index(ord(letter))}:
            found, missing = [*found, name], missing - covered
    if missing:
        letters = "".join(sorted(missing))
        warnings.warn(f"no installed font has {letters!r}: install one, such as Noto", stacklevel=2)
    return list(dict.fromkeys(found))
