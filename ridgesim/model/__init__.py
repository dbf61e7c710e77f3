"""What is simulated: a spectrum, a signal, a design and a rule for λ.

A kind is known once its module is imported, so all are imported here.
"""

from ridgesim.model import empirical, kernel, rows, spectra, targets, typed_spectrum
from ridgesim.model.designs import Design
from ridgesim.model.penalties import Penalty
from ridgesim.model.signals import Signal
from ridgesim.model.spectrum import Spectrum

__all__ = [
    "Design",
    "Penalty",
    "Signal",
    "Spectrum",
    "empirical",
    "kernel",
    "rows",
    "spectra",
    "targets",
    "typed_spectrum",
]
