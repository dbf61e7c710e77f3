"""Parameters of the user's own: reading them, and checking every name that a formula uses.

A case keeps its formulas as they were typed. `binding.py` puts the parameters' values into them.
"""

import keyword
import re
from collections.abc import Iterator, Mapping

from ridgesim import quantities
from ridgesim.common import columns
from ridgesim.config import axes
from ridgesim.config.case import Case
from ridgesim.config.document import Node
from ridgesim.errors import InputError
from ridgesim.model import formulas
from ridgesim.model.feature_kernel import FeatureKernel
from ridgesim.model.formulas import Expression
from ridgesim.model.kind import Kind
from ridgesim.proof import diagnostics
from ridgesim.rules.predicted import Optimal

NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]*")
DIMENSION = "d"
"""What formulas call the spectrum's dimension."""
SPECIAL_NUMBERS = ("inf", "infinity", "nan")
SIZE_KEYS = ("d", "d_over_n", "multiplicities")
"""The parameters of a spectrum that decide its d."""


def read_axes(node: Node | None) -> dict[str, axes.Axis]:
    """Read the `parameters` key, as an axis of Nodes for each name."""
    if node is None:
        return {}
    if not node.is_mapping:
        raise node.error(
            f"parameters must give each name its values, such as {{gamma: [0.5, 2]}}, "
            f"got {node.shown}"
        )
    for name, entry in node.entries().items():
        if not NAME.fullmatch(name):
            raise entry.error(
                f"{name!r} cannot be the name of a parameter: start it with a letter from a to z, "
                "and use only such letters, digits and _"
            )
        _refuse_taken(name, entry, _always_taken())
    return {name: axes.values(entry) for name, entry in node.entries().items()}


def values_of(parameters: Mapping[str, axes.Axis]) -> dict[str, list[float]]:
    """Make each parameter's values, without repeats."""
    return {
        name: list(dict.fromkeys(map(axes.scalar, axis.make())))
        for name, axis in parameters.items()
    }


def check_names(cases: list[Case]) -> None:
    """Refuse a name that is taken, unknown or never used, and a d that depends on itself."""
    declared = {
        name: case.origins["parameters"].entries()[name]
        for case in cases
        for name in case.parameters
    }
    taken = dict(_taken_by(cases)) if declared else {}
    for name, entry in declared.items():
        _refuse_taken(name, entry, taken)

    used: set[str] = set()
    for case in cases:
        _require_known_names(case)
        _refuse_circular_dimension(case)
        used |= case.unbound
    for name, entry in declared.items():
        if name not in used:
            raise entry.error(
                f"no formula uses the parameter {name}, so it would change nothing: "
                f"write it in one, as in tau: {name}, or remove it"
            )


def _refuse_taken(name: str, entry: Node, taken: Mapping[str, str]) -> None:
    if name in taken:
        raise entry.error(
            f"the name {name} is already that of {taken[name]}: "
            f"choose another for the parameter, such as my_{name}"
        )


def _always_taken() -> dict[str, str]:
    """Say what each name stands for that no config may give to a parameter."""
    of_tables = (
        *(*columns.FIXED, *columns.ALWAYS, *columns.SIMULATED, *columns.OF_RATES),
        *(*columns.OF_SHORT_TABLE, *quantities.column_names()),
    )
    taken = dict.fromkeys([*keyword.kwlist, "lambda"], "a reserved word")
    taken |= dict.fromkeys(of_tables, "a column of the tables")
    taken |= dict.fromkeys(Optimal.kinds(), "a rule for λ")
    taken |= dict.fromkeys([*formulas.CONSTANTS, *SPECIAL_NUMBERS], "a number in formulas")
    taken |= dict.fromkeys(formulas.FUNCTIONS, "a function in formulas")
    return taken | {"n": "the sample size", "i": "the index", DIMENSION: "the dimension"}


def _taken_by(cases: list[Case]) -> Iterator[tuple[str, str]]:
    """Yield the names that these cases use for something else, each with what that is."""
    for case in cases:
        if case.diagnostics.groups:
            yield from ((name, "a column of the diagnostics") for name in diagnostics.COLUMNS)
        for role, kinds in {**case.kinds, "lambda": case.penalties}.items():
            prefix = role.removesuffix("_spectrum")
            for kind in kinds:
                for name in type(kind).model_fields:
                    yield name, f"a parameter of {kind.kind}"
                    yield f"{prefix}_{name}", f"the column for a parameter of {kind.kind}"
                for value in kind.parameters.values():
                    variables = value.variables if isinstance(value, Expression) else ()
                    yield from ((name, f"a variable of {kind.kind}") for name in variables)


def _require_known_names(case: Case) -> None:
    """Refuse a formula with a name that is neither its own variable, a parameter nor d."""
    known = [*case.parameters, DIMENSION]
    for key, axis in case.axes.items():
        for entry in axis:
            if isinstance(entry, Kind) and entry.unbound:
                with case.origins[entry].blamed():
                    entry.require_names(known)
            elif isinstance(entry, Expression):
                with case.origins[key].blamed():
                    entry.require_names(known, key)


def _refuse_circular_dimension(case: Case) -> None:
    """Refuse a d that is set by a formula in d, or by an n that is one."""
    sizes_from_d = [n for n in case.n if isinstance(n, Expression) and DIMENSION in n.names]
    for spectrum in case.spectra:
        with case.origins[spectrum].blamed():
            refuse_dimension_from_itself(spectrum)
        if sizes_from_d and dimension_depends_on_n(spectrum):
            raise case.origins["n"].error(
                f"d is circular, as n is {sizes_from_d[0]} while the d of {spectrum.label} "
                "depends on n. Give one of the two as a number, or by a parameter"
            )


def refuse_dimension_from_itself(spectrum: Kind) -> None:
    """Refuse a spectrum that uses d in a parameter which decides its d."""
    for key, formula in _size_formulas(spectrum):
        if DIMENSION not in formula.names:
            continue
        if isinstance(spectrum, FeatureKernel):
            raise InputError(
                f"{key} cannot use d, which for a kernel is its rank and not the number of "
                f"features: in {formula}, write that number, {spectrum.features.shape[1]}, for d",
                key,
            )
        raise InputError(
            f"d is circular, as it is set by {key}: {formula}, which itself uses d. "
            "Write that in n, or in a parameter",
            key,
        )


def dimension_depends_on_n(spectrum: Kind) -> bool:
    """Say whether a spectrum may have another d at each n."""
    has_formula_in_n = any("n" in formula.names for _, formula in _size_formulas(spectrum))
    return has_formula_in_n or "d_over_n" in spectrum.parameters


def _size_formulas(spectrum: Kind) -> list[tuple[str, Expression]]:
    """List the formulas that decide a spectrum's d, each after the key of its parameter.

    A spectrum that has no key for its size, such as a kernel, gets its rank from all of them.
    """
    if set(SIZE_KEYS).isdisjoint(type(spectrum).model_fields):
        return list(spectrum.expressions())
    return [(key, formula) for key, formula in spectrum.expressions() if key in SIZE_KEYS]
