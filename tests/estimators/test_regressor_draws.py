"""A regressor sees the trial that ridge does, in the user's columns, and its risk is exact."""

import numpy as np
import pytest
from sklearn import linear_model
from sklearn.cross_decomposition import PLSRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

import ridgesim
from ridgesim import Coefficients, Covariance, Data, Eigenvalues, Labels, PowerLaw, TopK

RNG = np.random.default_rng(0)
D = 7
BETA = np.array([1, -2, 0, 0, 0.5, 0, -1])
SIGNED = Coefficients(BETA)
ROOT = RNG.standard_normal((D, D))
FULL = ROOT.T @ ROOT
SINGULAR = ROOT[:4].T @ ROOT[:4]
TYPED = np.array([0.5, 3, 0, 1, 2, 0.1, 4])
OTHER = RNG.standard_normal((30, D)) + np.arange(D)
X = RNG.standard_normal((60, D)) @ ROOT + 5
Y = X @ BETA + RNG.standard_normal(60) + 3
WIDE = RNG.standard_normal((40, 55)) + 2
LAM = 0.3


def ridge(X, y):
    return np.linalg.solve(X.T @ X + len(X) * LAM * np.eye(X.shape[1]), X.T @ y)


SPECTRA = {
    "diagonal": (PowerLaw(1, d=D), SIGNED),
    "streamed": (PowerLaw(1, d=700), SIGNED),
    "typed": (Eigenvalues(TYPED), SIGNED),
    "levels": (Eigenvalues([1, 0, 3], [2, 1, 4]), Coefficients([-1, 1, 2])),
    "full": (Covariance(FULL), SIGNED),
    "singular": (Covariance(SINGULAR), SIGNED),
    "table": (Data(X), SIGNED),
}
MODELS = {
    f"{name}, {design}": {"spectrum": spectrum, "signal": signal, "design": design}
    for name, (spectrum, signal) in SPECTRA.items()
    for design in ("gaussian", "rademacher", "sphere")
}
MODELS |= {
    f"{name}, {design}, tested on {test.kind}": MODELS[f"{name}, {design}"]
    | {"test_spectrum": test}
    for name in ("diagonal", "typed", "full", "singular")
    for design in ("gaussian", "rademacher")
    for test in (Covariance(FULL + 1), Data(OTHER), PowerLaw(0.5, d=D))
    if name in ("diagonal", "full") or test.kind != "power_law"
}
MODELS |= {
    f"{name}, {design}": {"spectrum": table, "signal": Labels(), "design": design}
    for name, table in {
        "labels": Data(X, Y),
        "two labels": Data(X, np.column_stack([Y, -(Y**2)])),
        "standardized": Data(X, Y, standardize=True),
        "wide": Data(WIDE, Y[:40]),
    }.items()
    for design in ("held_out", "rows", "gaussian")
}
MODELS |= {
    f"table, {design}": {"spectrum": Data(X), "signal": SIGNED, "design": design}
    for design in ("rows", "held_out")
}


@pytest.mark.validation
@pytest.mark.parametrize("features", [None, 3, 12])
@pytest.mark.parametrize("name", MODELS)
def test_a_function_that_is_ridge_has_our_ridges_values(name, features):
    trials = ridgesim.simulate(
        **MODELS[name],
        n=[5, 20],
        lam=LAM,
        tau=[0, 0.7],
        random_features=features,
        estimator=["ridge", ridge],
        trials=2,
        training_error=True,
        squared_norm=True,
    )
    ours, own = (trials[trials.estimator == label] for label in ("ridge", "ridge()"))
    for quantity in ("risk", "training_error", "squared_norm"):
        np.testing.assert_allclose(own[quantity], ours[quantity], rtol=1e-8)
        assert own[f"{quantity}_theory"].isna().all()


FURTHER = {
    "observed": {"observed": 4},
    "random": {"signal": Coefficients(BETA, random=True)},
    "both": {"observed": 4, "signal": Coefficients(BETA, random=True)},
    "ensemble": {"ensemble": {"members": 3, "subsample": 9}},
}
FURTHER_MODELS = [
    *("diagonal, gaussian", "diagonal, sphere", "typed, rademacher", "singular, gaussian"),
    *(
        "full, rademacher",
        "full, gaussian, tested on data",
        "typed, gaussian, tested on covariance",
    ),
    *("diagonal, gaussian, tested on power_law", "table, rows", "table, held_out"),
    *("standardized, held_out", "two labels, gaussian"),
]


@pytest.mark.parametrize("features", [None, 5])
@pytest.mark.parametrize("further", FURTHER)
@pytest.mark.parametrize("name", FURTHER_MODELS)
def test_with_fewer_columns_random_signs_and_ensembles(name, further, features):
    model = MODELS[name] | FURTHER[further] | {"random_features": features}
    if MODELS[name]["signal"] == Labels():
        model["signal"] = Labels()
    model |= {"n": 20, "lam": LAM, "tau": 0.7, "training_error": True, "squared_norm": True}
    trials = ridgesim.simulate(**model, estimator=["ridge", ridge], trials=2)
    ours, own = trials[["risk", "training_error", "squared_norm"]].to_numpy().reshape(2, -1)
    np.testing.assert_allclose(own, ours, rtol=1e-8)


@pytest.mark.parametrize("spectrum", [PowerLaw(1, d=D), Eigenvalues(TYPED + 1), Covariance(FULL)])
def test_observed_columns_are_the_users_first_and_signs_are_drawn(spectrum):
    _, x, y, _ = spied(spectrum=spectrum, signal=Coefficients(BETA[:2]), observed=3, tau=0)
    np.testing.assert_allclose(y, x @ BETA[:3], atol=1e-10)

    seen = []

    def least_squares(X, y):
        seen.append(np.linalg.lstsq(X, y)[0])
        return seen[-1]

    ridgesim.simulate(spectrum, Coefficients(BETA, random=True), 9, tau=0, estimator=least_squares)
    np.testing.assert_allclose(np.abs(seen) - np.abs(BETA), 0, atol=1e-8)
    assert {*np.sign(seen)[:, 0]} == {-1, 1}


def test_finitely_many_observed_columns_may_be_those_of_an_infinite_d():
    model = (PowerLaw(2), ridgesim.PowerDecay(1), 20, LAM)
    ours, own = ridgesim.simulate(*model, observed=6, estimator=["ridge", ridge], trials=1).risk
    assert own == pytest.approx(ours, rel=1e-8)


def test_an_intercept_meets_the_test_mean_when_columns_are_dropped():
    model = {"spectrum": Covariance(FULL), "signal": SIGNED, "test_spectrum": Data(OTHER)}
    risk, _, _, fitted = spied(**model, observed=3)
    assert risk == pytest.approx(np.mean((fitted.predict(OTHER[:, :3]) - OTHER @ BETA) ** 2))


@pytest.mark.parametrize("n", [130, 400])
def test_sizes_at_which_ridge_alone_would_draw_a_triangle(n):
    theirs = linear_model.Ridge(alpha=n * LAM, fit_intercept=False)
    model = (PowerLaw(1, d=150), SIGNED, n, LAM)
    ours, own = ridgesim.simulate(*model, estimator=["ridge", theirs], trials=1).risk
    assert own == pytest.approx(ours, rel=1e-8)


def lasso():
    return linear_model.Lasso(alpha=0.1, tol=1e-13, max_iter=10**6)


def spied(**model):
    """Simulate a lasso, and return its risk with the lasso that we fit to the same X and y."""
    seen = []

    def spy(X, y):
        seen.append((X, y))
        return np.zeros(X.shape[1])

    risk, _ = ridgesim.simulate(**model, n=25, estimator=[lasso(), spy], trials=1).risk
    [(x, y)] = seen
    return risk, x, y, lasso().fit(x, y)


@pytest.mark.parametrize("design", ["gaussian", "rademacher"])
@pytest.mark.parametrize(
    ("spectrum", "sigma"),
    [
        (PowerLaw(1, d=D), np.diag(1 / np.arange(1, D + 1))),
        (Eigenvalues(TYPED), np.diag(TYPED)),
        (Covariance(FULL), FULL),
        (Covariance(SINGULAR), SINGULAR),
    ],
)
def test_a_lasso_has_the_users_columns_and_pays_for_its_intercept(spectrum, sigma, design):
    model = {"spectrum": spectrum, "signal": SIGNED, "design": design}
    _, x, y, _ = spied(**model, tau=0)
    np.testing.assert_allclose(y, x @ BETA, atol=1e-10)

    risk, _, _, fitted = spied(**model, tau=1)
    error = fitted.coef_ - BETA
    assert fitted.intercept_**2 > 1e-5 * risk
    assert risk == pytest.approx(error @ sigma @ error + fitted.intercept_**2, rel=1e-8)

    risk, _, _, fitted = spied(**model, test_spectrum=Data(OTHER))
    assert risk == pytest.approx(np.mean((fitted.predict(OTHER) - OTHER @ BETA) ** 2), rel=1e-8)


def test_the_rows_are_real_and_those_of_draw():
    model = {"spectrum": PowerLaw(1, d=D), "signal": SIGNED, "design": "rademacher"}
    _, x, y, _ = spied(**model)
    np.testing.assert_allclose(x**2 * np.arange(1, D + 1), 1)
    drawn = ridgesim.draw(**model, n=25, tail="drawn")
    np.testing.assert_allclose(np.c_[x, y], np.c_[drawn.X, drawn.y], atol=1e-12)


def test_gaussian_labels_have_the_tables_own_moments():
    seen = []

    def least_squares(X, y):
        seen.append(np.linalg.lstsq(X, y)[0])
        return seen[-1]

    ridgesim.simulate(Data(X, Y), Labels(), 20_000, 0, 0, "gaussian", 1, estimator=least_squares)
    np.testing.assert_allclose(seen[0], linear_model.LinearRegression().fit(X, Y).coef_, atol=0.1)


def test_random_features_are_not_rotated():
    _, x, _, _ = spied(spectrum=PowerLaw(1, d=D), signal=SIGNED, random_features=40)
    assert x.shape == (25, 40)
    assert np.linalg.matrix_rank(x[:, -D:]) == D


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize(
    "regressor",
    [
        DecisionTreeRegressor(max_depth=2, random_state=0),
        linear_model.Lasso(fit_intercept=False, tol=1e-13, max_iter=10**6),
        linear_model.PoissonRegressor(solver="newton-cholesky", tol=1e-12),
    ],
)
def test_on_real_labels_any_regressor_is_fitted_as_scikit_learn_would(regressor, standardize):
    y = np.abs(Y)
    table = Data(X, y, standardize=standardize)
    [risk] = ridgesim.simulate(table, Labels(), 30, estimator=regressor, trials=1).risk
    rows = ridgesim.draw(table, Labels(), 30).rows
    others = np.delete(np.arange(len(X)), rows)
    fitted = make_pipeline(StandardScaler(), regressor) if standardize else regressor
    predicted = fitted.fit(X[rows], y[rows]).predict(X[others])
    assert risk == pytest.approx(np.mean((predicted - y[others]) ** 2), rel=1e-8)


def test_an_intercept_is_what_is_predicted_at_zero():
    _, x, y, _ = spied(spectrum=ridgesim.Isotropic(d=D), signal=TopK(2))
    fitted = PLSRegression(2).fit(x, y)
    [risk] = ridgesim.simulate(
        ridgesim.Isotropic(d=D), TopK(2), 25, estimator=fitted, trials=1
    ).risk
    corners = D**0.5 * np.vstack([np.eye(D), -np.eye(D)])  # Their moments are those of the rows.
    assert risk == pytest.approx(np.mean((fitted.predict(corners) - corners[:, :2].sum(1)) ** 2))


@pytest.mark.parametrize("rare_value", [1e-6, 1, 1e6])
@pytest.mark.parametrize("features", [3, 40])
def test_a_column_that_is_constant_in_the_training_rows_is_not_scaled(features, rare_value):
    """Random features carry its test values into the predictions, so its scale matters."""
    rare = rare_value * (np.arange(len(X)) == 0)
    table = Data(np.column_stack([X, rare]), Y, standardize=True)
    estimators = ["ridge", linear_model.Ridge(alpha=20 * LAM)]
    keys = {"random_features": features, "estimator": estimators, "trials": 6}
    trials = ridgesim.simulate(table, Labels(), 20, LAM, **keys)
    is_ours = trials.estimator == "ridge"
    np.testing.assert_allclose(trials.risk[is_ours], trials.risk[~is_ours], rtol=1e-9)
