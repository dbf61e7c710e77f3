"""The `plot:` key: what goes on each axis, in each panel and in each colour."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from ridgesim import quantities
from ridgesim.common.columns import LABELS, MORE_LABELS, RULES, STATISTICS, of
from ridgesim.common.values import text
from ridgesim.config import axes
from ridgesim.config.document import Node
from ridgesim.config.study import PLOT_KEYS

TEXT = (*LABELS, *MORE_LABELS, *RULES.values(), "spectrum_kind", "engine")
MOST_ROWS = 8
INCHES = (1, 100)


@dataclass(frozen=True)
class Layout:
    """None leaves a choice to the data."""

    x: str | None = None
    rows: tuple[str, ...] = ()
    columns: str | None = None
    color: str | None = None
    xscale: str | None = None
    yscale: str | None = None
    spread: bool = False
    statistic: str = "median"
    extend: float | None = None
    size: tuple[float, float] | None = None
    title: str | None = None
    xlabel: str | None = None
    ylabel: tuple[str, ...] = ()


def read(node: Node | None, names: set[str]) -> Layout:
    """Check the key against the `names` of the summary's columns."""
    predicted, numeric = quantities.predicted_in(names), sorted(names - set(TEXT))
    keys = sorted(names - set(quantities.column_names()))
    results = [of(name, statistic) for name in predicted for statistic in STATISTICS]
    results += [of(quantity.name, "z") for quantity in quantities.standard()]

    def column(valid: list[str]) -> Callable[[Node], str]:
        return lambda entry: entry.word([*valid, "lambda"]).replace("lambda", "lam")

    def rows(entry: Node) -> tuple[str, ...]:
        valid = list(dict.fromkeys([*predicted, *numeric, *results]))
        chosen = tuple(dict.fromkeys(item.word(valid) for item in entry.items()))
        if len(chosen) > MOST_ROWS:
            raise entry.error(f"a figure holds at most {MOST_ROWS} rows, got {len(chosen)}")
        return chosen

    readers: dict[str, Callable[[Node], Any]] = {
        "x": column(numeric),
        "rows": rows,
        **dict.fromkeys(("columns", "color"), column(keys)),
        **dict.fromkeys(("xscale", "yscale"), lambda entry: entry.word(["linear", "log"])),
        "spread": Node.truth,
        "statistic": lambda entry: entry.word(["median", "mean"]),
        "extend": axes.scalar,
        "size": _size,
        **dict.fromkeys(("title", "xlabel"), _text),
        "ylabel": lambda entry: tuple(map(_text, entry.items())),
    }
    entries = node.entries(PLOT_KEYS) if node else {}
    chosen = {key: readers[key](entry) for key, entry in entries.items()}
    return replace(Layout(rows=tuple(predicted)), **chosen)


def for_table(node: Node | None, summary: pd.DataFrame) -> Layout:
    """Without noise there is no variance and the risk is the bias, so one panel does for three."""
    chosen = read(node, set(summary))
    if (node and "rows" in node.entries()) or summary["tau"].any():
        return chosen
    return replace(chosen, rows=tuple(r for r in chosen.rows if r not in ("variance", "bias")))


def _text(entry: Node) -> str:
    if entry.is_list or entry.is_mapping:
        raise entry.error(f"{entry.key} must be text: put it in quotes")
    return text("" if entry.value is None else entry.value)


def _size(entry: Node) -> tuple[float, ...]:
    size = tuple(axes.scalar(item) for item in entry.items())
    if len(size) != 2 or not all(INCHES[0] <= side <= INCHES[1] for side in size):
        wanted = f"[width, height], each from {INCHES[0]} to {INCHES[1]} inches"
        raise entry.error(f"size must be {wanted}, got {entry.shown}")
    return size
