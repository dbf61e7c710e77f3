"""Linear or logarithmic axes, their ticks, and when neighbouring panels share one."""

import math

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FixedLocator, FuncFormatter, MaxNLocator, NullLocator

from ridgesim.numerics.floats import Array

SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
WIDE_RANGE = 8
"""From this ratio of the largest value to the least positive one, an axis may be logarithmic."""
EVEN_STEPS = 500
"""Values are evenly spaced if their steps differ by less than the largest over this."""
LEAST_FILL = 0.4
"""Panels share a scale if each then still fills this much of it."""
TICKS, MARGIN = 6, 0.05


def _positive(values: Array) -> Array:
    return np.unique(values[np.isfinite(values) & (values > 0)])


def wants_log(values: Array) -> bool:
    """Whether the positive values are better spaced in logarithm. Zeros have no say."""
    positive = _positive(values)
    if len(positive) < 2 or (values < 0).any() or positive[-1] < WIDE_RANGE * positive[0]:
        return False
    even = np.allclose(np.diff(positive, 2), 0, atol=positive[-1] / EVEN_STEPS)
    return len(positive) < 3 or not even


def set_scales(panels: list[Axes], which: str, values: list[Array], scale: str | None) -> None:
    """Give each panel the `which` axis for its `values`, or all one axis if that costs little."""
    every = np.concatenate(values)
    log = scale == "log" if scale else wants_log(every)
    spans = [_span(own, log) for own in values]
    if min(spans) >= LEAST_FILL * _span(every, log):
        for panel in panels[1:]:
            getattr(panel, f"share{which}")(panels[0])
        for panel in panels:
            _set_scale(panel, which, every, log)
    else:
        for panel, own in zip(panels, values, strict=True):
            _set_scale(panel, which, own, scale == "log" if scale else wants_log(own))


def _span(values: Array, log: bool) -> float:
    shown = np.log(_positive(values)) if log else values[np.isfinite(values)]
    return float(np.ptp(shown)) if len(shown) else 0.0


def _set_scale(panel: Axes, which: str, values: Array, log: bool) -> None:
    """On a log axis, zero gets a place and a tick of its own, beyond a break."""
    axis: Axis = getattr(panel, f"{which}axis")
    positive, finite = _positive(values), values[np.isfinite(values)]
    if not log or not len(positive):
        axis.set_major_locator(MaxNLocator(TICKS, steps=[1, 2, 5, 10]))
        panel.ticklabel_format(axis=which, useOffset=False)  # type: ignore[arg-type]
        if (margin := MARGIN * _span(values, log=False)) > 1e-14 * np.abs(finite).max(initial=0):
            panel.set(**{f"{which}lim": (finite.min() - margin, finite.max() + margin)})
        return
    low, high = math.log10(positive[0]), math.log10(positive[-1])
    stride = max(1, math.ceil((high - low) / TICKS))
    leads = (1,) if high - low > 2.01 else (1, 2, 5) if high - low > 0.7 else range(1, 10)
    exponents = range(math.floor(low) // stride * stride, min(math.ceil(high), 307) + 1, stride)
    ticks = [lead * 10.0**exponent for exponent in exponents for lead in leads]
    margin = 10 ** (MARGIN * (high - low or 1))
    limits = (positive[0] / margin, positive[-1] * margin)
    if (values == 0).any():
        edge, gap = positive[0], max(high - low, 1) / 12
        panel.set(
            **{f"{which}scale": mpl.scale.SymmetricalLogScale(axis, linthresh=edge, linscale=gap)}
        )
        shade = panel.axvspan if which == "x" else panel.axhspan
        shade(0.4 * edge, 0.6 * edge, facecolor="white", edgecolor="0.6", linewidth=0.6, zorder=2.5)
        ticks, limits = (
            [0, *(tick for tick in ticks if tick >= edge * 0.999)],
            (-0.35 * edge, limits[1]),
        )
    else:
        panel.set(**{f"{which}scale": "log"})
    panel.set(**{f"{which}lim": limits})
    axis.set_major_locator(FixedLocator(ticks))
    axis.set_minor_locator(NullLocator())
    plain = low > -3.3 and high < 4.5
    axis.set_major_formatter(FuncFormatter(lambda tick, _: f"{tick:g}" if plain else _power(tick)))


def _power(tick: float) -> str:
    lead, _, exponent = f"{tick:.0e}".partition("e")
    power = f"10{str(int(exponent)).translate(SUPERSCRIPTS)}"
    return lead if not int(exponent) else power if lead == "1" else f"{lead}×{power}"
