"""Redraw the pictures of the tutorial and the gallery. Run it with `make pictures`."""

import contextlib
import re
import shutil
import sys
import tempfile
from pathlib import Path

import ridgesim

DOCS = Path(__file__).parent.absolute()
PICTURES = DOCS / "pictures"
DPI = 100


def tutorial():
    text = (DOCS / "tutorial.md").read_text("utf-8")
    exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), {})
    for picture in Path().glob("*.png"):
        shutil.copy(picture, PICTURES)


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
    for name in sys.argv[1:] or ["tutorial", *gallery]:
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            tutorial() if name == "tutorial" else shipped(name)
