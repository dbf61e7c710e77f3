"""What an engine provides."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.random import Generator

from ridgesim.engines.request import Request
from ridgesim.errors import InputError
from ridgesim.model.abilities import Ability, Declaration
from ridgesim.model.terms import Terms, Values
from ridgesim.numerics.floats import Array
from ridgesim.quantities.base import measure
from ridgesim.sampler.seeds import generator
from ridgesim.solver.filters import Filters
from ridgesim.solver.fit import Fit
from ridgesim.solver.fused import KnownRisk

MOST_DRAWN = 1e15
"""Counts of rows and columns past this are no longer exact in float64."""
BYTES_A_VALUE = 8.0
"""The size of a float64."""
NUMERICS = 4
"""Part of every saved result's name. Raise it with any change that alters a simulated value."""

POINT_ENGINE = Declaration("`engine: mean_tail` or `matrix_free`", needs=(Ability.NO_DESIGN_HELD,))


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
    """What the tables say of how each of the request's fits was simulated."""

    @abstractmethod
    def __init__(self, request: Request) -> None: ...

    @abstractmethod
    def run(self, trials: range) -> Values:
        """Measure each quantity at each of the fits, on up to `footprint.batch` trials."""


class PointEngine(Engine):
    """An engine for plain ridge at one (n, λ). It never holds a design, so it has only the risk."""

    least_saving: ClassVar[float]
    """It takes over only from a dense trial of at least so many seconds."""

    def __init__(self, request: Request) -> None:
        """Refuse whatever no point engine can do, and name the trials' stream."""
        [n] = request.fits.n
        [lam] = request.fits.lam
        if not request.is_plain_ridge.all():
            raise Unable("it fits only plain ridge, at a given λ ≥ 0 on the paper's own model")
        for quantity in request.quantities:
            if quantity.optional:
                raise Unable(f"it has no {quantity.name}")
        if request.every_column:
            raise Unable("tail: drawn asks for every column")
        if request.problem.has_signs_in_columns:
            raise Unable("random signs in the columns of a matrix need the dense engine")
        if n > MOST_DRAWN:
            raise Unable(f"it counts at most {MOST_DRAWN:g} rows")

        self.n = int(n)
        self.ridge = float(n * lam)
        self.filters = Filters.of_ridge(self.n, request.fits.lam)
        self.quantities = request.quantities
        # λ is rounded, as an optimal one may differ in its last digits from machine to machine.
        self.stream = f"{request.setting.stream(request.seed, n)}/{self.name}/{lam:.5g}"

    def report(self, columns_drawn: int, tail_error: float) -> None:
        """Set what the tables say of the plan."""
        self.columns = {
            "columns_drawn": np.array([columns_drawn]),
            "tail_error": np.array([tail_error]),
        }

    @abstractmethod
    def risk(self, rngs: list[Generator]) -> Terms:
        """Simulate one trial from each generator. Each term has the shape (trials,)."""

    def run(self, trials: range) -> Values:
        risk = self.risk([generator(self.stream, trial) for trial in trials])
        return measure(self.quantities, [Fit(KnownRisk(self.n, risk[:, None]), self.filters)])
