"""What an engine is asked, and what it provides."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ridgesim.estimators.base import Estimator
from ridgesim.model.problem import Problem
from ridgesim.model.terms import Values
from ridgesim.numerics.floats import Array
from ridgesim.quantities.base import Quantity
from ridgesim.theory.risk import Prediction

NUMERICS = 2
"""Part of every saved result's name. Raise it with any change that alters a simulated value."""


@dataclass(frozen=True)
class Request:
    """What to simulate, at the points of `theory`. `every_column` forbids a matched tail."""

    problem: Problem
    estimator: Estimator
    quantities: list[Quantity]
    theory: Prediction
    seed: int
    every_column: bool

    def predicted(self, theory: Prediction) -> Array:
        """Every term of every quantity, as a row: what any approximation must keep."""
        return np.array([term for q in self.quantities for _, term in q.predict(theory).items()])


class Footprint(NamedTuple):
    """The trials in a stack, the seconds of one on the reference core, and a stack's peak bytes."""

    batch: int
    seconds: float
    memory: float


class Engine(ABC):
    """A plan for one request, and all that a worker needs of it.

    Making one refuses what it cannot do. Trial t is a pure function of the plan and t.
    """

    footprint: Footprint
    columns: dict[str, Array]
    """What the tables say of how each point was simulated."""

    @abstractmethod
    def __init__(self, request: Request) -> None: ...

    @abstractmethod
    def run(self, trials: range) -> Values:
        """Each quantity at each point, for at most `footprint.batch` trials."""
