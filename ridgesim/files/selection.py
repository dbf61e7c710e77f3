"""Which columns are used, and what must be asked about them first."""

import re
from dataclasses import replace
from functools import reduce

import numpy as np
import pandas as pd

from ridgesim.errors import InputError
from ridgesim.files.layout import is_number
from ridgesim.files.reading import Reading
from ridgesim.files.table import Table, is_count, quoted
from ridgesim.numerics.floats import first

EVERY_COLUMN = "all"
IDENTIFIER = re.compile(r"(^|[\W_])(?i:id)$|[a-z]I[dD]$")
FEWEST_COUNTED = 4
"""Fewer whole numbers than this may well rise by chance."""
MOST_LISTED = 12


def chosen_columns(table: Table, reading: Reading, target: list[int]) -> list[int]:
    every = not reading.columns or _asks_for_all(table, reading)
    chosen = list(range(table.width)) if every else table.find(reading.columns, "columns")
    left_out = {*table.find(reading.drop, "drop"), *target}
    if not (chosen := [j for j in chosen if j not in left_out]):
        raise InputError("no column is left to use")
    return chosen


def _asks_for_all(table: Table, reading: Reading) -> bool:
    return reading.columns == (EVERY_COLUMN,) and not table.matching(EVERY_COLUMN)


def require_settled(
    table: Table, reading: Reading, chosen: list[int], target: list[int], expanded: list[int]
) -> None:
    """Name every fault in the columns to be used, each with the line that settles it."""
    used = [j for j in [*chosen, *target] if j not in expanded]
    text = [j for j in used if j in table.text]
    words = [j for j in text if not _is_mostly_numbers(table, j)]
    counters = []
    if reading.shape == "table" and not reading.columns:
        counters = _counters(table, [j for j in chosen if j not in (*text, *expanded)])
    if len(target) > 1 and not reading.target:  # A file's columns, which were not named.
        counters += _counters(table, [j for j in target if j not in (*text, *expanded)])

    def dropping(*more: int) -> str:
        return f"`drop: [{', '.join([*map(quoted, reading.drop), table.names(more)])}]`"

    faults = [_damage(table, j) for j in text if j not in words]
    unwanted = [j for j in words if j not in target] + counters
    if words:
        kept = ", ".join([*map(quoted, reading.one_hot), table.names(words)])
        ways = [f"{dropping(*unwanted)} to leave out"] * bool(set(words) & set(unwanted))
        ways += [f"`one_hot: [{kept}]` for an indicator of each value"] * (
            reading.shape != "vector"
        )
        example = f"{table.place(_first_word(table, words[0]))} has {_word(table, words[0])!r}"
        faults.append(
            f"there is text in {_called(table, words)} ({example}): add {', or '.join(ways)}"
        )
    if counters:
        faults.append(
            f"the whole numbers in {_called(table, counters)} count the rows, like an index: "
            f"add {dropping(*unwanted)} to leave out, or `columns: {EVERY_COLUMN}` to keep them"
        )
    missing = table.missing()[:, [*chosen, *target]]
    if missing.any() and not (
        reading.drops_missing and _can_drop_rows(table, reading) and not missing.any(axis=1).all()
    ):
        columns = np.array([*chosen, *target])
        faults.append(
            _gaps(
                table, reading, missing, columns, dropping(*unwanted, *columns[missing.all(axis=0)])
            )
        )
    if (cell := first(np.isinf(table.numbers)[:, used])) is not None:
        row, column = divmod(cell, len(used))
        faults.append(f"{table.place(row)}, {_called(table, [used[column]])} is infinite")
    if faults:
        raise InputError(
            faults[0] if len(faults) == 1 else "\n  - ".join(["it has these faults:", *faults])
        )


def _can_drop_rows(table: Table, reading: Reading) -> bool:
    """Not those of coefficients that go by position, as the later ones would move up."""
    by_name = table.labels is not None and not is_count(table.labels)
    return reading.shape != "vector" or reading.zero_is_harmless or by_name


def _called(table: Table, columns: list[int]) -> str:
    return f"column{'s' * (len(columns) > 1)} {table.names(columns)}"


def _first_word(table: Table, column: int) -> int:
    return int((np.isnan(table.numbers[:, column]) & pd.notna(table.text[column])).argmax())


def _word(table: Table, column: int) -> str:
    return str(table.text[column][_first_word(table, column)])


def _is_mostly_numbers(table: Table, column: int) -> bool:
    """Dates and times are text, though they have no letters."""
    word = _word(table, column)
    meant = is_number(word) and not re.search(r"\d[-/:]\d|\..*\..*\d{4}$", word)
    return bool(meant) or 2 * np.isfinite(table.numbers[:, column]).sum() >= len(table)


def _damage(table: Table, column: int) -> str:
    where = f"{table.place(_first_word(table, column))}, {_called(table, [column])}"
    remedy = "write it like -1234.5, or drop the column"
    return f"{where}: {_word(table, column)!r} is not a plain number: {remedy}"


def _counters(table: Table, columns: list[int]) -> list[int]:
    """Whole numbers that rise all the way, or that are all different and headed like an id."""
    start = table.numbers[:FEWEST_COUNTED, columns]
    if len(start) < FEWEST_COUNTED:
        return []
    found = []
    for j in np.array(columns, int)[~(start > np.floor(start)).any(axis=0)].tolist():
        values = table.numbers[:, j][np.isfinite(table.numbers[:, j])]
        steps = np.diff(values)
        named = table.headings and IDENTIFIER.search(table.headings[j])
        shuffled = len(values) > 2 * FEWEST_COUNTED and (np.diff(np.sort(values)) == 1).all()
        ordered = len(steps) and ((steps > 0).all() or (steps == -1).all() or shuffled)
        if (values % 1 == 0).all() and (ordered or (named and table.is_identifier(j))):
            found.append(j)
    return found


def _gaps(
    table: Table, reading: Reading, missing: np.ndarray, columns: np.ndarray, dropping: str
) -> str:
    rows = np.flatnonzero(missing.any(axis=1)).tolist()
    places = ", ".join(map(table.place, rows[:MOST_LISTED]))
    places += f" and {len(rows) - MOST_LISTED:,} more" * (len(rows) > MOST_LISTED)
    remedy = "add `missing: drop` to leave out those rows"
    if missing.all(axis=0).any():
        remedy = f"add {dropping} to leave out what is empty"
    elif not _can_drop_rows(table, reading) or reading.shape == "square" or len(rows) == len(table):
        remedy = "fill them in"
    gapped = _called(table, columns[missing.any(axis=0)].tolist())
    return f"values are missing in {gapped} ({places}): {remedy}"


def with_indicators(table: Table, chosen: list[int], expanded: list[int]) -> Table:
    """The `chosen` columns, with one of 0 and 1 for each value of those that are `expanded`."""
    if not set(chosen) & set(expanded):
        return table.columns(chosen)
    parts = []
    for j in chosen:
        part = table.columns([j])
        if j in expanded:
            codes, levels = table.cells(j).factorize(sort=True)
            headings = [f"{table.names([j])}={level}" for level in levels]
            part = Table.of_array(codes[:, None] == np.arange(len(levels)))
            part = replace(part, headings=headings)
        parts.append(part)
    return replace(reduce(Table.beside, parts), labels=table.labels, lines=table.lines)
