"""Which of a table's columns are the grid's axes, and what its kinds are called."""

import io

import numpy as np
import pandas as pd
import pytest

import ridgesim
from ridgesim import Coefficients, Eigenvalues, Isotropic, PowerLaw, Source, TopK, predict, simulate
from ridgesim.tables.axes import GridAxes
from tests.helpers import ROOT, SMALL, same_rows

FORMS = {
    "as made": lambda table: table,
    "reversed": lambda table: table[table.columns[::-1]],
    "csv": lambda table: pd.read_csv(io.StringIO(table.to_csv())),
    "labels only": lambda table: table.drop(columns="given"),
}
UNNAMED = [Eigenvalues(np.arange(1, 31) ** -power) for power in (1.0, 2.0)]
FLOW = {"kind": "gradient_flow", "time": [1, 10]}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"n": [5, 10], "lam": [0, 0.1]}, {"lam": [0, 0.1], "n": [5, 10]}),
        ({"spectrum": Isotropic(d_over_n=2), "n": [5, 10]}, {"n": [5, 10]}),
        ({"spectrum": {"kind": "isotropic", "d_over_n": [2, 3]}}, {"d_over_n": [2, 3]}),
        ({"spectrum": {"kind": "isotropic", "d": ["max(n, 7)", 30]}}, {"d": ["max(n, 7)", 30]}),
        ({"lam": [0, "optimal", {"nu": 1}]}, {"lam_rule": ["0", "optimal", "nu=1"]}),
        ({"lam": "optimal", "tau": [1, "1/n"], "n": [5, 9]}, {"tau": [1, "1/n"], "n": [5, 9]}),
        ({"random_features": ["2*n", "3*n"]}, {"random_features": ["2*n", "3*n"]}),
        ({"spectrum": UNNAMED}, {"spectrum": ["eigenvalues 1", "eigenvalues 2"]}),
        ({"signal": [Coefficients([1, 2], norm=size) for size in (1, 2)]}, {"norm": [1, 2]}),
        ({"estimator": FLOW}, {"time": [1, 10]}),
        ({"test_spectrum": [PowerLaw(2), PowerLaw(3)]}, {"test_alpha": [2, 3]}),
    ],
)
def test_the_axes_are_what_the_config_varied(form, changes, expected):
    table = predict(**{"spectrum": PowerLaw(2), "signal": TopK(2), "n": 5} | changes)
    shown = GridAxes(FORMS[form](table)).shown()
    assert {name: shown[name].unique().tolist() for name in shown} == expected


@pytest.mark.parametrize("release", ["format1", "format2"])
def test_a_stored_table_stacks_with_a_new_one(release):
    old = pd.read_parquet(ROOT / "tests/store" / release / "trials.parquet")
    new = simulate(PowerLaw(2), Source(2), 10, trials=2)
    assert GridAxes(old).varying() == ["lam", "design", "n"]
    assert GridAxes(pd.concat([old, new])).varying() == ["r", "lam", "design", "n"]


def test_a_name_is_followed_by_the_parameters_that_vary():
    spectra = [{"kind": "power_law", "alpha": [2, 3], "d": 50, "name": "a, b=(1)"}, PowerLaw(4)]
    table = FORMS["csv"](predict(spectra, TopK(2), 5))
    called = GridAxes(table).called("spectrum")
    assert called.tolist() == ["a, b=(1), alpha=2", "a, b=(1), alpha=3", "power_law"]
    assert list(GridAxes(table[:2]).shown()) == ["spectrum", "alpha"]


def test_a_name_changes_no_draw_and_no_label():
    kinds = {
        "spectrum": {"kind": "power_law", "alpha": 2, "d": "3*n"},
        "signal": {"kind": "top_k", "k": 3},
        "design": {"kind": "uniform"},
        "estimator": FLOW,
        "lambda": {"nu": 1},
    }
    named = {key: kind | {"name": f"my {key}"} for key, kind in kinds.items()}
    config = SMALL | {"n": 10, "trials": 2}
    found = ridgesim.sweep(config | named).trials
    expected = ridgesim.sweep(config | kinds).trials
    same_rows(found.drop(columns="given"), expected.drop(columns="given"))
    assert GridAxes(found).settings["design"].unique().tolist() == ["my design"]
    assert PowerLaw(2, name="mine").identity == PowerLaw(2).identity


def test_a_stored_config_keeps_names_and_invents_none(no_figures):
    config = SMALL | {"spectrum": UNNAMED[0], "signal": TopK(2, name="two"), "trials": 0}
    ridgesim.sweep(config, "out")
    settings = GridAxes(ridgesim.sweep("out/run.json").summary).settings
    assert settings.loc[0, ["spectrum", "signal"]].tolist() == ["eigenvalues", "two"]
