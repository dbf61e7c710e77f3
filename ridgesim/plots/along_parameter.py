"""The cases that give a smooth theory along a parameter of the user's own.

A count such as `d: gamma*n` is rounded, so a line through evenly spaced γ would zigzag. Each value
is therefore moved to the nearest one at which the count is whole.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import product

import numpy as np

from ridgesim.config.binding import dimension, with_values
from ridgesim.config.case import Case
from ridgesim.errors import InputError
from ridgesim.model.formulas import Expression
from ridgesim.model.kind import Kind
from ridgesim.numerics.floats import Array


def cases_along(case: Case, name: str, values: Array) -> Iterator[Case]:
    """Yield parts of a case that has the parameter `name`, with about these sorted `values`."""
    counts = [formula for formula in _count_formulas(case) if name in formula.names]
    if not counts:
        yield replace(case, parameters=case.parameters | {name: values.tolist()})
        return

    # Where the count is whole depends on the spectrum, the other parameters and perhaps n.
    others = {other: own for other, own in case.parameters.items() if other != name}
    uses_n = any("n" in formula.names for formula in counts)
    groups = [[n] for n in case.n] if uses_n else [case.n]
    for spectrum, sizes, combination in product(case.spectra, groups, product(*others.values())):
        fixed = dict(zip(others, combination, strict=True))
        part = replace(case, spectra=[spectrum], n=sizes)
        moved = _with_whole_count(with_values(part, fixed), name, values)
        is_kept = np.isin(values, [*case.parameters[name], values[0], values[-1]])
        along = np.unique(np.where(is_kept, values, moved)).tolist()
        parameters = {other: [value] for other, value in fixed.items()} | {name: along}
        yield replace(part, parameters=parameters)


def _count_formulas(case: Case) -> Iterator[Expression]:
    """Yield the formulas whose values are rounded, with the spectrum's first."""
    for key, axis in case.axes.items():
        for entry in axis:
            if isinstance(entry, Expression) and key != "tau":
                yield entry
            elif isinstance(entry, Kind):
                for parameter, formula in entry.expressions():
                    if parameter == "d_over_n":
                        yield Expression(f"({formula}) * n")
                    elif parameter in entry.counts:
                        yield formula


def _with_whole_count(case: Case, name: str, values: Array) -> Array:
    """Move the values to where the first count that rises or falls with them is whole."""
    known: dict[str, float] = {}
    if not isinstance(case.n[0], Expression):
        known["n"] = case.n[0]
    with suppress(InputError):  # d may be infinite, or itself depend on the parameter.
        known["d"] = dimension(case.spectra[0], case.n[0])

    for formula in _count_formulas(case):
        if formula.names - set(known) != {name}:
            continue
        counts = formula.over({name: values} | known)
        steps = np.diff(counts)
        if (steps > 0).all() or (steps < 0).all():
            order = np.argsort(counts)
            return np.interp(counts.round(), counts[order], values[order])
    return values
