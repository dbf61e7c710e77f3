"""Random streams. Each trial has its own, so no value depends on where or when a trial runs."""

import hashlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import SFC64, Generator
from numpy.random.bit_generator import ISeedSequence

from ridgesim.model.designs import Design
from ridgesim.model.kind import digest
from ridgesim.model.spectrum import Spectrum
from ridgesim.numerics.floats import Array


def stream(seed: int, spectrum: Spectrum, design: Design, n: float) -> str:
    """Return the name that a job's trials share."""
    return digest(seed, spectrum.stream, design.identity, float(n))


def generator(name: str, trial: int) -> Generator:
    """Return a new generator, at the start of one trial's random numbers."""
    return Generator(SFC64(_Hashed(f"{name}/{trial}")))  # type: ignore[arg-type]


def noise(name: str, trial: int, rows: int) -> Array:
    """Draw ε. It has a separate stream, so that sampling it leaves the designs as they are."""
    return generator(f"{name}/noise", trial).standard_normal(rows)


@dataclass
class _Hashed(ISeedSequence):
    """A seed from a cryptographic hash, which is quicker to make than NumPy's SeedSequence."""

    text: str

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> Any:
        """Return so many words of the hash, in the same byte order on every machine."""
        words = np.dtype(dtype).newbyteorder("<")
        state = hashlib.shake_128(self.text.encode()).digest(n_words * words.itemsize)
        return np.frombuffer(state, words)
