"""Putting the values of the user's parameters, and that of d, into a case's formulas.

A case with parameters becomes one ordinary case for each combination of their values, just as if
those numbers had been typed. So a point gets the same draws either way, and keeps its saved work
when another value is added. Each bound entry remembers its `template`, which labels its points.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from itertools import product
from typing import Any, TypeVar

from ridgesim.common.values import show, whole
from ridgesim.config.case import AXIS_FIELDS, Case
from ridgesim.config.combinations import require_supported
from ridgesim.config.parameters import (
    DIMENSION,
    SIZE_KEYS,
    dimension_depends_on_n,
    refuse_dimension_from_itself,
)
from ridgesim.config.study import deviation
from ridgesim.errors import InputError
from ridgesim.model import Spectrum
from ridgesim.model.empirical import Eigenvalues
from ridgesim.model.formulas import BoundNumber, Expression, as_count
from ridgesim.model.kind import Kind
from ridgesim.model.spectra import Formula, Isotropic

Values = Mapping[str, float]
Kinds = TypeVar("Kinds", bound=Kind)


def by_model(case: Case) -> Iterator[Case]:
    """Give each spectrum and signal of a template a case of its own, so its curves stay whole."""
    if not case.parameters and not case.unbound:
        yield case
        return
    for spectrum, signal in product(case.spectra, case.signals):
        yield replace(case, spectra=[spectrum], signals=[signal])


def bound_cases(case: Case) -> Iterator[Case]:
    """Yield cases that together hold the same points, and whose formulas lack d and parameters."""
    if not case.parameters and not case.unbound:
        yield case
        return

    for combination in product(*case.parameters.values()):
        values = dict(zip(case.parameters, combination, strict=True))
        at_values = replace(case, parameters={name: [value] for name, value in values.items()})
        with naming_parameters(at_values):
            for bound in _by_dimension(with_values(at_values, values)):
                with bound.origins["lambda"].blamed():
                    require_supported(bound)
                yield bound


def parameters_label(values: Values) -> str:
    """Write the values of some parameters, such as "a=2, gamma=0.5"."""
    return ", ".join(f"{name}={show(value)}" for name, value in sorted(values.items()))


@contextmanager
def naming_parameters(case: Case) -> Iterator[None]:
    """Add a bound case's parameters to the errors inside a `with` block."""
    try:
        yield
    except InputError as error:
        if not case.parameters:
            raise
        first, newline, rest = str(error).partition("\n")
        message = f"{first} (at {parameters_label(case.bound_values)}){newline}{rest}"
        raise InputError(message, error.key, error.located) from None


def _by_dimension(case: Case) -> Iterator[Case]:
    """Split a case that uses d into parts that each have one d, and bind that."""
    if DIMENSION not in case.unbound:
        yield case
        return

    for spectrum in case.spectra:
        groups = [[n] for n in case.n] if dimension_depends_on_n(spectrum) else [case.n]
        for sizes in groups:
            with case.origins[spectrum].blamed():
                d = dimension(spectrum, sizes[0])
            bound = with_values(replace(case, spectra=[spectrum], n=sizes), {DIMENSION: d})

            for n in bound.n:
                with case.origins[spectrum].blamed():
                    _require_rank(bound.spectra[0], n, d)
                _require_d_columns(case, bound.spectra[0], n, d)
            yield bound


def with_dimension(kind: Kinds, spectrum: Spectrum, n: float | None) -> Kinds:
    """Bind a spectrum's d in a kind that is in no case. A d that needs a missing n is left."""
    kind.require_names([DIMENSION])
    if not kind.unbound or (n is None and dimension_depends_on_n(spectrum)):
        return kind
    d = dimension(spectrum, n or 1)
    bound = kind.bound({DIMENSION: d})
    _require_rank(bound if kind is spectrum else spectrum, n or 1, d)
    return bound


def dimension(spectrum: Spectrum, n: Any) -> float:
    """Find a spectrum's d, without its eigenvalues if it can, as they may themselves use d."""
    refuse_dimension_from_itself(spectrum)
    sizes = {key: value for key, value in spectrum.parameters.items() if key in SIZE_KEYS}
    stand_in = spectrum
    if "d" in type(spectrum).model_fields:
        stand_in = Isotropic(**sizes)
    elif isinstance(spectrum, Eigenvalues) and spectrum.formulas:
        stand_in = Eigenvalues([float(value != 0) for value in spectrum.values], **sizes)

    if isinstance(n, Expression):
        if dimension_depends_on_n(spectrum):
            raise InputError(f"the d of {spectrum.label} depends on n, which is still {n}")
        n = 1  # Any n gives the same d.
    d = stand_in.sized(n).rank
    if d == math.inf:
        raise InputError(
            f"a formula uses d, but {spectrum.label} has d = inf: give it a finite d or d_over_n"
        )
    return d


def _require_rank(spectrum: Any, n: Any, d: float) -> None:
    """Refuse a `d` from `dimension` that is not the rank, which is what the tables call d."""
    if isinstance(spectrum, Formula):  # All of its d eigenvalues are positive.
        return
    sized = spectrum.sized(n)
    if sized.rank != d:
        raise InputError(
            f"a formula uses d, which could be {show(d)} or {show(sized.rank)}, as {sized.label} "
            f"has rank {show(sized.rank)}. In place of d, write the number or a parameter"
        )


def _require_d_columns(case: Case, spectrum: Spectrum, n: Any, d: float) -> None:
    """Refuse `observed` in terms of d, if d is less than the number of columns that it counts."""
    for count in case.observed:
        if not (isinstance(count, Expression) and DIMENSION in count.names):
            continue
        columns = d if isinstance(spectrum, Formula) else spectrum.sized(n).column_count
        if columns != d:
            raise case.origins["observed"].error(
                f"observed is {count.template}, but d is the rank of {spectrum.label}, which is "
                f"{show(d)}, and not its {show(columns)} columns. In place of d, write the number"
            )


def with_values(case: Case, values: Values) -> Case:
    """Return the case with these values in place of their names, on every axis."""
    origins = copy(case.origins)

    def bound(entry: Any, key: str) -> Any:
        if not isinstance(entry, Kind | Expression) or entry.unbound.isdisjoint(values):
            return entry
        if isinstance(entry, Expression):
            with origins[key].blamed():
                return _bound_scalar(entry, values, key)
        with origins[entry].blamed():
            kind = entry.bound(values)
        origins.setdefault(kind, origins[entry])
        return kind

    changes: dict[str, Any] = {
        AXIS_FIELDS[key]: [bound(entry, key) for entry in axis] for key, axis in case.axes.items()
    }
    changes["n"] = list(dict.fromkeys(changes["n"]))
    return replace(case, origins=origins, **changes)


def _bound_scalar(formula: Expression, values: Values, key: str) -> Expression | float:
    """Bind a formula for τ, or for a count such as n. With no name left, it becomes a number."""
    bound = formula.bound(values)
    if bound.names:
        return bound

    value = float(bound.evaluate())
    read: Callable[[float], float] = deviation if key == "tau" else _count
    try:
        return BoundNumber(read(value), bound.template)
    except InputError as error:
        raise InputError(f"{key} {error}, but {bound.template} is {value:g}") from None


def _count(value: float) -> float:
    return whole(as_count(value))
