"""A sequence that the user types as a formula in i, and where it is not smooth.

A sum over many indices is taken panel by panel, from a few values in each. So the panels must be
cut at every jump, kink and narrow bump. A bump can fall between all the values that are looked at,
but the parts of the formula give it away: in exp(-(i - c)^2), the square turns at c, and c outgrows
i there. So a panel is halved wherever any part switches, turns, or overtakes what it is added to.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev

from ridgesim.errors import InputError
from ridgesim.model import index_formula
from ridgesim.model.formulas import Expression
from ridgesim.model.index_formula import Step, Value
from ridgesim.model.profile import ACCURACY, LOG_NEGLIGIBLE
from ridgesim.model.spectrum import DOUBLINGS, LAST_INDEX
from ridgesim.numerics.expansion import COMPARISONS
from ridgesim.numerics.floats import Array
from ridgesim.numerics.measure import ORDER
from ridgesim.numerics.panels import TO_CHEBYSHEV, across

MOST_PANELS = 3000
"""A formula that needs more cuts than this is refused."""
NARROWEST = 1e-13
"""A panel narrower than this share of its index is not halved, as float64 is running out."""
NEAR_END = 1e-6
"""The formula is also looked at this share of a panel from each end, to see a turn near one."""
SIGNAL_SEEN = 2**16
SPECTRUM_SEEN = 1024
"""Up to these indices, a signal and a spectrum are looked at one index at a time."""
REMEMBERED_SIGNALS = 16
"""The panels of so many formulas for β are kept, as finding them takes most of a prediction."""


@dataclass(frozen=True)
class Typed:
    """The sizes of a formula's values, for i up to `length`.

    A spectrum is `smooth_in_log`, as each eigenvalue counts however small it is. A signal need
    only be smooth in its squares.
    """

    formula: Expression
    length: float
    smooth_in_log: bool
    steps = None

    def log_at(self, i: Array) -> Array:
        return index_formula.signs_and_logs(self.formula, i)[1]

    def signs(self, i: Array) -> Array:
        return index_formula.signs_and_logs(self.formula, i)[0]

    def far(self, log_i: Array) -> tuple[Any, Any]:
        key = log_i.tobytes()
        if key not in self._far_values:
            self._far_values[key] = index_formula.far_out(self.formula, log_i)
        return self._far_values[key]

    @cached_property
    def _far_values(self) -> dict[bytes, tuple[Any, Any]]:
        """Keep what `far` has found, as nearly every infinite sum asks at the same indices."""
        return {}

    def finite_values(self, i: Array) -> tuple[Array, Array]:
        """Return its signs and logarithms at these indices, and refuse one that is not finite."""
        signs, logs = index_formula.signs_and_logs(self.formula, i)
        faults = i[np.isnan(signs) | ~(logs < np.inf)]
        if len(faults):
            raise InputError(f"{self.formula} is not a finite number at i = {faults[0]:.6g}")
        return signs, logs

    @cached_property
    def probes(self) -> Array:
        """Return whole indices that would show a fault: all the first, and some in every panel."""
        last = min(self.length, LAST_INDEX)
        leading = np.arange(min(last, SPECTRUM_SEEN)) + 1
        ends = np.unique([1, *self.breaks, *DOUBLINGS[last > DOUBLINGS], last])
        quarters = np.floor(ends[:-1, None] + np.diff(ends)[:, None] * np.arange(1, 5) / 4)
        near_breaks = (self.breaks[:, None] + np.arange(-ORDER, ORDER + 1)).clip(1, self.length)
        return np.union1d(leading, np.append(quarters, near_breaks))

    @cached_property
    def breaks(self) -> Array:
        """Halve each panel (left, right] until it is smooth or short, and return the cuts."""
        last = min(self.length, LAST_INDEX)
        ends = np.concatenate([[0], DOUBLINGS[last > DOUBLINGS], [last]])
        left = ends[:-1]
        right = ends[1:]
        cuts = np.empty(0)
        while True:
            is_long = right - left > np.maximum(ORDER, NARROWEST * right)
            if not is_long.any():
                return np.unique(cuts)
            left, right = left[is_long], right[is_long]
            with np.errstate(all="ignore"):
                rough = self._is_rough(np.maximum(left + 1, np.nextafter(left, np.inf)), right)

            middles = (left[rough] + right[rough]) // 2
            cuts = np.append(cuts, middles)
            if len(cuts) > MOST_PANELS:
                raise InputError(
                    f"{self.formula} is too rough to be summed, as near i = {middles[0]:.6g}: "
                    "write it so that nothing cancels or jumps, or give a smaller d"
                )
            left = np.append(left[rough], middles)
            right = np.append(middles, right[rough])

    def _is_rough(self, first: Array, last: Array) -> np.ndarray:
        """Say which of the panels, from first[k] to last[k], must be halved."""
        width = last - first
        nodes = across(first, last)  # (nodes, panels)
        # These lie between each end and its nearest node, so the indices stay in order.
        margin = np.minimum(np.maximum(NEAR_END * width, 1), nodes[1] - first)
        i = np.vstack([first, first + margin, nodes[1:-1], last - margin, last])
        steps = index_formula.steps(self.formula, i)
        logs = np.delete(steps[-1].result.log_size, [1, -2], axis=0)

        rough = self._defeats_polynomial(logs, first, last)
        is_unseen = last > (SPECTRUM_SEEN if self.smooth_in_log else SIGNAL_SEEN)
        for step in steps:
            rough |= _switches(step)
            rough |= is_unseen & (_turns(step.result.log_size) | _overtakes(step))
        return rough & ~np.isnan(logs[-1])  # That is a fault of another kind.

    def _defeats_polynomial(self, logs: Array, first: Array, last: Array) -> np.ndarray:
        """Say on which panels no polynomial follows the formula. `logs` is (nodes, panels)."""
        peaks = np.fmax.reduce(logs)
        if self.smooth_in_log:
            values = logs / np.maximum(np.abs(peaks), 1)
        else:
            values = np.exp(2 * (logs - peaks))
        coefficients = TO_CHEBYSHEV @ values
        has_converged = np.abs(coefficients[-2:]).max(axis=0) < ACCURACY
        rough = ~has_converged & (peaks > -LOG_NEGLIGIBLE)
        if self.smooth_in_log:
            return rough

        # On a signal's first panels, the polynomial is held to the value at every index.
        for k in np.flatnonzero(~rough & (last <= SIGNAL_SEEN)).tolist():
            true_logs = self._leading_logs[int(first[k]) - 1 : int(last[k])]
            curve = chebyshev.chebval(np.linspace(-1, 1, len(true_logs)), coefficients[:, k])
            follows = np.abs(curve - np.exp(2 * (true_logs - peaks[k]))) < 10 * ACCURACY
            rough[k] = not follows.all() and true_logs.max() > -LOG_NEGLIGIBLE
        return rough

    @cached_property
    def _leading_logs(self) -> Array:
        return self.log_at(np.arange(min(self.length, SIGNAL_SEEN)) + 1.0)


@lru_cache(REMEMBERED_SIGNALS)
def typed_signal(formula: Expression, length: float) -> Typed:
    """Return a formula for β, once it is known to be finite. Spectra of one length share it."""
    typed = Typed(formula, length, smooth_in_log=False)
    typed.finite_values(np.ones(1))  # A plain fault is named before the sums are looked at.
    typed.finite_values(typed.probes)
    return typed


def _switches(step: Step) -> Any:
    """Say on which panels a function that is not smooth takes more than one of its branches."""
    if step.function is np.equal:
        # Equality may hold at one index only, which lies where the two sides cross.
        branch = _order(*step.arguments)
    elif step.function in (*COMPARISONS, np.floor, np.ceil):
        branch = step.result.plain
    elif step.function is np.absolute:
        branch = (step.arguments[0].sign < 0).astype(float)
    elif step.function in (np.minimum, np.maximum):
        branch = (_order(*step.arguments) < 0).astype(float)
    else:
        return np.False_
    return np.ptp(np.nan_to_num(branch), axis=0) != 0


def _order(a: Value, b: Value) -> Array:
    """Return the sign of a − b at each index."""
    expanded_sign = a.expanded.minus(b.expanded).lead.sign
    return np.where(a.fits & b.fits, np.sign(a.plain - b.plain), expanded_sign)


def _turns(logs: Array) -> Any:
    """Say on which panels a part of the formula both grows and shrinks, by more than rounding."""
    sizes = np.fmin(np.abs(logs[1:]), np.abs(logs[:-1]))
    return _takes_both_signs(np.diff(logs, axis=0) / np.maximum(sizes, 1))


def _overtakes(step: Step) -> Any:
    """Say on which panels the larger of a sum's two terms becomes the smaller."""
    if step.function not in (np.add, np.subtract):
        return np.False_
    a, b = step.arguments
    return _takes_both_signs(a.log_size - b.log_size)


def _takes_both_signs(changes: Array) -> Any:
    return (changes > ACCURACY).any(axis=0) & (changes < -ACCURACY).any(axis=0)
