"""The verdict where an offset is predicted but no spread: other estimators, and a shift."""

import numpy as np
import pytest

import ridgesim
from ridgesim import GradientDescent, GradientFlow, IteratedRidge, PowerLaw, TopK
from ridgesim.tables.judging import AGREES, DIFFERS, UNTESTED, Judgement
from tests.helpers import close

MODEL = {"spectrum": PowerLaw(1.5), "signal": TopK(5), "n": 40, "lam": 0.01}
FLOW = MODEL | {"estimator": GradientFlow(30), "test_spectrum": PowerLaw(1.2)}
NAMES = ("variance", "bias", "risk")


def test_z_uses_the_samples_standard_error():
    result = ridgesim.sweep(FLOW | {"trials": 60}, jobs=1)
    [row] = result.summary.iloc
    assert row.verdict == AGREES
    assert "agrees" in result.verdict
    for name in NAMES:
        assert np.isnan(row[f"{name}_spread"])
        distance = row[f"{name}_ratio"] - 1 - row[f"{name}_offset"]
        error = np.linalg.norm([row[f"{name}_ratio_se"], row[f"{name}_allowance"], row.tail_error])
        close(row[f"{name}_z"], distance / error, 1e-6)
    parts = row.variance_offset * row.variance_theory + row.bias_offset * row.bias_theory
    close(row.risk_offset, parts / row.risk_theory)


def test_few_trials_or_an_outlier_leave_a_point_untested():
    for trials in (1, 5):
        result = ridgesim.sweep(FLOW | {"trials": trials}, jobs=1)
        assert result.summary.verdict[0] == UNTESTED
        assert "needs more trials" in result.verdict
    table = ridgesim.sweep(FLOW | {"trials": 60}, jobs=1).trials.copy()
    table.loc[0, "variance"] *= 100
    assert ridgesim.summarize(table).verdict[0] == UNTESTED


@pytest.mark.parametrize(
    "more",
    [
        {"lam": -1e-4},
        {"lam": "oracle"},
        {"random_features": 20},
        {"design": {"kind": "multivariate_t", "dof": 9}},
        {"estimator": ridgesim.Pcr(0.01)},
    ],
)
def test_there_is_no_offset_where_none_is_known(more):
    result = ridgesim.sweep(FLOW | more | {"trials": 2}, jobs=1)
    assert result.summary[[f"{name}_offset" for name in NAMES]].isna().all(axis=None)
    assert "no finite-n test" in result.verdict


def random_model(rng):
    n = int(rng.integers(30, 70))
    d = int(n * rng.choice([0.3, 0.6, 2, 4]))
    alpha = rng.uniform(0.3, 2.5)
    scale = min(n, d) ** -alpha * 10 ** rng.uniform(0, 1.5)
    estimators = ["ridge", GradientFlow(1 / scale), IteratedRidge(3)]
    estimators.append(GradientDescent(0.2, int(5 / scale) + 1))
    return {
        "spectrum": PowerLaw(alpha, d=d),
        "signal": TopK(int(rng.choice([1, 5, d]))),
        "design": str(rng.choice(["gaussian", "rademacher", "sphere", "laplace"])),
        "n": n,
        "lam": [scale, scale / 30],
        "tau": 10 ** rng.uniform(-1.5, 0),
        "estimator": estimators,
        "test_spectrum": [PowerLaw(alpha), PowerLaw(rng.uniform(0, 4))],
    }


def runs_of(table, summary, size):
    """Yield the summary of each run of `size` trials. `table` maps a name to (points, trials)."""
    for start in range(0, table["risk"].shape[1], size):
        run = summary.assign(trials=size)
        for name, values in table.items():
            ratios = values[:, start : start + size] / summary[[f"{name}_theory"]].to_numpy()
            run[f"{name}_ratio"] = ratios.mean(axis=1)
            run[f"{name}_rms_error"] = np.sqrt(np.square(ratios - 1).mean(axis=1))
        yield run


@pytest.mark.validation
def test_false_alarms_and_power_on_a_broad_random_grid():
    rng = np.random.default_rng(0)
    total = 1000
    cases = [random_model(rng) for _ in range(10)]
    result = ridgesim.sweep({"cases": cases, "trials": total}, jobs=1)
    is_covered = result.summary.get("caveat", result.summary.n * np.nan).isna().to_numpy()
    summary = result.summary[is_covered].reset_index(drop=True)
    keys = ["spectrum", "test_spectrum", "estimator", "lam"]
    groups = result.trials.groupby(keys)
    table = {
        name: np.array([groups.get_group(tuple(key))[name] for key in summary[keys].to_numpy()])
        for name in NAMES
    }

    for size in (10, 20, 100, total):
        runs = list(runs_of(table, summary, size))
        verdicts = np.array([Judgement(run).verdicts for run in runs])
        alarms = (verdicts == DIFFERS).any(axis=1).sum()
        print(f"{size} trials: {alarms} of {len(runs)} runs alarm, of {len(summary)} points")
        print(f"  {np.mean(verdicts == AGREES):.0%} of points agree")
        assert alarms <= len(runs) / 100

        # The theory of one quantity is made wrong at every point at once.
        caught = {}
        for factor in (1 / 1.5, 1.5):
            for name in NAMES:
                wrong = summary.copy()
                wrong[f"{name}_theory"] *= factor
                found = np.array([Judgement(run).verdicts for run in runs_of(table, wrong, size)])
                caught[name, round(factor, 2)] = np.mean(found[verdicts == AGREES] == DIFFERS)
        print("  caught:", {key: f"{share:.0%}" for key, share in caught.items()})
        if size >= 100:
            assert np.mean(list(caught.values())) > 0.8
