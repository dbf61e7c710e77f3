"""The population that a sample comes from, in the terms that the theory and the sampler share."""

from dataclasses import dataclass, field

from ridgesim.model.designs import Design, Gaussian
from ridgesim.model.empirical import Rotated
from ridgesim.model.sampling import Sampling
from ridgesim.model.series import Series
from ridgesim.model.signals import Coefficients, Random, Signal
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
    random_signal
        The signal, if its coordinates get random signs. `signal` then holds the means of the bᵢ².
    whole_dimension
        The length of x, if the spectrum is only that of the columns that are observed.
    """

    spectrum: Spectrum
    signal: Series
    design: Design = field(default_factory=Gaussian)
    sampling: Sampling = field(default_factory=Sampling)
    test: TestCovariance = field(default_factory=TrainingCovariance)
    has_null_part: bool = False
    sampled_noise: bool = False
    random_signal: Signal | None = None
    whole_dimension: float | None = None

    @property
    def averages_signs(self) -> bool:
        """Whether each trial is a mean over β's signs. One set is drawn if the noise is."""
        return self.random_signal is not None and not self.sampled_noise

    @property
    def has_signs_in_columns(self) -> bool:
        """Whether a trial depends on signs that are not on Σ's eigenvectors."""
        signal = self.random_signal
        if signal is None or not isinstance(self.spectrum, Rotated):
            return False
        if isinstance(signal, Random):  # Its mean ββᵀ is a multiple of I in every basis.
            return self.sampled_noise
        return isinstance(signal, Coefficients)

    @property
    def eigenvalues(self) -> Series:
        return Series(self.spectrum)


def has_papers_formulas(sampling: Sampling, test: TestCovariance) -> bool:
    """Say whether rows are drawn and tested as in the paper, so that ridge has its formulas."""
    return sampling == Sampling() and test.diagonal is None
