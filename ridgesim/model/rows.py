"""The designs that draw a user's own rows."""

import math

from numpy.random import Generator

from ridgesim.errors import InputError
from ridgesim.model.designs import Design
from ridgesim.model.population import Population
from ridgesim.model.spectrum import Spectrum
from ridgesim.numerics.floats import Array, Indices


class Rows(Design):
    """A `data` or `kernel` spectrum's own rows, drawn with replacement and tested on them all.

    Examples
    --------
    >>> data = Data([[-1], [1]])
    >>> simulate(data, TopK(1), 4, design=Rows(), trials=2).variance.round(9).tolist()
    [0.25, 0.25]
    """

    kind = "rows"
    has_coordinates = False
    nanoseconds = 1

    def require(self, spectrum: Spectrum) -> None:
        """Refuse a spectrum that has no rows to draw."""
        if not isinstance(spectrum, Population):
            raise InputError(
                f"the {self.kind} design needs a data or kernel spectrum, not {spectrum.label}. "
                "So do real labels, as both use the rows of your own data"
            )

    def choose(self, rng: Generator, size: int, n: int) -> Indices:
        """Draw which n of `size` rows are trained on."""
        return rng.integers(size, size=n)

    def untested(self, trained: Indices) -> Indices:
        """Return the rows that a fit on these is not tested on."""
        return trained[:0]

    def pool(self, size: int) -> float:
        """Return how many rows there are to draw from. With replacement they never run out."""
        return math.inf

    def fill_eigenbasis(self, rng: Generator, out: Array, spectrum: Spectrum) -> None:
        """Fill `out`, (n, rank), with the coordinates of randomly chosen rows."""
        assert isinstance(spectrum, Population)
        out[...] = spectrum.scores[self.choose(rng, spectrum.size, len(out))]


class HeldOut(Rows):
    """A table's or kernel's own rows, drawn without replacement. The other rows test the fit.

    Examples
    --------
    >>> kernel = Kernel([[1, 0], [0, 1]], target=[3, -3])
    >>> simulate(kernel, Labels(), 1, design=HeldOut(), trials=2).bias.round(9).tolist()
    [9.0, 9.0]
    """

    kind = "held_out"

    def choose(self, rng: Generator, size: int, n: int) -> Indices:
        return rng.choice(size, n, replace=False)

    def untested(self, trained: Indices) -> Indices:
        return trained

    def pool(self, size: int) -> float:
        return size
