"""Tables as CSV: written so that a spreadsheet runs nothing, and restored after being read."""

import re
from collections.abc import Container
from typing import Any

import pandas as pd

from ridgesim.common.columns import ALWAYS, CURVE, LABELS, MOMENT_COLUMNS, MORE_LABELS, RULES
from ridgesim.common.lines import one_line
from ridgesim.common.values import show
from ridgesim.proof import diagnostics
from ridgesim.tables.axes import GridAxes
from ridgesim.tables.keys import added_labels

STARTS_A_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]")
NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.ASCII)
AS_TEXT = "'"
"""A spreadsheet takes a cell that starts with this as plain text."""
TEXT_COLUMNS = (*LABELS, *MORE_LABELS, *RULES.values())
FLOAT_COLUMNS = {*ALWAYS, *MOMENT_COLUMNS, *diagnostics.COLUMNS} - {"n"}
SURVIVING_DIGITS = 12
"""Readers of CSV may change a number's last digits, but none of so many."""


def to_csv(table: pd.DataFrame) -> str:
    """Write a table in full precision, with no text that a spreadsheet would take for a formula."""
    safe = pd.concat([_safe_column(column) for _, column in table.items()], axis=1)
    return safe.rename(columns=_safe_cell).to_csv(index=False, lineterminator="\n")


def _safe_column(column: pd.Series) -> pd.Series:
    return column if pd.api.types.is_numeric_dtype(column) else column.map(_safe_cell)


def _safe_cell(cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    text = one_line(cell)
    if STARTS_A_FORMULA.match(text) and not NUMBER.fullmatch(text):
        return AS_TEXT + text
    return text


def restored(table: pd.DataFrame) -> pd.DataFrame:
    """Give a table's keys back the types that CSV loses. Any other table is left as it is.

    A label such as "0.001" comes back as a number, and after a spreadsheet d = 2.0 is an integer.
    """
    labels = {name: _as_labels(table[name]) for name in TEXT_COLUMNS if name in table}
    table = _as_floats(table.assign(**labels), FLOAT_COLUMNS)

    # Any other integers would be taken for the user's own labels, unless they are parameters.
    if all(name in table for name in CURVE) and added_labels(table):
        table = _as_floats(table, GridAxes(table).role_of)
    return table


def _as_floats(table: pd.DataFrame, names: Container[str]) -> pd.DataFrame:
    """Turn those of the columns with these `names` that hold integers into floats."""
    integers = [name for name in table.select_dtypes("integer") if name in names]
    return table.astype(dict.fromkeys(integers, float)) if integers else table


def _as_labels(column: pd.Series) -> pd.Series:
    """Return a column as text. pandas may have read a label as a number in only some rows."""
    values = column.dropna().unique().tolist()
    texts = [value for value in values if isinstance(value, str)]
    spellings = {_rounded(float(text)): text for text in texts if NUMBER.fullmatch(text)}

    labels = {}
    for value in values:
        if not isinstance(value, str):
            labels[value] = spellings.get(_rounded(value), show(value))
        elif value.startswith(AS_TEXT) and STARTS_A_FORMULA.match(value, len(AS_TEXT)):
            labels[value] = value.removeprefix(AS_TEXT)
        else:
            labels[value] = value
    if all(label is value for value, label in labels.items()):
        return column
    return column.map(labels)


def _rounded(number: float) -> str:
    return f"{number:.{SURVIVING_DIGITS}g}"
