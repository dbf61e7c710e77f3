"""The picture of the interpolating path (54)."""

import pandas as pd

from ridgesim.plots import canvas
from ridgesim.store.folder import PATH
from ridgesim.store.outputs import Outputs


@canvas.plain_text()
def draw_path(outputs: Outputs, path: pd.DataFrame) -> None:
    figure, axes = canvas.panels(3, 1, legend_lines=1)
    rows = {
        r"$\mu_i$": (path["mu"], path["mu_line"]),
        r"$\mu_i$ less its line": (path["mu"] - path["mu_line"], 0 * path["i"]),
        r"$R_i(I)$": (path["trace"], path["trace_theory"]),
    }
    for panel, (label, (drawn, predicted)) in zip(axes.flat, rows.items(), strict=True):
        lines = panel.plot(path["i"], drawn, color=canvas.COLOURS[0])
        lines += panel.plot(path["i"], predicted, color=canvas.COLOURS[1], linestyle="--")
        panel.set_ylabel(label)
    panel.set_xlabel("Rows added, $i$")
    canvas.legend_below(panel, lines, ["one draw", "straight line, and $R_0(I)$"], columns=2)
    figure.align_ylabels()
    canvas.save(figure, outputs, PATH)
