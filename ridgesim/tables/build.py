"""The trials table and the summary, from a grid and its simulated values."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ridgesim import quantities
from ridgesim.common.columns import SIMULATED, of
from ridgesim.numerics.floats import Array
from ridgesim.quantities.penalty import ChosenPenalty
from ridgesim.runner.execute import Results
from ridgesim.runner.grid import Block, Grid
from ridgesim.tables.judging import Judgement
from ridgesim.tables.order import in_order
from ridgesim.tables.statistics import divisor, statistics

CHOSEN = ChosenPenalty.name
CHUNK = 2**17
"""Rows of the trials table that exist at a time while it is written."""
WHOLE = ("n", "columns_drawn")
"""Columns that are integers whenever their values allow."""
FOR_TESTING = ("allowance", "spread_bound")
"""What the theory says of a quantity only so that a simulation can be tested."""

Part = dict[str, Any]
"""Some consecutive rows. Each column is an array with a value a row, or one value for all."""


def theory(grid: Grid, without: tuple[str, ...] = ()) -> pa.Table:
    """Return each grid point's keys and predictions, `without` these columns of each quantity."""
    omitted = {of(quantity, name) for quantity in quantities.every() for name in without}
    parts = [
        {name: values for name, values in block.columns.items() if name not in omitted}
        for block in grid.blocks
    ]
    return _stacked(parts, [len(block.points) for block in grid.blocks])


def predictions(grid: Grid) -> pd.DataFrame:
    """Return what `predict` gives: the theory, without the columns about a simulation."""
    table = theory(grid, without=FOR_TESTING).drop_columns([*SIMULATED, "seed"])
    return _ordered(table).to_pandas()


def summary(grid: Grid, results: Results) -> pa.Table:
    """Return a row for each grid point, with its theory, its statistics and its verdict."""
    parts = [_summary_part(block, results) for block in grid.blocks]
    table = _stacked(parts, [len(block.points) for block in grid.blocks])
    verdicts = Judgement(table.to_pandas()).verdicts
    return _ordered(table.append_column("verdict", pa.array(verdicts, pa.string())))


def trials(grid: Grid, results: Results) -> Iterator[pa.Table]:
    """Yield the trials table in pieces of one schema. There is always one, even with no rows."""
    points = theory(grid)
    names = _measured_columns(grid)
    parts: list[Part] = []
    size = 0
    for part in _trial_parts(grid, results):
        if size >= CHUNK:
            yield _joined_to_points(parts, points, names)
            parts = []
            size = 0
        parts.append(part)
        size += len(part["row"])
    yield _joined_to_points(parts, points, names)


def _ordered(table: pa.Table) -> pa.Table:
    return table.select(in_order(table.column_names))


def _stacked(parts: list[Part], sizes: list[int]) -> pa.Table:
    """Stack parts of so many rows each. NaN, and a column that a part lacks, become null."""
    columns = {}
    for name in _merged_order(parts):
        cells = [part.get(name, np.nan) for part in parts]
        columns[name] = _column(name, cells, sizes)
    return pa.table(columns)


def _merged_order(parts: list[Part]) -> list[str]:
    """List every part's columns. One that is new goes after its neighbour in its own part."""
    names: list[str] = []
    for own_names in dict.fromkeys(tuple(part) for part in parts):
        position = 0
        for name in own_names:
            if name not in names:
                names.insert(position, name)
            position = names.index(name) + 1
    return names


def _column(name: str, cells: list[Any], sizes: list[int]) -> pa.Array:
    if not any(isinstance(cell, np.ndarray) for cell in cells):
        part_of_row = np.repeat(np.arange(len(cells)), sizes)
        return pa.array(np.array(cells), from_pandas=True).take(part_of_row)

    pieces = [np.broadcast_to(cell, size) for cell, size in zip(cells, sizes, strict=True)]
    values = np.concatenate(pieces)
    column = pa.array(values, from_pandas=True)
    if name in WHOLE and (np.nan_to_num(values) % 1 == 0).all() and not (values >= 2**63).any():
        return column.cast(pa.int64(), safe=False)
    return column


def _measured(block: Block, results: Results, rows: slice, trials: slice) -> dict[str, Array]:
    """Return each simulated quantity as (rows, trials), at the rows' own τ."""
    tau = block.columns["tau"][rows]
    if not block.trials:
        return {quantity.name: np.empty((len(tau), 0)) for quantity in block.quantities}
    points = block.points[rows]
    values = results.values[block.key]
    return {name: terms[trials, points].at(tau).T for name, terms in values.items()}


def _summary_part(block: Block, results: Results) -> Part:
    measured = _measured(block, results, slice(None), slice(block.trials))
    part = block.columns | {"trials": block.trials}
    if CHOSEN in measured:
        part[CHOSEN] = np.median(measured[CHOSEN], axis=1)
    for quantity in block.quantities:
        found = statistics(quantity, measured[quantity.name], block.columns)
        part |= {of(quantity.name, name): values for name, values in found.items()}
    return part


def _measured_columns(grid: Grid) -> list[str]:
    """List the columns that differ from trial to trial: each quantity, and its ratio."""
    every_quantity = [quantity for block in grid.blocks for quantity in block.quantities]
    names = []
    for quantity in dict.fromkeys(every_quantity):
        names.append(quantity.name)
        if quantity.predicted:
            names.append(of(quantity.name, "ratio"))
    return names


def _trial_parts(grid: Grid, results: Results) -> Iterator[Part]:
    """Yield at most CHUNK trials at a time. `row` says which row of the summary each belongs to."""
    first_row = 0
    for block in grid.blocks:
        rows_at_a_time = max(1, CHUNK // max(block.trials, 1))
        for rows in _slices(len(block.points), rows_at_a_time):
            for some_trials in _slices(block.trials, CHUNK):
                part = _trial_part(block, results, rows, some_trials)
                part["row"] += first_row
                yield part
        first_row += len(block.points)


def _slices(length: int, step: int) -> Iterator[slice]:
    for start in range(0, length, step):
        yield slice(start, min(start + step, length))


def _trial_part(block: Block, results: Results, rows: slice, trials: slice) -> Part:
    found = _measured(block, results, rows, trials)
    for quantity in block.quantities:
        if quantity.predicted:
            predicted = block.columns[of(quantity.name, "theory")][rows, None]
            found[of(quantity.name, "ratio")] = found[quantity.name] / divisor(predicted)
    found["row"], found["trial"] = np.mgrid[rows, trials]
    return {name: values.ravel() for name, values in found.items()}


def _joined_to_points(parts: list[Part], points: pa.Table, names: list[str]) -> pa.Table:
    """Set each trial's values, which are the columns `names`, beside its point's own columns."""

    def column(name: str, dtype: type) -> pa.Array:
        cells: list[Array] = [np.empty(0, dtype)]
        for part in parts:
            cells.append(part[name] if name in part else np.full(len(part["row"]), np.nan))
        return pa.array(np.concatenate(cells), from_pandas=True)

    table = points.take(column("row", np.int64))
    table = table.append_column("trial", column("trial", np.int64))
    if any(CHOSEN in part for part in parts):
        lam = pc.coalesce(column(CHOSEN, float), table[CHOSEN])
        table = table.set_column(table.column_names.index(CHOSEN), CHOSEN, lam)
    for name in names:
        table = table.append_column(name, column(name, float))
    return _ordered(table)
