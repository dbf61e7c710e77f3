"""What decides a trial's values besides the parameters: users' own code, and NumPy's streams.

Saved work is named by these too, so a corrected class or another NumPy never meets old rows.
"""

from collections.abc import Iterator
from functools import cached_property
from types import CodeType, FunctionType
from typing import NamedTuple

import numpy as np

from ridgesim.errors import InputError
from ridgesim.model.designs import Design
from ridgesim.model.kind import Kind, digest
from ridgesim.model.problem import Problem
from ridgesim.sampler.seeds import generator

PROBE_SHAPE = (16, 64)
PROBE_INDICES = np.unique(np.geomspace(1, 1e15, 400).round())


class Fingerprint(NamedTuple):
    """The digests of a design's draws, and of any code of the user's in it."""

    draws: str
    code: str


def of_draws(design: Design) -> str:
    """A digest of a few draws of `design`, and of each law that the sampler uses itself."""
    rng, rows = generator("fingerprint", 0), PROBE_SHAPE[0]
    z, freedom = rng.standard_normal(PROBE_SHAPE), np.geomspace(0.5, 1e6, rows)
    draws = [z.copy(), rng.chisquare(freedom), rng.gamma(freedom), rng.integers(1000, size=rows)]
    if type(design).fill is not Design.fill:
        design.fill(rng, z)
    if design.scales_rows:
        draws.append(design.row_scales(rng, freedom, rows, 2 * rows))
    # float32 hides the last bits, in which machines differ.
    return digest(design.kurtosis, *(np.asarray(values, np.float32) for values in (*draws, z)))


def of_design(design: Design) -> Fingerprint:
    draws = of_draws(design)
    if not design.built_in() and of_draws(design) != draws:
        raise InputError(f"{design.kind} must draw from its rng alone, or no trial can be repeated")
    return Fingerprint(draws, _of_code(design))


def of_model(signal: Kind, problem: Problem) -> str:
    """The digest of a user's own signal or spectrum: its code, and some of its values."""
    spectrum, series = problem.spectrum, problem.signal
    if signal.built_in() and spectrum.built_in():
        return ""
    totals = [series.log_total(), problem.eigenvalues.log_total()]
    values = np.concatenate([spectrum.at(PROBE_INDICES), series.roots(PROBE_INDICES), totals])
    return digest(_of_code(signal), _of_code(spectrum), [f"{value:.8g}" for value in values])


def _of_code(kind: Kind) -> str:
    classes = [cls for cls in type(kind).__mro__ if issubclass(cls, Kind) and not cls.built_in()]
    members = [item for cls in classes for item in sorted(vars(cls).items())]
    return digest(*(part for _, member in members for part in _instructions(member)))


def _instructions(member: object) -> Iterator[object]:
    """What a method does, whatever file and line it stands at. Other members give nothing."""
    if isinstance(member, property):
        yield from _instructions(member.fget)
    elif isinstance(member, cached_property):
        yield from _instructions(member.func)
    elif isinstance(member, FunctionType):
        yield from _instructions(member.__code__)
    elif isinstance(member, CodeType):
        yield member.co_code, member.co_names
        for constant in member.co_consts:
            yield from [constant] if np.isscalar(constant) else _instructions(constant)
