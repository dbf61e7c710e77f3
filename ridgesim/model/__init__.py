"""What is simulated: a spectrum, a signal, a design and a rule for λ."""

from ridgesim.model import empirical, kernel, spectra  # Importing a kind makes it known.
from ridgesim.model.designs import Design
from ridgesim.model.penalties import Penalty
from ridgesim.model.signals import Signal
from ridgesim.model.spectrum import Spectrum

__all__ = ["Design", "Penalty", "Signal", "Spectrum", "empirical", "kernel", "spectra"]
