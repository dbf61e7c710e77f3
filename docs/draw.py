"""Redraw the pictures of the ideas and the gallery. Run it with `make pictures`."""

import contextlib
import re
import shutil
import sys
import tempfile
from pathlib import Path

import ridgesim

DOCS = Path(__file__).parent.absolute()
PICTURES = DOCS / "pictures"
DPI = 160
SIZE = (6.5, 4.5)


def ideas():
    model = {
        "spectrum": ridgesim.SpectrumFormula("i^-2"),
        "signal": ridgesim.SignalFormula("1/i"),
        "tau": 0.5,
    }
    penalties = {"from": 1e-4, "to": 1, "count": 13, "spacing": "log"}
    path = ridgesim.sweep(model | {"n": 50, "lambda": penalties, "trials": 100})
    figure = path.plot(rows=[["risk", "bias", "variance"]], statistic="mean", size=SIZE)
    figure.savefig(PICTURES / "ideas_penalty.png", dpi=DPI)

    curve = ridgesim.sweep(model | {"n": [15, 30, 60, 120, 240], "trials": 1000})
    curve.plot(rows="risk_ratio", size=SIZE).savefig(PICTURES / "ideas_ratio.png", dpi=DPI)


def shipped(name):
    config = Path(shutil.copy(DOCS.parent / "configs" / f"{name}.yaml", "."))
    for command in re.findall(r'^#   python -c "(.*)"', config.read_text("utf-8"), re.MULTILINE):
        exec(command, {})  # It saves the data.
    result = ridgesim.sweep(config)
    result.plot().savefig(PICTURES / f"{name}.png", dpi=DPI)
    print(f"{name}: {result.verdict}")


if __name__ == "__main__":
    gallery = re.findall(r"pictures/(\w+)\.png", (DOCS / "gallery.md").read_text("utf-8"))
    PICTURES.mkdir(exist_ok=True)
    for name in sys.argv[1:] or ["ideas", *gallery]:
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            ideas() if name == "ideas" else shipped(name)
