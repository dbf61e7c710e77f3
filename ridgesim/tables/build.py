"""The trials table and the summary, from a grid and its simulated values."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ridgesim import quantities
from ridgesim.columns import SIMULATED, of
from ridgesim.engines.general import CHOSEN
from ridgesim.numerics.floats import Array
from ridgesim.runner.execute import Results
from ridgesim.runner.grid import Block, Grid
from ridgesim.tables.statistics import divisor, statistics

CHUNK = 2**17
"""Rows of the trials table that exist at a time while it is written."""
WHOLE = ("n", "columns_drawn")
"""Columns that are integers whenever their values allow."""


def _table(parts: list[dict[str, Any]], sizes: list[int]) -> pa.Table:
    """Stack parts whose columns are scalars or arrays. NaN, and a missing column, become null."""
    names: list[str] = []
    for keys in dict.fromkeys(tuple(part) for part in parts):
        for before, key in zip((None, *keys), keys, strict=False):
            if key not in names:
                names.insert(names.index(before) + 1 if before else 0, key)
    found = {}
    for name in names:
        cells = [part.get(name, np.nan) for part in parts]
        if not any(isinstance(cell, np.ndarray) for cell in cells):
            owners = np.repeat(np.arange(len(parts)), sizes)
            found[name] = pa.array(np.array(cells), from_pandas=True).take(owners)
            continue
        values = np.concatenate([np.broadcast_to(*pair) for pair in zip(cells, sizes, strict=True)])
        whole = name in WHOLE and (values % 1 == 0).all() and values.max() < 2**63
        found[name] = pa.array(values.astype(np.int64) if whole else values, from_pandas=True)
    return pa.table(found)


def theory(grid: Grid, without: tuple[str, ...] = ()) -> pa.Table:
    """The keys and the predictions, a row per grid point, `without` these of each quantity."""
    omitted = {of(quantity, name) for quantity in quantities.every() for name in without}
    parts = [{k: v for k, v in block.columns.items() if k not in omitted} for block in grid.blocks]
    return _table(parts, [len(block.points) for block in grid.blocks])


def predictions(grid: Grid) -> pd.DataFrame:
    """What `predict` gives: the theory, without the columns that are about a simulation."""
    return theory(grid, without=("allowance",)).drop_columns([*SIMULATED, "seed"]).to_pandas()


def _measured(block: Block, results: Results, rows: slice, trials: slice) -> dict[str, Array]:
    """Each simulated quantity, (rows, trials), at the rows' own τ."""
    tau, points = block.columns["tau"][rows], block.points[rows]
    if not block.trials:
        return {quantity.name: np.empty((len(tau), 0)) for quantity in block.quantities}
    values = results.values[block.key]
    return {name: terms[trials, points].at(tau).T for name, terms in values.items()}


def summary(grid: Grid, results: Results) -> pa.Table:
    parts = []
    for block in grid.blocks:
        measured = _measured(block, results, slice(None), slice(block.trials))
        parts.append(block.columns | {"trials": block.trials})
        if CHOSEN in measured:
            parts[-1][CHOSEN] = np.median(measured[CHOSEN], axis=1)
        for quantity in block.quantities:
            found = statistics(quantity, measured[quantity.name], block.columns)
            parts[-1] |= {of(quantity.name, name): values for name, values in found.items()}
    return _table(parts, [len(block.points) for block in grid.blocks])


def trials(grid: Grid, results: Results) -> Iterator[pa.Table]:
    """The trials table in pieces of one schema. There is always a piece, even if it has no rows."""
    keys = theory(grid)
    names: list[str] = []
    for quantity in dict.fromkeys(q for block in grid.blocks for q in block.quantities):
        names += (
            [quantity.name, of(quantity.name, "ratio")] if quantity.predicted else [quantity.name]
        )

    def joined(parts: list[dict[str, Array]]) -> pa.Table:
        def column(name: str, dtype: type) -> pa.Array:
            cells = [part[name] if name in part else np.nan * part["row"] for part in parts]
            return pa.array(np.concatenate([np.empty(0, dtype), *cells]), from_pandas=True)

        table = keys.take(column("row", np.int64)).append_column("trial", column("trial", np.int64))
        if any(CHOSEN in part for part in parts):
            lam = pc.coalesce(column(CHOSEN, float), table[CHOSEN])
            table = table.set_column(table.column_names.index(CHOSEN), CHOSEN, lam)
        for name in names:
            table = table.append_column(name, column(name, float))
        return table

    parts: list[dict[str, Array]] = []
    size = 0
    for part in _pieces(grid, results):
        if size >= CHUNK:
            yield joined(parts)
            parts, size = [], 0
        parts.append(part)
        size += len(part["row"])
    yield joined(parts)


def _pieces(grid: Grid, results: Results) -> Iterator[dict[str, Array]]:
    """At most CHUNK rows at a time. `row` says which row of the summary each belongs to."""
    offset = 0
    for block in grid.blocks:
        step = max(1, CHUNK // max(block.trials, 1))
        for start in range(0, len(block.points), step):
            rows = slice(start, min(start + step, len(block.points)))
            for first in range(0, block.trials, CHUNK):
                some = slice(first, min(first + CHUNK, block.trials))
                found = _measured(block, results, rows, some)
                for name in (quantity.name for quantity in block.quantities if quantity.predicted):
                    predicted = block.columns[of(name, "theory")][rows, None]
                    found[of(name, "ratio")] = found[name] / divisor(predicted)
                row, found["trial"] = np.mgrid[rows, some]
                found["row"] = offset + row
                yield {name: values.ravel() for name, values in found.items()}
        offset += len(block.points)
