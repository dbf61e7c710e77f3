"""Drawing a few series in one panel: the theory as lines, and the simulation as dots."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.transforms import ScaledTranslation, Transform
from numpy.typing import NDArray

from ridgesim import quantities
from ridgesim.common.columns import FORECAST_ERROR, of
from ridgesim.numerics.floats import Array
from ridgesim.plots.layout import Layout
from ridgesim.plots.pens import MARKER_SIZE, Pen, Pens, ink
from ridgesim.plots.scales import Extent
from ridgesim.plots.series import Series, broken_at_poles, column, is_near_pole, places
from ridgesim.quantities.base import has_negative_penalty
from ridgesim.rules.predicted import Optimal, OptimalSigned
from ridgesim.tables.chosen import has_tuned_penalty
from ridgesim.tables.statistics import divisor

THIN = 0.7
SHADE = 0.2
MOST_MARKERS = 40
MOST_OVERLAP = 0.5
"""Bands become bars if a typical one is covered by this many others."""
DODGE_STEP = 0.06
DODGE_AT_POINT = 0.27
DODGE_IN_PANEL = 1.6
"""Dots that would cover each other stand a step apart, within these widths. All are in inches."""
FEW_RATIOS = 3
"""The predicted range of the ratio is drawn for up to so many curves."""
THEORY = "Lines: theory."
JOINS = "Faint lines only join the dots."
BANDS = "Bands: 10–90% of trials."
BARS = "Bars: 10–90% of trials."


def caption(meanings: list[str]) -> str:
    """Say once what each glyph of a figure means, in words that fit the others."""
    rewording: dict[str, str] = {}
    if BANDS in meanings and BARS in meanings:
        rewording |= dict.fromkeys([BANDS, BARS], "Bands and bars: 10–90% of trials.")
    if JOINS in meanings:
        rewording[THEORY] = "Bold lines: theory."
    return " ".join(dict.fromkeys(rewording.get(meaning, meaning) for meaning in meanings))


class Panel:
    """One matplotlib axes. Drawing fills `xs` and `ys`, and `key` with what the glyphs mean."""

    def __init__(
        self, axes: Axes, x: str, layout: Layout, pens: Pens, series: list[Series]
    ) -> None:
        """Take the series that `draw` will draw against the column `x`."""
        self.axes = axes
        self.x = x
        self.layout = layout
        self.pens = pens
        self.series = series
        self.xs = Extent()
        self.ys = Extent()
        self.key: list[str] = []
        self._bars: list[Array] = []
        self._twins = self._with_same_theory()  # Twins share one line of theory.

    def draw(self) -> None:
        """Draw each series in the way that suits what it is."""
        has_twins = any(len(twins) > 1 for twins in self._twins)
        as_bands = not has_twins and _overlap(self.series, self.x) <= MOST_OVERLAP
        for number, series in enumerate(self.series):
            self.xs.needed.append(places(series.rows, self.x))
            is_simulated = series.name in quantities.column_names()
            if series.is_quantity:
                self._theory(number)
                self._simulation(number, as_bands)
            elif series.name.endswith("_ratio"):
                self._ratio(number)
            elif is_simulated and not series.name.endswith("_theory"):
                self._dots(series, column(series.rows, series.name), "")
                self._join(series, column(series.rows, series.name))
            else:
                self._theory(number)
                if series.name == "lam" and has_tuned_penalty(series.rows).any():
                    self._dots(series, column(series.rows, "lam"), "Dots: median.")
            self._best(series)
        if self._bars:
            self.ys.add_bars(*np.concatenate(self._bars, axis=1))

    def _with_same_theory(self) -> list[list[int]]:
        """For each series, list the simulated ones with its theory, as several designs do."""
        groups: dict[object, list[int]] = {}
        twins = []
        for number, series in enumerate(self.series):
            table = series.theory
            theory = series.theory_values()
            digits = np.char.mod("%.5g", [places(table, self.x), theory])
            can_share = series.rows["trials"].any() and np.isfinite(theory).any()
            key = digits.tobytes() if can_share else number
            twins.append(groups.setdefault(key, []))
            twins[-1].append(number)
        return twins

    def _theory(self, number: int) -> None:
        """Draw a series' theory, unless an earlier series has the same."""
        series = self.series[number]
        ys = series.theory_values()
        twins = [self.series[twin] for twin in self._twins[number]]
        if twins[0] is not series or not np.isfinite(ys).any():
            return
        pen = series.pen
        if any(twin.pen.colour != pen.colour for twin in twins):
            pen = pen._replace(colour=ink(), hue="")
        if any(twin.pen.mark != pen.mark for twin in twins):
            pen = pen._replace(dashes="-", mark="")
        self.pens.note_line(pen.hue, pen.mark)

        table = series.theory
        self.xs.needed.append(places(table, self.x)[[0, -1]])
        self._show(table, ys)
        is_forecast = np.isfinite(column(table, FORECAST_ERROR))
        self._line(table, np.where(is_forecast, np.nan, ys), pen, THEORY, linestyle=pen.dashes)
        self._forecast(series, np.where(is_forecast, ys, np.nan), pen)
        if not series.is_quantity:
            return

        limit = series.values("limit", table)
        self._show(table, limit)
        self._line(table, limit, pen, "Dotted lines: large-n limit.", linestyle=":")

    def _forecast(self, series: Series, ys: Array, pen: Pen) -> None:
        """Draw the part of a theory that lies past the user's rows, and the error's band."""
        table = series.theory
        dots: dict[str, Any] = {"linestyle": (0, (0.1, 2)), "dash_capstyle": "round", "lw": 2}
        self._line(table, ys, pen, "Dotted lines: forecast.", **dots)

        is_error = series.quantity.removesuffix("_theory") in ("risk", "bias")
        if not (is_error and np.isfinite(ys).any()):
            return
        self.key.append("Hatched bands: forecast ± 2 s.e.")
        xs = places(table, self.x)
        error = 2 * column(table, FORECAST_ERROR)
        self.ys.optional += [ys - error, ys + error]
        hatching: dict[str, Any] = {"facecolor": "none", "edgecolor": pen.colour, "lw": 0}
        self.axes.fill_between(xs, ys - error, ys + error, hatch="|||", alpha=0.5, **hatching)
        if np.isfinite(ys).sum() == 1:  # A band needs two points.
            self.axes.vlines(xs, ys - error, ys + error, color=pen.colour, linewidth=THIN)

    def _simulation(self, number: int, as_bands: bool) -> None:
        """Draw a quantity's median or mean, and the range that holds most of its trials."""
        series = self.series[number]
        shift = self._dodge(number, self._twins[number])
        if self.layout.statistic == "mean":
            dots = series.means()
            self._means(series, dots, shift)
        else:
            dots = series.values("median")
            self._dots(series, dots, "Dots: median.", transform=shift)
        if np.isnan(series.theory_values()).all():
            self._join(series, dots)

        xs = places(series.rows, self.x)
        low = series.values("q10")
        high = series.values("q90")
        colour = series.pen.colour
        self._bars.append(np.array([low, high])[:, self._is_inside(series.rows)])
        if np.isfinite(low).any() and as_bands and len(xs) > 1:
            self.key.append(BANDS)
            xs, low = broken_at_poles(series.rows, xs, low)
            _, high = broken_at_poles(series.rows, high, high)
            self.axes.fill_between(xs, low, high, color=colour, alpha=SHADE, linewidth=0)
        elif np.isfinite(low).any():
            self.key.append(BARS)
            self.axes.vlines(xs, low, high, color=colour, linewidth=THIN).set_transform(shift)

        if self.layout.spread:
            for edge in series.predicted_deciles():
                self._line(series.rows, edge, series.pen, "Thin lines: predicted 10–90%.", lw=0.5)

    def _ratio(self, number: int) -> None:
        """Draw the mean over the theory, beside what the theory of finite n expects of it."""
        series = self.series[number]
        rows = series.rows
        pen = series.pen
        if number == 0:
            self.axes.axhline(1, color="0.6", linewidth=THIN, zorder=1)
            self.ys.needed.append(np.ones(1))

        shift = self._dodge(number, list(range(len(self.series))))
        ratio = series.means() / divisor(series.values("theory"))
        error = 2 * series.values("ratio_se")
        self._means(series, ratio, shift)
        self._bars.append(np.array([ratio - error, ratio + error])[:, self._is_inside(rows)])
        if np.isfinite(error).any():
            self.key.append("Capped bars: ± 2 s.e.")
            caps: dict[str, Any] = {"capsize": 1.5, "capthick": THIN, "elinewidth": THIN}
            xs = places(rows, self.x)
            self.axes.errorbar(xs, ratio, error, fmt="none", c=pen.colour, transform=shift, **caps)

        mean, spread = series.fluctuation()
        self.ys.optional.append(mean)
        meaning = "Lines in a ratio: the mean predicted at finite n."
        self._line(rows, mean, pen, meaning, linestyle=pen.dashes, lw=1, transform=shift)
        if np.isfinite(mean).any():
            self.pens.note_line(pen.hue, pen.mark)
        if len(self.series) <= FEW_RATIOS or self.layout.spread:
            error = 2 * spread / np.sqrt(column(rows, "trials"))
            for edge in (mean - error, mean + error):
                self.ys.optional.append(edge)
                self._line(rows, edge, pen, "Pale lines: its 95% range.", lw=THIN, alpha=0.35)

    def _best(self, series: Series) -> None:
        """Mark the optimal λ with a star, on a curve along λ."""
        best = series.rows[series.rows["lam_rule"].isin((Optimal.kind, OptimalSigned.kind))]
        is_of_risk = series.quantity in ("variance", "bias", "risk") and series.is_quantity
        if self.x == "lam" and is_of_risk and 0 < len(best) < len(series.rows):
            self.key.append("Stars: best λ.")
            star: dict[str, Any] = {"ms": 12, "mec": ink(), "mew": 0.5, "zorder": 4}
            heights = series.values("theory", best)
            self.axes.plot(places(best, self.x), heights, "*", c=series.pen.colour, **star)

    def _line(self, table: pd.DataFrame, ys: Array, pen: Pen, meaning: str, **style: Any) -> None:
        if not np.isfinite(ys).any():
            return
        self.key.append(meaning)
        xs, ys = broken_at_poles(table, places(table, self.x), ys)
        self.axes.plot(xs, ys, color=pen.colour, label=_label(pen, meaning), **style)

        is_gap = np.isnan(np.pad(ys, 1, constant_values=np.nan))
        is_alone = ~is_gap[1:-1] & is_gap[:-2] & is_gap[2:]
        if is_alone.any():  # A point without neighbours has no line, so it gets a short one.
            self.axes.plot(xs[is_alone], ys[is_alone], "_", color=pen.colour, ms=14, **style)

    def _join(self, series: Series, ys: Array) -> None:
        """Lead the eye along dots that have no theory and no fitted line."""
        if of(series.name, "fit") not in series.rows and np.isfinite(ys).sum() > 1:
            self.key.append(JOINS)
            xs, ys = broken_at_poles(series.rows, places(series.rows, self.x), ys)
            self.axes.plot(xs, ys, color=series.pen.colour, linewidth=THIN, alpha=0.5)

    def _means(self, series: Series, ys: Array, shift: Transform) -> None:
        has_negative = has_negative_penalty(series.rows).any()
        meaning = "Open dots: mean, or median if λ < 0." if has_negative else "Open dots: mean."
        self._dots(series, ys, meaning, transform=shift, mfc=self.axes.get_facecolor())

    def _dots(self, series: Series, ys: Array, meaning: str, **style: Any) -> None:
        if not np.isfinite(ys).any():
            return
        pen = series.pen
        self.key.append(meaning)
        self.pens.note_dots(pen)
        self._show(series.rows, ys)
        style |= {"ls": "", "marker": pen.marker, "ms": MARKER_SIZE, "mew": 0.8, "zorder": 3}
        style["markevery"] = 1 + len(ys) // (MOST_MARKERS + 1)
        xs = places(series.rows, self.x)
        self.axes.plot(xs, ys, color=pen.colour, label=_label(pen, meaning), **style)

    def _show(self, table: pd.DataFrame, ys: Array) -> None:
        """Have the y axis reach these values, but for those at a pole or outside `xlim`."""
        is_inside = self._is_inside(table)
        is_peak = is_near_pole(table) & (ys != 0)
        self.ys.needed.append(ys[is_inside & ~is_peak])
        self.ys.optional.append(ys[is_inside])

    def _is_inside(self, table: pd.DataFrame) -> NDArray[np.bool_]:
        """Say which rows lie within `xlim`."""
        xs = places(table, self.x)
        low, high = self.layout.xlim
        low = -np.inf if low is None else low
        high = np.inf if high is None else high
        return (low <= xs) & (xs <= high)

    def _dodge(self, number: int, group: list[int]) -> Transform:
        """Move one series of a group sideways, with its bars, so that all can be seen."""
        points = max(len(self.series[member].rows) for member in group)
        step = min(DODGE_STEP, min(DODGE_AT_POINT, DODGE_IN_PANEL / points) / len(group))
        inches = step * (group.index(number) - (len(group) - 1) / 2)
        if not inches:
            return self.axes.transData
        return self.axes.transData + ScaledTranslation(inches, 0, self.axes.figure.dpi_scale_trans)


def _label(pen: Pen, meaning: str) -> str:
    """Name a line for a user who makes a legend of their own."""
    curve = ", ".join(filter(None, (pen.hue, pen.mark)))
    glyph = meaning.partition(": ")[2].removesuffix(".")
    return ": ".join(filter(None, (curve, glyph)))


def _overlap(series: list[Series], x: str) -> float:
    """Count the others that cover a series' 10–90% band, on average over its points."""
    bands = [(places(own.rows, x), own.values("q10"), own.values("q90")) for own in series]
    bands = [band for band in bands if np.isfinite(band[1]).any()]
    covered = 0.0
    for (xs, low, high), (other_xs, other_low, other_high) in combinations(bands, 2):
        _, i, j = np.intersect1d(xs, other_xs, return_indices=True)
        shared = np.minimum(high[i], other_high[j]) - np.maximum(low[i], other_low[j])
        widest = np.maximum(high[i] - low[i], other_high[j] - other_low[j])
        covered += 2 * np.sum(shared[shared > 0] / widest[shared > 0])
    return covered / max(sum(len(xs) for xs, _, _ in bands), 1)
