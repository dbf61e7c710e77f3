"""What the printed tables add to the axes: a chosen λ or time, and the answers on real labels."""

import io
import re

import numpy as np
import pandas as pd
import pytest

import ridgesim
from ridgesim import Data, GradientFlow, PowerLaw, TopK
from ridgesim.cli.predictions import predictions_text
from ridgesim.cli.real_labels import errors_on_labels
from ridgesim.plots.x_axis import default_x
from ridgesim.tables.axes import GridAxes
from ridgesim.tables.digits import axis_cells, brief
from ridgesim.tables.display import Display
from ridgesim.tables.short import VALUES, short_table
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
    assert ("the λ shown is their median" in repr(result)) == (rule == "gcv")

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


ROUND_OFF = re.compile(r"\d\.\d{11}")
TEXTBOOK = {
    "spectrum": {"kind": "isotropic", "d_over_n": 3},
    "signal": [{"kind": "top_k", "k": 1, "name": "a signal with a long name"}, "random"],
    "design": ["gaussian", {"kind": "rademacher", "name": "a design with a long name"}],
    "n": [10, 20, 50],
    "lambda": [0, "optimal"],
    "tau": 0.5,
    "trials": 2,
}
"""Its best λ is 0.75 at every n, but for round-off. Its table is wide enough to need headings."""


@pytest.mark.parametrize(
    "changes",
    [{}, {"lambda": 0, "estimator": {"kind": "gradient_flow", "time": [1, "optimal"]}}],
)
def test_a_chosen_value_shows_no_round_off_and_heads_no_rows(cli, no_figures, changes):
    config = write_config(TEXTBOOK | changes)
    texts = [cli("run", config, "--out=out"), cli("show", "out"), cli("show", "out", "--latex")]
    result = ridgesim.load("out")
    texts += [predictions_text(result.summary), result._repr_html_()]
    assert re.search(r"name.*:\n", texts[1])
    for text in texts:
        assert not ROUND_OFF.search(text)
        assert not re.search(r"(lam|used) = [1-9.]*\d\.\d", text)


def test_a_choice_that_varies_only_by_round_off_does_not_vary():
    summary = ridgesim.sweep(TEXTBOOK | {"lambda": "optimal", "trials": 0}).summary
    summary["lam"] = 0.75 + 1e-15 * np.arange(len(summary))
    assert "lam" not in short_table(summary, "risk")
    summary.loc[0, "lam"] = 0.7501
    assert "lam" in short_table(summary, "risk")


def test_a_chosen_penalty_does_not_join_the_axis_of_given_ones():
    flow = {"estimator": GradientFlow(5), "lambda": [0.10001, 0.10002]}
    result = ridgesim.sweep(MODEL | {"n": 10, "cases": [{"lambda": "optimal"}, flow]})
    assert result.table().lam_rule.tolist() == ["optimal", "0.10001", "0.10002"]
    assert "lam" not in Display(result.summary, "risk").axes


def test_what_a_formula_gives_shows_no_round_off():
    changes = {"lambda": ["0.1*n/n", "(0.1*n+0.2*n)/n"], "tau": ["0.1*n*3/n", 1], "n": [3, 7, 10]}
    result = ridgesim.sweep(TEXTBOOK | changes | {"trials": 0})
    assert not ROUND_OFF.search(predictions_text(result.summary) + repr(result))
    assert axis_cells(pd.Series([0.3, 0.1 + 0.2, 1 / 3])) == ["0.3", "0.3", "0.3333"]


def test_a_figure_does_not_run_along_what_rules_chose():
    cases = [{"lambda": "optimal"}, {"estimator": GradientFlow("optimal")}]
    config = MODEL | {"n": 10, "tau": [0.2, 0.5, 1], "trials": 0, "cases": cases}
    assert default_x(GridAxes(ridgesim.sweep(config).summary)) == "tau"


NAMED_CASES = [
    {"name": "best ridge", "lambda": "optimal"},
    {"name": "early stopping", "estimator": {"kind": "gradient_flow", "time": [1, 10]}},
]


def test_the_names_of_cases_stand_for_their_kinds_in_print(cli, no_figures):
    model = {"spectrum": {"kind": "power_law", "alpha": 2, "d": 20}, "signal": "random", "n": 10}
    config = write_config(model | {"trials": 2, "cases": NAMED_CASES})
    ending = cli("run", config, "--out=out")
    for printed in (ending, cli("show", "out"), cli("show", "out", "--latex")):
        text, _, _ = printed.partition("simulated is")
        assert text.count("best ridge") == 1
        assert text.count("early stopping") == 2
        assert "gradient" not in text
    assert list(ridgesim.load("out").table())[:3] == ["case", "estimator", "time"]


def test_a_case_without_a_name_keeps_its_kinds():
    summary = ridgesim.sweep(MODEL | {"trials": 0, "cases": [{}, NAMED_CASES[1]]}).summary
    assert list(GridAxes(summary).printed()) == ["case", "estimator", "time", "n"]
