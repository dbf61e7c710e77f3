"""What an estimator provides."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

from ridgesim.model.problem import Problem
from ridgesim.numerics.floats import Array, Indices
from ridgesim.sampler.sample import Draws
from ridgesim.solver.fit import Fit
from ridgesim.theory.risk import Prediction


class Estimator(ABC):
    """A rule for β̂, on both sides of the comparison. A point is a pair (n[k], lam[k])."""

    @abstractmethod
    def predict(self, problem: Problem, n: Array, lam: Array) -> Prediction:
        """The theory at each point."""

    @abstractmethod
    def fit(self, draws: Draws, n: Indices, lam: Array) -> Iterator[Fit]:
        """The fit at each n in turn. The points are distinct, and sorted by n."""
