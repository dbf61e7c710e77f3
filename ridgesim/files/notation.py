"""How a single cell is written: as a number, a missing value, a truth, a date or a comment."""

import json
import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

MISSING = (
    *("NA", "N/A", "n/a", "NaN", "nan", "NAN", "na", "null", "NULL", "?", "-", "."),
    *("<NA>", "#N/A", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!"),
)
NOTHING = ("None", "none")
"""Missing among numbers, but a category like any other among words."""
TRUTHS = {"true": 1.0, "t": 1.0, "false": 0.0, "f": 0.0}
PLAIN_NUMBER = r"[-+]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|[iI]nf)"
NUMBER_START = re.compile(r"[-+−(.$€£' ]*\d")
NUMBER_LIKE = re.compile(rf"{NUMBER_START.pattern}[^a-zA-Z]*([eEdD][-+]?\d+)?$|[-+]?[iI]nf$")
DECIMAL_COMMA = re.compile(r"[-+−]?(?![1-9]\d{0,2},\d{3}$)\d*,\d+([eE][-+]?\d+)?$")
"""A comma that cannot be a separator of thousands."""
DATE_OR_TIME = re.compile(r"\d+[-/]\d+[-/]\d+|\d\d?\.\d\d?\.\d\d|\d{4}-\d\d$|\d+:\d\d")
UNNAMED = re.compile(r"Unnamed: \d+(\.\d+)?")
"""What pandas calls a column that had no heading."""
EIGENVALUE_HEADINGS = ("eigenvalues", "eigenvalue", "values", "value")
MULTIPLICITY_HEADINGS = ("multiplicities", "multiplicity")
MOST_LISTED = 12
"""A message names this many columns or lines, and counts the others."""

Row = list[str]


def is_number(cell: str) -> bool:
    """Say whether a cell was meant as a number, even if it is not written as a plain one."""
    return bool(NUMBER_LIKE.match(cell))


def is_date(cell: str) -> bool:
    """Say whether a cell starts with a date or a time, which is text though it has no letters."""
    return bool(DATE_OR_TIME.match(cell))


def is_name(cell: str) -> bool:
    """Say whether a cell could name a row, unlike a number that does not parse, such as 1/2."""
    return is_date(cell) or not NUMBER_START.match(cell)


def is_filled(cell: str) -> bool:
    return bool(cell) and cell not in MISSING


def is_comment(row: Row) -> bool:
    """Say whether a row starts with a lone #. `#N/A` and `#3` are cells like any other."""
    return bool(row) and row[0][:2] in ("#", "# ")


def decimal_mark(rows: Sequence[Row]) -> str:
    """Return the comma if more of these rows' numbers have a decimal comma than a point."""
    if not any("," in "".join(row) for row in rows):
        return "."
    numbers = [cell for row in rows for cell in row if is_number(cell)]
    commas = sum(bool(DECIMAL_COMMA.match(cell)) for cell in numbers)
    points = sum("." in cell and "," not in cell for cell in numbers)
    return "," if commas > points else "."


def as_numbers(words: pd.Series, decimal: str) -> pd.Series:
    """Parse a column of text, giving NaN for each cell that is not a number."""
    truths = words.str.lower().map(TRUTHS).astype(float)
    if truths.notna().sum() == words.notna().sum():
        return truths

    words = words.str.replace("−", "-")
    words = words.str.replace(r"([0-9])[dD]([-+][0-9])", r"\1e\2", regex=True)  # Fortran's 1D-3.
    if decimal == ",":  # A point can then only separate thousands, so it makes no number.
        words = words.str.replace(".", "'").str.replace(",", ".")
    parses = words.str.fullmatch(PLAIN_NUMBER).to_numpy(bool, na_value=False)
    values = np.full(len(words), np.nan)
    values[parses] = words[parses].to_numpy(object).astype(float)
    return pd.Series(values, words.index)


def quoted(name: str) -> str:
    """Write a name as a config must, in quotes if YAML would read it otherwise."""
    is_plain = re.fullmatch(r"\w[\w. -]*", name) and name.lower() != "null"
    return name if is_plain else json.dumps(name, ensure_ascii=False)


def first_few(items: Sequence[str], most: int = MOST_LISTED) -> str:
    """Join the first few items for a message, and count the others."""
    shown = ", ".join(items[:most])
    if len(items) <= most:
        return shown
    return f"{shown} and {len(items) - most:,} more"
