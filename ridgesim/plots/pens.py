"""The colour, marker and dashes of each curve, and the one legend that explains them."""

import math
from itertools import cycle
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.lines import Line2D

from ridgesim.plots.words import Words, written

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#882255", "#999999")
"""Mostly Okabe and Ito's, which readers with any common colour blindness can tell apart."""
MARKERS = "os^Dv<>PX*hp"
DASHES = (
    "-",
    (0, (5, 1.5)),
    (0, (4, 1, 1, 1)),
    (0, (2, 1.5)),
    (0, (8, 2)),
    (0, (4, 1, 1, 1, 1, 1)),
)
MARKER_SIZE = 4
MOST_ENTRIES = 12
"""Of more colours than this, which then shade into each other, the legend shows a sample."""


class Pen(NamedTuple):
    """How one curve is drawn, and the legend's words for its colour and its mark."""

    colour: str
    marker: str
    dashes: Any
    hue: str
    mark: str


def ink() -> str:
    """Return the colour of what belongs to no one curve."""
    return mpl.colors.to_hex(mpl.rcParams["text.color"])


def palette(count: int) -> list[str]:
    """Return so many colours, from the user's own style if that has any."""
    own = mpl.rcParams["axes.prop_cycle"]
    is_own = own != mpl.rcParamsDefault["axes.prop_cycle"] and "color" in own.keys
    colours = own.by_key()["color"] if is_own else COLOURS
    if count > len(colours):
        colours = mpl.colormaps["viridis"](np.linspace(0, 0.9, count))
    return [mpl.colors.to_hex(colour) for colour in colours[:count]]


class Pens:
    """The pens of a whole figure, in which a colour or a mark means the same in every panel."""

    def __init__(self, labels: list[tuple[Words, Words]]) -> None:
        """Take the hue and the mark of every curve."""
        self._hues = list(dict.fromkeys(hue for hue, _ in labels))
        self._marks = list(dict.fromkeys(mark for _, mark in labels))
        self._pairs = list(dict.fromkeys(labels))
        self._colours = dict(zip(self._hues, palette(len(self._hues)), strict=True))
        self._dashes = dict(zip(self._marks, cycle(DASHES)))
        # Without marks the markers follow the colours, for pages that are printed in grey.
        self._has_marks = any(self._marks) or len(self._hues) > len(COLOURS)
        self._markers = dict(zip(self._marks if self._has_marks else self._hues, cycle(MARKERS)))
        self._with_lines: set[str] = set()
        self._with_dots: set[str] = set()

    def of(self, hue: Words, mark: Words) -> Pen:
        """Return the pen of one curve."""
        marker = self._markers[mark if self._has_marks else hue]
        return Pen(self._colours[hue], marker, self._dashes[mark], written(hue), written(mark))

    def note_line(self, *labels: str) -> None:
        """Record that a line was drawn for these entries of the legend."""
        self._with_lines.update(labels)

    def note_dots(self, pen: Pen) -> None:
        """Record that dots were drawn with a pen."""
        self._with_dots.update((pen.hue, pen.mark))

    def entries(self) -> tuple[list[Line2D], list[Line2D]]:
        """Return the legend's entries for the colours and for the marks, each as it was drawn."""
        drawn = (self._with_lines | self._with_dots) - {""}
        if any(self._marks) and len(self._pairs) == len(self._hues) <= len(COLOURS):
            # Each colour has one mark, so an entry for a mark alone would read as one more curve.
            pens = [self.of(hue, mark) for hue, mark in self._pairs]
            return [self._whole_entry(pen) for pen in pens if {pen.hue, pen.mark} & drawn], []

        step = math.ceil(len(self._hues) / MOST_ENTRIES)
        hues = []
        for hue in dict.fromkeys([*self._hues[::step], self._hues[-1]]):
            pen = self.of(hue, self._marks[0])
            if not self._has_marks:
                hues.append(self._entry(pen.hue, pen.colour, pen.marker, "-"))
            elif pen.hue in self._with_lines | self._with_dots:
                hues.append(Line2D([], [], color=pen.colour, lw=5, label=pen.hue))

        pens = [self.of(self._hues[0], mark) for mark in self._marks]
        marks = [self._entry(pen.mark, "0.3", pen.marker, pen.dashes) for pen in pens]
        hues = [entry for entry in hues if entry.get_label() in drawn]
        return hues, [entry for entry in marks if entry.get_label() in drawn]

    def _whole_entry(self, pen: Pen) -> Line2D:
        """Return one entry for a pen's colour and its mark together."""
        entry = self._entry(pen.hue or pen.mark, pen.colour, pen.marker, pen.dashes)
        entry.set_label(", ".join(filter(None, (pen.hue, pen.mark))))
        return entry

    def _entry(self, label: str, colour: str, marker: str, dashes: Any) -> Line2D:
        marker = marker if label in self._with_dots else ""
        dashes = dashes if label in self._with_lines else ""
        return Line2D(
            [], [], color=colour, marker=marker, ms=MARKER_SIZE + 1, ls=dashes, label=label
        )
