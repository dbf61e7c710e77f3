"""The `plot` keys: what goes on each axis, in each panel and in each colour."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from ridgesim import quantities
from ridgesim.common.columns import (
    CAVEAT,
    GIVEN,
    LABELS,
    MORE_LABELS,
    RULES,
    SKEWED_BY,
    STATISTICS,
    of,
)
from ridgesim.common.values import text
from ridgesim.config import axes
from ridgesim.config.document import Node
from ridgesim.config.study import PLOT_KEYS

TEXT = (
    *LABELS,
    *MORE_LABELS,
    *RULES.values(),
    "spectrum_kind",
    "engine",
    "verdict",
    CAVEAT,
    SKEWED_BY,
)
RISK_PLUS_NOISE = "risk_plus_noise"
"""R + τ², which GCV and leave-one-out estimate. Figures know it, but no table has it."""
MOST_ROWS = 8
FEWEST_INCHES = 1
MOST_INCHES = 100

Row = tuple[str, ...]
"""The quantities, or columns, that share a panel."""
Limits = tuple[float | None, float | None]
AUTOMATIC: Limits = (None, None)


@dataclass(frozen=True)
class Layout:
    """The keys as they were given. What is None or empty is left to the data."""

    x: str | None = None
    rows: tuple[Row, ...] = ()
    columns: str | None = None
    color: str | None = None
    xscale: str | None = None
    yscale: str | None = None
    xlim: Limits = AUTOMATIC
    ylim: tuple[Limits, ...] = (AUTOMATIC,)
    spread: bool = False
    statistic: str = "median"
    extend: float | None = None
    size: tuple[float, float] | None = None
    title: str | None = None
    xlabel: str | None = None
    ylabel: tuple[str, ...] = ()

    def ylim_of(self, row: int) -> Limits:
        """Return the limits of one row. A single pair serves them all."""
        if len(self.ylim) == 1:
            return self.ylim[0]
        return self.ylim[row] if row < len(self.ylim) else AUTOMATIC


def read(node: Node | None, names: set[str]) -> Layout:
    """Read the keys, and check them against the `names` of a table's columns."""
    names = names - {GIVEN}
    numeric = sorted(names - set(TEXT))
    settings = sorted(names - set(quantities.column_names()))
    readers: dict[str, Callable[[Node], Any]] = {
        "x": partial(_column, valid=numeric),
        "rows": partial(_rows, valid=list(dict.fromkeys([*_results(names), *numeric]))),
        **dict.fromkeys(("columns", "color"), partial(_column, valid=settings)),
        **dict.fromkeys(("xscale", "yscale"), lambda entry: entry.word(["linear", "log"])),
        "xlim": _limits,
        "ylim": _limits_of_rows,
        "spread": Node.truth,
        "statistic": lambda entry: entry.word(["median", "mean"]),
        "extend": axes.scalar,
        "size": _size,
        **dict.fromkeys(("title", "xlabel"), _text),
        "ylabel": lambda entry: tuple(map(_text, entry.items())),
    }
    entries = node.entries(PLOT_KEYS) if node else {}
    layout = Layout(**{key: readers[key](entry) for key, entry in entries.items()})

    if layout.xscale == "log" and "xlim" in entries:
        _require_positive(entries["xlim"], [layout.xlim])
    if layout.yscale == "log" and "ylim" in entries:
        _require_positive(entries["ylim"], layout.ylim)
    return layout


def _results(names: set[str]) -> list[str]:
    """List the quantities and their statistics, which a table has once its trials are done."""
    predicted = quantities.predicted_in(names)
    only_measured = [name for name, own in quantities.every().items() if not own.predicted]
    statistics = [of(name, statistic) for name in predicted for statistic in STATISTICS]
    scores = [of(quantity.name, "z") for quantity in quantities.standard()]
    return [*predicted, *only_measured, RISK_PLUS_NOISE, *statistics, *scores]


def _column(entry: Node, valid: list[str]) -> str:
    if isinstance(entry.value, str) and entry.value in valid:
        return entry.value  # A column of the user's may have capitals.
    name = entry.word([*valid, "lambda"])
    return "lam" if name == "lambda" else name


def _rows(entry: Node, valid: list[str]) -> tuple[Row, ...]:
    rows = [tuple(_column(name, valid) for name in row.items()) for row in entry.items()]
    if len(set(rows)) > MOST_ROWS:
        raise entry.error(f"a figure holds at most {MOST_ROWS} rows, got {len(set(rows))}")
    return tuple(dict.fromkeys(rows))


def _limits(entry: Node) -> Limits:
    """Read [low, high], of which either may be null."""
    ends = [None if end.value is None else axes.scalar(end) for end in entry.items()]
    if len(ends) != 2:
        raise entry.error(f"{entry.last_key} must be [low, high], got {entry.shown}")
    low, high = ends
    if low is not None and high is not None and low >= high:
        raise entry.error(f"{entry.last_key} must have its low end first, got {entry.shown}")
    return low, high


def _limits_of_rows(entry: Node) -> tuple[Limits, ...]:
    if not any(item.is_list for item in entry.items()):
        return (_limits(entry),)
    return tuple(AUTOMATIC if item.value is None else _limits(item) for item in entry.items())


def _require_positive(entry: Node, pairs: Sequence[Limits]) -> None:
    if any(end is not None and end <= 0 for pair in pairs for end in pair):
        raise entry.error(f"a log scale needs limits above 0, got {entry.shown}")


def _text(entry: Node) -> str:
    if entry.is_list or entry.is_mapping:
        raise entry.error(f"{entry.key} must be text: put it in quotes")
    return text("" if entry.value is None else entry.value)


def _size(entry: Node) -> tuple[float, ...]:
    size = tuple(axes.scalar(item) for item in entry.items())
    if len(size) != 2 or not all(FEWEST_INCHES <= side <= MOST_INCHES for side in size):
        wanted = f"[width, height], each from {FEWEST_INCHES} to {MOST_INCHES} inches"
        raise entry.error(f"size must be {wanted}, got {entry.shown}")
    return size
