"""What an engine is asked, and what it provides."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from ridgesim.errors import InputError
from ridgesim.model.problem import Problem
from ridgesim.model.terms import Terms, Values
from ridgesim.numerics.floats import Array
from ridgesim.quantities.base import Quantity, measure
from ridgesim.sampler.seeds import generator, stream
from ridgesim.solver.fit import Fit
from ridgesim.theory.risk import Prediction

MOST_DRAWN = 1e15
"""Counts of rows and columns past this are no longer exact in float64."""
NUMERICS = 2
"""Part of every saved result's name. Raise it with any change that alters a simulated value."""


class Tuning(NamedTuple):
    """A point's λ is each trial's minimiser of the `criterion`, at this τ."""

    criterion: Quantity
    tau: float


@dataclass(frozen=True)
class Request:
    """What to simulate, at the points of `theory`. `every_column` forbids a matched tail.

    Unless all is plain ridge at a given λ ≥ 0, each point has one of the `estimators`, and a Tuning
    or None in `tunings`. It is `noisy` if any τ is positive.
    """

    problem: Problem
    quantities: list[Quantity]
    theory: Prediction
    seed: int
    every_column: bool
    estimators: NDArray[Any] | None = None
    tunings: NDArray[Any] | None = None
    noisy: bool = True

    @property
    def criteria(self) -> list[Quantity]:
        return [] if self.tunings is None else [own.criterion for own in self.tunings if own]

    def predicted(self, theory: Prediction) -> Array:
        """λ⋆ and every term of every quantity, as rows: what any approximation must keep."""
        terms = (term for q in self.quantities for _, term in q.predict(theory).items())
        return np.array([theory.lam_star, *terms])


class Unable(InputError):
    """One engine cannot do what is asked. The message goes on from the point that is at fault."""


class Footprint(NamedTuple):
    """The trials in a stack, the seconds of one on the reference core, and a stack's peak bytes."""

    batch: int
    seconds: float
    memory: float


class Engine(ABC):
    """A plan for one request, and all that a worker needs of it.

    Making one refuses what it cannot do. Trial t is a pure function of the plan and t.
    """

    name: ClassVar[str]
    footprint: Footprint
    advice: str = ""
    """What to change if the plan does not fit in memory."""
    columns: dict[str, Array]
    """What the tables say of how each point was simulated."""

    @abstractmethod
    def __init__(self, request: Request) -> None: ...

    @abstractmethod
    def run(self, trials: range) -> Values:
        """Each quantity at each point, for at most `footprint.batch` trials."""


class PointEngine(Engine):
    """An engine for one point (n, λ). It never holds a design, so it has only the risk."""

    least_saving: ClassVar[float]
    """It takes over only from a dense trial of at least so many seconds."""

    def __init__(self, request: Request) -> None:
        problem, [n], [lam] = request.problem, request.theory.n, request.theory.lam
        if more := [quantity.name for quantity in request.quantities if quantity.optional]:
            raise Unable(f"it has no {more[0]}")
        if request.every_column:
            raise Unable("tail: drawn asks for every column")
        if n > MOST_DRAWN:
            raise Unable(f"it counts at most {MOST_DRAWN:g} rows")
        self.n, self.ridge, self.quantities = int(n), float(n * lam), request.quantities
        # λ is rounded, as an optimal one may differ in its last digits from machine to machine.
        self.stream = (
            f"{stream(request.seed, problem.spectrum, problem.design, n)}/{self.name}/{lam:.5g}"
        )

    def report(self, columns_drawn: int, tail_error: float) -> None:
        self.columns = {
            "columns_drawn": np.array([columns_drawn]),
            "tail_error": np.array([tail_error]),
        }

    @abstractmethod
    def risk(self, rngs: list[Generator]) -> Terms:
        """One trial from each generator."""

    def run(self, trials: range) -> Values:
        risk = self.risk([generator(self.stream, trial) for trial in trials])
        return measure(self.quantities, [Fit.of_risk(self.n, self.ridge, risk)])
