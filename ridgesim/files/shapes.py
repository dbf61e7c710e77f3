"""What is particular to a vector, a square matrix and a target."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from ridgesim.errors import InputError
from ridgesim.files.reading import Reading
from ridgesim.files.table import SHOWN_HEADINGS, Table, is_count

VALUES = ("value", "values", "eigenvalue", "eigenvalues")
COUNTS = ("multiplicity", "multiplicities")


def with_labels(table: Table, reading: Reading) -> Table:
    """In a vector or a square matrix, a first column of names can only label the rows."""
    named = 0 in table.text and table.width > 1 and table.is_identifier(0)
    mentioned = any(table.matching(name) == [0] for name in reading.names)
    all_words = named and np.isnan(table.numbers[:, 0]).mean() > 0.5
    return (
        table.labelled_by(1) if all_words and reading.shape != "table" and not mentioned else table
    )


def named_by_unused(table: Table, chosen: list[int]) -> Table:
    """A vector's entries are labelled by a column that is left out, if one tells them apart."""
    unused = (j for j in range(table.width) if j not in chosen and table.is_identifier(j))
    names = (own for own in map(table.cells, unused) if not is_count(own))
    return replace(table, labels=next(names, table.labels))


def levels(table: Table, chosen: list[int]) -> list[int]:
    """The two columns of a table that is headed, say, `value` and `multiplicity`."""
    headed = {table.headings[j].lower(): j for j in chosen} if table.headings else {}
    for pair in product(VALUES, COUNTS):
        if len(chosen) == 2 and sorted(headed) == sorted(pair):
            return [headed[heading] for heading in pair]
    return []


def one_vector(table: Table, chosen: list[int]) -> list[int]:
    if len(chosen) == 1 or len(table) == 1:
        return chosen
    own_heading = [j for j in chosen if j not in table.text and table.names([j]) != str(j)]
    likeliest = (
        [j for name in VALUES[::-1] for j in table.matching(name)]
        or own_heading[::-1]
        or chosen[-1:]
    )
    whole = len(chosen) == 2 and (table.numbers[:, chosen] % 1 == 0).all()
    raise InputError(
        "it must be one row or one column of numbers, but has the columns "
        f"{table.names(chosen[:SHOWN_HEADINGS])}: "
        f"choose one, as with `columns: [{table.names(likeliest[:1])}]`"
        + ". If the commas are decimal ones, use points"
        * bool(whole)
    )


def whole_square(table: Table, chosen: list[int]) -> Table:
    """With its rows in the order of its columns, and a missing triangle filled from the other."""
    table = _in_order(table, chosen)
    if len(chosen) != len(table) or not np.isnan(square := table.numbers[:, chosen]).any():
        return table
    upper = ~np.tri(len(square), dtype=bool)
    if not any(np.array_equal(table.missing()[:, chosen], half) for half in (upper, upper.T)):
        return table
    numbers = table.numbers.copy()
    numbers[:, chosen] = np.where(np.isnan(square), square.T, square)
    return replace(table, numbers=numbers)


def _in_order(table: Table, chosen: list[int]) -> Table:
    """Leaving out a labelled column leaves out its row too."""
    if table.labels is None or not table.headings:
        return table
    labels, headings = table.labels.astype(str), pd.Index([table.headings[j] for j in chosen])
    if (
        labels.is_unique
        and headings.is_unique
        and headings.isin(labels).all()
        and not labels.equals(headings)
    ):
        return table.rows(labels.get_indexer(headings))
    return table


def headings(table: Table, reading: Reading) -> tuple[str, ...]:
    """The names of a vector's entries or of a table's columns, if they are real names."""
    names: list[str] = table.headings or []
    if reading.shape == "vector" and table.width == 1:
        names = [] if table.labels is None else table.labels.astype(str).tolist()
    return (
        tuple(names) if all(names) and len(set(names)) == len(names) and not is_count(names) else ()
    )
