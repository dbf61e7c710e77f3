"""First rows of numbers that may be headings, and not data."""

import re

import numpy as np
import pandas as pd

from ridgesim.common.values import show
from ridgesim.errors import InputError
from ridgesim.files.layout import header_or_data
from ridgesim.files.notation import is_number
from ridgesim.files.reading import Reading
from ridgesim.files.table import Mask, Origin, Table
from ridgesim.model.precision import Stored

COMPARED_ROWS = 200
"""A first row is compared with the rows below it, down to this one."""
MOST_HEADING_ROWS = 4
FAR_OUTSIDE = 10
"""A heading stands this many times the other rows' range outside that range."""
LONG_RUN = 6
"""So many numbers are seldom in order by chance."""
FEWEST_ALIKE = 3
"""So many cells, or more, make a pattern that another cell can break."""


def with_numeric_header(table: Table, reading: Reading, rows: int | None = None) -> Table:
    """Take the first row as headings if it is that. `rows` is the right length, if it is known."""
    if reading.header is False or len(table) < 2:
        return table
    if not table.headings:
        if not (reading.header or _is_named(table, reading) or _is_header(table, reading, rows)):
            return table
        headings = _first_row(table)
        are_positions = headings == list(map(str, range(table.width)))
        table = table.rows(slice(1, None))
        if not are_positions:
            table = table.with_headings(headings)
    if reading.shape == "table" and table.origin is not Origin.ARRAY:
        _refuse_more_headings(table, reading)
    return table


def _first_row(table: Table) -> list[str]:
    cells = ["" if np.isnan(value) else show(float(value)) for value in table.numbers[0]]
    for column, words in table.text.items():
        cells[column] = words[0] or ""
    return cells


def _is_named(table: Table, reading: Reading) -> bool:
    """Say whether the config names a cell of the first row, which must then be the header."""
    if len(reading.target) >= len(table) - 1:  # The target's own values, given in place.
        return False
    for column, cell in enumerate(_first_row(table)):
        if cell.casefold() in reading.names and not table.matching(cell):
            is_category = column in table.text and cell in table.text[column][1:]
            if not is_category:
                return True
    return False


def _is_header(table: Table, reading: Reading, rows: int | None) -> bool:
    """Say whether a first row of numbers is surely headings, and ask if it only may be."""
    if _has_empty_corner(table, reading):
        return True
    first, others = _first_and_others(table, 1)
    are_positions = len(first) > 0 and bool((first == np.arange(len(first))).all())
    if reading.shape == "square":
        return len(table) == len(first) + 1
    if rows is not None:
        return are_positions and len(table) == rows + 1
    if are_positions and len(first) >= FEWEST_ALIKE and (others % 1 != 0).all():
        return True  # The headings that pandas makes up.

    if reading.shape == "vector":
        is_harmless = reading.zero_is_harmless and table.width == 1
        in_doubt = are_positions and table.origin is not Origin.ARRAY and not is_harmless
    else:
        count = _heading_rows(table)
        if count > 1:
            raise InputError(
                f"the {count} rows from {table.place(0)} could each be a header or data: "
                f"{_skipping(table, count, reading)}, or `header: false` if they are data"
            )
        in_doubt = count == 1 or (are_positions and len(first) > 1) or _is_numbering(table)
    if in_doubt or _has_odd_word(table):
        raise header_or_data(table.place(0), _first_row(table))
    return False


def _skipping(table: Table, count: int, reading: Reading) -> str:
    """Advise how to pass over the first `count` rows, and every line above them."""
    if reading.transpose:  # They are columns of the file, which `skip_rows` does not reach.
        return "delete the file's columns that are not data"
    if reading.header:
        return f"add `skip_rows: {table.line(count - 1) - 1}` to start at the last row of headings"
    return f"add `skip_rows: {table.line(count - 1)}` to pass over the headings"


def _has_empty_corner(table: Table, reading: Reading) -> bool:
    """Say whether the first cell is the blank above row labels, and ask if it may be a gap."""
    if table.width < 2 or not table.rows(slice(1)).missing()[0, 0]:
        return False
    if reading.shape != "square" and not table.rows(slice(1, None)).is_identifier(0):
        return False
    top = table.numbers[0, 1:]
    if np.isfinite(top).all() and not _are_distinct_integers(top):
        raise header_or_data(table.place(0), _first_row(table))
    return True


def _refuse_more_headings(table: Table, reading: Reading) -> None:
    """Ask about rows under the header that are headings too, such as a scale in other units."""
    count = _heading_rows(table)
    if not count or len(table) <= FEWEST_ALIKE:
        return
    first, others = _first_and_others(table, count)
    is_far = _is_far(first, others)
    question = f"{table.place(0)} could be more headings"

    headings = table.headings or []
    if 2 * sum(map(is_number, headings)) > len(headings):
        if is_far or len(first) >= LONG_RUN:
            remedy = _skipping(table, count, reading)
            raise InputError(f"{question}: {remedy}, or if it is data move it down")
    elif is_far and _is_scale(first, others) and not reading.header:
        raise InputError(f"{question}: delete it, or if it is data add `header: true`")


def _first_and_others(table: Table, count: int) -> tuple[Stored, Stored]:
    """Return the numeric columns of row `count`, counting from 1, and of the rows below it."""
    numeric = [column for column in range(table.width) if column not in table.text]
    return table.numbers[count - 1, numeric], table.numbers[count:COMPARED_ROWS, numeric]


def _heading_rows(table: Table) -> int:
    """Count the first rows that all look like headings beside the rows below them."""
    most = max(1, min(MOST_HEADING_ROWS, len(table) // 3))
    for count in range(min(most, len(table) - 1), 0, -1):
        _, others = _first_and_others(table, count)
        leading = (_first_and_others(table, row + 1)[0] for row in range(count))
        if all(_is_scale(row, others) or _is_far(row, others) for row in leading):
            return count
    return 0


def _is_scale(first: Stored, others: Stored) -> bool:
    """Say whether a row runs in order as years or wavelengths do, and no other row does."""
    if len(first) < FEWEST_ALIKE:
        return False
    return bool(_runs_in_order(first)) and not _runs_in_order(others).any()


def _runs_in_order(rows: Stored) -> Mask:
    """Mark the rows that only rise or only fall, and are evenly spaced, whole, or long."""
    steps = np.diff(rows)
    is_ordered = (steps > 0).all(axis=-1) | (steps < 0).all(axis=-1)
    is_even = np.isclose(steps, steps[..., :1], rtol=1e-6, atol=0).all(axis=-1)
    is_whole = (rows % 1 == 0).all(axis=-1)
    return np.asarray(is_ordered & (is_even | is_whole | (rows.shape[-1] >= LONG_RUN)))


def _is_far(first: Stored, others: Stored) -> bool:
    """Say whether most of a row's numbers lie far outside the range of their columns."""
    if len(first) < 2 or len(others) < 2:
        return False
    low = np.fmin.reduce(others)
    high = np.fmax.reduce(others)
    is_outside = np.maximum(first - high, low - first) > FAR_OUTSIDE * (high - low)
    return bool(2 * (is_outside & (high > low)).sum() > len(first))


def _are_distinct_integers(values: Stored) -> bool:
    return bool((values % 1 == 0).all()) and len(set(values.tolist())) == len(values)


def _is_numbering(table: Table) -> bool:
    """Say whether the first row could number the columns, in any order.

    It could if it has different whole numbers, above fractions or beside a word of its own.
    """
    first, others = _first_and_others(table, 1)
    if table.origin is Origin.ARRAY or len(first) < 2 or not _are_distinct_integers(first):
        return False
    above_fractions = len(first) >= FEWEST_ALIKE and (others % 1 != 0).any(axis=1).all()
    return bool(above_fractions) or any(map(_starts_with_own_word, table.text.values()))


def _starts_with_own_word(cells: np.ndarray) -> bool:
    """Say whether a column's first word is not repeated, nor one of a series such as p0, p1, p2."""
    stems = [re.sub(r"\d+", "0", str(cell)) for cell in cells[:COMPARED_ROWS]]
    return stems[0] not in stems[1:]


def _has_odd_word(table: Table) -> bool:
    """Say whether a text column starts with a word of its own, above a series or a few classes."""
    for cells in table.text.values():
        below = pd.Series(cells[1:COMPARED_ROWS]).astype(str)
        if len(below) < FEWEST_ALIKE or cells[0] is None or is_number(cells[0]):
            continue
        is_series = below.str.contains(r"\d").all() and not re.search(r"\d", cells[0])
        are_classes = below.duplicated(keep=False).all() and cells[0] not in cells[1:]
        if is_series or are_classes:
            return True
    return False
