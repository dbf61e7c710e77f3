"""What the printed tables add to the axes: a chosen λ or time, and the answers on real labels."""

import io

import numpy as np
import pandas as pd
import pytest

import ridgesim
from ridgesim import Data, GradientFlow, PowerLaw, TopK
from ridgesim.cli.real_labels import errors_on_labels
from ridgesim.tables.digits import brief
from ridgesim.tables.display import Display
from ridgesim.tables.short import VALUES
from tests.helpers import close, write_config

MODEL = {"spectrum": PowerLaw(2, d=20), "signal": TopK(3), "n": [10, 30], "trials": 4}


@pytest.mark.parametrize("rule", ["optimal", "gcv"])
def test_a_chosen_penalty_is_in_every_form_of_the_table(cli, no_figures, rule):
    spectrum = {"kind": "power_law", "alpha": 2, "d": 20}
    config = {"spectrum": spectrum, "signal": {"kind": "top_k", "k": 3}, "n": [10, 30]}
    ending = cli("run", write_config(config | {"lambda": rule, "trials": 4}), "--out=out")
    result = ridgesim.load("out")
    lam = result.summary.lam
    assert list(result.table()) == ["n", "lam", *VALUES]
    close(pd.read_csv(io.StringIO(cli("show", "out", "--csv"))).lam, lam, 1e-12)
    for text in (ending, repr(result), cli("show", "out"), cli("show", "out", "--latex")):
        assert all(brief(value) in text for value in lam)
    assert ("its own λ, the median" in repr(result)) == (rule == "gcv")

    with pytest.raises(ridgesim.InputError, match="lam is not a quantity, but a column of the tab"):
        result.table("lambda")
    with pytest.raises(ridgesim.InputError, match="df1 is not a quantity, but a column of summary"):
        result.table("df1")


def test_a_chosen_value_that_does_not_vary_is_printed_but_is_no_axis():
    result = ridgesim.sweep(MODEL | {"n": 10, "lambda": "optimal"})
    assert tuple(result.table()) == VALUES
    assert brief(result.summary.lam[0]) in repr(result)


@pytest.mark.parametrize(
    ("times", "column"), [(["optimal"], "time"), ([2, "optimal"], "time_used")]
)
def test_a_chosen_time_is_in_the_table(times, column):
    result = ridgesim.sweep(MODEL | {"estimator": [GradientFlow(time) for time in times]})
    table = result.table()
    assert list(table)[-5:] == [column, *VALUES]
    close(table[column], result.summary.time)


def on_classes(count):
    features = np.random.default_rng(0).normal(size=(60, 4))
    data = Data(features, features[:, :count].argmax(axis=1), one_hot=True)
    config = {"spectrum": data, "signal": "labels", "n": [10, 20], "lambda": 0.3}
    return ridgesim.sweep(config | {"error_rate": True, "trials": 4}).summary


def test_show_has_the_answers_that_a_run_on_labels_ends_with():
    summary = on_classes(3)
    ending = errors_on_labels(summary)
    shown = Display(summary, "risk")
    assert shown.cells["alpha"].tolist() == ["3", "6"]
    close([cell.split()[0] for cell in shown.cells["wrong %"]], 100 * summary.error_rate_mean, 0.01)
    assert all(cell in ending for cell in shown.cells["wrong %"])
    assert "summed over the 3 outputs:" in ending
    assert "summed over the 3 outputs:" in shown.caption

    rates = Display(summary, "error_rate").text()
    assert "wrong %" in rates
    assert "risk" not in rates
    assert "summed" not in rates


def test_the_verdict_gives_the_gap_of_the_quantity_that_is_shown():
    summary = ridgesim.sweep(MODEL | {"lambda": 0.1}).summary
    shown = Display(summary, "variance")
    assert shown.verdict.startswith("The simulated mean variance is")
    assert "summed" not in shown.caption
