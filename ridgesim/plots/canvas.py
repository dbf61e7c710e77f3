"""The figure, its grid of panels, colours and files: what every picture shares."""

import io
import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import ScaledTranslation

from ridgesim.plots import fonts
from ridgesim.store.folder import MARK
from ridgesim.store.outputs import Outputs

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
# In inches, for text of 10 points.
WIDTH, HEIGHT, GAP = 3.5, 1.95, 0.2
LEFT, RIGHT, TITLE, X_LABEL, LEGEND_LINE = 0.9, 0.2, 0.4, 0.6, 0.19
LETTERS_AN_INCH, HANDLE_LETTERS = 15, 7
DPI = 130
REQUIRED: dict[Any, Any] = {
    # Our labels cannot be drawn under other settings of these three.
    **{"text.usetex": False, "text.parse_math": True, "pdf.use14corefonts": False},
    **{"pdf.fonttype": 42, "ps.fonttype": 42},  # Journals refuse Type 3 fonts.
}


class Picture(Figure):
    """A matplotlib Figure that shows in a notebook without pyplot, and saves with our settings."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with mpl.rc_context(REQUIRED), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        self.savefig(content := io.BytesIO(), format="png")
        return content.getvalue()


@contextmanager
def style(text: str = "") -> Iterator[None]:
    """The user's own matplotlibrc, with fonts for `text`. `fonts` warns once if there are none."""
    with mpl.rc_context(REQUIRED | {"font.family": fonts.families(text)}):
        yield


def ink() -> str:
    """The colour of what belongs to no curve."""
    return mpl.colors.to_hex(mpl.rcParams["text.color"])


def palette(count: int) -> list[str]:
    """The user's own colours, if their style has any."""
    cycle = mpl.rcParams["axes.prop_cycle"]
    is_own = cycle != mpl.rcParamsDefault["axes.prop_cycle"] and "color" in cycle.keys
    colours = cycle.by_key()["color"] if is_own else COLOURS
    if count <= len(colours):
        return [mpl.colors.to_hex(colour) for colour in colours[:count]]
    shades = mpl.colormaps["viridis"](np.linspace(0, 0.9, count))
    return [mpl.colors.to_hex(tuple(shade)) for shade in shades]


class Sheet:
    """Stacks of `rows` panels in a grid. Fixed margins draw much sooner than fitted ones."""

    def __init__(self, rows: int, columns: int, size: tuple[float, float] | None = None) -> None:
        self.rows, self.columns, self.size = rows, columns, size
        self.unit = mpl.rcParams["font.size"] / 10
        self.width = size[0] if size else self.unit * ((LEFT + WIDTH) * columns + RIGHT)
        self.pitch = (self.width - self.unit * RIGHT) / columns

    def _legend_columns(self, labels: list[str]) -> int:
        letters = max(
            (len(label) - 4 * label.count("\\") - label.count("$") for label in labels), default=0
        )
        room = LETTERS_AN_INCH * (self.pitch / self.unit - 0.2)
        return int(np.clip(room // (letters + HANDLE_LETTERS), 1, 4))

    def draw(
        self, legends: Sequence[Mapping[str, Artist]], title: str | None
    ) -> tuple[Picture, list[list[Axes]]]:
        """A stack for each of `legends`, which goes below it."""
        lines = [math.ceil(len(legend) / self._legend_columns(list(legend))) for legend in legends]
        below = [
            X_LABEL + LEGEND_LINE * max(lines[k : k + self.columns])
            for k in range(0, len(lines), self.columns)
        ]
        top, gaps = TITLE * bool(title), TITLE + GAP * (self.rows - 1)
        margins = self.unit * (top + sum(below) + gaps * len(below))
        height = (
            self.size[1] if self.size else margins + self.unit * HEIGHT * self.rows * len(below)
        )
        unit = self.unit * min(
            1, 0.7 * height / margins
        )  # A small figure keeps some for its panels.
        panel_height = (height - margins * unit / self.unit) / (self.rows * len(below))
        defaults = all(
            mpl.rcParams[key] == mpl.rcParamsDefault[key] for key in ("figure.dpi", "savefig.dpi")
        )
        figure = Picture(figsize=(self.width, height), dpi=DPI if defaults else None)
        figure.set_layout_engine("none")
        if title:
            figure.suptitle(title, y=1 - 0.1 * unit / height)
        left, stacks = min(self.unit * LEFT, self.pitch / 2), []
        for k, legend in enumerate(legends):
            block, column = divmod(k, self.columns)
            above = (
                unit * (top + sum(below[:block]) + gaps * block + TITLE)
                + block * self.rows * panel_height
            )
            bottoms = (
                height - above - panel_height - (panel_height + unit * GAP) * np.arange(self.rows)
            )
            boxes = [
                (column * self.pitch + left, y, self.pitch - left, panel_height) for y in bottoms
            ]
            stacks.append(
                [figure.add_axes(tuple(box / np.tile([self.width, height], 2))) for box in boxes]
            )
            for panel in stacks[-1]:
                _decorate(panel, is_last=panel is stacks[-1][-1])
            if legend:
                shift = ScaledTranslation(
                    -left / 3, -unit * (X_LABEL - 0.08), figure.dpi_scale_trans
                )
                self._legend(stacks[-1][-1], legend, shift)
        return figure, stacks

    def _legend(self, panel: Axes, legend: Mapping[str, Artist], shift: ScaledTranslation) -> None:
        panel.legend(
            list(legend.values()),
            list(legend),
            loc="upper center",
            bbox_to_anchor=(0.5, 0),
            bbox_transform=panel.transAxes + shift,
            ncols=self._legend_columns(list(legend)),
            frameon=False,
            fontsize="small",
            columnspacing=1.2,
            borderaxespad=0,
        )


def _decorate(panel: Axes, is_last: bool) -> None:
    panel.tick_params(
        labelsize="small", labelbottom=is_last, labelfontfamily=mpl.rcParams["font.family"]
    )
    panel.spines[["top", "right"]].set_visible(False)
    panel.grid(linewidth=0.6, alpha=0.25)
    panel.set_axisbelow(True)


def save(figure: Figure, outputs: Outputs, name: str) -> None:
    for path in outputs.folder.pictures(name):
        # Without a date, the same figure is the same file.
        undated = {"CreationDate": None} if path.suffix == ".pdf" else {}
        with outputs.writing(path) as temporary:
            figure.savefig(temporary, format=path.suffix[1:], metadata={"Creator": MARK} | undated)
