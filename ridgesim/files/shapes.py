"""What is particular to a vector and to a square matrix."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ridgesim.errors import InputError
from ridgesim.files.notation import EIGENVALUE_HEADINGS, MULTIPLICITY_HEADINGS, is_name
from ridgesim.files.reading import Reading
from ridgesim.files.table import Origin, Table, is_count


def with_labels(table: Table, reading: Reading) -> Table:
    """Make labels of a first column of names, where it cannot be a feature.

    That is so in a vector, in a square matrix, and where it was the header of a transposed file.
    """
    if reading.shape == "table" and table.origin is not Origin.TRANSPOSED_LINES:
        return table
    if table.width < 2 or 0 not in table.text or not table.is_identifier(0):
        return table
    if any(table.matching(name) == [0] for name in reading.names):
        return table

    if reading.shape == "square":
        holds_names = table.width == len(table) + 1 or _is_mostly_names(table)
    else:
        holds_names = _is_mostly_names(table) and not _is_headed_as_values(table)
    return table.labelled_by(0) if holds_names else table


def _is_mostly_names(table: Table) -> bool:
    return 2 * sum(map(is_name, table.text[0])) > len(table)


def _is_headed_as_values(table: Table) -> bool:
    """Say whether the headings show that the first column holds eigenvalues or their counts."""
    headings = [heading.lower() for heading in table.headings or [""]]
    if headings[0] in EIGENVALUE_HEADINGS + MULTIPLICITY_HEADINGS:
        return True
    return table.width == 2 and headings[-1] in MULTIPLICITY_HEADINGS


def labelled_by_unused(table: Table, used: list[int]) -> Table:
    """Label a vector's entries by a column that is left out, if one tells them apart."""
    for column in sorted(set(range(table.width)) - set(used)):
        if table.is_identifier(column) and not is_count(table.cells(column)):
            return replace(table, labels=table.cells(column))
    return table


def level_columns(table: Table, columns: list[int]) -> list[int]:
    """Return the two columns of a table that is headed `value` and `multiplicity`, or none."""
    values = _headed(table, columns, EIGENVALUE_HEADINGS)
    multiplicities = _headed(table, columns, MULTIPLICITY_HEADINGS)
    if len(columns) == 2 and values and multiplicities:
        return values + multiplicities
    return []


def _headed(table: Table, columns: list[int], names: tuple[str, ...]) -> list[int]:
    """List those of the `columns` whose heading is one of these `names`."""
    if not table.headings:
        return []
    return [column for column in columns if table.headings[column].lower() in names]


def require_one_vector(table: Table, columns: list[int]) -> None:
    """Refuse several columns, and advise one only if it alone is headed like the values."""
    if len(columns) == 1 or len(table) == 1:
        return
    message = f"it must be one row or one column of numbers, but has the {table.described(columns)}"
    headed = _headed(table, columns, EIGENVALUE_HEADINGS)
    if len(headed) == 1:
        headed += _headed(table, columns, MULTIPLICITY_HEADINGS)
        message += f": choose with `columns: [{', '.join(table.names(headed))}]`"
    else:
        message += ": name one of them in `columns`"
    if text := [column for column in columns if column in table.text]:
        row, word = table.first_word(text[0])
        place = f"{table.place(row)}, {table.described(text[:1])}"
        message += f". In {place}, {word!r} is not a plain number"
    if len(table) < len(columns):
        message += f". To choose one of its {len(table):,} rows, use `transpose` too"
    if len(columns) == 2 and (table.numbers[:, columns] % 1 == 0).all():
        message += ". If the commas are decimal ones, use points"
    raise InputError(message)


def whole_square(table: Table, columns: list[int]) -> Table:
    """Order a matrix's rows as its columns are, and fill a missing triangle from the other."""
    table = _in_column_order(table, columns)
    missing = table.missing()[:, columns]
    if len(columns) != len(table) or not missing.any():
        return table

    square = table.numbers[:, columns]
    above_diagonal = ~np.tri(len(square), dtype=bool)
    if np.array_equal(missing, above_diagonal[::-1]):  # An upper triangle, pushed to the left.
        square = np.array([np.roll(cells, row) for row, cells in enumerate(square)])
    elif not any(np.array_equal(missing, half) for half in (above_diagonal, above_diagonal.T)):
        return table
    numbers = table.numbers.copy()
    numbers[:, columns] = np.where(np.isnan(square), square.T, square)
    return replace(table, numbers=numbers)


def _in_column_order(table: Table, columns: list[int]) -> Table:
    """Keep the rows whose labels head these columns, in the columns' order."""
    if table.labels is None or not table.headings:
        return table
    labels = table.labels.astype(str)
    headings = pd.Index([table.headings[column] for column in columns])
    is_square = labels.is_unique and labels.isin(table.headings).all()
    can_be_matched = is_square and headings.is_unique and headings.isin(labels).all()
    if not can_be_matched or labels.equals(headings):
        return table
    return table.rows(labels.get_indexer(headings))


def entry_names(table: Table, reading: Reading) -> tuple[str, ...]:
    """Return the names of a vector's entries or of a table's columns, if they are real names."""
    names: list[str] = table.headings or []
    if reading.shape == "vector" and table.width == 1:
        names = [] if table.labels is None else table.labels.astype(str).tolist()
    are_distinct = all(names) and len(set(names)) == len(names)
    return tuple(names) if are_distinct and not is_count(names) else ()
