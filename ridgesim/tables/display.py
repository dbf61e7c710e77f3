"""A summary's short table with its caption, for a terminal and for a notebook."""

import html

import pandas as pd

from ridgesim.common.lines import wrapped
from ridgesim.quantities.error_rate import ErrorRate
from ridgesim.tables.aligned import aligned, evenly_spaced
from ridgesim.tables.axes import GridAxes
from ridgesim.tables.chosen import chosen_cells, notes_on_chosen
from ridgesim.tables.digits import MISSING, axis_cells, value_cells
from ridgesim.tables.latex import to_latex
from ridgesim.tables.on_labels import error_rate_cells, penalty_cells
from ridgesim.tables.short import (
    VALUES,
    has_real_labels,
    is_standard,
    meaning,
    name_on_labels,
    notes,
    statistic_of,
    table_along,
)
from ridgesim.tables.verdict import verdict


class Display:
    """One quantity of a summary at every point, or at `most` so many evenly spaced ones."""

    def __init__(self, summary: pd.DataFrame, quantity: str, most: int | None = None) -> None:
        """Write the cells, the caption, the notes and the verdict, which every form then shares."""
        grid = GridAxes(summary)
        table = table_along(grid.printed(), summary, quantity)
        table = evenly_spaced(table, most or len(summary))
        points = summary.loc[table.index]
        chosen = chosen_cells(grid).loc[table.index]
        self.axes = table.iloc[:, : -len(VALUES)]
        self.cells = value_cells(table.iloc[:, -len(VALUES) :])
        self.statistics = statistic_of(points, quantity)
        self.caption = f"{meaning(summary, quantity)}:"
        self.name = name_on_labels(summary) if quantity == "risk" else ""
        self.verdict = verdict(summary, quantity) if is_standard(quantity) else ""

        self.notes = notes(points, quantity) + notes_on_chosen(points)
        if "ratio" in self.cells:
            self.notes.append("ratio is simulated / theory.")
        if quantity in ("risk", ErrorRate.name):
            self._add_answers_on_labels(points, has_penalty="lam" in (*self.axes, *chosen))
        self.cells = chosen.join(self.cells)
        if len(table) < len(summary):
            self.notes.append(f"These are {len(table)} of the {len(summary):,} rows of .table().")

    def _add_answers_on_labels(self, points: pd.DataFrame, has_penalty: bool) -> None:
        """Add what a run on real labels ends with: λ, alpha and the percentage that is wrong."""
        on_labels = points[has_real_labels(points)]
        penalties, on_penalties = penalty_cells(on_labels)
        if has_penalty:
            penalties = penalties.drop(columns="λ", errors="ignore")
        if "alpha" in self.axes:  # The name is taken by a spectrum's or a regressor's parameter.
            penalties = penalties.rename(columns={"alpha": "nλ"})
        rates, on_rates = error_rate_cells(points)
        cells = pd.concat([penalties.reindex(points.index), self.cells, rates], axis=1)
        self.cells = cells.fillna(MISSING)
        self.notes += [*on_penalties, *on_rates]

    def text(self) -> str:
        """Write the table and the verdict for a terminal."""
        parts = [self.caption, aligned(self.axes, self.cells), *self.notes, "", self.verdict]
        return wrapped("\n".join(parts).rstrip())

    def latex(self) -> str:
        """Write the table alone as LaTeX. It has no notes, so a column marks any medians.

        On real labels other results stand beside the risk, so its headings say what it is.
        """
        cells = self.cells
        if self.name:
            headings = {"theory": f"predicted {self.name}", "simulated": f"measured {self.name}"}
            cells = cells.rename(columns=headings)
        if self.statistics.isin(["median"]).any():
            cells = cells.assign(statistic=self.statistics.fillna(MISSING))
        return to_latex(self.axes, cells)

    def html(self) -> str:
        """Write the table and the verdict for a notebook."""
        axes = {name: axis_cells(column) for name, column in self.axes.items()}
        table = pd.concat([pd.DataFrame(axes, self.axes.index), self.cells], axis=1)
        with pd.option_context("display.max_colwidth", None):
            # A notebook would otherwise read the text between two dollar signs as TeX.
            rows = table.to_html(index=False, classes="tex2jax_ignore mathjax_ignore")
        paragraphs = [self.caption, " ".join(self.notes), self.verdict]
        caption, *below = (f"<p>{html.escape(text)}</p>" for text in paragraphs if text)
        return "\n".join([caption, rows, *below])
