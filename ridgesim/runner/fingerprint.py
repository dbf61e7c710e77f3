"""What decides a trial's values besides the parameters: users' own code, and NumPy's streams.

Saved work is named by these too, so a corrected class or another NumPy never meets old rows.
"""

import dis
import sysconfig
from collections.abc import Iterable, Iterator
from functools import cached_property
from types import CodeType, FunctionType
from typing import NamedTuple

import numpy as np

import ridgesim
from ridgesim.errors import InputError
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
    classes = [cls for cls in type(kind).__mro__ if issubclass(cls, Kind) and not cls.built_in()]
    members = [item for cls in classes for item in sorted(vars(cls).items())]
    written = [member for name, member in members if name != "serial" and not name.startswith("__")]
    return digest(*_contents(written, kind.__module__, set()))


def _contents(value: object, module: str, seen: set[FunctionType]) -> Iterator[object]:
    """Yield the numbers and instructions in `value`, and in any user code that it refers to.

    Their files and lines do not count. Nor does any other object, as no text of it is stable.
    """
    parts: Iterable[object] = ()
    if np.isscalar(value) or (isinstance(value, np.ndarray) and not value.dtype.hasobject):
        yield value
    elif isinstance(value, list | tuple | dict):
        parts = value.items() if isinstance(value, dict) else value
    elif isinstance(value, property | cached_property | staticmethod | classmethod):
        parts = [getattr(value, name, None) for name in ("fget", "func", "__func__")]
    elif isinstance(value, CodeType):
        yield value.co_code, value.co_names
        parts = value.co_consts
    elif isinstance(value, FunctionType) and value not in seen and _is_users(value, module):
        seen.add(value)
        outer = [cell.cell_contents for cell in value.__closure__ or ()]
        named = [value.__globals__.get(name) for name in _global_names(value.__code__)]
        parts = [value.__code__, value.__defaults__, value.__kwdefaults__, outer, named]
    for part in parts:
        yield from _contents(part, module, seen)


def _is_users(function: FunctionType, module: str) -> bool:
    """Say whether a function is from the kind's module, or from any that is not installed."""
    libraries = [sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")]
    installed = (*libraries, *ridgesim.__path__)
    return function.__module__ == module or not function.__code__.co_filename.startswith(installed)


def _global_names(code: CodeType) -> Iterator[str]:
    """Yield the global names that the code reads, and those that its inner functions read."""
    yield from (step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL")
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _global_names(inner)
