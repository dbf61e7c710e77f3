"""The picture of the interpolating path (54)."""

import numpy as np
import pandas as pd

from ridgesim.plots import canvas
from ridgesim.plots.pens import palette
from ridgesim.store.folder import PATH
from ridgesim.store.outputs import Outputs


def draw_path(outputs: Outputs, path: pd.DataFrame) -> None:
    """Draw one draw's path beside what the theory expects of it."""
    rows = {
        r"$\mu_i$": (path["mu"], path["mu_line"]),
        r"$\mu_i$ less its line": (path["mu"] - path["mu_line"], np.zeros(len(path))),
        r"$R_i(I)$": (path["trace"], path["trace_theory"]),
    }
    with canvas.style():
        figure, panels = canvas.new_figure(len(rows), 1)
        first, second = palette(2)
        for panel, (label, (drawn, expected)) in zip(panels.flat, rows.items(), strict=True):
            lines = panel.plot(path["i"], drawn, color=first, label="one draw")
            lines += panel.plot(path["i"], expected, "--", c=second, label="line, and $R_0(I)$")
            panel.set_ylabel(label)
        panel.set_xlabel("Rows added, $i$")
        canvas.add_legend(figure, [lines], "", may_grow=True)
    canvas.save(figure, outputs, PATH)
