"""One quantity of a few curves, drawn in one panel."""

from itertools import combinations
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.transforms import ScaledTranslation

from ridgesim import quantities
from ridgesim.common.columns import of
from ridgesim.numerics.floats import Array
from ridgesim.plots.canvas import ink
from ridgesim.plots.curves import Curve
from ridgesim.plots.layout import Layout
from ridgesim.rules.tuned import Tuned
from ridgesim.tables.statistics import typical_ratio

THIN, SHADE = 0.7, 0.2
MOST_MARKERS = 40
LARGEST_SPREAD = 1.5
"""Past this predicted spread, the finite-n theory is not drawn."""
DECILE = NormalDist().inv_cdf(0.9)
PEAK_HEADROOM = 4
"""How far the theory between a curve's points may stretch the axis. At a peak it has no bound."""
MUDDY = 0.5
"""Bands become bars and outlines if a typical one is covered by this many others."""
DODGE_INCHES, DODGED_POINTS = 0.03, 15
"""Bars stand this far apart, unless their points are too many for that to be read."""
MEDIAN_BELOW_ZERO = r" (median if $\lambda < 0$)"
SLOPE_WIDTH = 0.125


class Pen(NamedTuple):
    colour: str
    marker: str
    dashes: Any
    name: str


Drawn = tuple[Curve, pd.DataFrame, Pen]
"""A curve with its theory, which is on finer points than its own if there are any."""


class _Band(NamedTuple):
    x: Array
    low: Array
    high: Array
    pen: Pen


def _column(table: pd.DataFrame, name: str) -> Array:
    values = (
        table[name].to_numpy(float, na_value=np.nan)
        if name in table
        else np.full(len(table), np.nan)
    )
    return np.where(np.isfinite(values), values, np.nan)


class Panel:
    """After `draw`, its y axis must show `heights`, and its legend must explain `key`."""

    def __init__(self, axes: Axes | None, row: str, x: str, layout: Layout) -> None:
        """Without `axes` nothing is drawn, which tells what the legend will need."""
        self.axes, self.row, self.x, self.layout = axes, row, x, layout
        self.heights: list[Array] = [np.empty(0)]
        self.key: dict[str, Artist] = {}
        self._bands: list[_Band] = []

    def draw(self, curves: list[Drawn]) -> "Panel":
        for k, (curve, theory, pen) in enumerate(curves):
            if self.row in quantities.every():
                self._quantity(curve, theory, pen)
            elif self.row.endswith("_ratio"):
                self._ratio(curve.rows, pen, _dodge(k, len(curves)))
            elif self.row in quantities.column_names() and not self.row.endswith("theory"):
                self._dots(curve.rows, _column(curve.rows, self.row), pen)
            else:
                self._smooth(
                    curve.rows, theory if self.row in theory else curve.rows, self.row, pen
                )
            if self.row == "lam" and curve.rows["lam_rule"].isin(Tuned.kinds()).any():
                self._dots(curve.rows, _column(curve.rows, "lam"), pen, "median")
            self._fit(curve.rows, pen)
            self._best(curve.best, pen)
        self._shade()
        return self

    def _line(self, xs: Array, ys: Array, pen: Pen, meaning: str = "", **style: Any) -> None:
        if not np.isfinite(ys).any():
            return
        style = {"markersize": 3.2} | style
        if meaning:
            sample: dict[str, Any] = style | {"color": ink(), "marker": "o" * ("marker" in style)}
            self.key[meaning] = Line2D([], [], **sample)
        if not self.axes:
            return
        spacing = 1 if len(xs) <= MOST_MARKERS else 3 * len(xs) // MOST_MARKERS
        label = ": ".join(part for part in (pen.name, meaning) if part)
        self.axes.plot(xs, ys, color=pen.colour, markevery=spacing, label=label, **style)
        gaps = np.isnan(np.pad(ys, 1, constant_values=np.nan))
        if "marker" not in style and (alone := ~gaps[1:-1] & gaps[:-2] & gaps[2:]).any():
            self.axes.plot(xs[alone], ys[alone], "_", color=pen.colour, ms=10)  # It has no line.

    def _dots(self, rows: pd.DataFrame, ys: Array, pen: Pen, meaning: str = "") -> None:
        self.heights.append(ys)
        self._line(_column(rows, self.x), ys, pen, meaning, linestyle=":", marker=pen.marker)

    def _smooth(
        self, rows: pd.DataFrame, theory: pd.DataFrame, name: str, pen: Pen, meaning: str = ""
    ) -> None:
        xs, ys, own = _column(theory, self.x), _column(theory, name), _column(rows, name)
        self._line(xs, ys, pen, meaning, linestyle=pen.dashes)
        if meaning in self.key:
            self.key[meaning].set(linestyle="-")
        if (own > 0).any():
            between = xs <= np.nanmax(_column(rows, self.x))
            bounds = (
                own[own > 0].min() / PEAK_HEADROOM ** (own != 0).all(),
                np.nanmax(own) * PEAK_HEADROOM,
            )
            ys = np.where(between, ys.clip(*bounds), ys)
        self.heights += [own, ys]

    def _quantity(self, curve: Curve, theory: pd.DataFrame, pen: Pen) -> None:
        rows, statistic, xs = curve.rows, self.layout.statistic, _column(curve.rows, self.x)
        self._smooth(rows, theory, of(self.row, "theory"), pen, "theory")
        limit = _column(theory, of(self.row, "limit"))
        self._line(_column(theory, self.x), limit, pen, "large-$n$ limit", linestyle="--")
        self.heights.append(limit)
        dots = _column(rows, of(self.row, statistic))
        if statistic == "mean":
            dots[~quantities.every()[self.row].has_moment(1, rows)] = np.nan
            dots = np.where(rows["lam"] < 0, _column(rows, of(self.row, "median")), dots)
            statistic += MEDIAN_BELOW_ZERO * bool((rows["lam"] < 0).any())
        self._dots(rows, dots, pen, statistic)
        low, high = (_column(rows, of(self.row, decile)) for decile in ("q10", "q90"))
        self._bands.append(_Band(xs, low, high, pen))
        if self.layout.spread:
            mean, spread = _fluctuation(rows, self.row)
            log_variance = np.log1p((spread / mean) ** 2)  # Of the log-normal law with these two.
            for z in (-DECILE, DECILE):
                factor = mean * np.exp(z * np.sqrt(log_variance) - log_variance / 2)
                edge = _column(rows, of(self.row, "theory")) * factor
                self._line(xs, edge, pen, "predicted 10–90%", linestyle="-.", linewidth=THIN)

    def _ratio(self, rows: pd.DataFrame, pen: Pen, dodge: float) -> None:
        xs, ratio = _column(rows, self.x), _column(rows, self.row)
        error = 2 * _column(rows, of(self.row, "se"))
        if negative := bool((rows["lam"] < 0).any() and self.row in rows):
            ratio = typical_ratio(rows, self.row.removesuffix("_ratio")).to_numpy(float)
        self._dots(rows, ratio, pen, "mean ± 2 s.e." + MEDIAN_BELOW_ZERO * negative)
        self._bars(_Band(xs, ratio - error, ratio + error, pen), dodge)
        mean, spread = _fluctuation(rows, self.row.removesuffix("_ratio"))
        self._line(xs, mean, pen, "predicted mean", linestyle="-")
        error = 2 * spread / np.sqrt(_column(rows, "trials"))
        self._bands.append(_Band(xs, mean - error, mean + error, pen))
        self.heights.append(np.ones(1))

    def _fit(self, rows: pd.DataFrame, pen: Pen) -> None:
        """The straight line that `rates` has fitted, and its slope."""
        xs, ys = _column(rows, self.x), _column(rows, of(self.row, "fit"))
        self._line(xs, ys, pen, "fitted line, and its slope", linestyle="--", linewidth=THIN)
        if self.axes and len(known := np.flatnonzero(np.isfinite(ys))) > 1:
            first, last = known[[0, -1]]
            slope = np.log(ys[last] / ys[first]) / np.log(xs[last] / xs[first])
            # In a row along the bottom, where falling lines leave room. Their ends often meet.
            place = (0.02 + SLOPE_WIDTH * len(self.axes.texts), 0.02)
            style: dict[str, Any] = {"color": pen.colour, "size": "small", "weight": "bold"}
            self.axes.text(*place, f"{slope:+.2f}", transform=self.axes.transAxes, **style)

    def _best(self, best: pd.DataFrame, pen: Pen) -> None:
        name = of(self.row, "theory") if self.row in quantities.every() else self.row
        if len(best):
            self.key[r"best $\lambda$"] = Line2D(
                [], [], color=ink(), linestyle="", marker="*", ms=9
            )
        if self.axes and len(best):
            star: dict[str, Any] = {
                "color": pen.colour,
                "ms": 11,
                "mec": "w",
                "mew": 0.5,
                "zorder": 3,
            }
            self.axes.plot(_column(best, self.x), _column(best, name), "*", **star)

    def _bars(self, band: _Band, dodge: float) -> None:
        self.heights += [band.low, band.high]
        if self.axes and np.isfinite(band.low).any():
            dodge *= len(band.x) <= DODGED_POINTS
            shift = ScaledTranslation(dodge, 0, self.axes.figure.dpi_scale_trans)
            bars = self.axes.vlines(band.x, band.low, band.high, color=band.pen.colour, lw=THIN)
            bars.set_transform(self.axes.transData + shift)

    def _shade(self) -> None:
        bands = [band for band in self._bands if np.isfinite(band.low).any()]
        predicted, muddy = self.row.endswith("_ratio"), _overlap(bands) > MUDDY
        meaning = "its 95% band" if predicted else "10–90%"
        for k, band in enumerate(bands):
            self.heights += [band.low, band.high]
            if muddy and predicted:
                for edge in (band.low, band.high):
                    self._line(
                        band.x, edge, band.pen, meaning, linestyle="-", linewidth=THIN, alpha=0.4
                    )
            elif muddy:
                self._bars(band, _dodge(k, len(bands)))
                self.key[meaning] = Line2D([], [], color=ink(), linestyle="", marker="|", ms=9)
            else:
                self.key[meaning] = Patch(color=ink(), alpha=SHADE, linewidth=0)
                if self.axes:
                    self.axes.fill_between(
                        *band[:3], color=band.pen.colour, alpha=SHADE, linewidth=0
                    )


def _dodge(k: int, count: int) -> float:
    """How far to the side the k-th curve's bars stand, in inches, so that all can be seen."""
    return DODGE_INCHES * (k - (count - 1) / 2)


def _fluctuation(rows: pd.DataFrame, quantity: str) -> tuple[Array, Array]:
    """The predicted mean and deviation of the ratio, where the expansion can be believed."""
    mean = 1 + _column(rows, of(quantity, "offset"))
    spread = _column(rows, of(quantity, "spread"))
    spread = np.where(np.isnan(spread), _column(rows, of(quantity, "spread_bound")), spread)
    believed = (spread <= LARGEST_SPREAD) & (mean > 0)
    return np.where(believed, mean, np.nan), np.where(believed, spread, np.nan)


def _overlap(bands: list[_Band]) -> float:
    """By how many others a band is covered, on average over its points."""
    covered = 0.0
    for a, b in combinations(bands, 2):
        _, i, j = np.intersect1d(a.x, b.x, return_indices=True)
        shared = np.minimum(a.high[i], b.high[j]) - np.maximum(a.low[i], b.low[j])
        widest = np.maximum(a.high[i] - a.low[i], b.high[j] - b.low[j])
        covered += 2 * np.sum(shared[shared > 0] / widest[shared > 0])
    return covered / max(sum(len(band.x) for band in bands), 1)
