"""The axes of the grid that a table came from, and what its kinds are called.

A table's columns do not say which of them a config set. Its `d` may be an axis, or follow from n.
So each row carries the column `given`, which survives stacking and CSV. It is JSON such as

    {"spectrum": {"kind": "power_law", "name": "mine", "axes": ["alpha"], "text": {"d": "2*n"}}}

`axes` lists the columns that were given as numbers, and `text` holds the formulas and words.
A kind with no name and no parameters is left out, as its label says everything. An n that a formula
gave has an entry too, such as {"n": {"formula": "d/gamma"}}. A spectrum whose target is fitted and
has several columns says how many, as `outputs`.
"""

import json
import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from ridgesim.common.columns import GIVEN, NONE, RULES
from ridgesim.common.values import show
from ridgesim.tables.keys import added_labels, distinguishing, parameter_values, with_labels_filled
from ridgesim.tables.old_labels import given_by_labels

RULE = "lam_rule"
ROLES = ("spectrum", "signal", "test_spectrum", "estimator", RULE, "design")
"""The columns that hold the label of a kind."""
LAST = ("n", "noise", "case")
"""The settings that are the last to be used for telling rows apart."""
UNNAMED_CASE = re.compile(r"case \d+")
"""What the tables call a case that the config did not name."""


class GridAxes:
    """What the config set at each row of a summary, a trials table or `predict`'s table.

    Attributes
    ----------
    settings
        A column for each thing that was set, on the table's index. A role such as `spectrum` holds
        what its kind is called, and is followed by the kind's parameters. A parameter holds its
        number, or the text of its formula, or null where the kind has no such parameter.
        What follows from these, such as d from `d_over_n` or an optimal λ, is left out.
    role_of
        The role that each parameter belongs to, such as {"alpha": "spectrum"}.
    own_parameters
        The names of the user's own parameters, each of which is a setting.
    names
        For each role, those of its entries in `settings` that are names of the user's.
    """

    def __init__(self, table: pd.DataFrame) -> None:
        """Read each distinct set of kinds once, and then add the axes that belong to no kind."""
        self.table = with_labels_filled(table)
        self.role_of: dict[str, str] = {}
        self.names: dict[str, set[str]] = {role: set() for role in ROLES}

        roles = [role for role in ROLES if role in table]
        rows = self.table.reset_index(drop=True)
        alike = rows.groupby([*roles, *rows.columns.intersection([GIVEN])], dropna=False)
        first_rows = rows[alike.cumcount() == 0]
        records = [self._of_kinds(row, roles) for row in first_rows.to_dict("records")]
        kinds = pd.DataFrame(records, index=alike.ngroup()[first_rows.index])
        for role in roles:
            kinds[role] = self._numbered(kinds, role, first_rows[role].to_numpy())

        found = kinds.loc[alike.ngroup()].reset_index(drop=True)
        if "n" in found:
            formulas = found.pop("n").astype(object)
            if "n" in rows:
                found["n"] = formulas.where(formulas.notna(), rows["n"])
        own = parameter_values(rows)
        self.own_parameters = list(own)
        found[self.own_parameters] = own
        for name, rule in RULES.items():
            if name in rows:
                found[name] = _number_or_formula(rows[name], rows.get(rule))
        for name in (*added_labels(rows), *LAST):
            if name in rows and name not in found and name != "d":
                found[name] = rows[name]
        if "seed" in rows and "trial" not in rows and found.duplicated().any():
            found["seed"] = rows["seed"].astype(str)  # The summaries of several runs are stacked.
        self.settings = found[self._in_order(found.columns)].set_axis(table.index)

    def parameters(self, role: str) -> list[str]:
        """List the settings that are parameters of a role's kinds."""
        return [name for name in self.settings if self.role_of.get(name) == role]

    def numbers(self, name: str) -> pd.Series:
        """Return a setting where it was given as a number, and null elsewhere."""
        values = self.settings[name]
        if pd.api.types.is_numeric_dtype(values):
            return values.astype(float)
        return values.map(lambda value: np.nan if isinstance(value, str) else value).astype(float)

    def varying(self, among: Iterable[str] | None = None) -> list[str]:
        """List the fewest settings that tell the rows apart, of all or `among` some.

        A name of the user's is kept wherever one of its kind's parameters is.
        """
        among = list(self.settings if among is None else among)
        needed = distinguishing(self.settings, among)
        owners = {self.role_of.get(name) for name in needed}
        named = [role for role in ROLES if role in owners and self.names[role]]
        return [name for name in among if name in needed or name in named]

    def called(self, role: str) -> pd.Series:
        """Return what each row's kind is called, followed by any of its parameters that vary."""
        kinds = self.settings[role]
        texts = kinds.astype(object)
        for name in self.parameters(role):
            values = self.settings[name]
            counts = values.groupby(kinds.to_numpy()).transform("nunique", dropna=False)
            suffixes = values.map(lambda value, name=name: f", {name}={_written(value)}")
            texts = texts + suffixes.where((counts > 1) & values.notna(), "").astype(object)
        return texts

    def shown(self) -> pd.DataFrame:
        """Return the axes that vary, after the case if there are several and any has a name.

        λ takes one column: `lam` if it is always a number, and otherwise `lam_rule`.
        """
        names = self.varying()
        if self._named_cases().any() and self.settings["case"].nunique() > 1:
            names = list(dict.fromkeys(["case", *names]))
        of_rule = [name for name in names if RULE in (name, self.role_of.get(name))]
        shown = self.settings[names].copy()
        is_one_number = len(of_rule) == 1 and self.numbers(of_rule[0]).notna().all()
        if of_rule and not is_one_number:
            is_named = self.settings[RULE].isin(self.names[RULE])
            labels = self.called(RULE).where(is_named, self.table[RULE].map(_written))
            shown[of_rule[0]] = labels
            shown = shown.drop(columns=of_rule[1:]).rename(columns={of_rule[0]: RULE})
        if "n" in shown:
            shown["n"] = self.table["n"]
        return shown

    def printed(self) -> pd.DataFrame:
        """Return the axes for a reader, to whom a case's name stands for that case's kinds."""
        shown = self.shown()
        if "case" not in shown or not self._named_cases().all():
            return shown
        unnamed = [role for role in ROLES if role in shown and not self.names[role]]
        kinds_in_a_case = shown.groupby("case")[unnamed].nunique().max()
        implied = [role for role in unnamed if role != RULE and kinds_in_a_case[role] == 1]
        return shown.drop(columns=implied)

    def _named_cases(self) -> pd.Series:
        """Mark the rows whose case has a name of the user's."""
        if "case" not in self.settings:
            return pd.Series(False, self.settings.index)
        return ~self.settings["case"].astype(str).str.fullmatch(UNNAMED_CASE)

    def _of_kinds(self, row: dict[str, Any], roles: list[str]) -> dict[str, Any]:
        """Return the settings that one row's kinds give."""
        given = json.loads(row[GIVEN]) if isinstance(row.get(GIVEN), str) else given_by_labels(row)
        found: dict[str, Any] = {role: str(row[role]) for role in roles}
        if "n" in given:
            found["n"] = given.pop("n")["formula"]
        for role, entry in given.items():
            found[role] = entry.get("name", entry["kind"])
            if "name" in entry:
                self.names[role].add(entry["name"])

            numbers = {name: float(row[name]) for name in entry.get("axes", []) if name in row}
            parameters = numbers | entry.get("text", {})
            self.role_of |= dict.fromkeys(parameters, role)
            found |= parameters
        return found

    def _numbered(self, kinds: pd.DataFrame, role: str, labels: Any) -> pd.Series:
        """Number the kinds that differ only in what no setting shows, such as unnamed arrays."""
        if role == RULE:
            return kinds[role]  # CSV may respell these labels, and they hide nothing.
        own = [role, *(name for name in kinds if self.role_of.get(name) == role)]
        in_order = pd.Series(pd.factorize(labels)[0], kinds.index)
        ranks = in_order.groupby([kinds[name] for name in own], dropna=False).rank(method="dense")
        is_shared = ranks.groupby(kinds[role]).transform("max") > 1
        numbered = kinds[role].mask(is_shared, kinds[role] + ranks.map(" {:.0f}".format))
        self.names[role] |= set(numbered[kinds[role].isin(self.names[role])])
        return numbered

    def _in_order(self, names: Iterable[str]) -> list[str]:
        """Put each role before its parameters. Designs come late, as they mostly agree."""
        order = [*ROLES[:-1], None, "design", *LAST, "seed"]

        def place(name: str) -> tuple[int, bool]:
            owner = self.role_of.get(name, name)
            return order.index(owner if owner in order else None), name != owner

        return sorted(names, key=place)


def entries_of(table: pd.DataFrame, role: str) -> list[dict[str, Any]]:
    """Return each row's entry for a role in the column `given`. It is empty where there is none."""
    texts = table[GIVEN].fillna("{}") if GIVEN in table else ["{}"] * len(table)
    entries = {text: json.loads(text).get(role, {}) for text in set(texts)}
    return [entries[text] for text in texts]


def output_counts(table: pd.DataFrame) -> np.ndarray:
    """Return how many target columns each row's errors are summed over."""
    return np.array([entry.get("outputs", 1) for entry in entries_of(table, "spectrum")])


def _number_or_formula(numbers: pd.Series, rules: pd.Series | None) -> pd.Series:
    """Return the numbers, with its formula in place of each that a formula gave."""
    if rules is None:
        return numbers
    is_formula = pd.to_numeric(rules, errors="coerce").isna() & (rules != NONE)
    return numbers.astype(object).mask(is_formula, rules) if is_formula.any() else numbers


def _written(value: object) -> str:
    return value if isinstance(value, str) else show(value)
