"""The effective dimension d_Σ of (6), and λ₀ of (30) with Proposition 3.2's bracket."""

import numpy as np

from ridgesim.model.series import Series
from ridgesim.model.spectrum import Spectrum
from ridgesim.numerics.floats import TINY, Array
from ridgesim.numerics.search import HALVINGS, bisect
from ridgesim.theory.risk import Traces, lower_bound

DENSE = 2048
"""The ratio is tabulated at every k up to here, and at so many more on each finer grid."""
TIE = 1e-12
"""Rounding in the sums must not break an exact tie, and this share is more than it."""


class EffectiveDimension:
    """d_Σ(n): the least number, and at least n, that bounds Σ_{l≥k} σ_l/σ_k for every k ≤ n."""

    def __init__(self, spectrum: Spectrum, largest: float) -> None:
        """Tabulate the ratio wherever it can peak, up to k = `largest`."""
        self.spectrum = spectrum
        self._k = self._possible_peaks(last=min(largest, spectrum.rank) // 1)
        self._peaks = np.maximum.accumulate(self._ratio(self._k))

    def _possible_peaks(self, last: float) -> Array:
        steps = self.spectrum.steps
        if steps:  # The ratio falls along each step.
            starts = np.arange(1, last + 1) if steps.ends is None else np.append(1, steps.ends + 1)
            return np.unique(starts[starts <= last])

        # The ratio has one peak, which a finer grid then locates.
        k = np.union1d(np.arange(1, min(last, DENSE)), np.geomspace(1, last, DENSE).round())
        peak = int(self._ratio(k).argmax())
        near = np.linspace(k[max(peak - 1, 0)], k[min(peak + 1, len(k) - 1)], DENSE)
        return np.union1d(k, near.round())

    def _ratio(self, k: Array) -> Array:
        return np.exp(Series(self.spectrum).log_tails(k - 1) - self.spectrum.log_at(k))

    def __call__(self, n: Array) -> Array:
        k = np.minimum(n // 1, self.spectrum.rank)
        peaks = self._peaks[np.searchsorted(self._k, k, side="right") - 1]
        if not self.spectrum.steps:
            peaks = np.maximum(peaks, self._ratio(k))
        return np.maximum(n, peaks)

    def inverse(self, m: Array) -> Array:
        """Return the largest k with d_Σ(k) ≤ m, or 0 if there is none."""
        m = m * (1 + TIE)
        # The table brackets the first k whose d_Σ is too large.
        found = np.searchsorted(np.maximum(self._peaks, self._k), m, side="right")
        low = np.append(0, self._k)[found]
        high = np.minimum(np.append(self._k, np.inf)[found], m // 1 + 1)

        def middle(low: Array, high: Array) -> Array:
            return np.ceil((low + high) / 2)

        halvings = min(int((high - low).max()).bit_length(), HALVINGS)
        return bisect(lambda k: self(k) <= m, low, high, middle, halvings) - 1


def lambda_zero(spectrum: Spectrum, m: Array) -> dict[str, Array]:
    """Return λ₀(m), which solves df₁ = m, and its bounds σ₂ₘ and σ at d_Σ⁻¹(m/2), for m ≤ d."""
    root = np.where(m == spectrum.rank, 0.0, np.nan)
    wide = m < spectrum.rank
    if wide.any():
        zero = np.zeros(wide.sum())
        low = lower_bound(spectrum, m[wide], zero)
        root[wide] = Traces.of(Series(spectrum), float(low.min())).root(m[wide], zero, low)

    k = EffectiveDimension(spectrum, max(m.max(), 1)).inverse(m / 2)
    lower = spectrum.at(np.ceil(2 * m))
    upper = np.where(k > 0, spectrum.at(np.maximum(k, 1)), np.nan)
    is_defined = m <= spectrum.rank
    return {
        "lam_zero": root,
        # An eigenvalue that is too small for float64 has been raised to TINY.
        "lam_zero_lower": np.where(is_defined & (lower != TINY), lower, np.nan),
        "lam_zero_upper": np.where(is_defined & (upper != TINY), upper, np.nan),
    }
