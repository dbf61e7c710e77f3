"""What the printed tables say on real labels: the error rate's error, and the headings."""

import numpy as np
import pandas as pd
import pytest

import ridgesim
from ridgesim import Data, Kernel
from ridgesim.cli.real_labels import errors_on_labels
from ridgesim.tables.display import Display
from ridgesim.tables.on_labels import error_rate_cells, penalty_cells

X = np.random.default_rng(0).normal(size=(60, 4))
CLASSES = X[:, :3].argmax(axis=1)
CONFIG = {"signal": "labels", "n": 20, "lambda": 0.3, "trials": 4}


def summary_of(rates, for_risk=2):
    rates = pd.Series(rates)
    row = {"lam": 1.0, "trials": len(rates), "risk_trials_needed": for_risk}
    return pd.DataFrame([row | {"error_rate_mean": rates.mean(), "error_rate_se": rates.sem()}])


@pytest.mark.parametrize(
    ("rates", "for_risk", "cell", "advice"),
    [
        ([0.0] * 20, 2, "0.00", None),
        ([0.1] * 30, 2, "10.00", None),
        ([1.0] * 200, 2, "100.00", None),
        ([0.0] * 19 + [1], 2, "5.00", "About 5"),
        ([1.0] * 19 + [0], 2, "95.00", "About 5"),
        ([0.1, 0.2] * 10, 100, "15.00", "About 100 trials"),
        ([0.1, 0.2] * 10, np.inf, "15.00", "About 100 trials"),
        ([0.1, 0.2] * 50, np.inf, "15.00 ± 0.50", None),
        ([0.1, 0.2] * 10, 2, "15.00 ± 1.15", None),
        ([0.1, 0.1002] * 50, 2, "10.010 ± 0.001", None),
    ],
)
def test_an_error_rate_has_an_error_only_from_enough_trials(rates, for_risk, cell, advice):
    cells, notes = error_rate_cells(summary_of(rates, for_risk))
    text = " ".join(notes)
    assert cells["wrong %"].tolist() == [cell]
    assert ("left out" in text) == ("±" not in cell)
    assert advice in text if advice else "About" not in text


def test_every_table_withholds_the_errors_and_says_how_many_trials_would_do():
    changes = {"spectrum": Data(X, CLASSES, one_hot=True), "lambda": "loo", "error_rate": True}
    result = ridgesim.sweep(CONFIG | changes)
    assert result.table("error_rate").se.isna().all()
    for text in (errors_on_labels(result.summary), Display(result.summary, "risk").text()):
        table, _, notes = text.partition("the mean over")
        assert "±" not in table
        assert notes.count("About 100 trials would give one.") == 2


@pytest.mark.parametrize(
    ("spectrum", "error_rate", "model"),
    [
        (Data(X, X[:, 0]), False, "Ridge"),
        (Data(X, X[:, 0], standardize=True), False, "Ridge after StandardScaler"),
        (Data(X, CLASSES, one_hot=True), True, "RidgeClassifier"),
        (Data(X, CLASSES, one_hot=True, kernel="rbf"), True, "KernelRidge"),
        (Kernel(X @ X.T, X[:, 0]), False, "KernelRidge"),
    ],
)
def test_the_note_on_alpha_names_the_model_that_takes_it(spectrum, error_rate, model):
    summary = ridgesim.sweep(CONFIG | {"spectrum": spectrum, "error_rate": error_rate}).summary
    _, [note] = penalty_cells(summary)
    assert note.endswith(f"scikit-learn's {model}.")


@pytest.mark.parametrize(("design", "name"), [("held_out", "test"), ("rows", "squared")])
def test_latex_says_which_error_its_columns_hold(design, name):
    summary = ridgesim.sweep(CONFIG | {"spectrum": Data(X, X[:, 0]), "design": design}).summary
    assert f"predicted {name} error & measured {name} error" in Display(summary, "risk").latex()
    assert "error" not in Display(summary, "variance").latex()


@pytest.mark.parametrize(
    ("changes", "note"),
    [
        ({"random_features": 3}, "With random features"),
        ({"observed": 2}, "With observed"),
        ({"ensemble": {"members": 2, "subsample": 10}}, "n is its subsample"),
        ({"lambda": -1e-3}, "no negative alpha"),
    ],
)
def test_the_note_on_alpha_says_where_the_plain_model_is_another_fit(changes, note):
    def notes(config):
        summary = ridgesim.sweep(config | {"spectrum": Data(X, X[:, 0])}).summary
        return " ".join(penalty_cells(summary)[1])

    assert note in notes(CONFIG | changes)
    assert note not in notes(CONFIG)
