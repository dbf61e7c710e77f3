"""The column `given` for a row that lacks it, as those of releases 0.1.0 and 0.2.0 do.

Such a row has only its labels, such as `power_law(alpha=2)`. This is the one place that reads them.
"""

import re
from collections.abc import Mapping
from typing import Any

from ridgesim.common.columns import NONE
from ridgesim.common.values import show

WITH_ARRAYS = ("eigenvalues", "covariance", "data", "kernel", "coefficients")
"""The kinds whose labels start with a name, or with a digest if they have none."""
DIGEST = re.compile(r"(?=.*\d)[0-9a-f]{6}")
LAST_OF_ARRAYS = re.compile(r", ((?:norm|power|scale)=.*|standardize)$")
"""The parameters that may follow such a name."""
BEFORE_PARAMETER = re.compile(r", (?=\w+=(?!=))")
RULES_BY_PARAMETER = {"lam": "fixed", "edge": "edge", "nu": "scaled"}
NAMED_RULES = ("optimal", "optimal_signed", "gcv", "loo", "oracle")


def given_by_labels(row: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Describe a row's kinds as the column `given` would."""
    given = {}
    for role in ("spectrum", "signal", "test_spectrum", "estimator", "design"):
        if row.get(role, NONE) != NONE:
            given[role] = _kind(row, role)
    if row["lam_rule"] not in NAMED_RULES:
        given["lam_rule"] = _rule(row)
    return given


def _kind(row: Mapping[str, Any], role: str) -> dict[str, Any]:
    kind, _, inside = str(row[role]).removesuffix(")").partition("(")
    entry = {"kind": kind}
    if kind in WITH_ARRAYS:
        name, *rest = LAST_OF_ARRAYS.split(inside)
        inside = "".join(rest)
        if not DIGEST.fullmatch(name):
            entry["name"] = name
    return entry | _parameters(row, role, inside)


def _rule(row: Mapping[str, Any]) -> dict[str, Any]:
    label = row["lam_rule"] if isinstance(row["lam_rule"], str) else show(row["lam_rule"])
    if not label.startswith(("edge=", "nu=", "scale=")):
        label = f"lam={label}"
    kind = RULES_BY_PARAMETER.get(label.partition("=")[0], "decaying")
    return {"kind": kind} | _parameters(row, "lam_rule", label)


def _parameters(row: Mapping[str, Any], role: str, text: str) -> dict[str, Any]:
    """Sort parameters such as `alpha=2, d=2*n` into numbers and text, by their columns."""
    axes = []
    words = {}
    for part in filter(None, BEFORE_PARAMETER.split(text)):
        name, _, value = part.partition("=")
        prefixed = f"test_{name}" if role == "test_spectrum" else f"{role}_{name}"
        column = prefixed if prefixed in row or role == "test_spectrum" else name
        try:
            float(value)
            axes.append(column)
        except ValueError:
            words[column] = value or "true"
    return {"axes": axes, "text": words}
