"""What decides a trial's values besides the parameters: users' own code, and NumPy's streams.

Saved work is named by these too, so a corrected class or another NumPy never meets old rows.
"""

from typing import NamedTuple

import numpy as np

from ridgesim.errors import InputError
from ridgesim.model import user_code
from ridgesim.model.designs import Design
from ridgesim.model.kind import Kind, digest
from ridgesim.model.problem import Problem
from ridgesim.sampler.seeds import generator

PROBE_SHAPE = (16, 64)
"""The rows and columns of a trial draw. It is small, since every design of a study makes one."""
PROBE_INDICES = np.unique(np.geomspace(1, 1e15, 400).round())
"""The indices at which a user's spectrum and signal are read, spread over their whole range."""


class Fingerprint(NamedTuple):
    """The digests of a design's draws, and of any code of the user's in it."""

    draws: str
    code: str


def of_draws(design: Design) -> str:
    """Digest a few draws of `design`, and of each law that the sampler uses itself."""
    rng = generator("fingerprint", 0)
    rows = PROBE_SHAPE[0]
    freedom = np.geomspace(0.5, 1e6, rows)
    z = rng.standard_normal(PROBE_SHAPE)
    draws = [z, rng.chisquare(freedom), rng.gamma(freedom), rng.integers(1000, size=rows)]

    if type(design).fill is not Design.fill:
        z = np.full(PROBE_SHAPE, np.nan)
        design.fill(rng, z)
        if not np.isfinite(z).all():
            raise InputError(
                f"{design.kind} must write numbers into all of out, as out[...] = z does"
            )
    if design.scales_rows:
        draws.append(design.row_scales(rng, freedom, rows, 2 * rows))
    # float32 hides the last bits, in which machines differ.
    return digest(design.kurtosis, *(np.asarray(values, np.float32) for values in (*draws, z)))


def of_design(design: Design) -> Fingerprint:
    """Fingerprint a design, and refuse a user's design whose draws cannot be repeated."""
    draws = of_draws(design)
    if not design.built_in() and of_draws(design) != draws:
        raise InputError(f"{design.kind} must draw from its rng alone, or no trial can be repeated")
    return Fingerprint(draws, of_code(design))


def of_model(signal: Kind, problem: Problem) -> str:
    """Digest a user's own signal or spectrum: its code, and some of its values."""
    spectrum = problem.spectrum
    series = problem.signal
    if signal.built_in() and spectrum.built_in():
        return ""
    totals = [series.log_total(), problem.eigenvalues.log_total()]
    values = np.concatenate([spectrum.at(PROBE_INDICES), series.roots(PROBE_INDICES), totals])
    return digest(of_code(signal), of_code(spectrum), [f"{value:.8g}" for value in values])


def of_code(kind: Kind) -> str:
    """Digest the members of a user's class and of its bases, or return "" for a built-in one."""
    if kind.built_in():
        return ""
    return user_code.digest_of(type(kind), kind.__module__)
