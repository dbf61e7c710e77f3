"""The figure, its grid of panels, its legend and its files: what every picture shares."""

import io
import math
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ridgesim.plots import fonts
from ridgesim.store.folder import MARK
from ridgesim.store.outputs import Outputs

PAGE_WIDTH = 7.0
SINGLE_WIDTH = 4.6
LEAST_PANEL_WIDTH = 2.2
HEIGHTS = {1: 2.9, 2: 4.4}
PANEL_HEIGHT = 1.9
LABELS_HEIGHT = 0.4
"""These are in inches, for text of 10 points. One or two rows of panels get more height."""
SMALL_LETTERS_AN_INCH = 17
LEGEND_SHARE = 0.95
"""The most of a figure's width that its legend takes."""
DPI = 150
LEGEND: dict[str, Any] = {"fontsize": "small", "frameon": False, "columnspacing": 1.4}
REQUIRED: dict[Any, Any] = {
    # Our labels cannot be drawn under other settings of these three.
    "text.usetex": False,
    "text.parse_math": True,
    "pdf.use14corefonts": False,
    # Journals refuse Type 3 fonts.
    "pdf.fonttype": 42,
    "ps.fonttype": 42,
}


class Picture(Figure):
    """A matplotlib Figure that saves with our settings, and shows once in a notebook."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        """Save it as any Figure is saved."""
        with style(family=mpl.rcParams["font.family"]):
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        content = io.BytesIO()
        self.savefig(content, format="png")
        return content.getvalue()

    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        """Leave pyplot on being displayed, or the notebook would show it again after the cell."""
        import matplotlib.pyplot as plt

        if "inline" in plt.get_backend():
            plt.close(self)
        return {}


@contextmanager
def style(text: str = "", family: Sequence[str] = ()) -> Iterator[None]:
    """Use the user's own matplotlibrc, with a font `family`, or else fonts that have `text`."""
    settings: dict[Any, Any] = REQUIRED | {"font.family": family or fonts.families(text)}
    with mpl.rc_context(settings), warnings.catch_warnings():
        # `fonts` has warned once already.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        yield


def new_figure(
    rows: int, columns: int, size: tuple[float, float] | None = None, in_pyplot: bool = False
) -> tuple[Figure, Any]:
    """Make a figure that fits a page, and its (rows, columns) array of panels."""
    if size is None:
        width = SINGLE_WIDTH if columns == 1 else max(PAGE_WIDTH, LEAST_PANEL_WIDTH * columns)
        height = HEIGHTS.get(rows, PANEL_HEIGHT * rows + LABELS_HEIGHT)
        scale = mpl.rcParams["font.size"] / 10
        size = (width * scale, height * scale)
    has_own_dpi = any(
        mpl.rcParams[key] != mpl.rcParamsDefault[key] for key in ("figure.dpi", "savefig.dpi")
    )
    options: dict[str, Any] = {"figsize": size, "layout": "constrained"}
    options["dpi"] = None if has_own_dpi else DPI

    if in_pyplot:
        import matplotlib.pyplot as plt

        with mpl.rc_context({"figure.max_open_warning": 0}):
            figure = plt.figure(FigureClass=Picture, **options)
    else:
        figure = Picture(**options)

    panels = figure.subplots(rows, columns, squeeze=False)
    for panel in panels.flat:
        panel.tick_params(labelsize="small", labelfontfamily=mpl.rcParams["font.family"])
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(linewidth=0.6, alpha=0.25)
        panel.set_axisbelow(True)
    return figure, panels


def add_legend(figure: Figure, groups: Sequence[list[Line2D]], key: str, may_grow: bool) -> None:
    """Put one legend below the panels, in as few lines as fit, under the `key` to the glyphs."""
    entries = [entry for group in groups for entry in group]
    letters = SMALL_LETTERS_AN_INCH * figure.get_figwidth() * 10 / mpl.rcParams["font.size"]
    key = textwrap.fill(key, int(letters))
    below = (
        _fitted_legend(figure, groups, key) if entries else figure.supxlabel(key, size="x-small")
    )
    if may_grow:
        figure.set_figheight(figure.get_figheight() + below.get_window_extent().height / figure.dpi)


def _fitted_legend(figure: Figure, groups: Sequence[list[Line2D]], key: str) -> Artist:
    """Try a legend with more and more lines, until it is no wider than the figure."""
    entries = [entry for group in groups for entry in group]
    # With as many lines as the first group has entries, that group is a column of its own.
    second_try = len(groups[0]) if 1 < len(groups[0]) < min(len(entries), 5) else 2
    options: dict[str, Any] = LEGEND | {"title": key, "title_fontsize": "x-small"}
    for lines in (1, *range(second_try, len(entries) + 1)):
        columns = math.ceil(len(entries) / lines)
        legend = figure.legend(
            handles=entries, loc="outside lower center", ncols=columns, **options
        )
        if columns == 1 or legend.get_window_extent().width <= LEGEND_SHARE * figure.bbox.width:
            break
        legend.remove()
    return legend


def add_legend_inside(panel: Axes, groups: Sequence[list[Line2D]], notes: list[str]) -> None:
    """Put the legend in a panel of the user's own figure, under any `notes` on what is missing."""
    entries = [entry for group in groups for entry in group]
    if entries or notes:
        panel.legend(handles=entries, title="\n".join(notes), title_fontsize="x-small", **LEGEND)


def save(figure: Figure, outputs: Outputs, name: str) -> None:
    """Write a figure in each of the folder's formats."""
    engine = figure.get_layout_engine()
    if engine:  # Laying it out takes as long as drawing it, so one layout serves every format.
        with style(family=mpl.rcParams["font.family"]):
            engine.execute(figure)
        figure.set_layout_engine("none")
    for path in outputs.folder.pictures(name):
        # Without a date, the same figure is the same file.
        undated = {"CreationDate": None} if path.suffix == ".pdf" else {}
        with outputs.writing(path) as temporary:
            figure.savefig(temporary, format=path.suffix[1:], metadata={"Creator": MARK} | undated)
