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

WIDEST_LOG_RANGE = 100
LONGEST_LIST = 1000
"""Past this range of log σ, or so many listed terms, it is quicker to sum each spectrum alone."""


class Stacked(Traces):
    """Sums over a different spectrum at each point.

    Its measures are (points, terms). A row is in any order, and is padded with zero weights.
    """

    @classmethod
    def of_each(cls, problems: Sequence[Problem], n: Array) -> "Stacked":
        """Stack the sums of each problem, made for its own n."""
        rows = []
        for problem, size in zip(problems, n[:, None], strict=True):
            spectrum = problem.spectrum
            least = lower_bound(spectrum, size, np.zeros(1))[0] or float(spectrum.at(spectrum.rank))
            rows.append(Traces.of(problem.signal, least))
        return cls(_padded([row.trace for row in rows]), _padded([row.energy for row in rows]))

    @classmethod
    def of_truncations(cls, longest: Problem, signal: Signal, d: Array) -> "Stacked | None":
        """Stack the sums where only d changes, or return None if the terms are too many."""
        series = longest.signal
        first, last = longest.spectrum.log_at(np.array([1, d.max()]))
        if first - last > WIDEST_LOG_RANGE or (series.factors and series.length > LONGEST_LIST):
            return None
        sigma, energy = series.heads(d).points
        if signal.norm:
            energy = energy * signal.norm**2 / (energy / sigma).sum(axis=1, keepdims=True)
        elif signal.power:
            energy = energy * signal.power / energy.sum(axis=1, keepdims=True)
        return cls(longest.eigenvalues.heads(d), Measure(sigma, energy))

    def __getitem__(self, points: Indices | slice) -> "Stacked":
        trace = Measure(self.trace.values[points], self.trace.weights[points])
        energy = Measure(self.energy.values[points], self.energy.weights[points])
        return Stacked(trace, energy)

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
        """Return plain ridge's theory at each point, which has its own d."""
        # λ⋆ is at least λ, and the least σ times the share by which d exceeds n.
        least = self.trace.values.min(axis=1) * np.clip(d / n - 1, 0, 1)
        return predict_from(lambda: self, d, n, lam, np.maximum(lam, least))


def _padded(measures: list[Measure]) -> Measure:
    """Return the measures as the rows of one, with zero weights after the end of each."""
    shape = (len(measures), max(1, *map(len, measures)))
    values = np.ones(shape)
    weights = np.zeros(shape)
    for row, measure in enumerate(measures):
        values[row, : len(measure)] = measure.values
        weights[row, : len(measure)] = measure.weights
    return Measure(values, weights)
