"""The population that a sample comes from."""

from dataclasses import dataclass, field
from typing import Self

from ridgesim.model.designs import Design, Gaussian
from ridgesim.model.series import Series
from ridgesim.model.signals import Signal
from ridgesim.model.spectrum import Spectrum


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

    @classmethod
    def of(cls, spectrum: Spectrum, signal: Signal, sampled_noise: bool) -> Self:
        series, null = signal.on(spectrum), signal.null_part(spectrum) > 0
        return cls(spectrum, series, has_null_part=null, sampled_noise=sampled_noise)

    @property
    def eigenvalues(self) -> Series:
        return Series(self.spectrum)
