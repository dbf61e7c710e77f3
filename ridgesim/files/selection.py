"""Which columns are used, and how those that hold classes become numbers."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ridgesim.errors import InputError, blame
from ridgesim.files.reading import Reading
from ridgesim.files.table import Table
from ridgesim.system import machine

EVERY_COLUMN = "all"


@dataclass(frozen=True)
class Selection:
    """The positions of a table's columns, by the part that they play."""

    features: list[int]
    """The columns of the kind's first array, which may also be a vector or a square matrix."""
    target: list[int]
    one_hot: set[int]

    @property
    def used(self) -> list[int]:
        return [*self.features, *self.target]


def feature_columns(table: Table, reading: Reading, target: list[int]) -> list[int]:
    """List the columns that `columns` names, or all, without the target and those in `drop`."""
    asks_for_all = reading.columns == (EVERY_COLUMN,) and not table.matching(EVERY_COLUMN)
    if asks_for_all or not reading.columns:
        candidates = list(range(table.width))
    else:
        candidates = table.find(reading.columns, "columns")
    left_out = {*table.find(reading.drop, "drop"), *target}
    features = [column for column in candidates if column not in left_out]
    if not features:
        raise InputError("no column is left to use")
    return features


def with_indicators(
    table: Table, columns: list[int], one_hot: set[int], copies: Callable[[tuple[int, int]], float]
) -> Table:
    """Keep these `columns`, with a column of 0 and 1 for each value of those in `one_hot`.

    `copies` says how many times its own size a table of a given shape takes in memory.
    """
    classes = {j: table.cells(j).factorize(sort=True) for j in columns if j in one_hot}
    if not classes:
        return table.columns(columns)

    counts = {column: len(values) for column, (_, values) in classes.items()}
    width = len(columns) - len(counts) + sum(counts.values())
    largest = max(counts, key=counts.__getitem__)
    with blame("one_hot"):
        machine.require_memory(
            8 * len(table) * width * copies((len(table), width)),
            f"an indicator for each of the {counts[largest]:,} values "
            f"in {table.described([largest])}",
            advice="If that column names the rows, move it from `one_hot` to `drop`",
        )

    parts = []
    for column, name in zip(columns, table.names(columns), strict=True):
        if column in classes:
            codes, values = classes[column]
            indicators = Table.of_array(codes[:, None] == np.arange(len(values)))
            parts.append(replace(indicators, headings=[f"{name}={value}" for value in values]))
        else:
            parts.append(table.columns([column]))
    return replace(Table.side_by_side(parts), labels=table.labels)
