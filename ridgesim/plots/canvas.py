"""Axes, colours and files: what every figure shares."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import matplotlib as mpl
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator, FuncFormatter, MaxNLocator, NullLocator

from ridgesim.numerics.floats import Array
from ridgesim.store.folder import MARK
from ridgesim.store.outputs import Outputs

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
WIDTH, HEIGHT, LEGEND_LINE = 4.4, 2.15, 0.2
"""Inches."""


def palette(count: int) -> list[str]:
    if count <= len(COLOURS):
        return list(COLOURS[:count])
    return [
        mpl.colors.to_hex(tuple(c)) for c in mpl.colormaps["viridis"](np.linspace(0, 0.9, count))
    ]


def panels(rows: int, columns: int, legend_lines: int) -> tuple[Figure, np.ndarray]:
    """A grid with fixed margins, which draws much sooner than a fitted one."""
    bottom, top = 0.65 + LEGEND_LINE * legend_lines, 0.4
    width, height = WIDTH * columns + 0.2, HEIGHT * rows + bottom + top
    figure = Figure(figsize=(width, height))
    figure.set_layout_engine("none")
    margins = {"left": 0.85 / width, "right": 1 - 0.2 / width, "wspace": 0.28, "hspace": 0.1}
    margins |= {"bottom": bottom / height, "top": 1 - top / height}
    axes = figure.subplots(rows, columns, squeeze=False, gridspec_kw=margins)
    for panel in axes.flat:
        panel.tick_params(labelsize=9, labelbottom=panel in axes[-1])
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(color="0.92", linewidth=0.6)
        panel.set_axisbelow(True)
    return figure, axes


def legend_below(panel: Axes, handles: Iterable[Artist], labels: list[str], columns: int) -> None:
    panel.legend(
        list(handles),
        labels,
        loc="upper center",
        bbox_to_anchor=(0.5, -0.27),
        ncols=columns,
        frameon=False,
        fontsize=9,
        columnspacing=1.2,
        borderaxespad=0,
    )


def wants_log(values: Array, spread: float) -> bool:
    """Whether the positive values span a factor of `spread`, and are better spaced in logarithm."""
    positive = np.unique(values[np.isfinite(values) & (values > 0)])
    if len(positive) < 2 or (values < 0).any() or positive[-1] < spread * positive[0]:
        return False
    return bool(
        len(positive) < 3 or not np.allclose(np.diff(positive, 2), 0, atol=positive[-1] / 500)
    )


def set_scale(panel: Axes, which: str, values: Array, log: bool) -> None:
    """On a log axis, zero gets a place and a tick of its own, beyond a shaded break."""
    axis: Axis = getattr(panel, f"{which}axis")
    positive = values[np.isfinite(values) & (values > 0)]
    if not log or not len(positive):
        axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        panel.ticklabel_format(axis=which, useOffset=False)  # type: ignore[arg-type]
        return
    low, high = math.log10(positive.min()), math.log10(positive.max())
    stride = max(1, math.ceil((high - low) / 6))
    leads = (1,) if high - low > 2.01 else (1, 2, 5) if high - low > 0.7 else range(1, 10)
    exponents = range(math.floor(low) // stride * stride, min(math.ceil(high), 307) + 1, stride)
    ticks = [lead * 10.0**exponent for exponent in exponents for lead in leads]
    if (values == 0).any():
        edge, gap = positive.min(), max(high - low, 1) / 12
        panel.set(
            **{f"{which}scale": mpl.scale.SymmetricalLogScale(axis, linthresh=edge, linscale=gap)}
        )
        panel.set(**{f"{which}lim": (-0.35 * edge, positive.max() * 10 ** (gap / 3))})
        shade = panel.axvspan if which == "x" else panel.axhspan
        shade(0.4 * edge, 0.6 * edge, facecolor="white", edgecolor="0.6", linewidth=0.6, zorder=2.5)
        ticks = [0, *(tick for tick in ticks if tick >= edge * 0.999)]
    else:
        panel.set(**{f"{which}scale": "log"})
    axis.set_major_locator(FixedLocator(ticks))
    axis.set_minor_locator(NullLocator())
    plain = low > -3.3 and high < 4.5
    axis.set_major_formatter(FuncFormatter(lambda tick, _: f"{tick:g}" if plain else _power(tick)))


def _power(tick: float) -> str:
    lead, _, exponent = f"{tick:.0e}".partition("e")
    power = f"10{str(int(exponent)).translate(SUPERSCRIPTS)}"
    return lead if not int(exponent) else power if lead == "1" else f"{lead}×{power}"


@contextmanager
def plain_text() -> Iterator[None]:
    """Overrule the settings of a user's matplotlibrc under which our labels cannot be drawn."""
    with mpl.rc_context(
        {"text.usetex": False, "text.parse_math": True, "pdf.use14corefonts": False}
    ):
        yield


def save(figure: Figure, outputs: Outputs, name: str) -> None:
    for path in outputs.folder.pictures(name):
        # Without a date, the same figure is the same file.
        undated = {"CreationDate": None} if path.suffix == ".pdf" else {}
        with outputs.writing(path) as temporary:
            figure.savefig(
                temporary, format=path.suffix[1:], dpi=130, metadata={"Creator": MARK} | undated
            )
