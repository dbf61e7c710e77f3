"""Stacked trials tables: each draw counts once, and runs that the user told apart stay apart."""

import numpy as np
import pandas as pd
import pytest

import ridgesim
from ridgesim import Isotropic, PowerLaw, TopK
from tests.helpers import close


def run(n=20, trials=5, **more):
    return ridgesim.simulate(PowerLaw(2), TopK(3), n, 0.01, trials=trials, **more)


def test_equal_values_from_different_seeds_are_different_trials():
    model = (Isotropic(d=2), TopK(1), 2, 0.1)
    runs = [ridgesim.simulate(*model, design="rademacher", trials=50, seed=s) for s in (1, 2)]
    stacked = pd.concat(runs)
    assert stacked.duplicated(["trial", "risk"]).sum() > 10
    summary = ridgesim.summarize(stacked)
    assert summary.trials.tolist() == [100]
    close(summary.risk_mean, stacked.risk.mean())
    assert summary.seed.isna().all()


@pytest.mark.parametrize(("change", "count"), [(4e-12, 5), (5e-8, 5), (1e-6, 10)])
def test_a_draw_counts_once_whatever_route_solved_it(change, count):
    first = run()
    second = first.assign(risk=first.risk * (1 + change))
    assert ridgesim.summarize(pd.concat([first, second])).trials.tolist() == [count]


def test_one_seed_on_another_grid_gives_other_draws():
    summary = ridgesim.summarize(pd.concat([run(20), run([20, 40]), run(20, trials=7)]))
    assert summary.trials.tolist() == [12, 5]
    assert summary.seed.tolist() == [0, 0]


def test_of_two_repeats_the_one_with_more_quantities_stays():
    richer = run(gcv=True)
    summary = ridgesim.summarize(pd.concat([run(), richer]))
    assert summary.trials.tolist() == [5]
    close(summary.gcv_mean, richer.gcv.mean())


@pytest.mark.parametrize("names", [("old", "new"), (1, 2), (True, False)])
def test_a_column_of_the_users_keeps_runs_apart(names):
    stacked = pd.concat([run([20, 40]).assign(batch=name) for name in names])
    summary = ridgesim.summarize(stacked)
    assert summary.batch.tolist() == [names[0], names[0], names[1], names[1]]
    assert summary.trials.tolist() == [5] * 4
    assert ridgesim.rates(stacked).query("quantity == 'risk'").batch.tolist() == list(names)
    legend = ridgesim.plot(stacked, rows="risk").axes[0].get_legend_handles_labels()[1]
    assert all(any(str(name) in label for label in legend) for name in names)


def test_floats_and_row_numbers_do_not_keep_runs_apart():
    stacked = pd.concat([run(seed=1), run(seed=2)]).reset_index()
    summary = ridgesim.summarize(stacked.assign(log_risk=np.log(stacked.risk), weight=0.5))
    assert summary.trials.tolist() == [10]
    assert summary.weight.tolist() == [0.5]
    assert not {"log_risk", "index"} & set(summary)


def test_the_keys_of_a_concatenation_keep_runs_apart():
    stacked = pd.concat({"a": run(), "b": run()}).reset_index()
    assert ridgesim.summarize(stacked).level_0.tolist() == ["a", "b"]


@pytest.mark.parametrize("seed", [7, 2**62 + 1, 2**100 + 1])
def test_both_tables_have_the_seed_with_all_its_digits(seed):
    config = {"spectrum": PowerLaw(2), "signal": TopK(3), "n": 9, "trials": 2, "seed": seed}
    result = ridgesim.sweep(config)
    for table in (result.trials, result.summary, ridgesim.summarize(result.trials)):
        assert {int(value) for value in table.seed} == {seed}


def test_a_table_without_seeds_repeats_one_that_has_them():
    stacked = pd.concat([run().drop(columns="seed"), run(trials=8)])
    assert ridgesim.summarize(stacked).trials.tolist() == [8]


def test_integer_labels_keep_runs_apart_beside_a_table_without_them():
    stacked = pd.concat([run(seed=1).assign(mine=1), run(seed=2).assign(mine=2), run(seed=3)])
    summary = ridgesim.summarize(stacked)
    assert summary.trials.tolist() == [5, 5, 5]
    assert summary.mine.tolist() == [1, 2, "none"]


def test_a_parameter_that_some_kinds_lack_is_no_label():
    trials = ridgesim.simulate([PowerLaw(2), Isotropic(d=30)], TopK(3), 20, 0.01, trials=2)
    assert ridgesim.summarize(trials).alpha.dtype == float


def test_an_index_that_is_also_a_column_and_seeds_that_are_words():
    first = run().assign(seed="A")
    stacked = pd.concat([first, first, run(seed=1).assign(seed="B")]).set_index("n", drop=False)
    assert ridgesim.summarize(stacked).trials.tolist() == [10]


def test_a_column_of_lists_is_refused_by_name():
    with pytest.raises(ridgesim.InputError, match="'mine' holds lists"):
        ridgesim.summarize(run().assign(mine=[[1]] * 5))
