"""Text that fits a terminal."""

import re
import shlex
import unicodedata
from collections.abc import Iterable, Sequence

WIDTH = 80
"""The columns of a terminal that nobody has resized."""
OUTSIDE_BACKTICKS = r"(?=[^`]*(?:`[^`]*`[^`]*)*$)"
"""An even number of backticks follows. What stands between two of them is meant to be copied."""
AFTER_A_WORD = r"(?<=[^=±≤≥] )(?![=±≤≥])"
BREAKS = (
    re.compile(r"(?<=[.:;?] )" + OUTSIDE_BACKTICKS),
    re.compile(r"(?<=, )" + OUTSIDE_BACKTICKS),
    re.compile(AFTER_A_WORD + OUTSIDE_BACKTICKS),
    re.compile(AFTER_A_WORD),
    re.compile(r"(?<=/)"),
    re.compile(r"(?<=.)"),
)
"""Where a line may end, best first: after a sentence, a comma, a word, a folder or any letter."""


def columns_of(text: str) -> int:
    """Count the columns that text takes. A Chinese letter takes two."""
    wide_letters = sum(unicodedata.east_asian_width(letter) in "WF" for letter in text)
    return len(text) + wide_letters


def one_line(text: str) -> str:
    """Put a space in place of each line break, tab or other control character."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]", " ", text)


def wrapped(text: str, indent: str = "") -> str:
    """Break each line that is too long. The lines that continue it start with `indent`."""
    return "\n".join(_wrapped_line(one_line(line), indent) for line in text.split("\n"))


def _wrapped_line(line: str, indent: str) -> str:
    if columns_of(line) <= WIDTH:
        return line
    pieces = _pieces(line, WIDTH - len(indent), BREAKS)
    return "\n".join(part.rstrip() for part in _packed(pieces, WIDTH, indent))


def _pieces(text: str, width: int, breaks: Sequence[re.Pattern[str]]) -> list[str]:
    """Cut text into pieces that each fit `width`, at the best of the `breaks` that will do."""
    if columns_of(text.rstrip()) <= width:
        return [text]
    best, *others = breaks
    return [piece for part in best.split(text) for piece in _pieces(part, width, others)]


def _packed(pieces: Iterable[str], width: int, indent: str) -> list[str]:
    """Put as many pieces on each line as fit. A space at the end of a line does not count."""
    lines = [""]
    for piece in pieces:
        if columns_of((lines[-1] + piece).rstrip()) > width:
            lines.append(indent)
        lines[-1] += piece
    return lines


def shell_command(*words: object, verbatim: str = "") -> str:
    """Write a command over as many lines as it needs, so that a shell still reads it as one.

    The `words` are quoted, and `verbatim` follows them as it is.
    """
    room = WIDTH - len(" \\")
    pieces = []
    for word in words:
        *starts, end = _quoted_parts(str(word), room)
        pieces += [*starts, f"{end} "]
    pieces.append(verbatim)
    return "\\\n".join(_packed(pieces, room, indent="")).rstrip()


def _quoted_parts(word: str, room: int) -> list[str]:
    """Quote a word in parts that each fit. With nothing between them, a shell joins them again."""
    parts = [""]
    for letter in word:
        if columns_of(shlex.quote(parts[-1] + letter)) > room:
            parts.append("")
        parts[-1] += letter
    return [shlex.quote(part) for part in parts]


def listed(items: Sequence[str], conjunction: str = "and") -> str:
    """Write items as a phrase, such as "a, b and c"."""
    *others, last = items
    return f"{', '.join(others)} {conjunction} {last}" if others else last
