"""The error rate is what scikit-learn's predictions give on the same split."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import ridgesim
from ridgesim import Data, Kernel
from ridgesim.sampler.labelled_rows import LabelledRows, RowsBehindStandIns
from ridgesim.sweeps.sweep import Sweep
from tests.helpers import close, same_rows, write_config
from tests.settings.brute_force import weights_of
from tests.settings.test_table_rows import trials

X, DIGIT = (array[:400] for array in load_digits(return_X_y=True))
ONE_HOT = np.eye(10)[DIGIT]
PARITY = np.where(DIGIT % 2, 7.0, 3.0)


def wrong_share(predictions, tested):
    if predictions.ndim == 1:
        return np.mean(np.where(predictions > 5, 7, 3) != PARITY[tested])
    return np.mean(predictions.argmax(axis=1) != DIGIT[tested])


@pytest.mark.parametrize("design", ["rows", "held_out"])
@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("labels", [DIGIT, PARITY], ids=["one-hot", "two values"])
def test_a_linear_probe(labels, standardize, design):
    data = Data(X, labels, standardize, one_hot=labels is DIGIT)
    for row, rows, tested, _ in trials(data, design, [50, 200], [1e-3, 1], error_rate=True):
        model = RidgeClassifier(row.n * row.lam)
        if standardize:
            model = make_pipeline(StandardScaler(), model)
        model.fit(X[rows], labels[rows])
        close(row.error_rate, 1 - model.score(X[tested], labels[tested]))


@pytest.mark.parametrize("lam", [[0, 1e-2], np.geomspace(1e-5, 1, 12)], ids=["few", "a path"])
@pytest.mark.parametrize("bandwidth", [2, 30], ids=["tiny predictions", "wide"])
@pytest.mark.parametrize("y", [ONE_HOT, PARITY], ids=["one-hot", "two values"])
def test_a_kernel_classifier(y, bandwidth, lam):
    data = Data(X, y, kernel="rbf", bandwidth=bandwidth)
    gram = np.exp(-cdist(X, X, "sqeuclidean") / (2 * bandwidth**2))
    for row, rows, tested, _ in trials(data, "held_out", 60, lam, error_rate=True, trials=1):
        model = KernelRidge(row.n * row.lam, kernel="precomputed")
        model.fit(gram[np.ix_(rows, rows)], y[rows])
        close(row.error_rate, wrong_share(model.predict(gram[np.ix_(tested, rows)]), tested))


def test_a_kernel_of_low_rank_without_a_penalty():
    x = X[:, 18:22]
    data = Kernel(x @ x.T, ONE_HOT)
    for row, rows, tested, _ in trials(data, "held_out", 80, 0, error_rate=True):
        coefficients, *_ = np.linalg.lstsq(x[rows], ONE_HOT[rows])
        varies = x[tested].any(axis=1)  # At a row of zeros, all the classes tie.
        expected = wrong_share(x[tested] @ coefficients, tested)
        assert abs(row.error_rate - expected) <= np.mean(~varies) + 1e-12


@pytest.mark.parametrize("lam", [0.1, "loo"])
@pytest.mark.parametrize("is_kernel", [False, True])
def test_sampled_noise_at_each_tau_and_a_tuned_penalty(is_kernel, lam):
    data = Kernel(X @ X.T, ONE_HOT) if is_kernel else Data(X, ONE_HOT)
    keys = {"tau": [0, 0.2, 0.6], "noise": "sampled", "error_rate": True}
    for row, rows, tested, noise in trials(data, "held_out", 40, lam, **keys):
        model = Ridge(row.n * row.lam, fit_intercept=not is_kernel)
        model.fit(X[rows], ONE_HOT[rows] + row.tau * noise)
        close(row.error_rate, wrong_share(model.predict(X[tested]), tested))


def test_gradient_descent():
    estimator = ridgesim.GradientDescent(steps=20, step_size=1e-3)
    keys = {"estimator": estimator, "error_rate": True}
    for row, rows, tested, _ in trials(Data(X, ONE_HOT), "held_out", 90, 0, **keys):
        x = X - X[rows].mean(axis=0)
        mean = ONE_HOT[rows].mean(axis=0)
        fitted = np.zeros((64, 10))
        for _ in range(20):
            fitted += 1e-3 * x[rows].T @ (ONE_HOT[rows] - mean - x[rows] @ fitted) / 90
        close(row.error_rate, wrong_share(x[tested] @ fitted + mean, tested))


@pytest.mark.parametrize("y", [ONE_HOT, PARITY], ids=["one-hot", "two values"])
def test_a_regressor_of_ones_own(y):
    keys = {"estimator": KNeighborsRegressor(1), "error_rate": True}
    for row, rows, tested, _ in trials(Data(X, y), "held_out", 90, 0, **keys):
        predictions = KNeighborsRegressor(1).fit(X[rows], y[rows]).predict(X[tested])
        close(row.error_rate, wrong_share(predictions, tested))


def test_random_features():
    config = {"spectrum": Data(X, ONE_HOT), "signal": "labels", "n": 70, "lam": 0.1, "trials": 1}
    config |= {"random_features": 20, "error_rate": True}
    [job] = Sweep.open(config, None).jobs.values()
    draws, stream = job.engine.draws, job.engine.stream
    rows = draws.inner.choose(stream, 0)
    tested = np.delete(np.arange(len(X)), rows)
    features = X @ weights_of(draws, stream, 0, 70)
    predictions = Ridge(7).fit(features[rows], ONE_HOT[rows]).predict(features[tested])
    close(ridgesim.sweep(config).trials.error_rate, wrong_share(predictions, tested))


@pytest.mark.parametrize("is_kernel", [False, True])
def test_an_ensemble_takes_the_class_of_its_mean_prediction(is_kernel):
    data = Kernel(X @ X.T, ONE_HOT) if is_kernel else Data(X, ONE_HOT)
    config = {"spectrum": data, "signal": "labels", "n": 90, "lam": 1, "trials": 1}
    config |= {"ensemble": {"members": 3, "subsample": 25}, "error_rate": True}
    [job] = Sweep.open(config, None).jobs.values()
    draws, stream = job.engine.draws, job.engine.stream
    rows = draws.inner.choose(stream, 0)
    tested = np.delete(np.arange(len(X)), rows)
    predictions = 0
    for member in draws.solvers(stream, 0)(90).members:
        own = rows[member.rows]
        model = Ridge(25, fit_intercept=not is_kernel).fit(X[own], ONE_HOT[own])
        predictions += model.predict(X[tested]) / 3
    close(ridgesim.sweep(config).trials.error_rate, wrong_share(predictions, tested))


def test_observed_columns():
    keys = {"signal": "labels", "n": 90, "lam": 1, "trials": 2, "error_rate": True}
    found = ridgesim.simulate(Data(X, ONE_HOT), observed=30, **keys)
    assert (found.error_rate > ridgesim.simulate(Data(X, ONE_HOT), **keys).error_rate).all()


def test_it_has_a_mean_and_changes_no_other_value():
    config = {"spectrum": Data(X, ONE_HOT), "signal": "labels", "n": 99, "lam": 1, "trials": 4}
    result = ridgesim.sweep(config | {"error_rate": True})
    close(result.trials.risk, ridgesim.sweep(config).trials.risk)
    [row] = result.table("error_rate").itertuples()
    rates = result.trials.error_rate
    close([row.simulated, row.se], [rates.mean(), rates.sem()])
    close(ridgesim.summarize(result.trials).error_rate_se, rates.sem())


@pytest.mark.validation
def test_shards_and_one_hot_in_a_config(cli):
    np.savez("digits.npz", x=X, digit=DIGIT)
    data = {"kind": "data", "file": "digits.npz", "target": "digit", "one_hot": "digit"}
    write_config({"spectrum": data, "signal": "labels", "n": [30, 90]}, lam=1, error_rate=True)
    for shard in ("0/2", "1/2"):
        cli("run", "study.yaml", "--out", "parts", "--shard", shard)
    cli("merge", "parts")
    found = ridgesim.load("parts").trials
    same_rows(found, ridgesim.sweep("study.yaml", "whole", jobs=1).trials)
    expected = ridgesim.simulate(
        Data(X, DIGIT, one_hot=True), "labels", [30, 90], 1, error_rate=True
    )
    close(found.error_rate, expected.error_rate)


@pytest.mark.parametrize(
    ("target", "keys", "message"),
    [
        (np.arange(400), {}, "400 distinct values in 400 rows: drop error_rate"),
        (DIGIT, {}, "10 distinct values in one column: add one_hot"),
        (X[:, 20:23], {}, "3 columns are not one-hot"),
        (PARITY, {"signal": "fitted"}, "needs signal: labels"),
        (PARITY, {"design": "gaussian"}, "needs design: held_out or rows"),
        (PARITY, {"tau": 0.1}, "give noise: sampled"),
    ],
)
def test_what_has_no_error_rate_is_refused(target, keys, message):
    with pytest.raises(ValueError, match=message):
        ridgesim.simulate(Data(X, target), **{"signal": "labels"} | keys, n=20, error_rate=True)


def test_exact_risk_has_no_test_rows():
    with pytest.raises(ValueError, match="needs real labels and test rows"):
        ridgesim.exact_risk(X, np.ones(64), np.ones(64), error_rate=True)


@pytest.mark.parametrize("one_hot", [False, True])
def test_rounding_does_not_decide_a_tie(one_hot):
    """Least squares on one indicator predicts each group's mean, which is often exactly a half."""
    group, label = np.random.default_rng(0).integers(0, 2, (2, 40))
    for unit in (1, 3, 0.7):
        data = Data(unit * group[:, None], label, one_hot=one_hot)
        for row, rows, tested, _ in trials(data, "held_out", 12, 0, error_rate=True, trials=20):
            votes = np.bincount(group[rows], 2 * label[rows] - 1, minlength=2)
            close(row.error_rate, np.mean((votes[group[tested]] > 0) != label[tested]))


@pytest.mark.parametrize("values", [(-1, 1), (-0.3, 0.3)])
def test_rounding_does_not_decide_a_tie_at_zero(values):
    group, label = np.random.default_rng(0).integers(0, 2, (2, 40))
    for unit in (1, 3, 0.7):
        data = Data(unit * group[:, None], np.take(values, label))
        for row, rows, tested, _ in trials(data, "held_out", 12, 0, error_rate=True, trials=20):
            votes = np.bincount(group[rows], 2 * label[rows] - 1, minlength=2)
            close(row.error_rate, np.mean((votes[group[tested]] > 0) != label[tested]))


def test_a_narrow_kernels_tiny_predictions_keep_their_signs():
    signs = PARITY / 2 - 2.5
    data = Data(X, signs, kernel="rbf", bandwidth=2)
    gram = np.exp(-cdist(X, X, "sqeuclidean") / 8)
    for row, rows, tested, _ in trials(data, "held_out", 60, 0.01, error_rate=True, trials=1):
        model = KernelRidge(0.6, kernel="precomputed").fit(gram[np.ix_(rows, rows)], signs[rows])
        predictions = model.predict(gram[np.ix_(tested, rows)])
        assert np.median(np.abs(predictions)) < 1e-20
        close(row.error_rate, np.mean((predictions > 0) != (signs[tested] > 0)))


def _tall_table():
    """Its last column is 0 except in one row, so the test rows often lack that direction."""
    rng = np.random.default_rng(0)
    x = rng.standard_normal((90, 4)) * [1e3, 1, 1e-3, 0] + [0, 1e4, 0, 0]
    x[0, -1] = 1
    return x, rng.integers(3, size=len(x))


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("design", ["rows", "held_out"])
def test_predictions_through_stand_ins_are_those_at_the_real_rows(design, standardize):
    x, classes = _tall_table()
    y = np.eye(3)[classes]
    config = {"spectrum": Data(x, y, standardize), "signal": "labels", "design": design, "n": 40}
    config |= {"lam": 0.1, "tau": 0.5, "noise": "sampled", "error_rate": True}
    [job] = Sweep.open(config, None).jobs.values()
    draws, stream = job.engine.draws, job.engine.stream
    filters = job.engine.others.filters(np.array([0.1]))

    readings = set()
    for trial in range(12):
        solver = draws.solvers(stream, trial)(40)
        rows = draws.choose(stream, trial)
        model = Ridge(4, solver="svd")
        if standardize:
            model = make_pipeline(StandardScaler(), model)
        model.fit(x[rows], y[rows] + 0.5 * draws.noise(stream, trial).T)
        found = solver.risk_routes(0, 1)[-1].predictions(filters)[:, 0]
        np.testing.assert_allclose(found.T, model.predict(x[solver.test_rows.rows]), atol=1e-9)
        readings.add(type(solver.test_rows))
    assert RowsBehindStandIns in readings
    assert (LabelledRows in readings) == (design == "held_out")


@pytest.mark.parametrize(
    "more",
    [
        {"random_features": 3},
        {"observed": 2},
        {"ensemble": {"members": 3, "subsample": 9}},
        {"estimator": ridgesim.GradientFlow(time=3)},
    ],
    ids=lambda more: next(iter(more)),
)
def test_stand_ins_change_no_models_error_rate(monkeypatch, more):
    x = np.random.default_rng(0).standard_normal((300, 5)) + 2
    data = Data(x, x[:, :3].argmax(axis=1), one_hot=True)

    def error_rates():
        keys = {"n": [10, 60], "lam": [0, 0.1], "trials": 3, "error_rate": True}
        return ridgesim.simulate(data, "labels", **keys | more).error_rate

    through_stand_ins = error_rates()
    monkeypatch.setattr("ridgesim.sampler.labelled_rows.STAND_IN_CONDITION", 0)
    close(through_stand_ins, error_rates())
