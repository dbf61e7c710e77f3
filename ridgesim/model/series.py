"""Sums over the eigenvalues, at a cost that does not depend on how many there are.

The indices are cut into panels on which the terms are smooth. Each panel is summed by the Gauss
rule of its own whole numbers (that of the discrete Chebyshev polynomials), which is exact for a
short panel and tends to Gauss–Legendre for a long one.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from ridgesim.model.profile import Profile, remainder
from ridgesim.model.spectrum import DOUBLINGS, Spectrum, Steps
from ridgesim.model.typed_profile import Typed
from ridgesim.numerics.floats import HUGE, TINY, Array
from ridgesim.numerics.measure import ORDER, SPAN, Measure

NEGLIGIBLE = 1e-10
"""Eigenvalues below this share of the scale act only through their terms' sum and their mean."""
LOG_UNSEEN = 45
"""A panel whose terms are this far below the largest, in logarithm, changes no digit of a sum."""
LOG_UNDERFLOW = 2 * math.log(TINY)
"""A term with a lower logarithm is too small for float64 even after its square root is taken."""
LONG_PANEL = 1e9
"""From this length, the Gauss rule of a panel's whole numbers is Gauss–Legendre to every digit."""
REMEMBERED_RULES = 64
"""Most panels run between powers of 2, so nearly all sums ask for the same few sets of lengths."""


@dataclass(frozen=True)
class Series:
    """The terms exp(log_scale)·factorᵢ²·σᵢ^power·i^(−decay), for i ≤ stop, times any `profiles`.

    With the defaults they are the eigenvalues. A signal is the series of its bᵢ² = σᵢβᵢ².
    """

    spectrum: Spectrum
    power: float = 1.0
    decay: float = 0.0
    stop: float = math.inf
    log_scale: float = 0.0
    factors: Steps | None = None
    profiles: tuple[tuple[Profile, float], ...] = ()
    """Further sequences, each with its exponent: a formula for β, or a test spectrum."""

    @classmethod
    def zero(cls, spectrum: Spectrum) -> "Series":
        """Return the series of the signal β = 0."""
        return cls(spectrum, factors=Steps(np.zeros(1)), log_scale=-math.inf)

    @property
    def length(self) -> float:
        """Return the last index whose term may not be zero."""
        listed = self.factors.length if self.factors else math.inf
        return min(self.stop, self.spectrum.rank, listed)

    def times(self, power: float) -> "Series":
        """Return this series with each term multiplied by σᵢ^power."""
        return replace(self, power=self.power + power)

    def scaled(self, log_factor: float) -> "Series":
        """Return this series with each term multiplied by exp(log_factor)."""
        return replace(self, log_scale=self.log_scale + log_factor)

    def squared(self) -> "Series":
        """Return the series of the squared terms."""
        return Series(
            self.spectrum,
            power=2 * self.power,
            decay=2 * self.decay,
            stop=self.stop,
            log_scale=2 * self.log_scale,
            factors=replace(self.factors, values=self.factors.values**2) if self.factors else None,
            profiles=tuple((profile, 2 * exponent) for profile, exponent in self.profiles),
        )

    def weighed(self, profile: Profile, length: float) -> "Series":
        """Return this series times a profile, which is zero after the index `length`."""
        return replace(self, stop=min(self.stop, length), profiles=(*self.profiles, (profile, 1)))

    def roots(self, i: Array) -> Array:
        """Return the square roots of the terms, signed like their factors: a signal's bᵢ."""
        inside = np.minimum(i, self.length)
        signs = np.sign(self.factors.at(inside)) if self.factors else 1.0
        for profile, _ in self.profiles:
            if isinstance(profile, Typed):
                signs = signs * profile.signs(inside)
        return np.where(i <= self.length, signs * np.exp(self._log_at(inside) / 2), 0.0)

    def log_total(self, after: float = 0) -> float:
        """Return the logarithm of the sum over i > after."""
        return float(self.log_sums([after, math.inf])[0])

    def log_tails(self, after: Array) -> Array:
        """Return the logarithm of the sum over i > after[k], for each k."""
        edges, position = np.unique(after, return_inverse=True)
        between_edges = self.log_sums(np.append(edges, math.inf))
        return np.logaddexp.accumulate(between_edges[::-1])[::-1][position]

    def log_heads(self, until: Array) -> Array:
        """Return the logarithm of the sum over i ≤ until[k], for each k."""
        edges, position = np.unique(until, return_inverse=True)
        between_edges = self.log_sums(np.append(0, edges))
        return np.logaddexp.accumulate(between_edges)[position]

    def log_sums(self, edges: ArrayLike) -> Array:
        """Return the logarithm of the sum over edges[k] < i ≤ edges[k + 1], for each k."""
        edges = np.minimum(np.asarray(edges, dtype=float), self.length)
        sums = np.full(len(edges) - 1, -math.inf)
        if edges[-1] == math.inf:
            last_summed, log_remainder = self._remainder(max(edges[-2], 1))
            edges[-1] = last_summed
            sums[-1] = log_remainder + self.log_scale
        if edges[0] == edges[-1]:
            return sums

        i, counts = self._nodes(edges, follow_sigma=False)
        if not len(i):
            return sums
        log_terms = self._log_at(i) + np.log(counts)

        # Each interval's terms are added relative to its largest, so that none overflows.
        bounds = np.searchsorted(i, edges, side="right")
        sizes = np.diff(bounds)
        has_terms = sizes > 0
        starts = bounds[:-1][has_terms]
        peaks = np.maximum(np.maximum.reduceat(log_terms, starts), -HUGE)
        shares = np.exp(log_terms - np.repeat(peaks, sizes[has_terms]))
        with np.errstate(divide="ignore"):
            log_totals = peaks + np.log(np.add.reduceat(shares, starts))
            sums[has_terms] = np.logaddexp(sums[has_terms], log_totals)
        return sums

    def measure(
        self,
        scale: float,
        after: float = 0,
        log_factor: Callable[[Array], Array] = np.zeros_like,
        span: float = SPAN,
    ) -> Measure:
        """Return the terms with i > after, times exp(log_factor(σᵢ)), as a few weighted σ.

        Sums of rational functions of σ/x keep about 12 digits, for any x ≥ scale.
        """
        if after >= self.length:
            return Measure(np.empty(0), np.empty(0))

        # The terms are followed as far as the first power of 2 whose eigenvalue is negligible.
        candidates = DOUBLINGS[(after < DOUBLINGS) & (self.length > DOUBLINGS)]
        negligible = max(NEGLIGIBLE * min(scale, float(self.spectrum.at(1))), TINY)
        far_enough = candidates[self.spectrum.at(candidates) <= negligible]
        cut = far_enough[0] if len(far_enough) else min(self.length, DOUBLINGS[-1])
        i, counts = self._nodes(np.array([after, cut]), follow_sigma=True, span=span)
        sigma = self.spectrum.at(i)
        parts = [(sigma, counts * np.exp(self._log_at(i) + log_factor(sigma)))]

        # All the later ones become one point, at their mean eigenvalue.
        log_rest = self.log_total(cut) if cut < self.length else -math.inf
        if log_rest > LOG_UNDERFLOW:
            log_mean = self.times(1).log_total(cut) - log_rest
            mean = np.array([max(math.exp(log_mean), TINY)])
            parts.append((mean, np.exp(log_rest + log_factor(mean))))
        return Measure.of(*parts).compressed(scale, span)

    def measure_to_pole(self, distance: float, span: float = SPAN) -> Measure:
        """Do as `measure` does at a finite d, for any x that is at least `distance` above −σ_d.

        Near that pole the sums depend on σ − σ_d, so the panels shorten towards i = d too.
        """
        d = self.spectrum.rank
        edges = np.concatenate([[0, d], d - DOUBLINGS[d > DOUBLINGS]])
        edges = np.unique(edges.clip(max=self.length))
        i, counts = self._nodes(edges, follow_sigma=True, span=span)

        least = self.spectrum.at(d)
        gaps = Measure.of((self.spectrum.at(i) - least, counts * np.exp(self._log_at(i))))
        gaps = gaps.compressed(distance, span)
        return Measure(gaps.values + least, gaps.weights)

    def heads(self, until: Array) -> Measure:
        """Return the terms with i ≤ until[k] as row k of a measure of shape (len(until), nodes).

        The rows share all their panels but the last, which ends at until[k].
        """
        until = np.minimum(until, self.length)
        ends = self._panel_ends(np.array([0, until.max()]), follow_sigma=True)
        if ends is None:
            ends = np.arange(until.max() + 1)
        last_end = ends[np.searchsorted(ends, until, "right") - 1]

        i, counts = _panel_rules(ends[:-1], ends[1:])
        shared_weights = np.where(i <= last_end[:, None], counts * np.exp(self._log_at(i)), 0)
        shared_sigma = np.broadcast_to(self.spectrum.at(i), shared_weights.shape)

        # A short last panel is padded to a whole rule, with terms that count for nothing.
        last_i = np.ones((len(until), ORDER))
        last_counts = np.zeros((len(until), ORDER))
        is_node = np.arange(ORDER) < (until - last_end)[:, None]
        last_i[is_node], last_counts[is_node] = _panel_rules(last_end, until)
        last_weights = last_counts * np.exp(self._log_at(last_i))
        return Measure(
            np.hstack([shared_sigma, self.spectrum.at(last_i)]),
            np.hstack([shared_weights, last_weights]),
        )

    def _remainder(self, first: float) -> tuple[float, float]:
        """Pick an index I ≥ first, and return it with the log of the unscaled sum over i > I."""
        if self.profiles:
            return remainder([(self.spectrum, self.power), *self.profiles], self.decay, first)
        return self.spectrum.remainder(self.power, self.decay, first)

    def _log_at(self, i: Array) -> Array:
        """Return the logarithm of the term at each index, which need not be whole."""
        terms = self.log_scale + self.power * self.spectrum.log_at(i)
        if self.decay:
            terms -= self.decay * np.log(i)
        for profile, exponent in self.profiles:
            terms += exponent * profile.log_at(i)
        if self.factors:
            with np.errstate(divide="ignore"):
                terms += 2 * np.log(np.abs(self.factors.at(i)))
        return terms

    def _nodes(self, edges: Array, follow_sigma: bool, span: float = SPAN) -> tuple[Array, Array]:
        """Return increasing indices, and how many terms each stands for. No panel crosses an edge.

        With `follow_sigma`, the panels follow σ itself, however small the terms. Otherwise they
        follow only the terms that count towards the sum between two edges.
        """
        ends = self._panel_ends(edges, follow_sigma, span)
        if ends is None:
            i = np.arange(edges[0] + 1, edges[-1] + 1)
            return i, np.ones_like(i)
        return _panel_rules(ends[:-1], ends[1:])

    def _panel_ends(self, edges: Array, follow_sigma: bool, span: float = SPAN) -> Array | None:
        """Return the ends of the panels, or None if the terms are listed one by one."""
        profiles: list[Profile] = [self.spectrum, *(profile for profile, _ in self.profiles)]
        cuts = [edges, DOUBLINGS, *(profile.breaks for profile in profiles)]
        for steps in [*(profile.steps for profile in profiles), self.factors]:
            if steps is None:
                continue
            if steps.ends is None:
                return None
            cuts.append(steps.ends)

        inside = [cut[(edges[0] <= cut) & (cut <= edges[-1])] for cut in cuts]
        ends = np.unique(np.concatenate(inside))
        while True:
            middles = self._middles_of_coarse_panels(ends, edges, follow_sigma, span)
            if not len(middles):
                return ends
            ends = np.union1d(ends, middles)

    def _middles_of_coarse_panels(
        self, ends: Array, edges: Array, follow_sigma: bool, span: float
    ) -> Array:
        """Return the midpoints of the panels over which the logarithms change by more than span."""
        left = ends[:-1]
        right = ends[1:]
        first = np.maximum(left + 1, np.nextafter(left, math.inf))

        sigma_fall = self.spectrum.log_at(first) - self.spectrum.log_at(right)
        sigma_exponent = max(abs(self.power), 1) if follow_sigma else abs(self.power)
        change = sigma_exponent * sigma_fall + abs(self.decay) * np.log(right / first)
        for profile, exponent in self.profiles:
            if isinstance(profile, Spectrum):  # A formula for β has its own breaks.
                logs = profile.log_at(np.array([first, right])).clip(min=LOG_UNDERFLOW)
                change += exponent * (logs[0] - logs[1])

        middles = (left + right) // 2
        can_halve = (right - left > ORDER) & (left < middles) & (middles < right)
        is_coarse = (change > span) & can_halve
        if is_coarse.any() and not follow_sigma:
            # A panel that adds nothing to the sum between its two edges may stay coarse.
            peaks = np.maximum(self._log_at(first), self._log_at(right))
            interval = np.searchsorted(edges, right)
            interval_peaks = np.full(len(edges), -math.inf)
            np.maximum.at(interval_peaks, interval, peaks)
            log_bound = peaks + np.log(right - left) + abs(self.decay)
            is_coarse &= log_bound > interval_peaks[interval] - LOG_UNSEEN
        return middles[is_coarse]


def _panel_rules(left: Array, right: Array) -> tuple[Array, Array]:
    """Return nodes and weights that sum a smooth function over each panel left < i ≤ right.

    The panels' nodes follow one another in one flat array. Each panel has at most ORDER of them.
    """
    # A short panel takes each of its whole numbers once.
    lengths = right - left
    sizes = np.minimum(lengths, ORDER).astype(np.intp)
    nodes_before = np.cumsum(sizes) - sizes
    i = np.repeat(left + 1 - nodes_before, sizes) + np.arange(sizes.sum())
    counts = np.ones_like(i)

    # A long one takes the Gauss rule of its length.
    is_long = lengths > ORDER
    distinct, which = np.unique(np.minimum(lengths[is_long], LONG_PANEL), return_inverse=True)
    nodes, weights = _unit_rules(tuple(distinct.tolist()))

    length = lengths[is_long, None]
    centre = (left + right + 1)[is_long, None] / 2
    in_long_panel = np.repeat(is_long, sizes)
    i[in_long_panel] = (centre + length * nodes[which]).ravel()
    counts[in_long_panel] = (length * weights[which]).ravel()
    return i, counts


@lru_cache(maxsize=REMEMBERED_RULES)
def _unit_rules(lengths: tuple[float, ...]) -> tuple[Array, Array]:
    """Return the Gauss rules of so many even steps from −½ to ½, as two (lengths, ORDER) arrays.

    The nodes are the eigenvalues of each rule's Jacobi matrix, and the weights come from the
    eigenvectors' first entries (Golub–Welsch).
    """
    k = np.arange(1, ORDER)
    steps = np.array(lengths)[:, None]
    jacobi = np.zeros((len(lengths), ORDER, ORDER))
    jacobi[:, k, k - 1] = k / 2 * np.sqrt((1 - (k / steps) ** 2) / (4 * k**2 - 1))
    nodes, vectors = np.linalg.eigh(jacobi)
    return nodes, vectors[:, 0] ** 2
