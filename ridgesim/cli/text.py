"""Printing: every line fits the terminal, and every letter fits the stream's encoding."""

import codecs
import io
import sys
import unicodedata

import click

from ridgesim.common.lines import wrapped

PLAIN = {"≤": "<=", "≥": ">=", "−": "-", "±": "+-", "×": "x", "⋆": "*", "∞": "inf", "‖": "|"}


def say(text: str, err: bool = False) -> None:
    """Print text for a person to read."""
    click.echo(wrapped(text), err=err)


def spell_out_missing_letters() -> None:
    """Make the standard streams write plainly any letter that their encoding lacks."""
    codecs.register_error("ridgesim", _spell)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="ridgesim")


def _spell(error: UnicodeError) -> tuple[str, int]:
    """Write one letter in ASCII: a Greek one by its name, and any other as plainly as it can be."""
    assert isinstance(error, UnicodeEncodeError)
    letter = error.object[error.start]
    name = unicodedata.name(letter, "")
    if name.startswith("GREEK"):
        return name.split()[-1].lower().replace("lamda", "lambda"), error.start + 1
    plain = PLAIN.get(letter) or unicodedata.normalize("NFKD", letter)
    return plain.encode("ascii", "backslashreplace").decode(), error.start + 1
