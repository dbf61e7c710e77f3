"""The effective dimension d_Σ of (6), and λ₀ of (30) with Proposition 3.2's bracket."""

import numpy as np

from ridgesim.model.series import Series
from ridgesim.model.spectrum import Spectrum
from ridgesim.numerics.floats import TINY, Array
from ridgesim.theory.risk import Traces, lower_bound

DENSE = 2048


class EffectiveDimension:
    """d_Σ(n): the least number, and at least n, that bounds Σ_{l≥k} σ_l/σ_k for every k ≤ n."""

    def __init__(self, spectrum: Spectrum, largest: float) -> None:
        """Tabulate the ratio wherever it can peak, up to k = `largest`."""
        self.spectrum, steps = spectrum, spectrum.steps
        last = min(largest, spectrum.rank) // 1
        if steps:  # It falls along each step.
            starts = np.arange(1, last + 1) if steps.ends is None else np.append(1, steps.ends + 1)
            k = np.unique(starts[starts <= last])
        else:  # It has one peak, which a finer grid then locates.
            k = np.union1d(np.arange(1, min(last, DENSE)), np.geomspace(1, last, DENSE).round())
            peak = int(self._ratio(k).argmax())
            near = np.linspace(k[max(peak - 1, 0)], k[min(peak + 1, len(k) - 1)], DENSE)
            k = np.union1d(k, near.round())
        self._k, self._peaks = k, np.maximum.accumulate(self._ratio(k))

    def _ratio(self, k: Array) -> Array:
        return np.exp(Series(self.spectrum).log_tails(k - 1) - self.spectrum.log_at(k))

    def __call__(self, n: Array) -> Array:
        k = np.minimum(n // 1, self.spectrum.rank)
        peaks = self._peaks[np.searchsorted(self._k, k, side="right") - 1]
        return np.maximum(n, peaks if self.spectrum.steps else np.maximum(peaks, self._ratio(k)))

    def inverse(self, m: Array) -> Array:
        """The largest k with d_Σ(k) ≤ m, or 0 if there is none."""
        m = m * (1 + 1e-12)  # So that rounding in the sums does not break an exact tie.
        found = np.searchsorted(np.maximum(self._peaks, self._k), m, side="right")
        low = np.append(0, self._k)[found]
        high = np.minimum(np.append(self._k, np.inf)[found], m // 1 + 1)
        while (open_ := high - low > np.maximum(1, 1e-12 * high)).any():
            middle = (low + high)[open_] // 2
            fits = self(middle) <= m[open_]
            low[open_], high[open_] = np.where(fits, [middle, high[open_]], [low[open_], middle])
        return low


def lambda_zero(spectrum: Spectrum, m: Array) -> dict[str, Array]:
    """λ₀(m), which solves df₁ = m, between σ₂ₘ and σ at d_Σ⁻¹(m/2). It needs m ≤ d."""
    root = np.where(m == spectrum.rank, 0.0, np.nan)
    if (below := m < spectrum.rank).any():
        series, zero = Series(spectrum), np.zeros(below.sum())
        low = lower_bound(spectrum, m[below], zero)
        root[below] = Traces.of(series, float(low.min())).root(m[below], zero, low)
    k = EffectiveDimension(spectrum, max(m.max(), 1)).inverse(m / 2)
    ends = [spectrum.at(np.ceil(2 * m)), np.where(k > 0, spectrum.at(np.maximum(k, 1)), np.nan)]
    lower, upper = np.where((m <= spectrum.rank) & (np.array(ends) != TINY), ends, np.nan)
    return {"lam_zero": root, "lam_zero_lower": lower, "lam_zero_upper": upper}
