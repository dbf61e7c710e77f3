"""What lets a reader see a rate in a panel: fitted lines with their slopes, or lines to compare."""

from typing import Any

import numpy as np

from ridgesim.common.columns import of
from ridgesim.plots.panel import THIN, Panel
from ridgesim.plots.series import column

GUIDES = {-0.5: "$n^{-1/2}$", -1.0: "$n^{-1}$"}
"""The rates at which the theory's relative error usually falls."""
LINE_HEIGHT = 0.085
"""The share of a panel's height that a line of small text takes."""


def draw_slopes(panel: Panel) -> None:
    """Draw the lines that `rates` has fitted, or else guides for errors along n.

    The panel's limits must be set already.
    """
    if any(of(series.name, "fit") in series.rows for series in panel.series):
        _draw_fits(panel)
    elif panel.x == "n" and all(series.name.endswith("_rms_error") for series in panel.series):
        _draw_guides(panel)


def _draw_fits(panel: Panel) -> None:
    labels = []
    for series in panel.series:
        ys = column(series.rows, of(series.name, "fit"))
        xs = column(series.rows, panel.x)[np.isfinite(ys)]
        ys = ys[np.isfinite(ys)]
        if len(ys) > 1:
            panel.axes.plot(xs, ys, ":", color=series.pen.colour, linewidth=1)
            panel.key.append("Dotted lines: fits, with their slopes.")
            slope = np.log(ys[-1] / ys[0]) / np.log(xs[-1] / xs[0])
            labels.append((f"{slope:+.2f}", ys[-1], series.pen.colour))
    _label_ends(panel, labels)


def _draw_guides(panel: Panel) -> None:
    """Draw a line of each usual rate, from the largest error at the least n."""
    xs, _ = panel.xs.values()
    ys, _ = panel.ys.values()
    if not len(ys) or not ys.max() > 0:
        return
    ends = np.array([xs.min(), xs.max()])
    labels = []
    for slope, text in GUIDES.items():
        heights = ys.max() * (ends / ends[0]) ** slope
        curve = np.geomspace([ends[0], heights[0]], [ends[1], heights[1]])
        panel.axes.plot(*curve.T, ":", color="0.4", linewidth=THIN)
        labels.append((text, heights[1], "0.4"))
    panel.key.append("Dotted lines: rates to compare with.")
    _label_ends(panel, labels)


def _label_ends(panel: Panel, labels: list[tuple[str, float, str]]) -> None:
    """Write each (text, height, colour) to the right of the panel, clear of the others."""
    if not labels:
        return
    axes = panel.axes
    to_share = axes.transScale + axes.transLimits
    shares = np.array([to_share.transform((1, height))[1] for _, height, _ in labels]).clip(0, 1)
    order = np.argsort(shares)
    steps = LINE_HEIGHT * np.arange(len(labels))
    spaced = np.maximum.accumulate(shares[order] - steps) + steps
    shares[order] = np.minimum(spaced, 1 - steps[::-1])

    style: dict[str, Any] = {"size": "x-small", "va": "center", "transform": axes.transAxes}
    for (text, _, colour), share in zip(labels, shares, strict=True):
        axes.text(1, share, text, color=colour, **style)
