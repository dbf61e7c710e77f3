"""A regressor or a function is an axis like any other: labelled, saved, resumed and refused."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import ElasticNet, Lasso, LassoCV, Ridge, SGDRegressor
from sklearn.model_selection import KFold
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

import ridgesim
from ridgesim import Data, InputError, Isotropic, Labels, OwnEstimator, TopK
from ridgesim.runner import backends
from tests.helpers import parts, same_rows

MODEL = {"spectrum": Isotropic(d=12), "signal": TopK(3), "n": [12, 20], "trials": 3}
RNG = np.random.default_rng(0)
TABLE = Data(RNG.standard_normal((40, 3)), RNG.standard_normal(40))


def simulate(estimator, **changes):
    return ridgesim.simulate(**MODEL | changes, estimator=estimator)


def shrunk(X, y, alpha=1.0):
    return np.linalg.solve(X.T @ X + alpha * np.eye(X.shape[1]), X.T @ y)


def shrinking(alpha):
    def fit(X, y):
        return shrunk(X, y, alpha)

    return fit


class Scaled:
    """A regressor that owes nothing to scikit-learn."""

    def __init__(self, scale=1):
        self.scale = scale

    def fit(self, X, y):
        self.coef_ = self.scale * shrunk(X, y)


class SparseFit(ridgesim.Regressor):
    alpha: float

    def build(self):
        return Lasso(self.alpha)


@pytest.mark.parametrize(
    ("estimators", "labels"),
    [
        ([Lasso(0.1), Lasso(), Ridge()], ["Lasso(alpha=0.1)", "Lasso()", "Ridge()"]),
        ([Lasso(np.float64(0.5), positive=True)], ["Lasso(alpha=0.5, positive=True)"]),
        ([shrunk, partial(shrunk, alpha=2)], ["shrunk", "shrunk(alpha=2)"]),
        ([shrinking(1), shrinking(2)], ["fit(alpha=1.0)", "fit(alpha=2.0)"]),
        ([OwnEstimator(lambda X, y: X[0], name="first"), Scaled(2)], ["first", "Scaled(scale=2)"]),
        ([LassoCV(cv=KFold(2), alphas=[1, 2])], ["LassoCV(alphas=[1, 2], cv=KFold(n_splits=2))"]),
        ([SGDRegressor(learning_rate="optimal")], ["SGDRegressor(learning_rate='optimal')"]),
        (
            [{"kind": "sparse_fit", "alpha": [1, "1/n"]}],
            ["sparse_fit(alpha=1)", "sparse_fit(alpha=1/n)"],
        ),
    ],
)
def test_labels(estimators, labels):
    table = ridgesim.predict(Isotropic(d=5), TopK(1), 9, estimator=estimators)
    assert table.estimator.tolist() == labels
    assert table[["risk_theory", "bias_theory", "lam_star", "risk_spread"]].isna().all(axis=None)


def test_only_the_parameters_that_were_set_are_columns():
    estimators = [ElasticNet(), ElasticNet(l1_ratio=0.9), ElasticNet(positive=True)]
    table = ridgesim.predict(Isotropic(d=5), TopK(1), 9, estimator=estimators)
    assert table.estimator_alpha.tolist() == [1, 1, 1]
    assert table.l1_ratio.tolist() == [0.5, 0.9, 0.5]
    assert "max_iter" not in table


def test_it_is_summarised_shown_and_plotted_beside_ridge(cli, png_only):
    estimators = ["ridge", *(Lasso(alpha) for alpha in (0.01, 0.1, 1.0))]
    result = ridgesim.sweep(MODEL | {"estimator": estimators}, "out")
    summary = result.summary
    own = summary[summary.estimator != "ridge"]
    assert set(summary.noise) == {"sampled"}
    assert own.estimator_alpha.tolist() == [0.01, 0.1, 1.0] * 2
    assert own.risk_se.gt(0).all()  # Even at n = d, where ridge has none.
    assert own[["bias_mean", "variance_mean", "risk_theory", "risk_ratio"]].isna().all(axis=None)
    assert set(own.verdict) == {"untested"}
    pd.testing.assert_series_equal(ridgesim.summarize(result.trials).risk_se, summary.risk_se)

    assert result.table().simulated.notna().all()
    assert "Lasso" in cli("show", "out")
    cli("plot", "out")
    [axes] = ridgesim.load("out").plot(x="estimator_alpha", rows="risk").axes[:1]
    assert any(list(line.get_xdata()) == [0.01, 0.1, 1.0] for line in axes.lines)
    assert "Python object" in cli("merge", "out", status=2)


def test_a_sweep_of_it_alone_is_written_and_printed(cli, png_only):
    ridgesim.sweep(MODEL | {"estimator": shrunk, "lambda": "optimal"}, "out")
    result = ridgesim.load("out")
    assert result.table().simulated.notna().all()
    assert len(result.plot().axes) == 1  # There is no bias or variance to draw.
    cli("show", "out")


def test_lambda_does_not_reach_it_and_each_tau_is_a_fit():
    trials = simulate(["ridge", Lasso(0.1)], lam=[0.1, "optimal", "loo"], tau=[0, 1, 2], n=20)
    own = trials[trials.estimator != "ridge"]
    assert own.groupby(["tau", "trial"]).risk.nunique().eq(1).all()
    assert own.lam.dropna().tolist() == [0.1] * 9
    for tau in (0, 1, 2):
        alone = simulate(Lasso(0.1), tau=tau, n=20)
        np.testing.assert_allclose(own.risk[own.tau == tau][:3], alone.risk)

    noiseless = own[own.tau == 0]
    assert noiseless.bias.equals(noiseless.risk) and noiseless.variance.eq(0).all()
    assert own[own.tau > 0][["bias", "variance"]].isna().all(axis=None)


def defined(source):
    names = {"np": np, "__name__": "mine"}
    exec(source, names)
    return names["mine"]


FUNCTION = "SCALE = 2\ndef mine(X, y):\n    b = X.T @ y\n    return np.clip(b, 0, a_max=1) / SCALE"
CLASS = "class Mine:\n    def fit(self, X, y):\n        self.coef_ = X.T @ y / 9\nmine = Mine()"


@pytest.mark.parametrize(
    ("first", "second", "is_new"),
    [
        (Lasso(0.1), Lasso(0.1).fit(np.eye(3), np.ones(3)), False),
        (Lasso(0.1), Lasso(0.1, fit_intercept=False), True),
        (shrinking(1), shrinking(1), False),
        (shrinking(1), shrinking(2), True),
        (Scaled(1), Scaled(2), True),
        (
            defined(FUNCTION),
            defined("# Moved.\n\n" + FUNCTION.replace(" b ", " c ").replace("(b", "(c")),
            False,
        ),
        (defined(FUNCTION), defined(FUNCTION.replace("y):", "y):\n    'Documented.'")), False),
        (defined(FUNCTION), defined(FUNCTION.replace("= 2", "= 3")), True),
        (defined(FUNCTION), defined(FUNCTION.replace("/", "*")), True),
        (defined(CLASS), defined(CLASS), False),
        (defined(CLASS), defined(CLASS.replace("9", "8")), True),
    ],
)
def test_only_its_code_and_parameters_give_new_rows(first, second, is_new, no_figures):
    ridgesim.sweep(MODEL | {"estimator": first}, "out", jobs=1)
    saved = set(parts("out"))
    found = ridgesim.sweep(MODEL | {"estimator": second}, "out", jobs=1).trials
    assert (set(parts("out")) != saved) == is_new
    same_rows(found, simulate(second))


def test_what_a_function_refers_to_is_part_of_it():
    def using(model):
        return OwnEstimator(lambda X, y: model.fit(X, y).coef_).identity

    assert using(Lasso(1)) == using(Lasso(1).fit(np.eye(2), [1, 2])) != using(Lasso(2))
    assert using(Lasso(1)) != using(Ridge(1))


def test_a_function_that_logs_its_calls_is_resumed(no_figures):
    calls = []

    def logged(X, y):
        calls.append(len(X))
        return shrunk(X, y)

    for _ in range(2):
        ridgesim.sweep(MODEL | {"estimator": logged, "lambda": [0, 1]}, "out", jobs=1)
    assert calls == [12, 20] * 3


def jittered(X, y):
    X[:] = 0  # Nothing else may see this.
    return np.random.standard_normal(X.shape[1])  # noqa: NPY002


@pytest.mark.parametrize("state", [None, 3, np.random.RandomState(3)])
def test_trials_repeat_and_nothing_of_the_users_is_changed(state):
    regressor = SGDRegressor(random_state=state, max_iter=5, tol=None, warm_start=True)
    before = np.random.get_state()[1].copy()  # noqa: NPY002
    together = simulate([jittered, regressor], trials=4)
    assert not hasattr(regressor, "coef_") and regressor.random_state is state
    np.testing.assert_array_equal(np.random.get_state()[1], before)  # noqa: NPY002

    for estimator in (jittered, regressor):
        alone = simulate(estimator)
        assert alone.risk.nunique() >= 3
        assert len(alone.merge(together, on=["estimator", "n", "trial", "risk"])) == len(alone)


@pytest.mark.validation
def test_workers_give_the_same_rows(monkeypatch):
    estimators = ["ridge", shrinking(2), jittered, SGDRegressor(max_iter=5, tol=None)]
    here = simulate(estimators)

    def in_two_workers(tasks, allocation):
        return backends._in_workers(tasks, replace(allocation, workers=2))

    monkeypatch.setattr(backends, "locally", in_two_workers)
    same_rows(simulate(estimators), here)


def test_its_parameters_and_the_model_may_follow_a_parameter_of_ones_own():
    estimators = [Lasso(0.2), {"kind": "sparse_fit", "alpha": "a"}]
    table = simulate(estimators, parameters={"a": [0.2, 1]}, tau="a", n=20)
    at_first = table[table.a == 0.2]
    np.testing.assert_allclose(at_first.risk[:3], at_first.risk[3:])
    assert table.estimator_alpha.tolist() == [0.2] * 9 + [1] * 3


def test_a_pipeline_on_real_labels_repeats():
    forest = make_pipeline(StandardScaler(), RandomForestRegressor(2))
    first, second = (simulate(forest, spectrum=TABLE, signal=Labels()) for _ in range(2))
    same_rows(first, second)
    assert set(first.randomforestregressor__n_estimators) == {2}


@pytest.mark.parametrize(
    ("estimator", "changes", "message"),
    [
        (Lasso, {}, "Lasso is a class"),
        (lambda X: X, {}, "function of X and y"),
        ([lambda X, y: X[0], lambda X, y: X[1]], {}, "give each a name"),
        (RandomForestRegressor(2), {}, r"RandomForestRegressor\(n_estimators=2\) has no coef_"),
        (SVR(), {}, "no coef_"),
        (SVR(), {"spectrum": TABLE, "signal": Labels(), "squared_norm": True}, "squared_norm"),
        (Lasso(), {"spectrum": ridgesim.PowerLaw(2)}, r"Lasso\(\) is fitted on every.*finite d"),
        (Lasso(), {"noise": "averaged"}, r"Lasso\(\).*noise: sampled"),
        (Lasso(), {"gcv": True}, r"gcv.*Lasso\(\)"),
        (Lasso(), {"loo": True}, r"loo.*Lasso\(\)"),
        (Lasso(), {"s_min": True}, r"s_min.*Lasso\(\)"),
        (Lasso(), {"engine": "matrix_free"}, r"matrix_free.*Lasso\(\)"),
        (Lasso(), {"precision": 0.1, "trials": None}, r"precision.*Lasso\(\)"),
        (
            Lasso(),
            {"spectrum": ridgesim.Kernel(np.eye(30), np.arange(30)), "signal": Labels()},
            r"Lasso\(\) cannot be used.*columns",
        ),
        (
            Lasso(),
            {"spectrum": ridgesim.Eigenvalues([3, 2, 1, 0]), "test_spectrum": Isotropic(d=4)},
            "where Σ is zero",
        ),
    ],
)
def test_refusals(estimator, changes, message):
    with pytest.raises(InputError, match=message):
        simulate(estimator, **changes)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda X, y: y[:5], r"shape \(5,\), and not \(12,\)"),
        (np.linalg.lstsq, "got tuple"),
        (lambda X, y: None, "got NoneType"),
        (lambda X, y: X[0] * np.nan, "NaN or infinite"),
        (lambda X, y: {}["mine"], "KeyError: 'mine'"),
    ],
)
def test_a_faulty_function_stops_the_run(function, message):
    with pytest.raises(ridgesim.RunError, match=message):
        simulate(function)


class Constant(ridgesim.Regressor):
    """Every coefficient is `level`. It is doubled if `doubled`, and then cut off at any `cap`."""

    level: float
    doubled: bool = True
    cap: float | None = 0.5

    def build(self):
        level = self.level * (2 if self.doubled else 1)
        return lambda X, y: np.full(X.shape[1], min(level, self.cap or np.inf))


@pytest.mark.parametrize("level", [1, "20/n", "d/12"])
def test_a_parameter_that_is_turned_off_does_not_go_back_to_its_default(level, cli, png_only):
    estimator = {"kind": "constant", "level": level, "doubled": [True, False], "cap": None}
    result = ridgesim.sweep(MODEL | {"n": 20, "estimator": estimator}, "out")
    assert result.summary.risk_mean.tolist() == [3 + 9 * 4, 9]  # β is 3 ones and 9 zeros.
    assert result.summary.estimator[1] == f"constant(level={level}, doubled=False, cap=None)"

    cli("merge", "out")  # It reads the stored config, and must find these same rows.
    same_rows(ridgesim.load("out").trials, result.trials)
    cli("show", "out")


CLASSES = Data(TABLE.features, np.array(["a", "b", "c", "a"] * 10))
ON_CLASSES = {"spectrum": CLASSES, "signal": Labels(), "n": 20}


@pytest.mark.parametrize("design", ["held_out", "gaussian"])
@pytest.mark.parametrize(
    "regressor", [SVR(), LassoCV(), make_pipeline(StandardScaler(), SGDRegressor())]
)
def test_a_regressor_of_one_output_is_refused_on_classes_before_any_trial(regressor, design):
    with pytest.raises(InputError, match="only one target column, but this target has 3"):
        simulate(regressor, **ON_CLASSES, design=design)


@pytest.mark.parametrize(
    "function", [lambda X, y: (X.T * y).mean(axis=1), lambda X, y: np.ones(X.shape[1])]
)
def test_a_function_of_one_output_is_told_so_at_its_first_trial(function):
    with pytest.raises(ridgesim.RunError, match="only one target column, but this target has 3"):
        simulate(function, **ON_CLASSES)


def test_another_failure_on_classes_is_not_put_down_to_the_outputs():
    with pytest.raises(ridgesim.RunError, match="'alpha' parameter") as caught:
        simulate(Lasso(-1), **ON_CLASSES)
    assert "one target column" not in str(caught.value)


def test_the_remedy_for_a_regressor_of_one_output_works():
    together = simulate(Ridge(), **ON_CLASSES)
    in_turn = simulate(MultiOutputRegressor(Ridge()), **ON_CLASSES)
    np.testing.assert_allclose(in_turn.risk, together.risk)


class Capped(Scaled):
    """Linear, but for the one training row at which it would predict the most."""

    def fit(self, X, y):
        super().fit(X, y)
        self.cap_ = np.sort(X @ self.coef_)[-2]

    def predict(self, X):
        return np.minimum(X @ self.coef_, self.cap_)


def test_coefficients_must_give_the_prediction_at_every_training_row():
    with pytest.raises(ridgesim.RunError, match="no coef_ that gives its predictions"):
        simulate(Capped(), n=200)


@pytest.mark.parametrize(
    ("design", "remedy"),
    [("true_features", "Use a built-in estimator"), ("gaussian", "use a spectrum of finite d")],
)
def test_a_regressor_on_the_sphere_is_told_a_remedy_that_exists(design, remedy):
    spectrum = {"kind": "sphere_kernel", "activation": "relu", "inputs": 5}
    signal = {"kind": "degrees", "powers": [0, 1]}
    with pytest.raises(ridgesim.InputError, match=remedy):
        ridgesim.simulate(spectrum, signal, 10, design=design, estimator=Lasso())


def test_a_negative_lambda_that_it_never_sees_does_not_take_away_its_mean():
    config = {"spectrum": ridgesim.Isotropic(d=20), "signal": ridgesim.TopK(3), "n": 60}
    result = ridgesim.sweep(config | {"lambda": [-0.01, 0], "estimator": ["ridge", Lasso(0.1)]})
    summary = result.summary
    takes_median = (summary.estimator == "ridge") & (summary.lam < 0)
    expected = summary.risk_median.where(takes_median, summary.risk_mean)
    assert result.table().simulated.tolist() == expected.tolist()
