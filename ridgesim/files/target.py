"""A target that comes apart from its features, and how their rows are paired."""

from dataclasses import replace
from itertools import product

import pandas as pd

from ridgesim.errors import InputError
from ridgesim.files.reading import Reading
from ridgesim.files.selection import MOST_LISTED
from ridgesim.files.shapes import with_labels
from ridgesim.files.table import Table, is_count


def paired(table: Table, used: list[int], target: Table, reading: Reading) -> Table:
    """The `target` with a row for each of the `table`'s, whose `used` columns are features.

    Labels decide if both sides have the same ones, in any column that is not itself data.
    """
    target = _by_rows(target, len(table), reading)
    own = [
        table.labels,
        *(table.cells(j) for j in range(table.width) if j not in used and table.is_identifier(j)),
    ]
    own += (
        [pd.Index([table.headings[j] for j in used])]
        if reading.shape == "square" and table.headings
        else []
    )
    versions = [target]
    if target.width > 1 and target.is_identifier(0):
        versions.insert(0, target.labelled_by(1))
    mine = [labels.astype(str) for labels in own if labels is not None]
    mine.sort(key=is_count)  # Labels that were only counted off say least.
    for version, labels in product(versions, mine):
        if version.labels is None or not (theirs := version.labels.astype(str)).is_unique:
            continue
        if labels.isin(theirs).all() and (len(labels) == len(theirs) or not is_count(labels)):
            return version.rows(theirs.get_indexer(labels))
    if mine and target.labels is not None and not (is_count(mine[0]) or is_count(target.labels)):
        theirs = target.labels.astype(str)
        if not mine[0].equals(theirs):
            strays = ", ".join(mine[0][~mine[0].isin(theirs)][:MOST_LISTED]) or "some are repeated"
            raise InputError(f"its row labels do not match the features' ({strays})")
    if len(target) != len(table):
        raise InputError(f"the target has {len(target)} rows, the features {len(table)}")
    return target


def _by_rows(table: Table, rows: int, reading: Reading) -> Table:
    if len(table) == 1 and table.width == rows > 1:
        return Table.of_array(table.numbers.T)
    if not table.headings and table.width == 1 and 0 in table.text and len(table) == rows + 1:
        return replace(table.rows(slice(1, None)), headings=[table.text[0][0]])
    return with_labels(table, replace(reading, shape="vector", drop=()))
