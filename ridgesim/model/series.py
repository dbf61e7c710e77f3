"""Sums over the eigenvalues, at a cost that does not depend on how many there are.

The indices are cut into panels on which the terms are smooth. Each panel is summed by the Gauss
rule of its own whole numbers (that of the discrete Chebyshev polynomials), which is exact for a
short panel and tends to Gauss–Legendre for a long one.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from ridgesim.model.profile import Profile, remainder
from ridgesim.model.spectrum import DOUBLINGS, Spectrum, Steps
from ridgesim.model.typed_profile import Typed
from ridgesim.numerics.floats import TINY, Array
from ridgesim.numerics.measure import ORDER, SPAN, Measure

NEGLIGIBLE = 1e-10
"""Eigenvalues below this share of the scale act only through their terms' sum and their mean."""
LOG_UNSEEN = 45
"""A panel whose terms are this far below the largest, in logarithm, changes no digit of a sum."""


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
    """Each with its power: a formula for β, or a test spectrum."""

    @property
    def length(self) -> float:
        listed = self.factors.length if self.factors else math.inf
        return min(self.stop, self.spectrum.rank, listed)

    def times(self, power: float) -> "Series":
        """This series with each term multiplied by σᵢ^power."""
        return replace(self, power=self.power + power)

    def scaled(self, log_factor: float) -> "Series":
        return replace(self, log_scale=self.log_scale + log_factor)

    def squared(self) -> "Series":
        factors = self.factors and replace(self.factors, values=self.factors.values**2)
        doubled = (2 * self.power, 2 * self.decay, self.stop, 2 * self.log_scale)
        profiles = tuple((profile, 2 * power) for profile, power in self.profiles)
        return Series(self.spectrum, *doubled, factors, profiles)

    def weighed(self, profile: Profile, length: float) -> "Series":
        """This series with each term multiplied by the profile's, which has so many."""
        return replace(self, stop=min(self.stop, length), profiles=(*self.profiles, (profile, 1)))

    def roots(self, i: Array) -> Array:
        """The square roots of the terms, signed like their factors: a signal's bᵢ."""
        inside = np.minimum(i, self.length)
        signs = np.sign(self.factors.at(inside)) if self.factors else 1.0
        for profile, _ in self.profiles:
            signs = signs * profile.signs(inside) if isinstance(profile, Typed) else signs
        return np.where(i <= self.length, signs * np.exp(self._log_at(inside) / 2), 0.0)

    def log_total(self, after: float = 0) -> float:
        """The logarithm of the sum over i > after."""
        return float(self.log_sums([after, math.inf])[0])

    def log_tails(self, after: Array) -> Array:
        """`log_total` for each entry of `after`."""
        edges, back = np.unique(after, return_inverse=True)
        sums = self.log_sums(np.append(edges, math.inf))
        return np.logaddexp.accumulate(sums[::-1])[::-1][back]

    def log_heads(self, until: Array) -> Array:
        """The logarithm of the sum over i ≤ until, for each entry."""
        edges, back = np.unique(until, return_inverse=True)
        return np.logaddexp.accumulate(self.log_sums(np.append(0, edges)))[back]

    def log_sums(self, edges: ArrayLike) -> Array:
        """The logarithms of the sums over edges[k] < i ≤ edges[k + 1]."""
        edges = np.minimum(np.asarray(edges, dtype=float), self.length)
        sums = np.full(len(edges) - 1, -math.inf)
        if edges[-1] == math.inf:
            edges[-1], beyond = self._remainder(max(edges[-2], 1))
            sums[-1] = beyond + self.log_scale
        i, counts = self._nodes(edges, resolve=False)
        if len(i):
            terms = self._log_at(i) + np.log(counts)
            starts = np.searchsorted(i, edges, side="right")
            sizes = np.diff(starts)
            starts, filled = starts[:-1][sizes > 0], sizes > 0
            peaks = np.maximum(np.maximum.reduceat(terms, starts), -1e300)
            shares = np.add.reduceat(np.exp(terms - np.repeat(peaks, sizes[filled])), starts)
            with np.errstate(divide="ignore"):
                sums[filled] = np.logaddexp(sums[filled], peaks + np.log(shares))
        return sums

    def measure(
        self,
        scale: float,
        after: float = 0,
        log_factor: Callable[[Array], Array] = np.zeros_like,
        span: float = SPAN,
    ) -> Measure:
        """The terms with i > after, times exp(log_factor(σᵢ)), as a few weighted eigenvalues.

        Sums of rational functions of σ/x keep about 12 digits, for any x ≥ scale.
        """
        if after >= self.length:
            return Measure(np.empty(0), np.empty(0))
        later = DOUBLINGS[(after < DOUBLINGS) & (self.length > DOUBLINGS)]
        negligible = NEGLIGIBLE * min(scale, float(self.spectrum.at(1)))
        small = later[self.spectrum.at(later) <= max(negligible, TINY)]
        cut = small[0] if len(small) else min(self.length, DOUBLINGS[-1])
        i, counts = self._nodes(np.array([after, cut]), resolve=True, span=span)
        sigma = self.spectrum.at(i)
        parts = [(sigma, counts * np.exp(self._log_at(i) + log_factor(sigma)))]
        if cut < self.length and (mass := self.log_total(cut)) > 2 * math.log(TINY):
            mean = np.array([max(math.exp(self.times(1).log_total(cut) - mass), TINY)])
            parts.append((mean, np.exp(mass + log_factor(mean))))
        return Measure.of(*parts).compressed(scale, span)

    def measure_to_pole(self, distance: float, span: float = SPAN) -> Measure:
        """The same at a finite d, for any x that is at least `distance` above −σ_d."""
        d = self.spectrum.rank
        edges = np.unique(np.concatenate([[0, d], d - DOUBLINGS[d > DOUBLINGS]]))
        i, counts = self._nodes(np.unique(edges.clip(max=self.length)), resolve=True, span=span)
        least, sigma = self.spectrum.at(d), self.spectrum.at(i)
        above = Measure.of((sigma - least, counts * np.exp(self._log_at(i))))
        above = above.compressed(distance, span)
        return Measure(above.values + least, above.weights)

    def heads(self, until: Array) -> Measure:
        """The terms with i ≤ until[k] as row k of a measure. Only their last panels differ."""
        until = np.minimum(until, self.length)
        ends = self._ends(np.array([0, until.max()]), resolve=True)
        ends = np.arange(until.max() + 1) if ends is None else ends
        (i, counts), whole = (
            _panel_rules(ends[:-1], ends[1:]),
            ends[np.searchsorted(ends, until, "right") - 1],
        )
        # The last panel is padded to a whole rule, with terms that count for nothing.
        last_i, last_counts = np.ones((len(until), ORDER)), np.zeros((len(until), ORDER))
        filled = np.arange(ORDER) < (until - whole)[:, None]
        last_i[filled], last_counts[filled] = _panel_rules(whole, until)
        shared = counts * np.exp(self._log_at(i)) * (i <= whole[:, None])
        values = np.broadcast_to(self.spectrum.at(i), shared.shape), self.spectrum.at(last_i)
        return Measure(
            np.hstack(values), np.hstack([shared, last_counts * np.exp(self._log_at(last_i))])
        )

    def _remainder(self, first: float) -> tuple[float, float]:
        if self.profiles:
            return remainder([(self.spectrum, self.power), *self.profiles], self.decay, first)
        return self.spectrum.remainder(self.power, self.decay, first)

    def _log_at(self, i: Array) -> Array:
        terms = self.log_scale + self.power * self.spectrum.log_at(i)
        if self.decay:
            terms -= self.decay * np.log(i)
        for profile, power in self.profiles:
            terms += power * profile.log_at(i)
        if self.factors:
            with np.errstate(divide="ignore"):
                terms += 2 * np.log(np.abs(self.factors.at(i)))
        return terms

    def _nodes(self, edges: Array, resolve: bool, span: float = SPAN) -> tuple[Array, Array]:
        """Increasing indices, and how many terms each stands for. No panel crosses an edge.

        With `resolve`, panels follow σ itself, however small the terms. Otherwise they follow
        only the terms that count towards the sum between two edges.
        """
        if (ends := self._ends(edges, resolve, span)) is None:
            i = np.arange(edges[0] + 1, edges[-1] + 1)
            return i, np.ones_like(i)
        return _panel_rules(ends[:-1], ends[1:])

    def _ends(self, edges: Array, resolve: bool, span: float = SPAN) -> Array | None:
        """Those of the panels, or None if the terms are listed one by one."""
        profiles: list[Profile] = [self.spectrum, *(profile for profile, _ in self.profiles)]
        cuts = [edges, DOUBLINGS, *(profile.breaks for profile in profiles)]
        for steps in filter(None, (*(profile.steps for profile in profiles), self.factors)):
            if steps.ends is None:
                return None
            cuts.append(steps.ends)
        ends = np.unique(np.concatenate([c[(edges[0] <= c) & (c <= edges[-1])] for c in cuts]))
        while len(middles := self._splits(ends, edges, resolve, span)):
            ends = np.union1d(ends, middles)
        return ends

    def _splits(self, ends: Array, edges: Array, resolve: bool, span: float) -> Array:
        """The midpoints of the panels that are too coarse."""
        left, right = ends[:-1], ends[1:]
        first = np.maximum(left + 1, np.nextafter(left, math.inf))
        fall = self.spectrum.log_at(first) - self.spectrum.log_at(right)
        change = max(abs(self.power), resolve) * fall + abs(self.decay) * np.log(right / first)
        for profile, power in self.profiles:
            if isinstance(profile, Spectrum):  # A formula for β has its own breaks.
                ends = profile.log_at(np.array([first, right])).clip(min=2 * math.log(TINY))
                change += power * (ends[0] - ends[1])
        middles = (left + right) // 2
        coarse = (change > span) & (right - left > ORDER) & (left < middles) & (middles < right)
        if coarse.any() and not resolve:
            peaks = np.maximum(self._log_at(first), self._log_at(right))
            owner, best = np.searchsorted(edges, right), np.full(len(edges), -math.inf)
            np.maximum.at(best, owner, peaks)
            coarse &= peaks + np.log(right - left) + abs(self.decay) > best[owner] - LOG_UNSEEN
        return middles[coarse]


def _panel_rules(left: Array, right: Array) -> tuple[Array, Array]:
    """Nodes and weights that sum a smooth function over the whole numbers in each (left, right]."""
    lengths = right - left
    sizes = np.minimum(lengths, ORDER).astype(np.intp)
    i = np.repeat(left + 1 - (np.cumsum(sizes) - sizes), sizes) + np.arange(sizes.sum())
    counts, long = np.ones_like(i), lengths > ORDER
    distinct, which = np.unique(np.minimum(lengths[long], 1e9), return_inverse=True)
    k = np.arange(1, ORDER)
    jacobi = np.zeros((len(distinct), ORDER, ORDER))
    jacobi[:, k, k - 1] = k / 2 * np.sqrt((1 - (k / distinct[:, None]) ** 2) / (4 * k**2 - 1))
    nodes, vectors = np.linalg.eigh(jacobi)
    length, centre = lengths[long, None], (left + right + 1)[long, None] / 2
    ruled = np.repeat(long, sizes)
    i[ruled] = (centre + length * nodes[which]).ravel()
    counts[ruled] = (length * vectors[which, 0] ** 2).ravel()
    return i, counts
