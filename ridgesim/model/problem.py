"""The population that a sample comes from."""

import math
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from ridgesim.model.designs import Design, Gaussian
from ridgesim.model.kernel import Kernel
from ridgesim.model.population import Population
from ridgesim.model.rows import HeldOut, Rows
from ridgesim.model.sampling import Sampling
from ridgesim.model.series import Series
from ridgesim.model.shift import Shift
from ridgesim.model.signals import Signal
from ridgesim.model.spectrum import Spectrum
from ridgesim.model.targets import Labels


@dataclass(frozen=True)
class Problem:
    """x = Σ^(1/2)z and y = xᵀβ + τε, for every τ at once.

    `signal` is the series of bᵢ² = σᵢβᵢ². It does not show a part of β in Σ's null space, so
    `has_null_part` says whether there is one.
    """

    spectrum: Spectrum
    signal: Series
    design: Design = field(default_factory=Gaussian)
    has_null_part: bool = False
    sampled_noise: bool = False
    """Whether each trial draws one ε. Otherwise its values are means over ε, as in (5)."""
    real_labels: bool = False
    """Whether y is the spectrum's own target. `signal` is then that of its least-squares fit."""
    shift: Shift | None = None
    features: float | None = None
    """How many random features are fitted, in place of x."""

    @classmethod
    def of(
        cls, spectrum: Spectrum, signal: Signal, design: Design, sampled_noise: bool = False
    ) -> Self:
        series, null = signal.on(spectrum), signal.null_part(spectrum) > 0
        return cls(spectrum, series, design, null, sampled_noise, isinstance(signal, Labels))

    @property
    def eigenvalues(self) -> Series:
        return Series(self.spectrum)

    @property
    def population(self) -> Population:
        assert isinstance(self.spectrum, Population)
        return self.spectrum

    @property
    def outputs(self) -> int:
        return self.population.labels.shape[1] if self.real_labels else 1

    @property
    def unexplained(self) -> float:
        """The mean square of what no linear function of x can predict, besides the noise."""
        if not self.real_labels:
            return 0.0
        return float(np.square(self.population.least_squares[1]).sum() / self.population.size)

    @property
    def sampling(self) -> Sampling:
        return Sampling(
            features=self.features or math.inf,
            pool=self.population.size if self.held_out else math.inf,
            unexplained=self.unexplained,
            outputs=self.outputs,
        )

    @property
    def has_test_matrix(self) -> bool:
        """Whether risk is measured under a whole matrix, which needs every column and β's signs."""
        return self.shift is not None and self.shift.root is not None

    @property
    def held_out(self) -> bool:
        return isinstance(self.design, HeldOut)

    @property
    def on_kernel(self) -> bool:
        """Whether the rows are known only through their kernel."""
        return isinstance(self.design, Rows) and isinstance(self.spectrum, Kernel)

    @property
    def is_plain(self) -> bool:
        """Whether it is the paper's own setting, which has the fast routes and finite-n theory."""
        return not (
            self.real_labels or self.held_out or self.on_kernel or self.shift or self.features
        )
