"""All that the theory knows of a problem."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

from ridgesim.common.values import show
from ridgesim.errors import InputError
from ridgesim.model.problem import Problem
from ridgesim.model.sampling import Sampling
from ridgesim.model.series import Series
from ridgesim.model.spectrum import Spectrum
from ridgesim.model.test_covariance import TestCovariance
from ridgesim.numerics.floats import Array
from ridgesim.numerics.measure import SPAN, Measure
from ridgesim.theory.equation import Equation
from ridgesim.theory.risk import ShiftedSums, Traces

Quadrature = Callable[..., Measure]
"""`Series.measure` or `Series.measure_to_pole`."""


@dataclass(frozen=True)
class TheoryModel:
    """A signal on its spectrum, a way of sampling, and a test covariance."""

    signal: Series
    sampling: Sampling
    test: TestCovariance
    _made: dict[tuple[Quadrature, float], tuple[float, Traces]] = field(default_factory=dict)
    """The deepest sums so far, with their depth, by quadrature and span. A search reuses them."""

    @classmethod
    def of(cls, problem: Problem) -> "TheoryModel":
        """Read a problem, and refuse one whose risk has no theory or is infinite."""
        model = cls(problem.signal, problem.sampling, problem.test)
        diagonal = model.test.diagonal
        if diagonal and model.has_pool:
            raise InputError(
                "held_out tests on the other rows, so it takes no test_spectrum: drop one of them"
            )
        if diagonal and model.has_features and diagonal.log_total() == math.inf:
            raise InputError(
                "the risk is infinite, as random features put some error on every coordinate and "
                "test_spectrum has an infinite trace: give it a finite d, or a faster decay",
                "test_spectrum",
            )
        return model

    @property
    def spectrum(self) -> Spectrum:
        return self.signal.spectrum

    @property
    def has_features(self) -> bool:
        return self.sampling.features < math.inf

    @property
    def has_pool(self) -> bool:
        return self.sampling.pool < math.inf

    def equation(self, n: Array) -> Equation:
        """Return the equation for ν, and refuse a sample size that leaves nothing to do."""
        pool = self.sampling.pool
        if n.max() >= pool:
            raise InputError(
                f"held_out needs n below the {pool:,.0f} rows, got {show(n.max())}: "
                f"lower n to {pool - 1:,.0f} at most, so that a row is left to test on",
                "n",
            )
        if n.min() <= self.sampling.intercepts:
            raise InputError(
                f"n = {show(n.min())} leaves no row to fit after the intercept: "
                "give n of at least 2",
                "n",
            )
        return Equation(n, self.sampling)

    def traces(self, scale: float, span: float = SPAN) -> Traces:
        """Return sums that are accurate for every ν ≥ scale."""
        return self._reaching(Series.measure, scale, span)

    def traces_to_pole(self, distance: float, span: float = SPAN) -> Traces:
        """Return sums that are accurate for every ν that is at least `distance` above −σ_d."""
        return self._reaching(Series.measure_to_pole, distance, span)

    def _reaching(self, quadrature: Quadrature, depth: float, span: float) -> Traces:
        """Return sums that are accurate down to `depth`, and make them only if none yet are."""
        if (quadrature, span) not in self._made or depth < self._made[quadrature, span][0]:
            traces = self._traces(lambda series: quadrature(series, depth, span=span))
            self._made[quadrature, span] = (depth, traces)
        return self._made[quadrature, span][1]

    def _traces(self, measure: Callable[[Series], Measure]) -> Traces:
        test = None
        diagonal = self.test.diagonal
        if diagonal and self.test.energy:
            test = ShiftedSums(
                trace=measure(diagonal.times(1)),
                energy=measure(self.test.energy),
                diagonal=measure(diagonal) if self.has_features else None,
            )
        return Traces(measure(Series(self.spectrum)), measure(self.signal), test=test)
