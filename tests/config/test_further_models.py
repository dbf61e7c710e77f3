"""Random signals, observed columns and ensembles, from a config, Python and the command line."""

import numpy as np
import pytest

import ridgesim
from ridgesim import Ar1, Data, InputError, PowerLaw, TopK
from tests.helpers import close, same_rows, write_config
from tests.settings.brute_force import engine_of, linear_map

CONFIG = {
    "spectrum": {"kind": "ar1", "rho": 0.5, "d": 20},
    "signal": "random",
    "n": 12,
    "lambda": 0.1,
    "observed": [4, "d/2"],
    "ensemble": {"members": [2, "inf"], "subsample": "n/2"},
    "trials": 4,
}


def test_a_sweep_goes_through_shards_and_resuming(cli):
    for shard in ("0/2", "1/2"):
        cli("run", write_config(CONFIG), "--out", "out", "--shard", shard)
    cli("merge", "out")
    more = CONFIG | {"observed": [4, 7, "d/2"]}
    assert " 4 of 12 draws" in cli("run", write_config(more), "--out", "out")
    assert " 0 of 12 draws" in cli("run", "out/run.json")

    result = ridgesim.load("out")
    same_rows(result.trials, ridgesim.sweep(more).trials)
    assert len(ridgesim.summarize(result.trials)) == 3
    summary = result.summary
    assert summary.observed.tolist() == [4, 4, 7, 7, 10, 10]
    assert summary.trials.tolist() == [4, 0] * 3
    assert summary[["d", "rho", "subsample"]].drop_duplicates().values.tolist() == [[20, 0.5, 6]]
    assert {"observed", "members"} <= set(result.table().columns)


def test_the_command_line_predicts_what_python_does(cli):
    model = ["--spectrum", "power_law(alpha=2)", "--signal", "top_k(k=9, random=true)", "-n", "30"]
    printed = cli("predict", *model, "--observed", "5", "--ensemble", "members=3, subsample=n/2")
    ensemble = {"members": 3, "subsample": 15}
    table = ridgesim.predict(PowerLaw(2), TopK(9, random=True), 30, observed=5, ensemble=ensemble)
    assert f"{table.risk_theory[0]:.10f}"[:5] in printed


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"observed": 11}, "observed must be at most the 10 columns .*, got 11"),
        ({"observed": 0}, "observed must be"),
        ({"ensemble": {"members": 2, "subsample": 31}}, "at most n = 30, got 31"),
        ({"ensemble": {"subsample": 3}}, "ensemble needs its members"),
        ({"ensemble": {"members": "inf"}}, "members: inf has a theory and no simulation"),
        ({"ensemble": {"members": 2}, "loo": True}, "loo.* does not go with ensemble"),
        ({"ensemble": {"members": 2}, "s_min": True}, "s_min.* does not go with ensemble"),
        ({"observed": 5, "precision": 0.1}, "precision does not go with observed"),
        ({"signal": "random", "spectrum": PowerLaw(2)}, "give a finite d"),
        ({"signal": {"kind": "labels", "random": True}}, "real labels have no coefficients"),
    ],
)
def test_what_has_no_meaning_is_refused_by_name(changes, words):
    with pytest.raises(InputError, match=words):
        ridgesim.simulate(**{"spectrum": PowerLaw(1, d=10), "signal": TopK(2), "n": 30} | changes)


def test_precision_takes_far_fewer_trials_with_random_signs():
    def trials(random):
        signal = TopK(30, random=random)
        return len(ridgesim.simulate(PowerLaw(2), signal, 60, 1e-3, tau=0, precision=0.03))

    assert 3 * trials(True) < trials(False)


def test_draw_gives_one_set_of_signs():
    trial = ridgesim.draw(Ar1(0.5, 25), "random", 9, tau=0)
    close(np.abs(trial.beta), np.full(25, 0.2))
    close(trial.y, trial.X @ trial.beta)
    assert 0 < (trial.beta > 0).sum() < 25
    assert (ridgesim.draw(PowerLaw(2), TopK(20, random=True), 9).beta < 0).any()


def test_an_ensembles_error_rate_is_that_of_its_mean_prediction():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((300, 4))
    y = 1.0 * (x[:, 0] + rng.standard_normal(300) > 0)
    config = {"spectrum": Data(x, y), "signal": "labels", "n": 30, "lam": 0.1, "error_rate": True}
    config["ensemble"] = {"members": 2, "subsample": 8}
    engine = engine_of(config)
    rows = engine.draws.inner.choose(engine.stream, 0)

    subsamples = engine.draws.subsamples(engine.stream, 0, 30)
    to_beta, to_intercept = linear_map(x[rows], 0.1, subsamples=subsamples, intercept=True)
    is_wrong = ((x @ to_beta + to_intercept) @ y[rows] > 0.5) != y
    close(ridgesim.simulate(**config, trials=1).error_rate[0], np.delete(is_wrong, rows).mean())


@pytest.mark.parametrize("signal", ["labels", "fitted"])
def test_observing_only_constant_columns_names_the_count_that_works(signal):
    features = np.random.default_rng(0).normal(size=(60, 4))
    features[:, :2] = 0.1
    table = Data(features, features.sum(axis=1))
    with pytest.raises(InputError, match=r"observed must be at least 3, got 2: .* is constant"):
        ridgesim.predict(table, signal, 20, 0.1, tau=1, observed=2)
    assert ridgesim.predict(table, signal, 20, 0.1, tau=1, observed=3).risk_theory[0] > 0
