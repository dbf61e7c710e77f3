"""A sweep's figures: the quantities against the theory, and their ratio to it."""

import math
from dataclasses import replace
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from ridgesim import quantities
from ridgesim.columns import of
from ridgesim.config.document import Node
from ridgesim.numerics.floats import Array
from ridgesim.plots import canvas, layout, words
from ridgesim.plots.curves import Column, Curve, arrange, default_x
from ridgesim.plots.layout import Layout
from ridgesim.store.folder import FIGURE, RATIO
from ridgesim.store.outputs import Outputs

MARKERS = "os^Dv<>PXh"
MOST_ENTRIES = 10
LARGEST_SPREAD = 1.0
DECILE = NormalDist().inv_cdf(0.9)
INK = "0.25"
KEYS: dict[str, Any] = {
    "theory": Line2D([], [], color=INK),
    "large-$n$ limit": Line2D([], [], color=INK, linestyle="--"),
    "median": Line2D([], [], color=INK, linestyle=":"),
    "10–90%": Patch(color=INK, alpha=0.2, linewidth=0),
    "predicted 10–90%": Line2D([], [], color=INK, linestyle="-.", linewidth=0.8),
    "mean ± 2 s.e.": Line2D([], [], color=INK, linestyle=":", marker="|", markersize=9),
    "predicted mean": Line2D([], [], color=INK),
    "its 95% band": Patch(color=INK, alpha=0.2, linewidth=0),
    r"best $\lambda$": Line2D([], [], color=INK, linestyle="", marker="*", markersize=9),
}
THEORY, LIMIT, MEDIAN, BAND, SPREAD, ERROR, OFFSET, OFFSET_BAND, BEST = KEYS


def draw_sweep(outputs: Outputs, summary: pd.DataFrame, plot: Node | None) -> list[str]:
    """Draw the figures, and return their names."""
    chosen = layout.read(plot, set(summary))
    draw(outputs, FIGURE, summary, chosen)
    if not summary["trials"].any():
        return [FIGURE]
    ratios = tuple(of(quantity, "ratio") for quantity in quantities.predicted_in(summary))
    draw(outputs, RATIO, summary[summary["trials"] > 0], replace(chosen, rows=ratios, yscale=None))
    return [FIGURE, RATIO]


@canvas.plain_text()
def draw(outputs: Outputs, name: str, summary: pd.DataFrame, chosen: Layout) -> None:
    x = chosen.x or default_x(summary)
    columns = arrange(summary, chosen, x)
    styles = [_Styles(column, chosen) for column in columns]
    figure, axes = canvas.panels(len(chosen.rows), len(columns), max(s.lines for s in styles))
    for stack, column, style in zip(axes.T, columns, styles, strict=True):
        xs = np.concatenate([curve.rows[x].to_numpy(float) for curve in column.curves])
        log_x = chosen.xscale == "log" if chosen.xscale else canvas.wants_log(xs, 8)
        for panel, row in zip(stack, chosen.rows, strict=True):
            ys = np.concatenate([_trace(panel, c, x, row, style.of(c)) for c in column.curves])
            log_y = not (ys == 0).any() and canvas.wants_log(ys, 8)
            canvas.set_scale(panel, "x", xs, log_x)
            canvas.set_scale(panel, "y", ys, chosen.yscale == "log" if chosen.yscale else log_y)
            panel.set_ylabel(words.axis(row))
            if row.endswith("ratio"):
                panel.axhline(1, color=INK, linewidth=0.8)
        limits = [limit for panel in stack if panel.has_data() for limit in panel.get_xlim()]
        for panel in stack if limits else ():
            panel.set_xlim(min(limits), max(limits))
        stack[0].set_title(column.title, fontsize=11, y=1.02)
        stack[-1].set_xlabel(words.axis(x))
        canvas.legend_below(stack[-1], style.legend.values(), list(style.legend), style.columns)
    figure.align_ylabels()
    canvas.save(figure, outputs, name)


class _Styles:
    """The colours and markers of one column's curves, and its legend."""

    def __init__(self, column: Column, chosen: Layout) -> None:
        rows, self.spread = chosen.rows, chosen.spread
        hues = list(dict.fromkeys(curve.hue for curve in column.curves))
        marks = list(dict.fromkeys(curve.mark for curve in column.curves))
        self.colours = dict(zip(hues, canvas.palette(len(hues)), strict=True))
        self.markers = {mark: MARKERS[k % len(MARKERS)] for k, mark in enumerate(marks)}
        self.marked, self.shade = len(marks) > 1, min(0.2, 0.8 / len(column.curves))
        legend: dict[str, Any] = {}
        for hue in hues[:: math.ceil(len(hues) / MOST_ENTRIES)]:
            legend[hue] = Line2D([], [], color=self.colours[hue])
        for mark in marks[:MOST_ENTRIES]:
            legend[mark] = Line2D(
                [], [], color=INK, linestyle="", marker=self.markers[mark], markersize=4
            )
        table = pd.concat([curve.rows for curve in column.curves])
        values, simulated = bool(set(rows) & set(quantities.every())), table["trials"].any()
        ratios = any(row.endswith("ratio") for row in rows)
        finite_n = "risk_offset" in table and table["risk_offset"].notna().any()
        used = {
            THEORY: values,
            LIMIT: values and "variance_limit" in table and table["variance_limit"].notna().any(),
            MEDIAN: values and simulated,
            BAND: values and simulated,
            SPREAD: values and finite_n and chosen.spread,
            ERROR: ratios,
            OFFSET: ratios and finite_n,
            OFFSET_BAND: ratios and finite_n,
            BEST: any(len(curve.best) for curve in column.curves),
        }
        self.legend = {k: v for k, v in legend.items() if k} | {k: KEYS[k] for k in KEYS if used[k]}
        longest = max(
            (len(text.replace("$", "").replace("\\alpha", "α")) for text in self.legend), default=1
        )
        self.columns = 3 if longest <= 15 else 2 if longest <= 26 else 1
        self.lines = math.ceil(len(self.legend) / self.columns)

    def of(self, curve: Curve) -> "_Pen":
        marker = self.markers[curve.mark] if self.marked or len(curve.rows) == 1 else ""
        return _Pen(self.colours[curve.hue], marker, self.shade, self.spread)


class _Pen(NamedTuple):
    colour: str
    marker: str
    shade: float
    spread: bool


def _trace(panel: Axes, curve: Curve, x: str, row: str, pen: _Pen) -> Array:
    """Draw one curve in one panel, and return the heights that it reaches."""
    xs, heights = curve.rows[x].to_numpy(float), []

    def column(name: str) -> Array:
        values = curve.rows[name].to_numpy(float) if name in curve.rows else np.nan * xs
        return np.where(np.isfinite(values), values, np.nan)

    def line(ys: Array, style: str, marker: str = "") -> None:
        heights.append(ys)
        if np.isfinite(ys).any():
            spacing = 1 if len(xs) <= 40 else len(xs) // 12
            panel.plot(xs, ys, style + marker, color=pen.colour, lw=1.3, ms=3.2, markevery=spacing)
        gaps = np.isnan(np.pad(ys, 1, constant_values=np.nan))
        if not marker and (alone := ~gaps[1:-1] & gaps[:-2] & gaps[2:]).any():
            panel.plot(xs[alone], ys[alone], "_", color=pen.colour, ms=10)  # It has no line.

    def band(low: Array, high: Array) -> None:
        heights.extend([low, high])
        if np.isfinite(low).any():
            panel.fill_between(xs, low, high, color=pen.colour, alpha=pen.shade, linewidth=0)

    def fluctuation(quantity: str) -> tuple[Array, Array]:
        """The predicted mean and deviation of the ratio, where the expansion can be believed."""
        spread = column(of(quantity, "spread"))
        spread[spread > LARGEST_SPREAD] = np.nan
        return 1 + column(of(quantity, "offset")) + 0 * spread, spread

    main = of(row, "theory") if row in quantities.every() else row
    if row in quantities.every():
        simulated = curve.rows["trials"].any()
        line(column(main), "-", "" if simulated else pen.marker)
        line(column(of(row, "limit")), "--")
        line(column(of(row, "median")), ":", pen.marker or "o")
        band(column(of(row, "q10")), column(of(row, "q90")))
        for factor in _deciles(*fluctuation(row)) if pen.spread else ():
            panel.plot(xs, column(main) * factor, "-.", color=pen.colour, lw=0.7)
    else:
        line(column(row), ":" if row in quantities.column_names() else "-", pen.marker or "o")
        if row.endswith("_ratio"):
            error = 2 * column(of(row, "se"))
            panel.vlines(xs, column(row) - error, column(row) + error, color=pen.colour, lw=0.7)
            mean, spread = fluctuation(row.removesuffix("_ratio"))
            line(mean, "-")
            error = 2 * spread / np.sqrt(column("trials"))
            band(mean - error, mean + error)
    if len(curve.best):
        best = curve.best
        panel.plot(best[x], best[main], "*", color=pen.colour, ms=11, mec="w", mew=0.5, zorder=3)
    return np.concatenate(heights)


def _deciles(mean: Array, deviation: Array) -> list[Array]:
    """The 10% and 90% points of the log-normal law with this mean and deviation."""
    log_variance = np.log1p((deviation / mean) ** 2)
    return [mean * np.exp(z * np.sqrt(log_variance) - log_variance / 2) for z in (-DECILE, DECILE)]
