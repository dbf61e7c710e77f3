"""Numbers and tables as text."""

import math

import pandas as pd

SHOWN = 20
"""The most rows that a printed table has."""


def aligned(table: pd.DataFrame, most: int | None = None, digits: int = 4) -> str:
    """Aligned columns, of at `most` evenly spaced rows."""
    columns, count = [], min(most or len(table), len(table))
    chosen = table.iloc[[k * (len(table) - 1) // max(count - 1, 1) for k in range(count)]]
    for name, values in chosen.items():
        cells = [str(name), *(_cell(value, digits) for value in values)]
        align = str.rjust if values.dtype.kind in "fi" else str.ljust
        width = max(map(len, cells))
        columns.append([align(cell, width) for cell in cells])
    lines = ["  ".join(row).rstrip() for row in zip(*columns, strict=True)]
    if count < len(table):
        lines.append(f"({count} of {len(table):,} rows)")
    return "\n".join(lines)


def _cell(value: object, digits: int) -> str:
    if not isinstance(value, float):
        return str(value)
    if math.isnan(value):
        return "-"
    return f"{value:.0f}" if value.is_integer() and abs(value) < 1e9 else f"{value:.{digits}g}"
