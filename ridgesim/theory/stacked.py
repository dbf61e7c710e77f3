"""The theory along a curve whose spectrum or signal changes with n, at all its points at once."""

from collections.abc import Callable, Sequence

import numpy as np

from ridgesim.model.problem import Problem
from ridgesim.model.signals import Signal
from ridgesim.numerics.floats import Array, Indices
from ridgesim.numerics.measure import Measure
from ridgesim.numerics.search import Bracket
from ridgesim.theory.equation import Equation
from ridgesim.theory.risk import Prediction, Traces, lower_bound, predict_from

WIDEST_LOG_RANGE, LONGEST_LIST = 100, 1000
"""Past these, a row of uncompressed terms would be longer than a spectrum of its own is costly."""


class Stacked(Traces):
    """Its measures have a row for each point, padded with zero weights, and in any order."""

    @classmethod
    def of_each(cls, problems: Sequence[Problem], n: Array) -> "Stacked":
        own = []
        for problem, size in zip(problems, n[:, None], strict=True):
            spectrum = problem.spectrum
            least = lower_bound(spectrum, size, 0 * size)[0] or float(spectrum.at(spectrum.rank))
            own.append(Traces.of(problem.signal, least))
        return cls(_padded([each.trace for each in own]), _padded([each.energy for each in own]))

    @classmethod
    def of_truncations(cls, longest: Problem, signal: Signal, d: Array) -> "Stacked | None":
        """Where only d changes. It is None if the terms are too many to be worth it."""
        series = longest.signal
        first, last = longest.spectrum.log_at(np.array([1, d.max()]))
        if first - last > WIDEST_LOG_RANGE or (series.factors and series.length > LONGEST_LIST):
            return None
        sigma, energy = series.heads(d).points
        if signal.norm or signal.power:
            total = (energy / sigma if signal.norm else energy).sum(axis=1, keepdims=True)
            energy = energy * (signal.norm**2 if signal.norm else signal.power or 0) / total
        return cls(longest.eigenvalues.heads(d), Measure(sigma, energy))

    def __getitem__(self, points: Indices | slice) -> "Stacked":
        return Stacked(
            *(Measure(own.values[points], own.weights[points]) for own in (self.trace, self.energy))
        )

    def _summed(
        self, sums: Callable[[Array, Array, Array], Array], x: Array, signal: bool
    ) -> Array:
        return sums(x[:, None], *self._terms(signal))

    def _above(self, x: Array) -> Array:
        return np.vecdot(self.trace.values > x[:, None], self.counts)

    def _bracket(self, equation: Equation, lam: Array, low: Array, high: Array) -> Bracket:
        """Leave the bounds as they are, since no table serves every point."""
        return Bracket.between(low, high)

    def predict(self, d: Array, n: Array, lam: Array) -> Prediction:
        """λ⋆ is at least λ, and the least σ times the share by which d exceeds n."""
        least = self.trace.values.min(axis=1) * np.clip(d / n - 1, 0, 1)
        return predict_from(lambda: self, d, n, lam, np.maximum(lam, least))


def _padded(measures: list[Measure]) -> Measure:
    values, weights = np.ones((2, len(measures), max(1, *map(len, measures))))
    for row, measure in enumerate(measures):
        values[row, : len(measure)], weights[row, : len(measure)] = measure.points
        weights[row, len(measure) :] = 0
    return Measure(values, weights)
