"""Which column holds each numeric parameter of a spectrum, a signal or a design."""

from collections import defaultdict

from ridgesim import columns, quantities
from ridgesim.config.study import Study
from ridgesim.theory import diagnostics

Names = dict[tuple[str, str], str]
"""The column of each (role, parameter)."""


def parameter_columns(study: Study) -> Names:
    """A parameter's column has its name. If that is taken, its role comes first: `design_alpha`."""
    roles: dict[str, dict[str, bool]] = defaultdict(dict)
    taken = {*columns.FIXED, *columns.SIMULATED}
    taken |= {*quantities.column_names(), *diagnostics.COLUMNS}
    for case in study.cases:
        taken.update(name for rule in case.penalties for name in rule.numbers)
        for role, kinds in case.kinds.items():
            for kind in kinds:
                for name in kind.numbers:
                    roles[name][role] = roles[name].get(role, False) or kind.built_in()
    names: Names = {}
    for name, built_in in roles.items():
        owner = None if name in taken else max(built_in, key=built_in.__getitem__)
        if name in columns.OF_SPECTRUM:
            owner = "spectrum"
        names |= {(role, name): name if role == owner else f"{role}_{name}" for role in built_in}
    return names
