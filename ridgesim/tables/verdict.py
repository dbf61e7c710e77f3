"""Whether a simulation agrees with the theory at finite n, in one sentence."""

from collections.abc import Iterator
from statistics import NormalDist

import numpy as np
import pandas as pd

from ridgesim import quantities
from ridgesim.columns import NONE, RULES, of
from ridgesim.estimators.ridge import Ridge
from ridgesim.model.penalties import Tuned
from ridgesim.model.targets import Labels
from ridgesim.tables.keys import curve_keys
from ridgesim.values import counted

FALSE_ALARM = 0.01
"""The most chance that a whole run is called wrong when it is right, however many its points."""
NAMED = 3
"""How many points the sentence names, of those that disagree and for each reason not to judge."""


def limit(tests: int) -> float:
    """The |z| that fails, by Bonferroni's rule, which holds although the tests share draws."""
    return -NormalDist().inv_cdf(FALSE_ALARM / (2 * tests))


def verdict(summary: pd.DataFrame) -> str:
    table = summary[summary["trials"] > 0]
    if table.empty:
        return "Nothing was simulated, so there is nothing to judge."
    if of("risk", "z") not in table:
        return "These tables have no finite-n theory: run their config again for a verdict."
    tests = _tests(table)
    judged, clauses = tests[tests["z"].notna()], []
    if len(judged):
        clauses.append(_agreement(judged, complete=len(judged) == len(tests)))
    clauses += _not_judged(tests[tests["z"].isna()])
    sentence = "; ".join(clauses) or "the theory is 0 at every point, so there is no ratio to judge"
    return f"{sentence[0].upper()}{sentence[1:]}."


def _tests(table: pd.DataFrame) -> pd.DataFrame:
    """A row for each point and quantity whose theory is not 0, with the worst first."""
    keys, novelty = curve_keys(table), _novelty(table)
    parts = []
    for name in (quantity.name for quantity in quantities.standard()):
        own = {of(name, what): what for what in ("theory", "z", "offset", "trials_needed", "ratio")}
        columns = dict.fromkeys([*keys, "n", "trials", *own])
        parts.append(
            table[list(columns)].rename(columns=own).assign(quantity=name, novelty=novelty)
        )
    tests = pd.concat(parts).rename_axis("point").reset_index().query("theory > 0")
    tests.attrs["keys"] = keys
    return tests.sort_values("z", key=np.abs, ascending=False, kind="stable")


def _novelty(table: pd.DataFrame) -> pd.Series:
    """What would put each row outside the finite-n theory."""
    found = table["design"].mask(table["signal"] == Labels.kind, "real labels")
    found = found.mask(table["lam_rule"].isin(Tuned.kinds()), "a λ that each trial chooses")
    found = found.mask(table["lam"] < 0, "a negative λ")
    for column, usual, words in (
        ("test_spectrum", NONE, "a shift"),
        (RULES["random_features"], NONE, "random features"),
        ("estimator", Ridge.kind, "an estimator other than ridge"),
    ):
        if column in table:
            found = found.mask(table[column] != usual, words)
    return found


def _agreement(judged: pd.DataFrame, complete: bool) -> str:
    points, bound = judged["point"].nunique(), limit(len(judged))
    allowed = f"the limit for {counted(len(judged), 'test')} is {bound:.1f}"
    failed = judged[judged["z"].abs() > bound].drop_duplicates("point")
    if failed.empty:
        scope = "" if complete else " that could be judged"
        subject = (
            f"all {points:,} points{scope} agree" if points > 1 else f"the point{scope} agrees"
        )
        largest = f"the largest |z| is {judged['z'].abs().max():.1f}"
        return f"{subject} with the theory at finite n ({largest}, and {allowed})"
    subject = (
        f"{len(failed):,} of {counted(points, 'point')} do{'es' * (len(failed) == 1)} not agree"
    )
    worst = [
        f"the {test['quantity']} at {_place(test, judged)} (z = {test['z']:+.1f})"
        for _, test in failed.head(NAMED).iterrows()
    ]
    return f"{subject} with the theory at finite n ({allowed}): {_listed(worst, len(failed))}"


def _not_judged(tests: pd.DataFrame) -> Iterator[str]:
    hopeless = np.isinf(tests["trials_needed"])
    uncovered = tests["offset"].isna() & ~hopeless
    too_few = ~uncovered & ~hopeless
    designs = tests.loc[uncovered, "novelty"].unique().tolist() or [""]
    novelties = _listed(designs[:NAMED], len(designs))
    needed = tests.loc[too_few, "trials_needed"].max()
    for chosen, reason in (
        (
            uncovered,
            f"as no offset is known for {novelties}{_range(tests[uncovered])}",
        ),
        (hopeless, "as the tails there are too heavy for a mean (use the median)"),
        (too_few, f"without more trials ({needed:,.0f} would do)"),
    ):
        if chosen.any():
            yield f"{_subject(tests[chosen])} could not be judged, {reason}"


def _range(tests: pd.DataFrame) -> str:
    """Without a z, how far the theory is off is still worth saying."""
    if (ratios := tests.loc[tests["quantity"] == "risk", "ratio"].dropna()).empty:
        return ""
    ends = dict.fromkeys(f"{ratio:#.3g}" for ratio in ratios.agg(["min", "max"]))
    return f" (the mean risk there is {' to '.join(ends)} times the theory)"


def _subject(tests: pd.DataFrame) -> str:
    """Such as: the bias at 4 points with n from 10 to 20."""
    names = [q.name for q in quantities.standard() if (tests["quantity"] == q.name).any()]
    points, (low, high) = tests["point"].nunique(), tests["n"].agg(["min", "max"])
    sizes = f"n = {low:,.0f}" if low == high else f"n from {low:,.0f} to {high:,.0f}"
    where = f"{points:,} points with {sizes}" if points > 1 else _place(tests.iloc[0], tests)
    return f"the {_listed(names, len(names))} at {where}"


def _place(test: pd.Series, tests: pd.DataFrame) -> str:
    prefixes = {
        "lam_rule": "λ = ",
        "tau": "τ = ",
        RULES["tau"]: "τ = ",
        RULES["random_features"]: "p = ",
    }
    labels = [f"{prefixes.get(key, '')}{test[key]}" for key in tests.attrs["keys"]]
    return ", ".join([*labels, f"n = {test['n']:,.0f}"])


def _listed(first: list[str], total: int) -> str:
    *others, last = [*first, *[f"{total - len(first):,} more"] * (total > len(first))]
    return f"{', '.join(others)} and {last}" if others else last
