"""What is simulated: a spectrum, a signal and a design.

A kind is known once its module is imported, so all are imported here.
"""

from ridgesim.model import (
    correlated,
    data,
    empirical,
    kernel,
    rows,
    spectra,
    sphere,
    targets,
    typed_spectrum,
)
from ridgesim.model.designs import Design
from ridgesim.model.signals import Signal
from ridgesim.model.spectrum import Spectrum

__all__ = [
    "Design",
    "Signal",
    "Spectrum",
    "correlated",
    "data",
    "empirical",
    "kernel",
    "rows",
    "spectra",
    "sphere",
    "targets",
    "typed_spectrum",
]
