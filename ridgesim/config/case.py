"""A study: a config, checked and with its defaults filled in."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import product, starmap
from typing import Any, NamedTuple

from ridgesim.common.columns import COUNTS
from ridgesim.config.document import Node
from ridgesim.estimators import Estimator
from ridgesim.model import Design, Signal, Spectrum
from ridgesim.model.designs import Gaussian
from ridgesim.model.formulas import Expression
from ridgesim.model.kind import Kind
from ridgesim.model.rows import HeldOut
from ridgesim.model.sphere import SphereKernel, TrueFeatures
from ridgesim.model.targets import Labels
from ridgesim.proof.diagnostics import Diagnostics
from ridgesim.quantities.base import Quantity
from ridgesim.rules import Rule

Scalar = float | Expression
AXIS_FIELDS = {
    "spectrum": "spectra",
    "signal": "signals",
    "design": "given_designs",
    "estimator": "estimators",
    "test_spectrum": "test_spectra",
    "lambda": "penalties",
    "n": "n",
    "tau": "tau",
    "random_features": "features",
    "observed": "observed",
    "members": "members",
    "subsample": "subsamples",
}
"""The attribute of a `Case` that holds each axis on which there may be formulas."""


def usual_design(spectrum: Spectrum, signal: Signal) -> Design:
    """Return the design that a config gets if it names none.

    Real labels are held out, as any other design would test a fit on rows that it has seen.
    """
    if isinstance(signal, Labels):
        return HeldOut()
    return TrueFeatures() if isinstance(spectrum, SphereKernel) else Gaussian()


class Model(NamedTuple):
    """All that a `Problem` is made from but the design. Any of it may depend on n."""

    spectrum: Spectrum
    signal: Signal
    test_spectrum: Spectrum | None
    features: Scalar | None
    observed: Scalar | None = None
    members: Scalar | None = None
    subsample: Scalar | None = None

    @property
    def counts(self) -> dict[str, Scalar | None]:
        """Return each of `columns.COUNTS` by its name."""
        counts = (self.features, self.observed, self.members, self.subsample)
        return dict(zip(COUNTS, counts, strict=True))

    @property
    def depends_on_n(self) -> bool:
        kinds = (self.spectrum, self.signal, self.test_spectrum)
        has_formula = any(isinstance(count, Expression) for count in self.counts.values())
        is_ensemble = self.members is not None  # Its subsample is a share of each n.
        return has_formula or is_ensemble or any(kind and kind.formulas for kind in kinds)


@dataclass(frozen=True)
class Case:
    """One grid: the product of the axes. An empty `tau` leaves τ to the signal.

    An empty `given_designs` leaves the design to the signal too. With a `precision`, `trials`
    counts for nothing. A case whose formulas use d or its `parameters` is only a template, in
    which even n may be a formula. The runner takes the cases that `binding.py` makes from it.
    """

    name: str
    spectra: list[Spectrum]
    signals: list[Signal]
    given_designs: list[Design]
    penalties: list[Rule]
    n: list[float]
    tau: list[Scalar]
    trials: int
    precision: float | None
    seed: int
    tail: str
    noise: str
    engine: str
    estimators: list[Estimator]
    test_spectra: list[Spectrum]
    features: list[Scalar]
    observed: list[Scalar]
    members: list[Scalar]
    subsamples: list[Scalar]
    quantities: list[Quantity]
    diagnostics: Diagnostics
    origins: dict[object, Node] = field(repr=False)
    """Where each kind, and each key, was given."""
    parameters: dict[str, list[float]] = field(default_factory=dict)
    """The values of each of the user's own parameters."""

    @property
    def bound_values(self) -> dict[str, float]:
        """Return the one value that each parameter has in a bound case."""
        return {name: value for name, [value] in self.parameters.items()}

    @property
    def axes(self) -> dict[str, list[Any]]:
        """Return the kinds, numbers and formulas on each axis, by its key."""
        return {key: getattr(self, name) for key, name in AXIS_FIELDS.items()}

    @property
    def unbound(self) -> set[str]:
        """Return the names in its formulas that stand for d or for a parameter."""
        entries = (entry for axis in self.axes.values() for entry in axis)
        formulas = (entry for entry in entries if isinstance(entry, Kind | Expression))
        return {name for entry in formulas for name in entry.unbound}

    @property
    def points(self) -> int:
        """Count the points of the grid, over all the parameters' values."""
        fits = len(self.penalties) * len(self.estimators) * len(self.n) * max(len(self.tau), 1)
        combinations = math.prod(map(len, self.parameters.values()))
        return combinations * len(self.models) * max(len(self.given_designs), 1) * fits

    def designs_for(self, spectrum: Spectrum, signal: Signal) -> list[Design]:
        """List the designs that go with one spectrum and signal."""
        return self.given_designs or [usual_design(spectrum, signal)]

    @property
    def designs(self) -> list[Design]:
        """Every design that goes with any of the spectra and signals."""
        usual = starmap(usual_design, product(self.spectra, self.signals))
        return self.given_designs or list(dict.fromkeys(usual))

    @property
    def models(self) -> list[Model]:
        """List every combination of spectrum, signal, test spectrum and counts."""
        tests: Sequence[Spectrum | None] = self.test_spectra or (None,)
        counts = [self.axes[name] or [None] for name in COUNTS]
        return [Model(*each) for each in product(self.spectra, self.signals, tests, *counts)]

    @property
    def simulates(self) -> bool:
        return bool(self.trials or self.precision)

    @property
    def kinds(self) -> dict[str, Sequence[Kind]]:
        """Return the axes whose kinds have their parameters as columns of the tables, by key."""
        return {
            "spectrum": self.spectra,
            "signal": self.signals,
            "design": self.designs,
            "estimator": self.estimators,
            "test_spectrum": self.test_spectra,
        }

    def axis(self, key: str) -> Sequence[Kind]:
        """Return the kinds under one key of the config, which may be `lambda`."""
        return self.penalties if key == "lambda" else self.kinds[key]


@dataclass(frozen=True)
class Study:
    """The `cases` of a config, and its `plot` keys if it has any."""

    cases: list[Case]
    plot: Node | None

    @property
    def points(self) -> int:
        return sum(case.points for case in self.cases)

    @property
    def inputs(self) -> set[Kind]:
        """The spectra and signals that hold a user's arrays."""
        kinds = (kind for case in self.cases for axis in case.kinds.values() for kind in axis)
        return {kind for kind in kinds if kind.arrays and not kind.formulas}
