"""The signals that come from a table's or a kernel's own target."""

import numpy as np

from ridgesim.errors import InputError
from ridgesim.model.population import Population
from ridgesim.model.series import Series
from ridgesim.model.signals import Signal
from ridgesim.model.spectrum import Spectrum, Steps
from ridgesim.numerics.floats import Array


class Fitted(Signal):
    """Least squares on the spectrum's target; τ defaults to the residual's deviation.

    Parameters
    ----------
    norm, power
        Rescale to this ‖β‖₂, or to this βᵀΣβ.

    Examples
    --------
    >>> data = Data([[0], [1], [2], [3]], target=[0, 2, 1, 3])
    >>> predict(data, Fitted(), n=10).tau.round(3).tolist()
    [0.671]
    """

    kind = "fitted"

    def shape(self, spectrum: Spectrum) -> Series:
        return Series(spectrum, power=0, factors=Steps(self._fit(spectrum)[0]))

    def noise(self, spectrum: Spectrum) -> float:
        (b, residual), target = self._fit(spectrum), spectrum.parameters["target"]
        deviation, size = float(np.mean(residual**2) ** 0.5), float(np.abs(target).max())
        if deviation <= 1e-6 * np.linalg.norm(b) + 4 * np.finfo(target.dtype).eps * size:
            raise InputError("the features fit the target exactly, so give tau")
        return deviation

    def _fit(self, spectrum: Spectrum) -> tuple[Array, Array]:
        b, residuals = labelled(spectrum, self).least_squares
        if b.shape[1] > 1:
            raise InputError(
                f"fitted takes one target column, not {b.shape[1]}: use signal: labels"
            )
        return b[:, 0], residuals[:, 0]


class Labels(Signal):
    """The real target, so that `bias` is the test error, summed over its columns; τ defaults to 0.

    Parameters
    ----------
    norm, power
        Real labels cannot be rescaled, so these are refused.

    Examples
    --------
    >>> data = Data([[0], [1], [2], [3]], target=[0, 2, 1, 3])
    >>> predict(data, Labels(), n=3, design="held_out").bias_theory.round(3).tolist()
    [0.9]
    """

    kind = "labels"

    def check(self) -> None:
        for key in self.parameters:
            raise InputError(f"real labels have no {key} to set: rescale the target itself", key)

    def shape(self, spectrum: Spectrum) -> Series:
        b, _ = labelled(spectrum, self).least_squares
        return Series(spectrum, power=0, factors=Steps(np.linalg.norm(b, axis=1)))

    def noise(self, spectrum: Spectrum) -> float:
        return 0.0


def labelled(spectrum: Spectrum, signal: Signal) -> Population:
    if not isinstance(spectrum, Population) or "target" not in spectrum.parameters:
        raise InputError(f"the {signal.kind} signal needs a data or kernel spectrum with a target")
    return spectrum
