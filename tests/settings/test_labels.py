"""Real labels, kernels, and rows that are held out."""

import numpy as np
import pytest
from scipy.linalg import expm
from scipy.optimize import brentq
from sklearn.datasets import load_diabetes, load_digits
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel

import ridgesim
from ridgesim import Data, Kernel
from ridgesim.sweeps.sweep import Sweep
from tests.helpers import close, write_config
from tests.oracle import precise_kernel_error

rng = np.random.default_rng(0)
X = rng.standard_normal((90, 6)) * np.geomspace(1, 0.1, 6) + 1
Y = np.column_stack([np.sin(X[:, 0]), X[:, 1] ** 2]) + 0.1 * rng.standard_normal((90, 2))
GRAM = rbf_kernel(X, gamma=0.5)
DESIGNS = pytest.mark.parametrize("design", ["rows", "held_out"])


def trials(spectrum, design, n, lam, count=2, **more):
    """Each row of the trials table, with the rows that it was trained and tested on."""
    config = {"spectrum": spectrum, "signal": "labels", "design": design, "n": n, "lam": lam}
    config |= {"trials": count, **more}
    [job] = Sweep.open(config, None).jobs.values()
    for _, row in ridgesim.sweep(config, jobs=1).trials.iterrows():
        rows = job.engine.draws.choose(job.engine.stream, row.trial)[: row.n]
        every = np.arange(spectrum.size)
        yield row, rows, every if design == "rows" else np.delete(every, rows)


def error(model, x, y, rows, tested):
    return np.square(model.fit(x[rows], y[rows]).predict(x[tested]) - y[tested]).sum() / len(tested)


def kernel_error(gram, y, rows, tested, lam):
    square, cross = gram[np.ix_(rows, rows)], gram[np.ix_(tested, rows)]
    if lam:
        weights = (
            KernelRidge(len(rows) * lam, kernel="precomputed")
            .fit(square, np.eye(len(rows)))
            .predict(cross)
        )
    else:
        weights = cross @ np.linalg.pinv(square, 1e-11, hermitian=True)
    return np.array(
        [np.square(weights @ y[rows] - y[tested]).sum(), y[0].size * np.square(weights).sum()]
    ) / len(tested)


TWICE = np.r_[0:60, 0:30]
KERNELS = {
    "rbf": GRAM,
    "float32": GRAM.astype(np.float32),
    "repeated rows": rbf_kernel(X[TWICE], gamma=0.5),
    "linear": X @ X.T,
    "indefinite": GRAM[np.ix_(TWICE, TWICE)] - 1e-15 * np.eye(90),
}


@DESIGNS
@pytest.mark.parametrize("lam", [[0, 1e-3], np.geomspace(1e-5, 1, 13)], ids=["few", "path"])
@pytest.mark.parametrize("gram", KERNELS.values(), ids=KERNELS)
def test_a_kernel_agrees_with_scikit_learn(gram, lam, design):
    for row, rows, tested in trials(Kernel(gram, Y), design, [4, 25, 50], lam, tau=1):
        close(
            [row.bias, row.variance],
            kernel_error(gram.astype(float), Y, rows, tested, row.lam),
            1e-7,
        )


@DESIGNS
def test_a_low_rank_kernel_in_float32_does_not_fit_its_rounding(design):
    for row, rows, tested in trials(Kernel((X @ X.T).astype(np.float32), Y), design, [3, 40], 0):
        close(row.bias, kernel_error(X @ X.T, Y, rows, tested, 0)[0], 1e-3)


def test_a_slightly_indefinite_kernel_is_used_as_it_is():
    noise = 1e-7 * rng.standard_normal((90, 90))
    gram = rbf_kernel(X[:, :2], gamma=0.1) + noise + noise.T
    assert np.linalg.eigvalsh(gram)[0] < -1e-6
    for row, rows, tested in trials(Kernel(gram, Y), "held_out", 40, 1e-3):
        close(row.bias, kernel_error(gram, Y, rows, tested, 1e-3)[0], 1e-7)
    with pytest.raises(ValueError, match="rounding has lost: raise λ"):
        ridgesim.simulate(Kernel(gram, Y), "labels", 60, design="held_out")


def test_an_ill_conditioned_draw_keeps_its_digits():
    gram, worst = rbf_kernel(X[:40, :2], gamma=0.02), 0
    for row, rows, tested in trials(Kernel(gram, Y[:40]), "held_out", [12, 17], 0, 4, tau=1):
        expected = precise_kernel_error(gram / 2 + gram.T / 2, Y[:40], rows, tested, 0)
        close([row.bias, row.variance / 2], expected, 1e-7)
        plain = gram[np.ix_(tested, rows)] @ np.linalg.solve(gram[np.ix_(rows, rows)], Y[rows])
        worst = max(worst, abs(np.square(plain - Y[tested]).sum() / len(tested) / expected[0] - 1))
    assert worst > 1e-7, "float64 alone would have passed"


SMOOTH = rbf_kernel(X[:, :1], gamma=0.5)
EARLY_STOPS = {
    "flow": (ridgesim.GradientFlow(100), lambda k: expm(-100 * k)),
    "descent": (
        ridgesim.GradientDescent(0.5, 200),
        lambda k: np.linalg.matrix_power(np.eye(len(k)) - 0.5 * k, 200),
    ),
}


@DESIGNS
@pytest.mark.parametrize(("estimator", "unfitted"), EARLY_STOPS.values(), ids=EARLY_STOPS)
def test_an_early_stop_has_criteria_on_a_kernel_too_smooth_for_least_squares(
    estimator, unfitted, design
):
    wanted = {"training_error": True, "gcv": True, "tau": 0.5, "estimator": estimator}
    for row, rows, _ in trials(Kernel(SMOOTH, Y), design, [20, 60], 0, **wanted):
        residual = unfitted(SMOOTH[np.ix_(rows, rows)] / row.n)
        squares = np.square(residual @ Y[rows]).sum() + 2 * 0.25 * np.square(residual).sum()
        close(row.training_error, squares / row.n, 1e-7)
        close(row.gcv, row.n * squares / residual.trace() ** 2, 1e-7)


@DESIGNS
def test_criteria_and_tuning_on_a_kernel(design):
    spectrum, gram, y = Kernel(GRAM, Y), GRAM, Y
    grid = np.geomspace(1e-6, 100, 150)

    def criteria(rows, tested, lam):
        q = np.linalg.inv(gram[np.ix_(rows, rows)] + len(rows) * lam * np.eye(len(rows)))
        squares, predicted = (
            np.square(q @ y[rows]).sum(axis=1),
            gram[np.ix_(tested, rows)] @ q @ y[rows],
        )
        risk = np.square(predicted - y[tested]).sum() / len(tested)
        return {
            "gcv": squares.mean() / q.diagonal().mean() ** 2,
            "loo": (squares / q.diagonal() ** 2).mean(),
            "risk": risk,
        }

    for row, rows, tested in trials(
        spectrum, design, 30, [0.01, "gcv", "loo", "oracle"], gcv=True, loo=True
    ):
        if row.lam > 1e-6:
            close(row[["gcv", "loo", "risk"]], list(criteria(rows, tested, row.lam).values()), 1e-7)
        if (name := row.lam_rule.replace("oracle", "risk")) != "0.01":
            assert row[name] <= min(criteria(rows, tested, lam)[name] for lam in grid) * (1 + 1e-9)


@pytest.mark.parametrize("sizes", [[20], [100], [20, 100, 400]])
@pytest.mark.parametrize("lam", [1e-5, 1e-3, 0.1])
def test_the_held_out_formula_against_sums_over_every_eigenvalue(sizes, lam):
    x, y = load_diabetes(return_X_y=True)
    gram, size = rbf_kernel(x / x.std(axis=0), gamma=0.05), len(y)
    sigma, vectors = np.linalg.eigh(gram / size)
    found = ridgesim.predict(Kernel(gram, y), "labels", sizes, lam, tau=1, design="held_out")
    for row in found.itertuples():

        def excess(kappa, n=row.n):
            df1 = (sigma / (sigma + kappa)).sum()
            return kappa * (1 - df1 / n) - lam * (1 - df1 / size)

        q = 1 / (1 + sigma / brentq(excess, 1e-9, 10, xtol=1e-18))
        df1, df2 = (1 - q).sum(), ((1 - q) ** 2).sum()
        used = df1 - (df1 - df2) * (size - df1) / (q @ q)
        close(row.bias_theory, q**2 @ (vectors.T @ y) ** 2 / (q @ q) / (1 - used / row.n), 1e-8)
        close(row.variance_theory, used / (row.n - used), 1e-8)


def test_the_held_out_prediction_on_the_diabetes_table():
    x, y = load_diabetes(return_X_y=True)
    data = Data(x / x.std(axis=0), y)  # The theory does not see a scaling on the training rows.
    summary = ridgesim.summarize(
        ridgesim.simulate(data, "labels", [20, 100, 300], [0.01, 0.1], [0, 50], "held_out", 500)
    )
    assert (abs(summary.bias_ratio - 1) < 0.02 + 2 * summary.bias_ratio_se.fillna(0)).all()
    close(summary.variance_ratio[(summary.tau > 0) & (summary.n > 20)], 1, 0.05)


def test_the_held_out_prediction_on_the_digits_with_random_eigenvectors():
    x, digit = load_digits(return_X_y=True)
    turn = np.linalg.qr(np.random.default_rng(1).standard_normal((500, 500)))[0]
    kernel = Kernel(
        turn @ rbf_kernel(x[:500] / 16, gamma=0.05) @ turn.T, turn @ np.eye(10)[digit[:500]]
    )
    model = (kernel, "labels", [100, 350], [1e-8, 1e-3])
    summary = ridgesim.summarize(ridgesim.simulate(*model, design="held_out", trials=60))
    close(summary.bias_ratio, 1, 0.02)
    assert (summary.bias_mean / ridgesim.predict(*model, design="rows").bias_theory).max() > 2


@pytest.mark.parametrize("noise", ["averaged", "sampled"])
def test_gaussian_rows_with_the_same_moments_follow_the_papers_formula(noise):
    found = ridgesim.simulate(
        Data(X, Y), "labels", 50, [0.01, "optimal"], 0.5, "gaussian", noise=noise, trials=300
    )
    close(found.groupby("lam_rule")[["bias_ratio", "variance_ratio"]].mean(), 1, 0.06)


def test_a_linear_signal_on_a_kernel_is_that_on_its_features():
    x = X - X.mean(axis=0)
    kernel, data = (
        ridgesim.simulate(s, "fitted", 12, 0.05, tau=0.7, design="rows", trials=600)
        for s in (Kernel(x @ x.T, Y[:, 0] - Y[:, 0].mean()), Data(X, Y[:, 0]))
    )
    close(kernel.risk_theory, data.risk_theory)
    close(kernel.risk.mean(), data.risk.mean(), 0.08)


def test_draw_gives_the_rows_and_their_labels():
    trial = ridgesim.draw(Data(X, Y), "labels", 20, design="held_out")
    close(trial.y, (Y - Y.mean(axis=0))[trial.rows])
    found = ridgesim.simulate(Data(X, Y), "labels", 20, 0.1, design="held_out", trials=1)
    x, y, others = X - X.mean(axis=0), Y - Y.mean(axis=0), np.delete(np.arange(90), trial.rows)
    close(found.bias, error(Ridge(2), x, y, trial.rows, others))


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: Kernel(X), "must be square"),
        (lambda: Kernel(np.triu(GRAM)), "not symmetric"),
        (lambda: Kernel(GRAM - 0.1 * np.eye(90)), "not positive semi-definite"),
        (lambda: Kernel(GRAM, Y[:5]), "target has 5 rows"),
        (lambda: ridgesim.predict(Kernel(GRAM), "labels", 9), "with a target"),
        (lambda: ridgesim.predict(Data(X, Y), "fitted", 9), "one target column"),
        (
            lambda: ridgesim.draw(Data(X, Y), "labels", 90, design="held_out"),
            "below the 90 rows",
        ),
    ],
)
def test_refusals(make, cause):
    with pytest.raises(ValueError, match=cause):
        make()


def test_a_smooth_kernel_in_float32_needs_no_penalty():
    x, digit = load_digits(return_X_y=True)
    gram, y = rbf_kernel(np.float32(x[:600] / 16)), digit[:600, None] * 1.0
    for row, rows, tested in trials(Kernel(gram, y), "held_out", 200, [0, 1e-6]):
        close(row.bias, kernel_error(gram.astype(float), y, rows, tested, row.lam)[0], 1e-7)


def test_real_labels_are_held_out_unless_a_design_is_named(cli, no_figures):
    np.savez("t.npz", x=X, y=Y[:, 0])
    config = {"spectrum": {"kind": "data", "file": "t.npz", "target": "y"}, "n": 20, "trials": 2}
    name = write_config(config, signal=["labels", "fitted"])
    for source in (name, "results/study/run.json"):
        cli("run", source)
        summary = ridgesim.load("results/study").summary
        assert summary.design.tolist() == ["held_out", "gaussian"]
    for call in (ridgesim.predict, ridgesim.simulate):
        assert set(call(Data(X, Y), "labels", 20).design) == {"held_out"}
    assert len(set(ridgesim.draw(Data(X, Y), "labels", 80).rows)) == 80


@pytest.mark.parametrize("design", ["held_out", "rows", "gaussian"])
def test_only_held_out_rows_are_said_to_give_a_test_error(design):
    figure = ridgesim.plot(ridgesim.predict(Data(X, Y), "labels", [20, 40], design=design))
    assert (figure.axes[0].get_ylabel() == "Test error") == (design == "held_out")


@pytest.mark.parametrize("as_kernel", [False, True])
def test_the_default_tau_of_fitted_counts_the_degrees_of_freedom(as_kernel):
    draws = np.random.default_rng(1)
    x = draws.standard_normal((100, 90))
    y = x[:, 0] + draws.standard_normal(100)
    spectrum = Kernel(x @ x.T, y) if as_kernel else Data(x, y)
    columns = x if as_kernel else np.column_stack([x, np.ones(100)])
    [squares] = np.linalg.lstsq(columns, y)[1]
    close(ridgesim.predict(spectrum, "fitted", 50).tau ** 2, squares / (100 - columns.shape[1]))


def test_fitted_asks_for_tau_where_no_degrees_of_freedom_are_left():
    data = Data(X[:7], Y[:7, 0])
    with pytest.raises(ValueError, match=r"no degrees of freedom .* give tau"):
        ridgesim.predict(data, "fitted", 3)
    assert len(ridgesim.predict(data, "fitted", 3, tau=1)) == 1


def test_a_linear_signal_on_held_out_rows_of_a_kernel_agrees_with_scikit_learn():
    fitted = X @ np.linalg.lstsq(X, Y[:, :1])[0]
    kernel = Kernel(X @ X.T, Y[:, 0])
    for row, rows, tested in trials(kernel, "held_out", 4, [0, 0.05], signal="fitted", tau=1):
        close([row.bias, row.variance], kernel_error(X @ X.T, fitted, rows, tested, row.lam), 1e-7)


def test_draw_gives_rows_of_a_kernel_whose_ridgeless_theory_is_lost_in_rounding():
    kernel = Kernel(rbf_kernel(X[:, :2], gamma=0.02), Y)
    with pytest.raises(ValueError, match="rounding has lost"):
        ridgesim.predict(kernel, "labels", 80)
    assert len(set(ridgesim.draw(kernel, "labels", 80).rows)) == 80
    with pytest.raises(ValueError, match="below the 90 rows"):
        ridgesim.draw(kernel, "labels", 91)
