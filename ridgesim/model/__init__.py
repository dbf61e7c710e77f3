"""What is simulated: a spectrum, a signal, a design and a rule for λ."""

from ridgesim.model.designs import *  # noqa: F403
from ridgesim.model.empirical import *  # noqa: F403
from ridgesim.model.penalties import *  # noqa: F403
from ridgesim.model.signals import *  # noqa: F403
from ridgesim.model.spectra import *  # noqa: F403
from ridgesim.model.spectrum import Spectrum as Spectrum
