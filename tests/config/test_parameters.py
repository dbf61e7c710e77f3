"""A point is the same whether its numbers came from a parameter or were typed."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ridgesim
from ridgesim import InputError, Isotropic, PowerLaw, SpectrumFormula, TopK, predict, simulate
from ridgesim.config.case import AXIS_FIELDS
from ridgesim.config.study import AXIS_READERS
from ridgesim.model.formulas import Expression
from ridgesim.tables.axes import GridAxes
from tests.helpers import close, same_rows, write_config

SPIKED = {"kind": "formula", "sigma": "1 + 0.1*d*(i <= 1)", "d": "gamma*n"}
BASE = {"spectrum": PowerLaw(1, d=30), "signal": TopK(2), "n": [8, 12], "lam": 0.1}
VALUES = ["n", "d", "lam", "tau", "risk_theory", "variance", "bias", "risk"]


def power_law(alpha=1, **size):
    return {"kind": "power_law", "alpha": alpha} | (size or {"d": 30})


def formula(sigma, d=30):
    return {"kind": "formula", "sigma": sigma, "d": d}


def levels(values, counts):
    return {"kind": "eigenvalues", "values": values, "multiplicities": counts}


@pytest.mark.parametrize(
    ("key", "with_names", "typed"),
    [
        ("spectrum", power_law("a"), power_law(2)),
        ("spectrum", PowerLaw("a - 1", d="10.2*a"), power_law(1, d=20)),
        ("spectrum", power_law(d="a*n"), power_law(d="2*n")),
        ("spectrum", power_law(d_over_n="a"), power_law(d_over_n=2)),
        ("spectrum", power_law("30*a/d"), power_law(2)),
        ("spectrum", formula("i^-a"), formula("i^-2")),
        ("spectrum", formula("1 + d*(i <= a)"), formula("1 + 30*(i <= 2)")),
        ("spectrum", levels(["a", 1], [1, "10*a"]), levels([2, 1], [1, 20])),
        ("spectrum", levels(["d", 1], ["a", "n"]), levels(["2 + n", 1], [2, "n"])),
        ("signal", {"kind": "top_k", "k": "d/a"}, TopK(15)),
        ("signal", {"kind": "formula", "beta": "i^-a"}, {"kind": "formula", "beta": "i^-2"}),
        ("signal", {"kind": "coefficients", "values": [1, "-a"]}, [1, -2]),
        ("design", {"kind": "student_t", "dof": "3 + a"}, {"kind": "student_t", "dof": 5}),
        ("estimator", {"kind": "gradient_flow", "time": "a"}, ridgesim.GradientFlow(time=2)),
        ("test_spectrum", power_law("a", d="d"), power_law(2)),
        ("n", ["d/a", "3.1*a", 9], [15, 6, 9]),
        ("lam", ["a", "a/n", {"nu": "a"}, "d"], [2, "2/n", {"nu": 2}, 30]),
        ("tau", ["a", "sqrt(d/n)"], [2, "sqrt(30/n)"]),
        ("random_features", ["10*a", "d/a"], [20, 15]),
    ],
)
def test_a_point_gets_the_draws_of_its_typed_numbers(key, with_names, typed):
    found = simulate(**BASE | {key: with_names}, trials=2, parameters={"a": [3, 2]})
    expected = simulate(**BASE | {key: typed}, trials=2)
    close(found[found.a == 2][VALUES], expected[VALUES])


def test_every_axis_is_bound():
    assert set(AXIS_READERS) <= set(AXIS_FIELDS)


def test_the_papers_functions_know_d():
    signal = {"kind": "top_k", "k": "d/2"}
    found = ridgesim.resolvent_equivalent(formula("1 + d/i", d="2*n"), 5, 1, signal=signal)
    typed = ridgesim.resolvent_equivalent(formula("1 + 10/i", d=10), 5, 1, signal=TopK(5))
    assert found == typed


def test_d_follows_each_spectrum_and_each_n():
    spectra = [Isotropic(d_over_n=1.26), PowerLaw(1, d=7), levels([3, 2], [1, 2])]
    table = predict(spectra, TopK(1), [10, 20], lam="d/n", tau="d")
    assert table.tau.tolist() == table.d.tolist() == [13, 25, 7, 7, 3, 3]
    close(table.lam, table.d / table.n)
    assert table.lam_rule.unique().tolist() == ["d/n"]


def test_a_negative_value_is_raised_to_a_power_as_a_whole():
    bound = Expression("a^2 + 2^a + a ** 3 - a + 1e1 + ab").bound({"a": -2, "ab": 5, "e1": 7})
    assert bound.evaluate() == 4 + 0.25 - 8 + 2 + 10 + 5


def test_kobaks_best_penalty_turns_negative_under_one_label():
    spectrum = SpectrumFormula(SPIKED["sigma"], d=SPIKED["d"])
    gammas = [0.5, 1000 / 64]
    table = predict(spectrum, TopK(1, power=10), 64, "optimal_signed", parameters={"gamma": gammas})
    assert table.gamma.tolist() == gammas
    assert table.d.tolist() == [32, 1000]
    assert table.spectrum.nunique() == 1
    assert table.lam[0] > 0
    close(64 * table.lam[1], -150, tolerance=0.02)
    assert list(GridAxes(table).shown()) == ["gamma"]


def test_draw_takes_parameters():
    found = ridgesim.draw(SPIKED, TopK(1), "5*gamma", tau="1/gamma", parameters={"gamma": 2})
    expected = ridgesim.draw(formula("1 + 0.1*20*(i <= 1)", d=20), TopK(1), 10, tau=0.5)
    np.testing.assert_array_equal(found.X, expected.X)
    np.testing.assert_array_equal(found.y, expected.y)
    with pytest.raises(InputError, match="draw takes one"):
        ridgesim.draw(SPIKED, TopK(1), 10, parameters={"gamma": [1, 2]})


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"parameters": {"n": 1}}, "n is already that of the sample size"),
        ({"parameters": {"d": 1}}, "d is already"),
        ({"parameters": {"e": 1}}, "e is already that of a number"),
        ({"parameters": {"log": 1}}, "a function"),
        ({"parameters": {"tau": 1}}, "a column"),
        ({"parameters": {"risk_mean": 1}}, "a column"),
        ({"parameters": {"optimal": 1}}, "a rule"),
        ({"parameters": {"k": 1}, "tau": "k"}, "a parameter of top_k"),
        ({"parameters": {"rho": 1}, "tau": "rho", "diagnostics": True}, "the diagnostics"),
        ({"parameters": {"my a": 1}}, "cannot be the name"),
        ({"parameters": [1, 2]}, "give each name its values"),
        ({"parameters": {"a": "2*n"}, "tau": "a"}, "parameters.a cannot depend on n"),
        ({"parameters": {"a": 1, "b": 2}, "tau": "a"}, "no formula uses the parameter b"),
        ({"parameters": {"gamma": 1}, "tau": "2*gama"}, "unknown name 'gama'; did you mean 'gam"),
        ({"parameters": {"gamma": 1}, "lam": "gama"}, "did you mean 'gamma'"),
        ({"spectrum": PowerLaw("a")}, "unknown name 'a'"),
        ({"spectrum": levels(["2*a", 1], [1, 2])}, "unknown name 'a'"),
        ({"n": "10*m"}, "unknown name 'm'"),
        ({"n": "2*n"}, "n cannot depend on n"),
        ({"spectrum": PowerLaw(2), "tau": "1/d"}, "has d = inf"),
        ({"spectrum": power_law(d="2*d")}, "d is circular"),
        ({"spectrum": levels([2, 1], [1, "d - 1"])}, "d is circular"),
        ({"spectrum": power_law(d_over_n=2), "n": "d/2"}, "d is circular"),
        ({"parameters": {"a": [1, -1]}, "tau": "a"}, r"but a is -1 \(at a=-1\)"),
        ({"parameters": {"a": [1, 40]}, "signal": TopK("a")}, r"at most d = 30.*\(at a=40\)"),
        ({"parameters": {"a": [1, -1]}, "lam": "a", "precision": 0.1}, "does not go with"),
    ],
)
def test_a_bad_name_is_refused(changes, message):
    with pytest.raises(InputError, match=message):
        ridgesim.sweep(BASE | changes)


COLLINEAR = ridgesim.Data(np.random.default_rng(0).standard_normal((20, 3))[:, [0, 0, 1, 2]])


def equicorrelated(rho, **size):
    return {"kind": "equicorrelated", "rho": rho} | (size or {"d": 6})


@pytest.mark.parametrize(
    ("spectrum", "ranks"),
    [
        (equicorrelated(0.5), [6, 6]),
        (equicorrelated("1/d", d_over_n=0.5), [4, 6]),
        (COLLINEAR, [3, 3]),
        (ridgesim.Covariance(np.ones((6, 6))), [1, 1]),
        (levels([2, 0, 1], [1, 5, 2]), [3, 3]),
        (levels(["d", 0, 1], [1, 5, 2]), [3, 3]),
        (levels([2, 0, 1], [1, 5, "n"]), [9, 13]),
    ],
)
def test_d_in_a_formula_is_the_column_d(spectrum, ranks):
    table = predict(spectrum, TopK(1), [8, 12], lam=1, tau="d")
    assert table.tau.tolist() == table.d.tolist() == ranks


@pytest.mark.parametrize(
    ("spectrum", "message"),
    [
        (equicorrelated(1), "6 or 1"),
        (equicorrelated([0.5, -0.2]), "6 or 5"),
        (equicorrelated("-1/(d - 1)"), "6 or 5"),
        (equicorrelated("n/12"), "6 or 1"),
        (equicorrelated(1, d_over_n=2), "16 or 1"),
        (levels([1, "12 - n"], [1, 2]), "3 or 1"),
    ],
)
def test_a_d_that_is_not_the_rank_is_refused(spectrum, message):
    with pytest.raises(InputError, match=f"uses d, which could be {message}"):
        predict(spectrum, TopK(1), [8, 12], lam=1, tau="d")


def test_the_papers_functions_refuse_such_a_d_too():
    with pytest.raises(InputError, match="6 or 1"):
        ridgesim.resolvent_equivalent(equicorrelated(1), 5, 1, signal=TopK("d"))
    with pytest.raises(InputError, match="6 or 5"):
        ridgesim.resolvent_equivalent(equicorrelated("-1/(d - 1)"), 5, 1)


@pytest.mark.parametrize("spectrum", [COLLINEAR, levels([2, 0, 1], [1, 1, 2])])
@pytest.mark.parametrize("observed", ["d", "d/2"])
def test_observed_may_use_d_only_if_that_counts_the_columns(spectrum, observed):
    with pytest.raises(InputError, match=f"observed is {observed}, but d .* 3, .* 4 columns"):
        predict(spectrum, TopK(1), 8, observed=observed)
    assert predict(spectrum, TopK(1), 8, observed=4, tau="d").tau.tolist() == [3]
    assert predict(equicorrelated(0.5), TopK(1), 8, observed="d").observed.tolist() == [6]


def test_a_name_that_only_other_configs_have_is_free(cli):
    model = ["--spectrum", "isotropic(d=p*n)", "--signal", "top_k(k=1)", "-n", "10"]
    options = [*model, "--tau", "rho", "--parameters", "p=[2,3], rho=0.5"]
    table = pd.read_csv(io.StringIO(cli("predict", *options, "--csv")))
    assert table[["p", "d", "rho", "tau"]].to_numpy().tolist() == [
        [2, 20, 0.5, 0.5],
        [3, 30, 0.5, 0.5],
    ]
    assert "diagnostics" not in cli("predict", *options)


def test_no_table_pools_points_that_differ_in_a_parameter():
    """The labels are the same at every value, and so at a = 2 and 3 are the draws and the bias."""
    keys = BASE | {"tau": "1/a", "trials": 3}
    trials = simulate(**keys, parameters={"a": [2, 3, 1 / 7]})
    through_csv = pd.read_csv(io.StringIO(trials.to_csv(index=False)))
    stacked = pd.concat([trials, through_csv, simulate(**keys, parameters={"a": 3})])
    for table in (trials, through_csv, stacked, trials.drop(columns="given")):
        summary = ridgesim.summarize(table)
        assert summary.trials.tolist() == [3] * 6
        close(summary.a, np.repeat([2, 3, 1 / 7], 2))
        slopes = ridgesim.rates(table).query("quantity == 'risk'")
        assert slopes.a.tolist() == [2, 3, 1 / 7]
        assert slopes.theory_slope.nunique() == 3


def test_cases_have_their_own_parameters():
    cases = [{"tau": "a"}, {}, {"parameters": {"b": [4, 5]}, "n": ["b", "2*b"]}]
    result = ridgesim.sweep(
        BASE | {"n": 8, "trials": 2, "parameters": {"a": [1, 2]}, "cases": cases}
    )
    summary = result.summary
    assert summary.a.fillna(0).tolist() == [1, 2, 1, 2, 0, 0, 0, 0]
    assert summary.n.tolist() == [8, 8, 8, 8, 4, 8, 5, 10]
    assert GridAxes(summary).settings.n.tolist() == [8, 8, 8, 8, "b", "2*b", "b", "2*b"]
    assert len(result.table().drop_duplicates()) == len(ridgesim.summarize(result.trials)) == 8


@pytest.mark.usefixtures("no_figures")
def test_saved_work_survives_a_new_value_and_runs_from_its_record(cli):
    config = {
        "spectrum": SPIKED,
        "signal": {"kind": "top_k", "k": 1},
        "n": "8 + gamma",
        "trials": 4,
    }
    for shard in ("0/2", "1/2"):
        path = write_config(config, parameters={"gamma": [2, 4]})
        cli("run", path, "--out", "out", "--shard", shard)
    cli("merge", "out")

    config["parameters"] = {"gamma": [3, 2, 4]}
    assert " 4 of 12 draws" in cli("run", write_config(config), "--out", "out")
    assert " 0 of 12 draws" in cli("run", "out/run.json")
    same_rows(ridgesim.load("out").trials, ridgesim.sweep(config).trials)
    assert "gamma" in cli("show", "out")
    [case] = json.loads(Path("out/run.json").read_text())["config"]["cases"]
    assert case["n"] == ["8 + gamma"]


def rbf(bandwidth):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(60, 4))
    return ridgesim.Data(features, features.sum(axis=1), kernel="rbf", bandwidth=bandwidth)


def test_a_bandwidth_in_d_is_told_the_number_of_features():
    message = r"is its rank and not the number of features: in sqrt\(d\), write that number, 4,"
    with pytest.raises(InputError, match=message):
        predict(rbf("sqrt(d)"), "labels", 20, 0.1)
    with pytest.raises(InputError, match=message):
        ridgesim.effective_dimension(rbf("sqrt(d)"), 20)
    assert predict(rbf("sqrt(4)"), "labels", 20, 0.1).bandwidth.tolist() == [2]


def test_d_follows_a_rank_that_changes_with_n():
    table = predict(rbf("n^2"), "labels", [2, 40], lam="1/d")
    assert table.d[1] < table.d[0]
    close(table.lam, 1 / table.d)


def test_d_follows_the_inputs_of_a_sphere():
    spectrum = ridgesim.SphereKernel(activation="t", inputs="n/2")
    table = predict(spectrum, TopK(1), [20, 40], lam="1/d")
    assert table.d[1] > table.d[0]
    close(table.lam, 1 / table.d)


def test_n_in_d_is_refused_where_the_rank_depends_on_n():
    with pytest.raises(InputError, match="d is circular, as n is d/2"):
        predict(rbf("n^2"), "labels", "d/2", 0.1)
