"""A sweep's figures: the quantities against the theory, and their ratio to it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ridgesim.common.columns import of
from ridgesim.config.case import Study
from ridgesim.config.document import Node
from ridgesim.errors import InputError
from ridgesim.model.rows import HeldOut
from ridgesim.model.targets import Labels
from ridgesim.plots import canvas, layout, words
from ridgesim.plots.curves import MOST_CURVES, MOST_FACETS, Arrangement, Curve, Facet
from ridgesim.plots.layout import Layout
from ridgesim.plots.panel import Drawn, Panel, Pen
from ridgesim.plots.scales import set_scales
from ridgesim.plots.settings import default_x, swept_axis
from ridgesim.plots.smooth import SmoothTheory
from ridgesim.store.folder import FIGURE, RATIO
from ridgesim.store.outputs import Outputs
from ridgesim.tables.keys import with_cases_joined, with_labels_filled

MARKERS = "os^Dv<>P"
DASHES = ("-", (0, (6, 1.5)), (0, (3, 1, 1, 1)), (0, (2, 2)), (0, (9, 3)), (0, (1, 3)))
MOST_ENTRIES = 10


def draw_sweep(
    outputs: Outputs, summary: pd.DataFrame, plot: Node | None, study: Study | None
) -> list[str]:
    """Draw the figures, and return their names."""
    chosen = layout.for_table(plot, summary)
    draw(outputs, FIGURE, summary, chosen, study)
    if not summary["trials"].any():
        return [FIGURE]
    ratios = tuple(of(quantity, "ratio") for quantity in layout.for_table(None, summary).rows)
    chosen = replace(chosen, rows=ratios, yscale=None, ylabel=(), extend=None, size=None)
    draw(outputs, RATIO, summary[summary["trials"] > 0], chosen, None)
    return [FIGURE, RATIO]


def draw(
    outputs: Outputs, name: str, summary: pd.DataFrame, chosen: Layout, study: Study | None
) -> None:
    canvas.save(make(summary, chosen, study), outputs, name)


def make(
    summary: pd.DataFrame, chosen: Layout, study: Study | None, given: Sequence[Axes] = ()
) -> Figure:
    """A new figure, or that of the `given` axes, which are one for each of the layout's rows."""
    summary = with_cases_joined(with_labels_filled(summary.reset_index(drop=True)))
    x = chosen.x or default_x(summary)
    placed = np.isfinite(summary[x].astype(float))
    if (summary := summary[placed]).empty:
        raise InputError(f"x cannot be {x}, which has no finite value")
    axis = swept_axis(summary, x)
    if chosen.extend is not None and axis != x:
        raise InputError(f"extend needs an axis of the grid as x, such as n, and not {x}")
    is_test_error = (summary["signal"] == Labels.kind) & (summary["design"] == HeldOut.kind)
    if chosen.rows == ("risk",) and not chosen.ylabel and is_test_error.all():
        chosen = replace(chosen, ylabel=("Test error",))
    theory = SmoothTheory(study, summary, axis, chosen.extend)
    grid = Arrangement(summary, chosen, x, axis, together=bool(given))
    pens = [_Pens(facet, grid.facets) for facet in grid.facets]
    curves = [
        [(curve, theory.of(curve.rows), own.of(curve)) for curve in facet.curves]
        for facet, own in zip(grid.facets, pens, strict=True)
    ]
    legends = [own.legend() for own in pens]
    for legend, own_curves in zip(legends, curves, strict=True):
        for row in chosen.rows:
            legend |= Panel(None, row, x, chosen).draw(own_curves).key
    title = words.escaped(chosen.title or "") + f" (the first {MOST_FACETS} panels)" * grid.omitted
    title += words.escaped(f" (without the points that have no finite {x})") * (not placed.all())
    texts = [title, chosen.xlabel or "", *chosen.ylabel, *(facet.title for facet in grid.facets)]
    with canvas.style("".join([*texts, *(label for legend in legends for label in legend)])):
        if given:
            figure, stacks = given[0].figure, [list(given)]
            given[-1].legend(
                list(legends[0].values()), list(legends[0]), fontsize="small", frameon=False
            )
        else:
            # Where the stack below has the same legend, that one serves both.
            later = [*legends[grid.columns :], *[{}] * grid.columns]
            shown = [
                {} if list(own) == list(below) else own
                for own, below in zip(legends, later, strict=False)
            ]
            figure, stacks = canvas.Sheet(len(chosen.rows), grid.columns, chosen.size).draw(
                shown, title
            )
        for stack, facet in zip(stacks, grid.facets, strict=True):
            _label(stack, title if given else facet.title, x, chosen)
        for first in range(0, len(stacks), grid.columns):
            side_by_side = slice(first, first + grid.columns)
            _fill(stacks[side_by_side], curves[side_by_side], x, chosen)
    assert isinstance(figure.figure, Figure)
    return figure.figure


def _label(stack: list[Axes], title: str, x: str, chosen: Layout) -> None:
    if title:
        stack[0].set_title(title, fontsize="medium", y=1.02)
    stack[-1].set_xlabel(words.axis(x) if chosen.xlabel is None else words.escaped(chosen.xlabel))
    for k, (panel, row) in enumerate(zip(stack, chosen.rows, strict=True)):
        panel.set_ylabel(
            words.escaped(chosen.ylabel[k]) if k < len(chosen.ylabel) else words.axis(row)
        )


def _fill(stacks: list[list[Axes]], curves: list[list[Drawn]], x: str, chosen: Layout) -> None:
    xs = [
        np.concatenate(
            [
                *(c.rows[x].to_numpy(float) for c, _, _ in own),
                *(t[x].agg(["min", "max"]) for _, t, _ in own),
            ]
        )
        for own in curves
    ]
    for row, panels in zip(chosen.rows, zip(*stacks, strict=True), strict=True):
        drawn = [
            Panel(axes, row, x, chosen).draw(own) for axes, own in zip(panels, curves, strict=True)
        ]
        for axes in panels if row.endswith("_ratio") else ():
            axes.axhline(1, color=canvas.ink(), linewidth=0.8)
        set_scales(list(panels), "x", xs, chosen.xscale)
        set_scales(list(panels), "y", [np.concatenate(p.heights) for p in drawn], chosen.yscale)


class _Pens:
    """The colours and markers of one facet's curves. They are the same in all, if they suffice."""

    def __init__(self, facet: Facet, facets: list[Facet]) -> None:
        self.curves, every = facet.curves, [curve for each in facets for curve in each.curves]
        hues = list(dict.fromkeys(curve.hue for curve in every))
        if len(hues) > MOST_CURVES:
            hues = list(dict.fromkeys(curve.hue for curve in self.curves))
        self.colours = dict(zip(hues, canvas.palette(len(hues)), strict=True))
        self.marks = list(dict.fromkeys(curve.mark for curve in self.curves))

    def of(self, curve: Curve) -> Pen:
        """Without trials a curve has no markers, so its mark is a pattern of dashes."""
        k = self.marks.index(curve.mark)
        dashes = "-" if curve.rows["trials"].any() else DASHES[k % len(DASHES)]
        name = ", ".join(part for part in (curve.hue, curve.mark) if part)
        return Pen(self.colours[curve.hue], MARKERS[k % len(MARKERS)], dashes, name)

    def legend(self) -> dict[str, Artist]:
        hues = list(dict.fromkeys(curve.hue for curve in self.curves))
        found: dict[str, Artist] = {
            hue: Line2D([], [], color=self.colours[hue])
            for hue in hues[:: math.ceil(len(hues) / MOST_ENTRIES)]
        }
        for curve in (curve for curve in self.curves if curve.mark in self.marks[:MOST_ENTRIES]):
            pen, simulated = self.of(curve), curve.rows["trials"].any()
            style: dict[str, Any] = (
                {"linestyle": "", "marker": pen.marker} if simulated else {"linestyle": pen.dashes}
            )
            found[curve.mark] = Line2D([], [], color=canvas.ink(), markersize=4, **style)
        return {label: handle for label, handle in found.items() if label}
