"""The `plot:` key: what goes on each axis, in each panel and in each colour."""

from dataclasses import dataclass

from ridgesim import quantities
from ridgesim.columns import LABELS, STATISTICS, of
from ridgesim.config.document import Node
from ridgesim.config.study import NO, PLOT_KEYS, YES

TEXT = (*LABELS, "spectrum_kind", "noise", "engine")
MOST_ROWS = 8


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


def read(node: Node | None, names: set[str]) -> Layout:
    """Check the key against the `names` of the summary's columns."""
    entries = node.entries(PLOT_KEYS) if node else {}
    numeric = sorted(names - set(TEXT))
    keys = [*sorted(names - set(quantities.column_names())), "lambda"]
    valid = {"x": [*numeric, "lambda"], "columns": keys, "color": keys}
    chosen = {
        key: entry.word(valid.get(key, ["linear", "log"])).replace("lambda", "lam")
        for key, entry in entries.items()
        if key not in ("rows", "spread")
    }
    rows = predicted = tuple(quantities.predicted_in(names))
    if "rows" in entries:
        results = [of(name, statistic) for name in predicted for statistic in STATISTICS]
        results += [of(quantity.name, "z") for quantity in quantities.standard()]
        choices = list(dict.fromkeys([*predicted, *numeric, *results]))
        rows = tuple(dict.fromkeys(item.word(choices) for item in entries["rows"].items()))
        if len(rows) > MOST_ROWS:
            raise entries["rows"].error(f"a figure holds at most {MOST_ROWS} rows, got {len(rows)}")
    spread = "spread" in entries and entries["spread"].word([*YES, *NO]) in YES
    return Layout(rows=rows, spread=spread, **chosen)
