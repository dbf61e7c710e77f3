"""The population that a sample comes from, in the terms that the theory and the sampler share."""

from dataclasses import dataclass, field

from ridgesim.model.designs import Design, Gaussian
from ridgesim.model.sampling import Sampling
from ridgesim.model.series import Series
from ridgesim.model.spectrum import Spectrum
from ridgesim.model.test_covariance import TestCovariance, TrainingCovariance


@dataclass(frozen=True)
class Problem:
    """x = Σ^(1/2)z and y = xᵀβ + τε, for every τ at once.

    Attributes
    ----------
    signal
        The series of bᵢ² = σᵢβᵢ². For real labels, β is their least-squares fit.
    test
        The covariance under which risk is measured.
    has_null_part
        Whether β also has a part in Σ's null space, which that series does not show.
    sampled_noise
        Whether each trial draws one ε. Otherwise its values are means over ε, as in equation (5).
    """

    spectrum: Spectrum
    signal: Series
    design: Design = field(default_factory=Gaussian)
    sampling: Sampling = field(default_factory=Sampling)
    test: TestCovariance = field(default_factory=TrainingCovariance)
    has_null_part: bool = False
    sampled_noise: bool = False

    @property
    def eigenvalues(self) -> Series:
        return Series(self.spectrum)
