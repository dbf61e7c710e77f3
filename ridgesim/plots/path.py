"""The picture of the interpolating path (54)."""

from typing import Any

import pandas as pd
from matplotlib.lines import Line2D

from ridgesim.plots import canvas
from ridgesim.store.folder import PATH
from ridgesim.store.outputs import Outputs


def draw_path(outputs: Outputs, path: pd.DataFrame) -> None:
    rows = {
        r"$\mu_i$": (path["mu"], path["mu_line"]),
        r"$\mu_i$ less its line": (path["mu"] - path["mu_line"], 0 * path["i"]),
        r"$R_i(I)$": (path["trace"], path["trace_theory"]),
    }
    styles: dict[str, dict[str, Any]] = {
        "one draw": {"color": canvas.COLOURS[0]},
        "straight line, and $R_0(I)$": {"color": canvas.COLOURS[1], "linestyle": "--"},
    }
    with canvas.style():
        legend = {label: Line2D([], [], **style) for label, style in styles.items()}
        figure, [stack] = canvas.Sheet(len(rows), 1).draw([legend], None)
        for panel, (label, lines) in zip(stack, rows.items(), strict=True):
            for line, style in zip(lines, styles.values(), strict=True):
                panel.plot(path["i"], line, **style)
            panel.set_ylabel(label)
        stack[-1].set_xlabel("Rows added, $i$")
    canvas.save(figure, outputs, PATH)
