"""The trials table and the summary, from a grid and its simulated values."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from ridgesim import columns
from ridgesim.columns import QUANTITIES, STATISTICS, of
from ridgesim.numerics.floats import Array
from ridgesim.runner.execute import Results
from ridgesim.runner.grid import Block, Grid

CHUNK = 2**17
"""Rows of the trials table that exist at a time while it is written."""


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
        whole = name == "n" and (values % 1 == 0).all() and values.max() < 2**63
        found[name] = pa.array(values.astype(np.int64) if whole else values, from_pandas=True)
    return pa.table(found)


def theory(grid: Grid) -> pa.Table:
    """The keys and the predictions, a row per grid point."""
    return _table([block.columns for block in grid.blocks], [len(b.points) for b in grid.blocks])


def _measured(block: Block, results: Results, rows: slice, trials: slice) -> dict[str, Array]:
    """Each simulated quantity, (rows, trials), at the rows' own τ."""
    variance, bias, s_min = results.values[block.key][trials][:, block.points[rows]].T
    variance = variance * block.columns["tau"][rows, None] ** 2
    found = dict(zip(QUANTITIES, (variance, bias, variance + bias), strict=True))
    return found | ({"s_min": s_min} if block.s_min else {})


def _divisor(block: Block, quantity: str) -> Array:
    predicted = block.columns[of(quantity, "theory")]
    return np.where((predicted > 0) & (predicted < np.inf), predicted, np.nan)


def _root_mean_square(values: Array, count: float) -> Array:
    """√(Σ values²/count) along each row. A bias can be 1e-200, so it is scaled before squaring."""
    peaks = np.maximum(np.abs(values).max(axis=1), 5e-324)
    return peaks * np.sqrt(np.square(values / peaks[:, None]).sum(axis=1) / count)


def _statistics(block: Block, results: Results) -> dict[str, Any]:
    found: dict[str, Any] = {"trials": block.trials}
    if not block.trials:
        return found | {of(q, statistic): np.nan for q in QUANTITIES for statistic in STATISTICS}
    point, count = block.columns, block.trials
    # Near the interpolation peak the variance has no second moment, so no standard error.
    wild = (point["lam"] == 0) & (np.abs(point["d"] - point["n"]) <= 3) & (point["tau"] > 0)
    for quantity, values in _measured(block, results, slice(None), slice(count)).items():
        low, median, high = np.quantile(values, [0.1, 0.5, 0.9], axis=1)
        if quantity not in QUANTITIES:
            found[of(quantity, "median")] = median
            continue
        mean, divisor = values.mean(axis=1), _divisor(block, quantity)
        se = _root_mean_square(values - mean[:, None], count * (count - 1) or np.nan)
        se[wild & (quantity != "bias")] = np.nan
        error = _root_mean_square(values / divisor[:, None] - 1, count)
        statistics = (mean, se, median, low, high, mean / divisor, se / divisor, error)
        found |= {of(quantity, name): x for name, x in zip(STATISTICS, statistics, strict=True)}
    return found


def summary(grid: Grid, results: Results) -> pa.Table:
    parts = [block.columns | _statistics(block, results) for block in grid.blocks]
    return _table(parts, [len(block.points) for block in grid.blocks])


def trials(grid: Grid, results: Results) -> Iterator[pa.Table]:
    """The trials table in pieces of one schema. There is always a piece, even if it has no rows."""
    keys = theory(grid).drop_columns(list(columns.SUMMARY_ONLY))
    names = [name for q in QUANTITIES for name in (q, of(q, "ratio"))]
    names += ["s_min"] * any(block.s_min for block in grid.blocks)

    def joined(parts: list[dict[str, Array]]) -> pa.Table:
        def column(name: str, dtype: type) -> pa.Array:
            cells = [
                part.get(name, np.nan * part["row"]) if name == "s_min" else part[name]
                for part in parts
            ]
            return pa.array(np.concatenate([np.empty(0, dtype), *cells]), from_pandas=True)

        table = keys.take(column("row", np.int64)).append_column("trial", column("trial", np.int64))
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
    offset = 0
    for block in grid.blocks:
        step = max(1, CHUNK // max(block.trials, 1))
        for start in range(0, len(block.points), step):
            rows = slice(start, min(start + step, len(block.points)))
            for first in range(0, block.trials, CHUNK):
                some = slice(first, min(first + CHUNK, block.trials))
                found = _measured(block, results, rows, some)
                found |= {
                    of(q, "ratio"): found[q] / _divisor(block, q)[rows, None] for q in QUANTITIES
                }
                row, found["trial"] = np.mgrid[rows, some]
                yield {
                    name: values.ravel() for name, values in (found | {"row": offset + row}).items()
                }
        offset += len(block.points)
