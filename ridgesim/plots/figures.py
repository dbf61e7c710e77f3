"""A sweep's figures: the quantities against the theory, and their ratio to it.

`Chart` decides what goes where, from a summary and the `plot` keys, and then draws it.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ridgesim import quantities
from ridgesim.common.columns import RULES, of
from ridgesim.config.case import Study
from ridgesim.config.document import Node
from ridgesim.errors import InputError
from ridgesim.plots import canvas, words
from ridgesim.plots.arrangement import FEW, Arrangement, Curve, Facet
from ridgesim.plots.layout import RISK_PLUS_NOISE, Layout, Row, read
from ridgesim.plots.levels import Levels, without_unused_penalties
from ridgesim.plots.panel import Panel, caption
from ridgesim.plots.pens import Pens
from ridgesim.plots.scales import Extent, set_scales
from ridgesim.plots.series import Series, column
from ridgesim.plots.slopes import draw_slopes
from ridgesim.plots.smooth import SmoothTheory
from ridgesim.plots.words import Phrase, Words
from ridgesim.plots.x_axis import default_x, swept_axis
from ridgesim.quantities.error_rate import ErrorRate
from ridgesim.store.folder import FIGURE, RATIO
from ridgesim.store.outputs import Outputs
from ridgesim.system.progress import notice
from ridgesim.tables.axes import RULE, GridAxes
from ridgesim.tables.keys import with_cases_joined, with_labels_filled
from ridgesim.tables.short import on_held_out_labels

USUAL_PANELS = 6
"""A figure has no more, unless its `rows` or `columns` ask for them."""
MOST_FACETS = 24
MOST_ACROSS = 3
TITLE_LETTERS = 78
"""So many letters fit across a page, to be shared among the titles there."""
ERRORS_ON_LABELS = ("gcv", "loo", "training_error")
"""The quantities that are to be compared with R + τ², and so share its panel."""


def draw_sweep(
    outputs: Outputs, summary: pd.DataFrame, plot: Node | None, study: Study | None
) -> list[str]:
    """Draw a sweep's figures, and return their names."""
    layout = read(plot, set(summary))
    for message in idle_keys(summary, layout):
        notice(message)
    draw(outputs, FIGURE, summary, layout, study)
    if not summary["trials"].any():
        return [FIGURE]

    simulated = summary[summary["trials"] > 0]
    draw(outputs, RATIO, simulated, _for_ratios(layout, simulated), None)
    return [FIGURE, RATIO]


def _for_ratios(layout: Layout, simulated: pd.DataFrame) -> Layout:
    """Keep the keys that suit the figure of ratios, which shows only the `simulated` points."""
    kept = Layout(columns=layout.columns, color=layout.color, title=layout.title)
    if layout.x and np.isnan(column(simulated, layout.x)).all():
        return kept
    return replace(kept, x=layout.x, xscale=layout.xscale, xlim=layout.xlim, xlabel=layout.xlabel)


def draw(
    outputs: Outputs, name: str, summary: pd.DataFrame, layout: Layout, study: Study | None
) -> None:
    """Draw one figure, and save it under that name."""
    chart = Chart(summary, layout, study, of_ratios=name == RATIO)
    canvas.save(chart.on_new_figure(), outputs, name)


def idle_keys(summary: pd.DataFrame, layout: Layout) -> Iterator[str]:
    """Yield a message for a `color` or `columns` that cannot tell any curves apart."""
    for key, name in {"color": layout.color, "columns": layout.columns}.items():
        if name is None:
            continue
        grid = GridAxes(summary)
        # The colours of λ are those of its rules, as one rule may give a new λ at each n.
        setting = RULE if name == "lam" else name
        x = layout.x or default_x(grid)
        source = grid.settings if setting in RULES and setting in grid.settings else summary
        if setting == (RULE if x == "lam" else x):
            cause = "is the x axis"
        elif source[setting].nunique(dropna=False) == 1:
            cause = "has only one value" if setting != RULE else "has only one rule"
        else:
            continue
        varying = ", ".join(grid.shown()) or "nothing"
        yield f"plot: {key} is ignored, as {name} {cause}. What varies is: {varying}."


class Chart:
    """The curves of a summary, sorted into panels. With `together`, they make only one facet."""

    def __init__(
        self,
        summary: pd.DataFrame,
        layout: Layout,
        study: Study | None,
        together: bool = False,
        of_ratios: bool = False,
    ) -> None:
        """Choose x, the facets, the rows and the pens, wherever the layout leaves them open."""
        self.layout = layout
        self.notes: list[str] = []
        grid = GridAxes(with_cases_joined(with_labels_filled(summary.reset_index(drop=True))))
        self.x = layout.x or default_x(grid)
        if self.x == "lam":
            grid = without_unused_penalties(grid)
        self.table = grid.table

        placed = self._with_finite_x(grid)
        axis = swept_axis(placed, self.x)
        if layout.extend is not None and axis != self.x:
            raise InputError(f"extend needs an axis of the grid as x, such as n, and not {self.x}")
        self.theory = SmoothTheory(study, placed, axis, layout.extend)
        self.facets = self._facets(grid, axis, together)

        self.rows = layout.rows or _usual_rows(self.table, len(self.facets), together, of_ratios)
        curves = [curve for facet in self.facets for curve in facet.curves]
        self._has_hues = any(curve.hue for curve in curves)
        series = [(curve, name, row) for row in self.rows for name in row for curve in curves]
        self.pens = Pens([self._labels(*each) for each in series])

    def on_new_figure(self, in_pyplot: bool = False) -> Figure:
        """Draw on a figure of the right size, which pyplot knows of if asked."""
        blocks = math.ceil(len(self.facets) / MOST_ACROSS)
        if len(self.facets) == MOST_ACROSS + 1 and len(self.rows) > 1:
            blocks = 1
        across = math.ceil(len(self.facets) / blocks)
        height = len(self.rows)

        with canvas.style(self._all_text()):
            figure, grid = canvas.new_figure(blocks * height, across, self.layout.size, in_pyplot)
            # Each line of the grid becomes a stack: (facets, rows).
            stacks = grid.reshape(blocks, height, across).swapaxes(1, 2).reshape(-1, height)
            for spare in stacks[len(self.facets) :].flat:
                spare.remove()
            stacks = stacks[: len(self.facets)]

            key = self._fill(stacks, across)
            for upper in stacks[:, :-1].flat:
                upper.tick_params(labelbottom=False)
            if self.layout.title:
                figure.suptitle(words.escaped(self.layout.title), wrap=True)
            canvas.add_legend(figure, self.pens.entries(), key, may_grow=not self.layout.size)
            figure.align_ylabels()
        return figure

    def on_axes(self, panels: Sequence[Axes]) -> Figure:
        """Draw on the user's own axes, which are one for each row."""
        if len(panels) != len(self.rows):
            rows = [name for row in self.rows for name in row]
            raise InputError(f"ax must hold one axes for each of the rows {rows}")
        with canvas.style(self._all_text()):
            self._fill(np.array([panels], object), across=1)
            if self.layout.title:
                panels[0].set_title(words.escaped(self.layout.title), fontsize="medium")
            canvas.add_legend_inside(panels[-1], self.pens.entries(), self.notes)
        figure = panels[0].figure.figure
        assert isinstance(figure, Figure)
        return figure

    def _with_finite_x(self, grid: GridAxes) -> GridAxes:
        """Keep the rows that have a place on the x axis."""
        is_placed = np.isfinite(pd.to_numeric(grid.table[self.x], errors="coerce").astype(float))
        if is_placed.all():
            return grid
        if not is_placed.any():
            raise InputError(f"x cannot be {self.x}, which has no finite value")
        return GridAxes(grid.table[is_placed])

    def _facets(self, grid: GridAxes, axis: str, together: bool) -> list[Facet]:
        """Sort the rows into facets of curves and level lines, and note any that are not shown."""
        arrangement = self._arranged(grid, axis, together)
        levels = Levels(grid, self.x, self.layout)
        facets = [levels.split_off(facet) for facet in arrangement.facets(self.x)]

        if levels.any_left_out:
            self.notes.append(words.escaped(f"Points with no finite {self.x} are left out."))
        if arrangement.facet_count > len(facets):
            shown = f"{len(facets)} of {arrangement.facet_count}"
            self.notes.append(
                f"Only {shown} groups of curves are shown: filter the table for more."
            )
        return [facet for facet in facets if facet.curves]

    def _arranged(self, grid: GridAxes, axis: str, together: bool) -> Arrangement:
        """Keep to the usual number of panels, unless the keys ask for what needs more."""
        layout = self.layout
        if together:
            return Arrangement(grid, layout, axis, most_facets=1)
        usual_facets = max(USUAL_PANELS // max(len(layout.rows), 1), FEW)
        usual = Arrangement(grid, layout, axis, usual_facets)
        if usual.facet_count > usual_facets and (layout.rows or layout.columns):
            usual.most_facets = MOST_FACETS
        return usual

    def _labels(self, curve: Curve, name: str, row: Row) -> tuple[Words, Words]:
        """Return a series' hue and mark. In a row of several quantities, one of them says which."""
        if len(row) == 1:
            return curve.hue, curve.mark
        which = Phrase(self._axis_label(name), name)
        return (curve.hue, (*curve.mark, which)) if self._has_hues else ((which,), curve.mark)

    def _fill(self, stacks: np.ndarray, across: int) -> str:
        """Draw and label the (facets, rows) panels, and return the key to their glyphs."""
        panels = np.empty(stacks.shape, object)
        for place, facet in enumerate(self.facets):
            theories = [self.theory.of(curve.rows) for curve in facet.curves]
            for number, row in enumerate(self.rows):
                series = [
                    Series(name, curve.rows, theory, self.pens.of(*self._labels(curve, name, row)))
                    for curve, theory in zip(facet.curves, theories, strict=True)
                    for name in row
                ]
                panel = Panel(stacks[place, number], self.x, self.layout, self.pens, series)
                panel.draw()
                panels[place, number] = panel
                if place % across == 0:
                    panel.axes.set_ylabel(self._ylabel(number))

            if facet.title:
                title = words.written(facet.title, TITLE_LETTERS // max(across, 2))
                stacks[place, 0].set_title(title, fontsize="medium")
            own_label = self.layout.xlabel
            xlabel = words.axis(self.x) if own_label is None else words.escaped(own_label)
            stacks[place, -1].set_xlabel(xlabel)

        self._set_scales(panels)
        for panel in panels.flat:
            draw_slopes(panel)
        meanings = [meaning for panel in panels.flat for meaning in panel.key if meaning]
        return caption([*meanings, *self.notes])

    def _set_scales(self, panels: np.ndarray) -> None:
        """Give a facet's panels the same x axis, and a row's the same y axis if that suits them."""
        layout = self.layout
        xs = [Extent([x for panel in stack for x in panel.xs.needed]) for stack in panels]
        for number, row in enumerate(panels.T):
            axes = [panel.axes for panel in row]
            set_scales(axes, "x", xs, layout.xscale, layout.xlim)
            yscale = layout.yscale or _usual_scale(self.rows[number])
            set_scales(axes, "y", [panel.ys for panel in row], yscale, layout.ylim_of(number))

    def _ylabel(self, number: int) -> str:
        if number < len(self.layout.ylabel):
            return words.escaped(self.layout.ylabel[number])
        row = self.rows[number]
        if len(row) == 1:
            return self._axis_label(row[0])
        is_error = set(row) <= {RISK_PLUS_NOISE, "risk", "bias", "variance", *ERRORS_ON_LABELS}
        return "Mean squared error" if is_error else ""

    def _axis_label(self, name: str) -> str:
        """Label a quantity. Only the error on held-out real labels is called a test error."""
        if on_held_out_labels(self.table).all() and not self.table["tau"].any():
            if name in ("risk", "bias", RISK_PLUS_NOISE):
                return "Test error"
            if name in ("risk_ratio", "bias_ratio"):
                return "Test error / theory"
        return words.axis(name)

    def _all_text(self) -> str:
        """Gather the user's own words, which may need other fonts."""
        said = [facet.title for facet in self.facets]
        said += [curve.hue + curve.mark for facet in self.facets for curve in facet.curves]
        own = [phrase.plain for phrases in said for phrase in phrases]
        layout = self.layout
        return "".join([*own, self.x, layout.title or "", layout.xlabel or "", *layout.ylabel])


def _usual_rows(
    table: pd.DataFrame, facets: int, together: bool, of_ratios: bool
) -> tuple[Row, ...]:
    """Choose the rows: every quantity that has a theory, if that makes few enough panels."""
    predicted = quantities.predicted_in(table)
    compared = [name for name in predicted if name in ERRORS_ON_LABELS]
    # Without noise there is no variance, and the risk is the bias. A regressor has neither.
    has_parts = table.filter([of("bias", "theory"), of("bias", "median")]).notna().any(axis=1)
    parts: list[Row] = [("variance",), ("bias",)] if table["tau"][has_parts].any() else []
    rows: list[Row] = [("risk",)]
    if compared and not of_ratios:
        rows.append((RISK_PLUS_NOISE, *compared))
    shown = ("variance", "bias", "risk", *(name for row in rows for name in row))
    rows += [(name,) for name in predicted if name not in shown]

    if of(ErrorRate.name, "mean") in table and not of_ratios:
        rows.insert(1, (ErrorRate.name,))

    room = USUAL_PANELS // facets
    rows = parts + rows if together or len(parts + rows) <= room else rows[: max(room, 1)]
    if of_ratios:
        return tuple((of(name, "ratio"),) for (name,) in rows)
    return tuple(rows)


def _usual_scale(row: Row) -> str | None:
    """Choose the y scale of a row whose values would choose badly."""
    if all(name.endswith("_rms_error") for name in row):
        return "log"  # A rate is then a straight line.
    if all(name.endswith("_local_slope") for name in row):
        return "linear"
    if "training_error" in row and len(row) > 1:
        return "linear"  # It falls to 0, and would flatten the others.
    return None
