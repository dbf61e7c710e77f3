"""Linear or logarithmic axes, their limits, and when neighbouring panels share one."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes

from ridgesim.numerics.floats import Array
from ridgesim.plots.layout import Limits

WIDE_RANGE = 8
"""From this ratio of the largest value to the least positive one, an axis may be logarithmic."""
EVEN_STEPS = 500
"""Values are evenly spaced if their steps differ by less than the largest over this."""
LEAST_FILL = 0.4
"""Panels share a scale if each then still fills this much of it."""
STRETCH = 0.35
"""Bars and poles may lengthen an axis at each end by this share of what the rest needs."""
TALL = 2.5
"""A bar is tall beyond so many times the median length."""
MARGIN = 0.05
"""An axis runs past its values by this share of their range."""
FLAT = 1e-9
"""Values that differ by less than this share differ only by round-off."""
TICKS = 6
FEW_DECADES = 2.4
"""A shorter logarithmic axis has ticks at 2 and 5 too."""
DECADES_WITH_ZERO = 2
"""A y axis that has 0 on it is worth a break only beyond so many decades."""
FEW_DECADES_WITH_ZERO = 1.9
"""This replaces FEW_DECADES on an axis with a break, which leaves less room for ticks."""
SHORT_NUMBERS = (-3.3, 4.3)
"""Between these powers of ten, a tick's number is short enough to write out."""
GAP_TO_ZERO = 1 / 9
"""The gap between 0 and the least positive value, as a share of the rest of the axis."""
BEFORE_ZERO = -0.35
BREAK = (0.42, 0.58)
"""Where such an axis starts, and where its break is drawn, in units of that least value."""

Which = Literal["x", "y"]


@dataclass
class Extent:
    """The values on one axis: those that it must show, and those that may run off it."""

    needed: list[Array] = field(default_factory=lambda: [np.empty(0)])
    optional: list[Array] = field(default_factory=lambda: [np.empty(0)])

    def add_bars(self, lows: Array, highs: Array) -> None:
        """Show the bars of a usual length whole. A far longer one may run off the axis."""
        lengths = highs - lows
        if np.isfinite(lengths).any():
            self.optional += [lows, highs]
            is_usual = lengths <= TALL * np.nanquantile(lengths, 0.5, method="lower")
            self.needed += [lows[is_usual], highs[is_usual]]

    def values(self) -> tuple[Array, Array]:
        """Return the finite values that are needed, and all the finite values."""
        needed = np.concatenate(self.needed)
        every = np.concatenate([needed, *self.optional])
        every = every[np.isfinite(every)]
        needed = needed[np.isfinite(needed)]
        return needed if len(needed) else every, every


def wants_log(values: Array) -> bool:
    """Say whether the positive values are better spaced in logarithm. Zeros have no say."""
    positive = np.unique(values[values > 0])
    if len(positive) < 2 or (values < 0).any() or positive[-1] < WIDE_RANGE * positive[0]:
        return False
    is_even = np.allclose(np.diff(positive, 2), 0, atol=positive[-1] / EVEN_STEPS)
    return len(positive) < 3 or not is_even


def set_scales(
    panels: Sequence[Axes], which: Which, extents: list[Extent], scale: str | None, limits: Limits
) -> None:
    """Give each panel an axis for its own extent, or all the same axis if that costs little."""
    pooled = Extent(
        [values for extent in extents for values in extent.needed],
        [values for extent in extents for values in extent.optional],
    )
    if any(end is not None and end <= 0 for end in limits):
        scale = "linear"
    is_log = _is_log(pooled, scale)
    least_span = min(_span(extent, is_log) for extent in extents)
    is_shared = least_span >= LEAST_FILL * _span(pooled, is_log)

    if is_shared:
        extents = [pooled] * len(panels)
        for panel in panels[1:]:
            getattr(panel, f"share{which}")(panels[0])
    for panel, extent in zip(panels, extents, strict=True):
        _set_scale(panel, which, extent, scale, limits)


def _is_log(extent: Extent, scale: str | None) -> bool:
    needed, _ = extent.values()
    return (scale == "log" and bool((needed > 0).any())) if scale else wants_log(needed)


def _positions(values: Array, is_log: bool) -> Array:
    return np.log10(values[values > 0]) if is_log else values


def _span(extent: Extent, is_log: bool) -> float:
    positions = _positions(extent.values()[0], is_log)
    return float(np.ptp(positions)) if len(positions) else 0.0


def _range(extent: Extent, is_log: bool) -> Array:
    """Return the ends of an axis, as logarithms if it is logarithmic."""
    needed, every = (_positions(values, is_log) for values in extent.values())
    ends = np.array([every.min(), every.max()])
    if np.ptp(needed) > 0:
        room = STRETCH * np.ptp(needed)
        ends = ends.clip(needed.min() - room, needed.max() + room)
    return ends


def _set_scale(
    panel: Axes, which: Which, extent: Extent, scale: str | None, limits: Limits
) -> None:
    """Set one axis's scale, ticks and limits."""
    needed, _ = extent.values()
    set_limits = getattr(panel, f"set_{which}lim")
    is_log = _is_log(extent, scale)
    if which == "y" and not scale and (needed == 0).any():
        is_log = is_log and _span(extent, is_log) > DECADES_WITH_ZERO

    if is_log:
        low, high = _range(extent, is_log=True)
        margin = MARGIN * (high - low) if high > low else MARGIN
        if (needed == 0).any() and limits[0] is None:
            _make_log_with_zero(panel, which, 10**low, high - low)
            set_limits(BEFORE_ZERO * 10**low, 10 ** (high + margin))
        else:
            _make_log(panel, which, low, high)
            set_limits(10 ** (low - margin), 10 ** (high + margin))
    elif len(needed):
        axis = getattr(panel, f"{which}axis")
        axis.set_major_locator(ticker.MaxNLocator(TICKS, steps=[1, 2, 5, 10]))
        panel.ticklabel_format(axis=which, useOffset=False, useMathText=True, scilimits=(-4, 5))
        low, high = _range(extent, is_log=False)
        is_flat = high - low <= FLAT * abs(high)
        length = (abs(high) or 1.0) if is_flat else high - low
        set_limits(low - MARGIN * length, high + MARGIN * length)
        if which == "x" and np.ptp(needed) == 0:
            panel.set_xticks(needed[:1])
    set_limits(*limits)


def _make_log(panel: Axes, which: Which, low: float, high: float) -> None:
    """Make an axis logarithmic, for values from 10^low to 10^high."""
    getattr(panel, f"set_{which}scale")("log")
    axis = getattr(panel, f"{which}axis")
    axis.set_minor_locator(ticker.NullLocator())
    if high - low > FEW_DECADES:
        axis.set_major_locator(ticker.LogLocator(numticks=TICKS + 1 if which == "y" else None))
        return
    axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5), numticks=TICKS))
    if SHORT_NUMBERS[0] < low and high < SHORT_NUMBERS[1]:
        axis.set_major_formatter("{x:g}")
    else:
        axis.set_major_formatter(ticker.LogFormatterSciNotation(minor_thresholds=(np.inf, np.inf)))


def _make_log_with_zero(panel: Axes, which: Which, least: float, decades: float) -> None:
    """Make an axis logarithmic from `least` on, with a place for 0 beyond a break."""
    gap = GAP_TO_ZERO * max(decades, 1)  # In decades.
    getattr(panel, f"set_{which}scale")("symlog", linthresh=least, linscale=gap)
    leads = (1,) if decades > FEW_DECADES_WITH_ZERO else (1, 2, 5)
    powers = ticker.LogLocator(subs=leads, numticks=TICKS).tick_values(least, least * 10**decades)
    ticks = [0, *(power for power in powers if power >= 0.99 * least)]  # Allow for round-off.
    axis = getattr(panel, f"{which}axis")
    axis.set_major_locator(ticker.FixedLocator(ticks))
    if len(leads) > 1:
        axis.set_major_formatter("{x:g}")
    axis.set_minor_locator(ticker.NullLocator())
    shade = panel.axvspan if which == "x" else panel.axhspan
    shade(*np.multiply(BREAK, least), facecolor="white", edgecolor="0.6", lw=0.6, zorder=2.5)
