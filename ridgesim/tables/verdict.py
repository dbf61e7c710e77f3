"""The sentences that end a run: how far the theory is off, and what the finite-n test found."""

import math

import numpy as np
import pandas as pd

from ridgesim import quantities
from ridgesim.common.columns import CAVEAT, NONE, RULES, SKEWED_BY, of
from ridgesim.common.lines import listed
from ridgesim.common.values import counted, show
from ridgesim.estimators import Estimator
from ridgesim.model.designs import Gaussian
from ridgesim.model.empirical import Rotated
from ridgesim.tables.axes import ROLES, GridAxes, entries_of
from ridgesim.tables.chosen import has_tuned_penalty
from ridgesim.tables.digits import brief_labels
from ridgesim.tables.gaps import measured_gaps
from ridgesim.tables.judging import AGREES, DIFFERS, UNTESTED, Judgement, Obstacle
from ridgesim.tables.keys import curve_columns, distinguishing
from ridgesim.tables.short import has_real_labels
from ridgesim.tables.statistics import ROUNDING, floats
from ridgesim.theory.reliability import LEAST_SLACK

PREFIXES = {
    "lam_rule": "λ = ",
    "tau": "τ = ",
    RULES["tau"]: "τ = ",
    RULES["random_features"]: "p = ",
    RULES["observed"]: "observed = ",
    RULES["members"]: "K = ",
    RULES["subsample"]: "m = ",
}
"""These labels are bare numbers or rules, which need their symbol."""
NAMED = 2
"""The most kinds of model that a sentence names as having no test."""
SMALL_SLACK = 2 * max(LEAST_SLACK.values())
"""Up to this n − df₂, heavy tails come from the smallest singular values."""
LARGEST_IN_FULL = 1e6
"""A gap of more times the theory than this is written with an exponent."""


def verdict(summary: pd.DataFrame, quantity: str = "risk") -> str:
    """Describe a summary in at most three sentences. The first gives the gap in the `quantity`."""
    table = summary[summary["trials"] > 0].reset_index(drop=True)
    if table.empty:
        return "Nothing was simulated, so there is nothing to judge."
    sentences = [_measured_gap(table, quantity), *_finite_n_test(table)]
    return " ".join(f"{sentence[0].upper()}{sentence[1:]}." for sentence in sentences)


def _measured_gap(table: pd.DataFrame, quantity: str) -> str:
    """Say how far a quantity is from its theory: at the median point, and at the worst."""
    gaps, statistic = measured_gaps(table, quantity)
    if gaps.empty:
        return f"there is no gap to report, as the theory gives no finite, positive {quantity} here"

    subject = f"the simulated {statistic} {quantity}"
    left_out = _left_out(table.drop(index=gaps.index), quantity)
    if left_out:
        subject = f"leaving out {left_out}, {subject}"
    errors = table.loc[gaps.index, of(quantity, "ratio_se")]
    worst = gaps.abs().idxmax()
    if abs(gaps[worst]) < ROUNDING:
        return f"{subject} equals the theory, to within rounding"
    largest = _gap(gaps[worst], errors[worst])
    if len(gaps) == 1:
        return f"{subject} is {largest}, at {_place(table, worst)}"

    is_first = ~_is_repeat(table.loc[gaps.index], quantity, statistic)
    median_gap = gaps[is_first].abs().median()
    # A point with no reliable error counts as the least precise. Most must have one to give one.
    median_error = errors[is_first].fillna(math.inf).median()
    typical = f"{_percent(median_gap, median_error if median_error < math.inf else math.nan)} from"
    if median_gap < ROUNDING:
        typical = "equal to"
    return (
        f"{subject} is typically {typical} the theory, "
        f"and at worst {largest}, at {_place(table, worst)}"
    )


def _left_out(points: pd.DataFrame, quantity: str) -> str:
    """Count, among the points that are not in the gap, those with no theory and with no mean."""
    lacks_theory = points[of(quantity, "theory")].isna()
    lacks_mean = ~lacks_theory & ~quantities.every()[quantity].has_moment(1, points)
    counts = {"theory": lacks_theory.sum(), "mean": lacks_mean.sum()}
    return " and ".join(
        f"{counted(count, 'point')} with no {what}" for what, count in counts.items() if count
    )


def _is_repeat(table: pd.DataFrame, quantity: str, statistic: str) -> pd.Series:
    """Mark the points that only repeat an earlier one, and so are no new evidence.

    A case that does not use a parameter is repeated at each of its values.
    """
    same_draws = ["case", "lam_rule", "n", of(quantity, "theory"), of(quantity, statistic)]
    return table[table.columns.intersection(same_draws)].duplicated()


def _gap(gap: float, error: float) -> str:
    """Write a signed gap, such as: 5.2% ± 1.1% above the theory."""
    side = "above" if gap >= 0 else "below"
    words = f"{_percent(abs(gap), error)} {side} the theory"
    return f"{words} (with no reliable error)" if math.isnan(error) else words


def _percent(share: float, error: float = math.nan) -> str:
    """Write a percentage to its error's second digit, or to two digits if it has no error.

    An error or a share that is only rounding counts as none.
    """
    if error < ROUNDING:
        error = math.nan
    if share < ROUNDING:
        share = 0
    scale = 100 * (share if math.isnan(error) else error)
    decimals = 1 - math.floor(math.log10(scale)) if 0 < scale < math.inf else 1
    style = f",.{max(decimals, 0)}f" if share < LARGEST_IN_FULL else ".1e"
    shares = [share] if math.isnan(error) else [share, error]
    return " ± ".join(f"{100 * own:{style}}%" for own in shares)


def _finite_n_test(table: pd.DataFrame) -> list[str]:
    """Count the verdicts, and then give the one detail that matters most."""
    if of("risk", "offset") not in table:
        return ["these tables have no finite-n theory: run their config again for its test"]

    judgement = Judgement(table)
    is_untested = judgement.verdicts == UNTESTED
    fails = is_untested & (judgement.obstacles == Obstacle.KNOWN_FAILURE)
    known_failure = [_known_failure(table[fails], len(table))] if fails.any() else []

    is_uncovered = table[of("risk", "offset")].isna() & (judgement.obstacles >= Obstacle.NO_TEST)
    if is_uncovered.all():
        return [f"there is no finite-n test for {_uncovered_models(table)}", *known_failure]

    counts = _counts(judgement.verdicts) + _repeats(table, judgement.verdicts)
    if DIFFERS in judgement.verdicts:
        return [counts, _worst_failure(table, judgement)]
    if known_failure:
        return [counts, *known_failure]
    if is_untested.any():
        return [counts, _commonest_obstacle(table, judgement)]
    return [counts]


def _counts(verdicts: np.ndarray) -> str:
    """Write how many points have each verdict. The counts add up to the number of points."""
    total = len(verdicts)
    verbs = {
        AGREES: ("agrees with", "agree with"),
        DIFFERS: ("differs from", "differ from"),
        UNTESTED: ("is untested against", "are untested against"),
    }
    clauses: list[str] = []
    for value, (singular, plural) in verbs.items():
        count = int(np.sum(verdicts == value))
        if not count:
            continue
        verb = singular if count == 1 else plural
        if count == total:
            subject = "the point" if total == 1 else f"all {total:,} points"
            return f"{subject} {verb} the theory at finite n"
        if clauses:
            clauses.append(f"{count:,} {verb.rsplit(maxsplit=1)[0]}")
        else:
            clauses.append(f"{count:,} {verb} the theory at finite n")
    return f"of {total:,} points, {listed(clauses)}"


def _repeats(table: pd.DataFrame, verdicts: np.ndarray) -> str:
    """Say how many of the tested points are copies of another. Only cases can give copies."""
    if "case" not in table:
        return ""
    repeats = _is_repeat(table[verdicts != UNTESTED], "risk", "mean").sum()
    if not repeats:
        return ""
    return f" (counting {counted(repeats, 'repeat')} of a tested point)"


def _worst_failure(table: pd.DataFrame, judgement: Judgement) -> str:
    """Describe the test that failed by the most."""
    row, name, of_spread = judgement.worst_failure()
    evidence = judgement.evidence[name]
    if of_spread:
        times = evidence.deviation[row] / evidence.spread_bound[row]
        finding = f"its trials vary {times:,.0f} times as much as predicted"
    else:
        measured = evidence.ratio[row] - 1
        predicted = evidence.offset[row]
        finding = (
            f"its mean is off by {_signed(measured)}, against a predicted {_signed(predicted)}"
        )
    if evidence.has_caveat[row]:
        finding += f", as the theory leaves out {table.at[row, CAVEAT]}"
    return f"the clearest difference is the {name} at {_place(table, row)}: {finding}"


def _signed(share: float) -> str:
    return f"{'+' if share >= 0 else '−'}{_percent(abs(share))}"


def _known_failure(failing: pd.DataFrame, total: int) -> str:
    causes = listed(failing[CAVEAT].unique().tolist())
    where = "here" if len(failing) == total else f"at {counted(len(failing), 'point')}"
    return f"the theory is known to fail {where}, as it leaves out {causes}"


def _commonest_obstacle(table: pd.DataFrame, judgement: Judgement) -> str:
    """Say what kept most of the untested points from a test."""
    obstacles = judgement.obstacles[judgement.obstacles != Obstacle.NONE]
    obstacle = Obstacle(int(np.bincount(obstacles).argmax()))
    chosen = judgement.obstacles == obstacle
    points = table[chosen]
    where = _where(table, points)
    blocked = listed([f"the {name}" for name in judgement.blocked_by(obstacle)] or ["the risk"])

    if obstacle == Obstacle.FEW_TRIALS:
        enough = judgement.trials_to_pass()[chosen].max()
        advice = f"{enough:,.0f} would do"
        for_error = points[of("risk", "trials_needed")].max()
        if enough < for_error < math.inf:
            advice += f", though a standard error needs {for_error:,.0f}"
        words = f"the test of {blocked} needs more trials {where} ({advice})"
        if SKEWED_BY in points and points[SKEWED_BY].notna().any():
            words += f", as it must allow for {points[SKEWED_BY].dropna().iloc[0]}"
        if len(obstacles) > len(points):
            others = counted(len(obstacles) - len(points), "other point")
            words += f"; more trials would not help at {others}"
        return words
    if obstacle == Obstacle.ROUGH_THEORY:
        return f"the finite-n theory is too rough to test {blocked} {where}"
    if obstacle == Obstacle.HEAVY_TAILS:
        cause = _cause_of_heavy_tails(points)
        return (
            f"{cause} make the tails of {blocked} too heavy to test a mean {where}, "
            "so use the median"
        )
    return f"there is no finite-n test for {_uncovered_models(points)}"


def _cause_of_heavy_tails(points: pd.DataFrame) -> str:
    """Name the draws that dominate the mean. A filter has no df₂, and no other cause."""
    has_large_slack = floats(points, "n") - floats(points, "df2") > SMALL_SLACK
    causes = np.where(has_large_slack, "a few extreme draws", "draws with a tiny singular value")
    named = pd.Series(causes, points.index)
    if SKEWED_BY in points:
        named = named.mask(points[SKEWED_BY].notna(), points[SKEWED_BY])
    return listed(named.unique().tolist())


def _where(table: pd.DataFrame, points: pd.DataFrame) -> str:
    """Say which of the table's points these are. One is named if their n does not tell."""
    if len(table) == 1:
        return "here"
    sizes = points["n"]
    by_size = f"at {counted(len(points), 'point')} with {_sizes(sizes)}"
    if table["n"].between(sizes.min(), sizes.max()).sum() == len(points):
        return by_size
    first = _place(table, points.index[0])
    return f"at {first}" if len(points) == 1 else f"at {len(points):,} points, such as {first}"


def _uncovered_models(table: pd.DataFrame) -> str:
    """Name what puts these points outside the finite-n theory.

    Each later cause replaces an earlier one. The design is named only if nothing else explains it.
    """
    causes = "the design " + table["design"]
    causes = causes.mask(_is_matrix(table, "spectrum"), causes + " on " + table["spectrum"])
    # A Gaussian design lacks its offset only where rounding has spoiled it.
    is_spoiled = (table["design"] == Gaussian.kind) & (floats(table, "d") == floats(table, "n"))
    causes = causes.mask(is_spoiled, "so small a λ at d = n")
    causes = causes.mask(table[of("risk", "theory")] == 0, "a risk of 0")
    if "estimator" in table:
        causes = pd.Series(map(_with_estimator, causes, table["estimator"]), table.index)
    is_matrix = _is_matrix(table, "test_spectrum")
    causes = causes.mask(is_matrix, "a test_spectrum that is a whole matrix")
    causes = causes.mask(has_real_labels(table), "real labels")
    causes = causes.mask(has_tuned_penalty(table), "a λ that each trial chooses")
    causes = causes.mask(table["lam"] < 0, "a negative λ")
    for count, words in (("random_features", "random features"), ("members", "an ensemble")):
        if RULES[count] in table:
            causes = causes.mask(table[RULES[count]] != NONE, words)
    causes = causes.mask(table[of("risk", "theory")].isna(), "an estimator with no theory")

    names = causes.unique().tolist()
    if len(names) > NAMED:
        names = [*names[:NAMED], f"{len(names) - NAMED:,} more"]
    return listed(names, "or")


def _is_matrix(table: pd.DataFrame, role: str) -> np.ndarray:
    """Mark the rows whose spectrum or test_spectrum has eigenvectors of its own."""
    matrices = Rotated.kinds()
    return np.array([entry.get("kind") in matrices for entry in entries_of(table, role)])


def _with_estimator(cause: str, label: str) -> str:
    """Name the estimator in place of the `cause` if its filter is not smooth."""
    name, _, _ = label.partition("(")
    kind = Estimator.kinds().get(name)
    if kind is None:  # It is a user's class that has not been imported, so either may be the cause.
        return f"{cause} with {label}"
    return f"{name}, whose filter is not smooth" if kind.declares_jumps() else cause


def _place(table: pd.DataFrame, row: int) -> str:
    """Name a point by the labels that tell it from the table's others, and by its n."""
    grid = GridAxes(table)
    labels = []
    keys = sorted(curve_columns(table), key=lambda name: name == "case")
    if "estimator" in keys:  # As in the printed tables, it tells points apart before λ does.
        keys.remove("estimator")
        keys.insert(keys.index("lam_rule"), "estimator")
    for key in distinguishing(table, keys):
        texts = table[key].map(
            lambda value: show(value) if isinstance(value, float) else str(value)
        )
        if key in ROLES and _goes_by_another_name(grid, key, row):
            texts = grid.called(key).map(str)
        label = brief_labels(texts)[texts[row]]
        if label == NONE and key not in PREFIXES:
            label = f"no {key}"
        labels.append(f"{PREFIXES.get(key, '')}{label}")
    return ", ".join([*labels, f"n = {table.at[row, 'n']:,.0f}"])


def _goes_by_another_name(grid: GridAxes, role: str, row: int) -> bool:
    """Say whether printed tables call a row's kind by a name or a number, and not by its kind."""
    called = grid.settings.at[row, role]
    is_numbered = " " in called  # Such as "eigenvalues 2". No kind has a space in it.
    return is_numbered or called in grid.names[role]


def _sizes(n: pd.Series) -> str:
    if n.min() == n.max():
        return f"n = {n.min():,.0f}"
    return f"n from {n.min():,.0f} to {n.max():,.0f}"
