"""All that can tell two rows of a summary apart, and which of it runs along the x axis."""

import re

import pandas as pd

from ridgesim.common.columns import EQUIVALENT, FIXED, NONE, RULES
from ridgesim.common.values import show
from ridgesim.model import Design, Spectrum
from ridgesim.model.kind import Kind
from ridgesim.tables.axes import GridAxes
from ridgesim.tables.keys import added_labels

RULE = ("nu", "scale", "decay", "edge")
"""The parameters of the rules for λ."""
ALONG_LAMBDA = ("lam_star", "df1", "df2")
ALONG_EQUIVALENT = ("lam_rule", "time", "steps")
ROLES = {
    "spectrum": "spectrum_",
    "signal": "signal_",
    "estimator": "estimator_",
    "test_spectrum": "test_",
    "design": "design_",
}
"""The labels that hold parameters, and what the columns of those may start with."""
PLAIN_NUMBER = r"[-+.e\d]+"


def _parameters(summary: pd.DataFrame) -> list[str]:
    """They stand before n, unless stacking tables has moved some to the end."""
    placed = GridAxes(summary).role_of.keys() - {"lam"} | {"d", "alpha", "d_over_n"}
    known = {name for kind in Kind.kinds().values() for name in kind.model_fields} - set(FIXED)
    known |= {"random_features", *(f"test_{name}" for name in known)}
    numeric = summary.select_dtypes("number")
    return [name for name in numeric if name in placed or name in known]


def of_design(columns: pd.Index) -> list[str]:
    fields = {name for cls in Design.kinds().values() for name in cls.model_fields}
    return [name for name in columns if name in fields or name.partition("_")[0] == "design"]


def _listed() -> list[str]:
    """The kinds of spectrum that go by a name, and have no numeric parameters."""
    return [name for name, kind in Spectrum.kinds().items() if kind.arrays]


def _family(summary: pd.DataFrame, role: str) -> pd.Series:
    """Each label without the numbers that have columns of their own. A name stays whole."""
    names, found = _parameters(summary), {}
    for _, row in summary.drop_duplicates(role).iterrows():
        kind, _, inside = row[role].partition("(")
        if role.endswith("spectrum") and kind in _listed():
            found[row[role]] = row[role]
            continue
        written = {f"{name.removeprefix(ROLES[role])}={show(float(row[name]))}" for name in names}
        rest = ", ".join(part for part in inside[:-1].split(", ") if part not in written)
        found[row[role]] = f"{kind}({rest})" if rest else kind
    return summary[role].map(found)


def _given(summary: pd.DataFrame, name: str, families: dict[str, pd.Series]) -> pd.Series:
    """A parameter, where it was given as a number. A formula, or `optimal`, stays in its label."""
    own = summary[name]
    for role, family in families.items():
        if (role == "test_spectrum") == name.startswith("test_"):
            pattern = rf"[( ]{re.escape(name.removeprefix(ROLES[role]))}="
            pattern += r"|[( ]d_over_n=" * (name in ("d", "test_d"))
            own = own.mask(
                family.isin([text for text in family.unique() if re.search(pattern, text)])
            )
    if name == "d":  # A listed spectrum's d is not an axis: there is nothing between two of them.
        own = own.mask(summary["spectrum_kind"].isin(_listed()))
    ratio = f"{name}_over_n"
    return own.where(summary[ratio].isna()) if ratio in summary else own


def settings(summary: pd.DataFrame) -> pd.DataFrame:
    """In the order in which a legend should mention them."""
    found = families = {role: _family(summary, role) for role in ROLES if role in summary}
    found = found | {
        name: _given(summary, name, families) for name in _parameters(summary) if name not in RULE
    }
    found |= {
        name: summary[name] for name in ("lam_rule", "tau", "n", "noise", "case") if name in summary
    }
    found |= {name: summary[name].astype(str) for name in added_labels(summary)}
    for name, rule in RULES.items():
        if rule in summary and name in found:
            plain = summary[rule].str.fullmatch(f"{PLAIN_NUMBER}|{NONE}")
            found |= {name: found[name].where(plain), rule: summary[rule].mask(plain)}
    # Designs mostly give the same curve, so they are the last to get a colour.
    last = [*of_design(pd.Index(found)), "noise", "case"]
    return pd.DataFrame(found)[sorted(found, key=last.__contains__)]


def _longest_axis(summary: pd.DataFrame) -> str:
    counts = {"n": 0, "lam": summary["lam_rule"].nunique()}
    numeric = settings(summary).select_dtypes("number")
    counts |= numeric.dropna(axis="columns").nunique().to_dict()  # It must place every row.
    if EQUIVALENT in summary and settings(summary)["estimator"].nunique() > 1:
        counts[EQUIVALENT] = summary[EQUIVALENT].nunique()
    return max(counts, key=counts.__getitem__)


def default_x(summary: pd.DataFrame) -> str:
    return "n" if summary["n"].nunique() > 1 else _longest_axis(summary)


def swept_axis(summary: pd.DataFrame, x: str) -> str:
    """The axis of the grid that varies along a curve. It is x, unless x is one of its results."""
    if x == "d" and summary["d_over_n"].notna().any():
        return "d_over_n" if summary["d_over_n"].nunique() > 1 else "n"
    if x in ("n", "lam", EQUIVALENT, *RULE):
        return x
    if x in ("tau", *_parameters(summary)):
        return x if settings(summary)[x].notna().any() or summary["n"].nunique() == 1 else "n"
    return "lam" if x in ALONG_LAMBDA and _longest_axis(summary) == "lam" else "n"


def across(summary: pd.DataFrame, axis: str) -> pd.DataFrame:
    """The settings that stay the same along that axis."""
    found = settings(summary)
    if axis == "lam" or axis in RULE:
        others = [name for name in RULE if name in summary and axis != "lam"]
        found = found.drop(columns="lam_rule").join(summary[others])
    if summary["n"].nunique() == 1:  # A formula for the axis then only places its point.
        found = found.drop(columns=RULES.get(axis, []), errors="ignore")
        for role in (role for role in ROLES if role in found and axis in found):
            given = rf"(?<=[( ]){re.escape(axis.removeprefix(ROLES[role]))}=.*?(, |(?=\)$))"
            found[role] = (
                found[role].str.replace(given, "", regex=True).str.replace(r"\(\)$", "", regex=True)
            )
    if axis == EQUIVALENT:  # Ridge runs along λ, and the others along their time at each λ.
        rules = found["lam_rule"].mask(found["estimator"] == "ridge")
        kept = {"lam_rule": rules} if rules.nunique() > 1 else {}
        found = found.drop(columns=list(ALONG_EQUIVALENT), errors="ignore").assign(**kept)
    return found.drop(columns=axis, errors="ignore")
