"""The test eigenvalues A of a matched tail.

The blocks' and carriers' σ are already fixed. Their A are the weights that keep the most sums
Σ Aσ·σʳ and Σ Aβ²·σʳ. Far down, Aβ² can be heavy where σ is negligible: that part is a constant.
"""

import numpy as np

from ridgesim.model.problem import Problem
from ridgesim.numerics.floats import TINY, Array
from ridgesim.numerics.measure import Measure
from ridgesim.sampler.reduction import Reduction, TestValues
from ridgesim.theory.risk import Traces

SQUARES_TOLERANCE = 0.02
"""Of the sums of squares that decide the spreads, which are then within 1%."""


class ShiftedTail:
    """For the reductions whose columns are among those with eigenvalues `sigma`."""

    def __init__(self, problem: Problem, sigma: Array, energy: Array) -> None:
        """`energy` has their b²."""
        shift = problem.shift
        assert shift
        size, trace = len(sigma), shift.diagonal.times(1)
        self.sigma, self.test = sigma, shift.diagonal.roots(np.arange(1.0, size + 1)) ** 2
        self.energy = energy / sigma * self.test
        # Without a shift these last two are Σσ² and Σσ²b², which the Gauss rules keep.
        coupling = shift.energy.times(1).weighed(shift.diagonal.profiles[0][0], shift.diagonal.stop)
        self.far_trace, self.far_energy, *self.far_squares = (
            series.measure(sigma[-1], after=size)
            for series in (trace, shift.energy, trace.squared(), coupling)
        )

    def matched(self, reduction: Reduction) -> TestValues:
        m, (levels, carried), (values, counts) = (
            reduction.columns,
            reduction.carriers.points,
            reduction.blocks.points,
        )
        energy = Measure.of((self.sigma[m:], self.energy[m:]), self.far_energy.points)
        *weights, floor = _weights(np.append(levels, 0), energy)
        carriers = np.array(weights) * levels / carried
        trace = Measure.of(
            (self.sigma[m:], (self.sigma * self.test)[m:]),
            self.far_trace.points,
            (levels, -levels * carriers),
        )
        return TestValues(_weights(values, trace) / values / counts, carriers, floor)

    def _columns(self, reduction: Reduction) -> tuple[Array, Array, Array, Array]:
        """σ, the count, A and Aβ² of each column, carrier and block."""
        test = reduction.test
        assert test
        m, (levels, carried), (values, counts) = (
            reduction.columns,
            reduction.carriers.points,
            reduction.blocks.points,
        )
        return (
            np.concatenate([self.sigma[:m], levels, values]),
            np.append(np.ones(m + len(levels)), counts),
            np.concatenate([self.test[:m], test.carriers, test.blocks]),
            np.concatenate([self.energy[:m], carried / levels * test.carriers, 0 * values]),
        )

    def traces(self, reduction: Reduction) -> Traces:
        assert reduction.test
        sigma, counts, test, energy = self._columns(reduction)
        floor = np.array([TINY]), np.array([reduction.test.floor])
        return Traces(
            Measure.of((sigma, counts * sigma * test)), Measure.of((sigma, energy), floor)
        )

    def loses_spread(self, reduction: Reduction, lam_star: Array) -> np.ndarray:
        """Whether the squares of T's terms, or of those that couple u to the fit, have changed."""
        sigma, counts, test, energy = self._columns(reduction)
        reduced = counts * (sigma * test) ** 2, energy * sigma * test
        true = (self.sigma * self.test) ** 2, self.energy * self.sigma * self.test
        lost = np.full(len(lam_star), False)
        for own, head, far in zip(reduced, true, self.far_squares, strict=True):
            found, expected = (
                (lam_star[:, None] / (measure.values + lam_star[:, None])) ** 4 @ measure.weights
                for measure in (
                    Measure.of((sigma, own)),
                    Measure.of((self.sigma, head), far.points),
                )
            )
            lost |= np.abs(found - expected) > SQUARES_TOLERANCE * expected
        return lost


def _weights(nodes: Array, measure: Measure) -> Array:
    """The weights of at least 0, on the `nodes`, that come nearest to the measure's moments."""
    from scipy.optimize import nnls  # It is slow to import, and only a shift needs it.

    if not len(nodes) or (mass := measure.weights.sum()) <= 0:
        return 0 * nodes
    unit, powers = max(nodes[0], TINY), np.arange(len(nodes))[:, None]
    moments = (measure.values / unit) ** powers @ measure.weights / mass
    return mass * nnls((nodes / unit) ** powers, moments)[0]
