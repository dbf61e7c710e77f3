"""A kernel of features is scikit-learn's, and no more than one of them is ever held."""

import pickle
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist, pdist
from sklearn.kernel_ridge import KernelRidge
from sklearn.preprocessing import StandardScaler

import ridgesim
from ridgesim import Data, Kernel
from ridgesim.sweeps.sweep import Sweep
from tests.helpers import close, same_rows, write_config
from tests.settings.test_table_rows import mean_square, trials

rng = np.random.default_rng(0)
X = rng.standard_normal((80, 5)) * [1, 2, 0.5, 1, 0] + 1e4
X[70:] = X[:10]
X[60, :4] = X[11, :4] + 1e-7
Y = np.sin(X[:, :2])
KERNELS = {"rbf": lambda r, h: np.exp(-(r**2) / (2 * h**2)), "laplace": lambda r, h: np.exp(-r / h)}


@pytest.mark.parametrize("name", KERNELS)
@pytest.mark.parametrize("design", ["rows", "held_out"])
@pytest.mark.parametrize(("standardize", "bandwidth"), [(False, 0.7), (True, None)])
def test_each_trial_is_kernel_ridge(name, design, standardize, bandwidth):
    x = X
    if standardize:
        x = StandardScaler().fit_transform(X[:, :4])
    width = bandwidth or np.median(pdist(x))
    gram = KERNELS[name](cdist(x, x), width)
    data = Data(X, Y, standardize, kernel=name, bandwidth=bandwidth)
    for row, rows, tested, _ in trials(data, design, [5, 60], [1e-5, 0.1]):
        model = KernelRidge(row.n * row.lam, kernel="precomputed")
        model.fit(gram[np.ix_(rows, rows)], Y[rows])
        close(row.risk, mean_square(model.predict(gram[np.ix_(tested, rows)]) - Y[tested]), 1e-8)
        close(row.bandwidth, width, 1e-10)


@pytest.mark.parametrize(
    "more",
    [
        {"lam": ["optimal", "loo"], "tau": 0.3},
        {"random_features": 15},
        {"estimator": ridgesim.GradientFlow(time=30)},
        {"signal": ridgesim.TopK(3)},
        {"design": "gaussian"},
    ],
    ids=lambda more: next(iter(more)),
)
def test_it_gives_what_its_matrix_gives(more):
    x = X[:50]
    keys = {"signal": "labels", "n": 20, "lam": 0.01, "design": "held_out", "trials": 2} | more
    found = ridgesim.simulate(Data(x, Y[:50], kernel="laplace", bandwidth=2), **keys)
    expected = ridgesim.simulate(Kernel(np.exp(-cdist(x, x) / 2), Y[:50]), **keys)
    close(found[["risk", "risk_theory"]], expected[["risk", "risk_theory"]], 1e-6)


def test_a_figure_takes_the_kernel_and_the_bandwidth_and_makes_no_more_kernels(monkeypatch):
    data = {"kind": "data", "features": X, "target": Y}
    spectra = [data | {"kernel": list(KERNELS), "bandwidth": [1, 2]}]
    config = {"spectrum": spectra, "signal": "labels", "n": 20, "lam": 0.1, "trials": 2}
    result = ridgesim.sweep(config)
    assert result.summary.kernel.tolist() == ["rbf", "rbf", "laplace", "laplace"]

    monkeypatch.delattr("ridgesim.model.feature_kernel.FeatureKernel._decompose")
    [axes] = result.plot(x="bandwidth", color="kernel", rows="risk").axes
    assert sum("theory" in line.get_label() for line in axes.lines) == 2

    monkeypatch.undo()
    mixed = ridgesim.simulate([Data(X, Y), Data(X, Y, kernel="rbf")], "labels", 20, 0.1, trials=2)
    assert ridgesim.summarize(mixed).kernel.tolist() == ["none", "rbf"]


def test_a_sweep_keeps_the_features_and_one_kernel_at_a_time():
    size = 500
    x = np.random.default_rng(1).standard_normal((size, 3))
    matrix_bytes = 8 * size**2

    def plan(bandwidths):
        data = {"kind": "data", "features": x, "target": x[:, 0], "kernel": "laplace"}
        config = {"spectrum": data | {"bandwidth": bandwidths}, "signal": "labels", "n": 20}
        tracemalloc.start()
        sweep = Sweep.open(config, None)
        held, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return sweep, held, peak

    _, _, peak_of_one = plan([1])
    sweep, held, peak = plan([1, 2, 3, 4])
    assert peak < peak_of_one + matrix_bytes / 2
    assert held < matrix_bytes / 2
    assert len(pickle.dumps(sweep.jobs)) < matrix_bytes / 2


@pytest.mark.validation
def test_the_axes_survive_shards_and_the_stored_config(cli):
    pd.DataFrame(X[:, :4], columns=list("abcd")).assign(y=Y[:, 0]).to_csv("x.csv", index=False)
    data = {"kind": "data", "file": "x.csv", "target": "y", "kernel": list(KERNELS)}
    config = {"spectrum": [data, data | {"bandwidth": [1, 2]}], "signal": "labels", "n": [9, 30]}
    write_config(config, lam=0.01, trials=3)
    cli(*["run", "study.yaml", "--out", "parts", "--shard", "0/2"])
    cli(*["run", "study.yaml", "--out", "parts", "--shard", "1/2"])
    cli(*["merge", "parts"])

    result = ridgesim.load("parts")
    same_rows(result.trials, ridgesim.sweep("study.yaml", "whole", jobs=1).trials)
    assert len(result.table().groupby(["kernel", "bandwidth"])) == 6
    assert max(path.stat().st_size for path in Path("parts").rglob("*.npy")) < 2 * X.nbytes


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"kernel": "rbf", "bandwidth": 0}, "bandwidth must be greater than 0, got 0"),
        ({"kernel": "rbf", "bandwidth": -1}, "bandwidth must be greater than 0, got -1"),
        ({"bandwidth": 1}, "bandwidth needs a kernel"),
        ({"kernel": "poly"}, "'rbf' or 'laplace', got poly"),
    ],
)
def test_bad_parameters(keys, message):
    with pytest.raises(ValueError, match=message):
        Data(X, Y, **keys)


def test_observed_is_refused_as_it_would_not_mean_the_tables_columns():
    with pytest.raises(ValueError, match="observed does not go with a kernel of features"):
        ridgesim.predict(Data(X, Y, kernel="rbf"), "labels", 10, 1, observed=2)


def test_a_median_of_zero_is_refused():
    with pytest.raises(ValueError, match="median distance is 0: give a bandwidth"):
        ridgesim.predict(Data([0] * 9 + [1], np.arange(10), kernel="rbf"), "labels", 3)


def test_a_kernel_too_large_for_memory_is_refused_before_any_distance():
    x = np.arange(2e6)
    with pytest.raises(ValueError, match=r"a kernel on 2,000,000 rows needs .* GB"):
        ridgesim.predict(Data(x, x, kernel="rbf"), "labels", 10)


@pytest.mark.parametrize("labels", [[2, 0, 1, 0], list("caba"), pd.Categorical(list("caba"))])
def test_class_labels_become_indicators(labels):
    expected = np.eye(3)[[2, 0, 1, 0]]
    assert Data(X[:4], labels, one_hot=True) == Data(X[:4], expected)
    assert Kernel(np.eye(4), labels, one_hot=True) == Kernel(np.eye(4), expected)
    assert Data(X[:4], labels, kernel="rbf", one_hot=True) == Data(X[:4], expected, kernel="rbf")


def test_words_are_classes_and_follow_their_rows():
    labels = pd.Series(["dog", "cat", "dog"], index=[1, 2, 0])
    assert Data(pd.DataFrame(X[:3]), labels).target.tolist() == [[0, 1], [0, 1], [1, 0]]
    with pytest.raises(ValueError, match="missing value in row 2"):
        Data(X[:3], ["dog", None, "cat"])
    with pytest.raises(ValueError, match="70 distinct values in 80 rows"):
        Data(X, Y[:, 0], one_hot=True)


@pytest.mark.parametrize("bandwidth", [100, 300, 1e5])
def test_a_wide_kernel_is_not_taken_for_one_of_low_rank(bandwidth):
    x = np.random.default_rng(0).standard_normal((30, 3))
    data = ridgesim.Data(x, x[:, 0] ** 3, kernel="rbf", bandwidth=bandwidth)
    with pytest.raises(ridgesim.InputError, match="that rounding has lost"):
        ridgesim.simulate(data, "labels", 29, 0)
    assert len(ridgesim.simulate(data, "labels", 29, 1e-6, trials=2)) == 2


@pytest.mark.parametrize("name", KERNELS)
@pytest.mark.parametrize("unit", [1e-120, 1, 1e140])
@pytest.mark.parametrize("bandwidth", [1e-190, 1e-7, 1, 1e9])
def test_the_entries_hold_in_any_unit(name, unit, bandwidth):
    x = X[:, :4] - 1e4
    data = Data(unit * x, kernel=name, bandwidth=unit * bandwidth)
    with np.errstate(over="ignore"):
        expected = KERNELS[name](cdist(x, x) / bandwidth, 1)
    np.testing.assert_allclose(data.entries(np.arange(len(x))), expected, atol=1e-8)


def test_features_whose_squares_underflow_are_refused():
    with pytest.raises(ValueError, match="all below 1e-130 would underflow"):
        Data(1e-170 * Y, kernel="rbf", bandwidth=1e-170)
