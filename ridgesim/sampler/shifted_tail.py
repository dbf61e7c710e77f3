"""The test eigenvalues A of a matched tail.

The blocks' and carriers' σ are already fixed. Their A are the weights that keep the most sums
Σ Aσ·σʳ and Σ Aβ²·σʳ. Far down, Aβ² can be heavy where σ is negligible: that part is a constant.
Random features put error on a coordinate however small its σ, so for them Σ A is kept too.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ridgesim.model.problem import Problem
from ridgesim.numerics.floats import TINY, Array
from ridgesim.numerics.measure import Measure
from ridgesim.sampler.reduction import Reduction, TestValues
from ridgesim.theory.model import TheoryModel
from ridgesim.theory.risk import ShiftedSums

SQUARES_TOLERANCE = 0.02
"""Of the sums of squares that decide the spreads, which are then within 1%."""


class _Columns(NamedTuple):
    """σ, the count, A and Aβ² of each column, carrier and block."""

    sigma: Array
    counts: Array
    test: Array
    energy: Array


class ShiftedTail:
    """For the reductions whose columns are among those with eigenvalues `sigma`."""

    def __init__(self, problem: Problem, sigma: Array, energy: Array) -> None:
        """`energy` has their b²."""
        model = TheoryModel.of(problem)
        diagonal = model.test.diagonal
        test_energy = model.test.energy
        assert diagonal and test_energy
        size = len(sigma)
        self.sigma = sigma
        self.test = diagonal.roots(np.arange(1.0, size + 1)) ** 2
        self.energy = energy / sigma * self.test
        self.least_power = 0 if model.has_features else 1
        """The blocks keep Σ Aσʳ from this r on."""

        self.far_trace = diagonal.times(self.least_power).measure(sigma[-1], after=size)
        self.far_energy = test_energy.measure(sigma[-1], after=size)
        # Without a shift these two are Σσ² and Σσ²b², which the Gauss rules keep.
        [(profile, _)] = diagonal.profiles
        squares = diagonal.times(1).squared()
        coupling = test_energy.times(1).weighed(profile, diagonal.stop)
        self.far_squares = [series.measure(sigma[-1], after=size) for series in (squares, coupling)]

    def matched(self, reduction: Reduction) -> TestValues:
        """Choose A on the carriers, and then on the blocks for what the carriers leave."""
        tail = slice(reduction.columns, None)
        sigma = self.sigma[tail]
        levels, carried = reduction.carriers.points
        energy = Measure.of((sigma, self.energy[tail]), self.far_energy.points)
        *weights, floor = _weights(np.append(levels, 0), energy)
        carriers = np.array(weights) * levels / carried

        power = self.least_power
        trace = Measure.of(
            (sigma, sigma**power * self.test[tail]),
            self.far_trace.points,
            (levels, -(levels**power) * carriers),
        )
        values, counts = reduction.blocks.points
        return TestValues(_weights(values, trace) / values**power / counts, carriers, floor)

    def with_tail_signal(self, reduction: Reduction) -> TestValues:
        """Take off the floor what a random signal's tail now carries. A is 0 on a faint block."""
        assert reduction.test
        added_blocks = len(reduction.blocks) - len(reduction.test.blocks)
        test = reduction.test._replace(blocks=np.pad(reduction.test.blocks, (0, added_blocks)))
        m = reduction.columns
        energy = self._columns(replace(reduction, test=test)).energy
        carried = (energy[:m] - self.energy[:m]).sum() + energy[m:].sum()
        return test._replace(floor=test.floor - carried)

    def _columns(self, reduction: Reduction) -> _Columns:
        """List the drawn columns, then the carriers, and then the blocks."""
        test = reduction.test
        assert test
        m = reduction.columns
        levels, carried = reduction.carriers.points
        values, counts = reduction.blocks.points
        carried_energy = carried / levels * test.carriers
        of_columns = self.energy[:m]
        of_blocks = np.zeros_like(values)
        if reduction.signal:
            of_columns = reduction.signal.columns / self.sigma[:m] * self.test[:m]
            of_blocks = counts * reduction.signal.blocks * (test.blocks / values)
        return _Columns(
            sigma=np.concatenate([self.sigma[:m], levels, values]),
            counts=np.append(np.ones(m + len(levels)), counts),
            test=np.concatenate([self.test[:m], test.carriers, test.blocks]),
            energy=np.concatenate([of_columns, carried_energy, of_blocks]),
        )

    def traces(self, reduction: Reduction) -> ShiftedSums:
        """Return the sums under A that the reduction stands for."""
        assert reduction.test
        sigma, counts, test, energy = self._columns(reduction)
        floor = (np.array([TINY]), np.array([reduction.test.floor]))
        return ShiftedSums(
            trace=Measure.of((sigma, counts * sigma * test)),
            energy=Measure.of((sigma, energy), floor),
            diagonal=Measure.of((sigma, counts * test)),
        )

    def loses_spread(self, reduction: Reduction, lam_star: Array) -> np.ndarray:
        """Say where the squares of the terms of V, or of those that couple B to the fit, change."""
        sigma, counts, test, energy = self._columns(reduction)
        reduced = [counts * (sigma * test) ** 2, energy * sigma * test]
        true = [(self.sigma * self.test) ** 2, self.energy * self.sigma * self.test]

        def total(measure: Measure) -> Array:
            missed = lam_star[:, None] / (measure.values + lam_star[:, None])
            return missed**4 @ measure.weights

        lost = np.full(len(lam_star), False)
        for weights, head, far in zip(reduced, true, self.far_squares, strict=True):
            found = total(Measure.of((sigma, weights)))
            expected = total(Measure.of((self.sigma, head), far.points))
            lost |= np.abs(found - expected) > SQUARES_TOLERANCE * expected
        return lost


def _weights(nodes: Array, measure: Measure) -> Array:
    """Return the weights of at least 0, on the `nodes`, that come nearest the measure's moments."""
    from scipy.optimize import nnls  # It is slow to import, and only a shift needs it.

    mass = measure.weights.sum()
    if not len(nodes) or mass <= 0:
        return np.zeros_like(nodes)
    unit = max(nodes[0], TINY)
    powers = np.arange(len(nodes))[:, None]
    moments = (measure.values / unit) ** powers @ measure.weights / mass
    return mass * nnls((nodes / unit) ** powers, moments)[0]
