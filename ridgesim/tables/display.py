"""A summary's short table with its caption, for a terminal and for a notebook."""

import html

import pandas as pd

from ridgesim.common.lines import wrapped
from ridgesim.tables.aligned import aligned, evenly_spaced
from ridgesim.tables.digits import axis_cells, value_cells
from ridgesim.tables.short import VALUES, meaning, notes, short_table
from ridgesim.tables.verdict import verdict


class Display:
    """One quantity of a summary at every point, or at `most` so many evenly spaced ones."""

    def __init__(self, summary: pd.DataFrame, quantity: str, most: int | None = None) -> None:
        table = evenly_spaced(short_table(summary, quantity), most or len(summary))
        self.axes = table.iloc[:, : -len(VALUES)]
        self.cells = value_cells(table.iloc[:, -len(VALUES) :])
        self.caption = f"{meaning(summary, quantity)}:"
        self.verdict = verdict(summary)

        self.notes = notes(summary.loc[table.index], quantity)
        if "ratio" in self.cells:
            self.notes.append("ratio is simulated / theory.")
        if len(table) < len(summary):
            self.notes.append(f"These are {len(table)} of the {len(summary):,} rows of .table().")

    def text(self) -> str:
        """Write the table and the verdict for a terminal."""
        parts = [self.caption, aligned(self.axes, self.cells), *self.notes, "", self.verdict]
        return wrapped("\n".join(parts))

    def html(self) -> str:
        """Write the table and the verdict for a notebook."""
        axes = {name: axis_cells(column) for name, column in self.axes.items()}
        table = pd.concat([pd.DataFrame(axes, self.axes.index), self.cells], axis=1)
        with pd.option_context("display.max_colwidth", None):
            # A notebook would otherwise read the text between two dollar signs as TeX.
            rows = table.to_html(index=False, classes="tex2jax_ignore mathjax_ignore")
        paragraphs = [self.caption, " ".join(self.notes), self.verdict]
        caption, *below = (f"<p>{html.escape(text)}</p>" for text in paragraphs)
        return "\n".join([caption, rows, *below])
