"""Ridge's risk under test second moments A.

With u = κβ/(σ + κ) and T = Σ Aᵢᵢσᵢ/(σᵢ + κ)²/n, and V and B as they are without the shift,

    V_A = (τ² + V)·T        B_A = uᵀAu + B·T
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ridgesim.model.problem import Problem
from ridgesim.model.series import Series
from ridgesim.model.shift import eigenvectors
from ridgesim.numerics.floats import Array
from ridgesim.theory import edge
from ridgesim.theory.risk import Prediction, Traces


@dataclass(frozen=True)
class Shifted(Prediction):
    """`unseen` is the bias from Σ's null space, which no change to the spectrum's tail alters."""

    unseen: float

    def on(self, traces: Traces) -> Prediction:
        assert traces.test
        with np.errstate(all="ignore"):
            ridge = super().on(traces)
            return _shifted(ridge, traces.test, _missed(ridge, traces.test) + self.unseen)


def _missed(ridge: Prediction, test: Traces) -> Array:
    return np.where(ridge.lam_star == 0, 0, test.moment(ridge.lam_star, 0, 2, signal=True))


def _shifted(ridge: Prediction, test: Traces, missed: Array) -> Prediction:
    gain = test.over_squared_shift(ridge.lam_star) / ridge.n  # Its counts are the Aᵢᵢ.
    variance = np.where(gain > 0, 1 + ridge.variance, 0) * gain
    return replace(ridge, variance=variance, bias=missed + ridge.bias * gain)


def predict(problem: Problem, ridge: Prediction) -> Shifted:
    shift, spectrum, kappa = problem.shift, problem.spectrum, ridge.lam_star
    assert shift
    if ridge.lam.min() < 0:
        measure = edge.measures(spectrum, ridge.n)
    else:
        least = np.where(kappa > 0, kappa, spectrum.at(min(spectrum.rank, ridge.n.max()))).min()
        measure = partial(Series.measure, scale=float(least))
    test, unseen = (
        Traces(measure(shift.diagonal.times(1)), measure(shift.energy)),
        float(shift.unseen @ shift.unseen),
    )
    if shift.root is None:
        missed = _missed(ridge, test) + unseen
    else:
        i = np.arange(spectrum.rank) + 1
        sigma = spectrum.at(i)
        u = problem.signal.roots(i) / np.sqrt(sigma) * (kappa[:, None] / (sigma + kappa[:, None]))
        missed = np.square(u @ (shift.root @ eigenvectors(spectrum)).T + shift.unseen).sum(axis=1)
    return Shifted(**vars(_shifted(ridge, test, missed)), unseen=unseen)
