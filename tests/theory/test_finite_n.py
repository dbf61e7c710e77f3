import numpy as np
import pytest

import ridgesim
from ridgesim import Covariance, Exponential, Isotropic, PowerLaw, Source, TopK, predict
from ridgesim.sweeps.sweep import Sweep
from tests.helpers import close
from tests.oracle import reference

COLUMNS = [f"{q}_{name}" for q in ("variance", "bias", "risk") for name in ("offset", "spread")]


@pytest.mark.parametrize("case", reference("finite_n"))
def test_reference_values(case):
    found = predict(**case["call"]).iloc[0]
    close(found[list(case["expect"])], list(case["expect"].values()), 1e-8)


@pytest.mark.parametrize(("d", "n"), [(100, 300), (3000, 1000), (1e9, 2e9), (1e15, 1e14)])
def test_the_inverse_wishart_moments(d, n):
    """Tr W⁻¹ has a known mean and variance. What is left of each is of the next order."""
    found, side, gap = predict(Isotropic(d=d), TopK(1), n).iloc[0], min(d, n), abs(d - n)
    variance = 2 * side * (max(d, n) - 1) / (gap * (gap - 1) ** 2 * (gap - 3))
    close(found.variance_offset, 1 / (gap - 1), 2 / gap + 1e-9)
    close(found.variance_spread, variance**0.5 / found.variance_theory, 4 / gap + 1e-9)
    if d > n:  # B has a beta law, whose mean is the theory's.
        assert abs(found.bias_offset) < 1e-12 / n
        close(found.bias_spread, (2 * n / (gap * (d + 2))) ** 0.5, 2 / gap + 1e-9)


@pytest.mark.validation
@pytest.mark.parametrize(
    "design", ["gaussian", "rademacher", "uniform", "laplace", "log_concave", "sphere"]
)
def test_against_simulation(design):
    config = {"spectrum": PowerLaw(0.5, d=90), "signal": TopK(20), "n": 40, "lam": 0.02}
    result = ridgesim.sweep(config | {"tau": 2, "design": design, "trials": 6000})
    row = result.summary.iloc[0]
    other = predict(**config, tau=2, design="laplace" if design == "gaussian" else "gaussian")
    for q in ("variance", "bias", "risk"):
        assert abs(row[f"{q}_z"]) < 4
        # Four standard errors of a deviation, and the next order, of 2/n.
        close(result.trials[f"{q}_ratio"].std(), row[f"{q}_spread"], 0.09)
    assert abs(row.variance_ratio - 1 - other.variance_offset[0]) > 6 * row.variance_ratio_se


@pytest.mark.parametrize(
    ("spectrum", "design"),
    [
        (PowerLaw(2), {"kind": "multivariate_t", "dof": 9}),
        (PowerLaw(2, d=50), {"kind": "student_t", "dof": 9}),
        (ridgesim.Data(np.eye(30)), "rows"),
        (Covariance(np.eye(30) + 1), "uniform"),
        (Isotropic(d=20), "gaussian"),
    ],
)
def test_null_where_the_method_does_not_apply(spectrum, design):
    assert predict(spectrum, TopK(1), 20, design=design)[COLUMNS].isna().all(axis=None)


def test_null_only_where_the_theory_is_zero():
    table = predict(Covariance(np.eye(9) + 1), [1], 20, [0, 1], [1, 0], design="sphere")
    for q in ("variance", "bias", "risk"):
        assert table[f"{q}_spread"].notna().tolist() == table[f"{q}_theory"].gt(0).tolist()


@pytest.mark.parametrize("design", ["gaussian", "laplace"])
def test_extreme_scales_change_nothing(design):
    """An exponential spectrum looks the same at every n, while its bias falls to 1e-260."""
    table = predict(Exponential(0.1), Source(0.25), [1000, 12_000 // 2], design=design)
    plain = predict(Exponential(0.1), TopK(3), [1000, 3000], design=design)
    assert plain.bias_theory[1] < 1e-250
    close(plain.bias_spread[1], plain.bias_spread[0], 0.02)
    close(table.bias_spread[1], table.bias_spread[0], 0.02)
    for k, n in enumerate((1000, 3000)):
        close(
            predict(Exponential(0.1), TopK(3), n, design=design)[COLUMNS], plain.loc[[k], COLUMNS]
        )


def test_a_huge_penalty_leaves_the_spread_of_a_sum_of_squares():
    """V is then Σ σ²‖z‖²/(nλ)², whose relative variance is (κ − 1)·Σσ⁴/(n·(Σσ²)²)."""
    found = predict(PowerLaw(1, d=1e6), TopK(1), 50, [1e12, 1e30], design="laplace")
    sigma = 1 / np.arange(1, 1e6 + 1)
    close(found.variance_spread, (5 * np.sum(sigma**4) / 50) ** 0.5 / np.sum(sigma**2))


def test_a_large_grid_is_expanded_in_pieces(monkeypatch):
    model = (PowerLaw(2), TopK(5), [50, 10, 20], [0.1, "optimal", 0], [2, 1])
    whole = predict(*model)
    monkeypatch.setattr("ridgesim.runner.expansions.EXPANDED_POINTS", 5)
    close(predict(*model)[COLUMNS], whole[COLUMNS])


def planned(spectrum, n, lam, design):
    """Return the columns that a simulation of one point would have, without running it."""
    config = {"spectrum": spectrum, "signal": TopK(1), "n": n, "lam": lam, "design": design}
    return Sweep.open(config, None).grid.blocks[0].columns


@pytest.mark.parametrize(
    ("alpha", "design"), [(4, "laplace"), (4, "gaussian"), (4, "rademacher"), (2, "rademacher")]
)
def test_the_omitted_terms_give_the_spread_where_the_first_order_vanishes(alpha, design):
    spectrum = PowerLaw(alpha, d=10)
    trials = ridgesim.simulate(spectrum, TopK(1), 100, 1, design=design, trials=3000)
    close(trials.variance_spread_bound[0], trials.variance_ratio.std(), 0.3)
    if design != "gaussian":  # There the first order is too small by under a factor of 1.5.
        assert trials.variance_spread.isna().all()


def test_the_allowance_for_singular_draws_is_their_share_of_the_mean():
    """Two sign columns coincide with chance 2¹⁻ⁿ, and the fit then has the bias ½."""
    point = planned(Isotropic(d=2), 20, 1e-6, "rademacher")
    close(point["bias_allowance"] * point["bias_theory"], 2.0**-19 / 2, 0.01)
    assert planned(Isotropic(d=2), 20, 1e-6, "uniform")["bias_allowance"] < 0.25

    trials = ridgesim.simulate(PowerLaw(1, d=3), TopK(2), 9, 1e-4, design="rademacher", trials=8000)
    close(trials.bias_allowance[0], trials.bias_ratio.mean(), 0.3)


def broad_cases(count):
    """Yield small and steep models, peaks and heavy penalties, as well as ordinary ones."""
    rng = np.random.default_rng(1)
    for k in range(count):
        n = int(rng.integers(6, 60))
        d = int(rng.choice([rng.integers(1, 6), max(1, n + rng.integers(-12, 13)), 2 * n]))
        yield {
            "spectrum": PowerLaw(rng.choice([0, 1, 2, 4, 8]), d=d),
            "signal": TopK(int(rng.choice([1, min(d, 4), d]))),
            "design": ["gaussian", "rademacher", "uniform", "laplace", "sphere"][k % 5],
            "n": n,
            "lambda": [0, *10 ** rng.uniform([-6, -3, -1], [-3, -1, 0.5])],
            "tau": 10 ** rng.uniform(-1.5, 0),
        }


@pytest.mark.validation
def test_a_spread_that_is_given_is_within_a_factor_of_one_and_a_half():
    trials = ridgesim.sweep({"cases": list(broad_cases(60)), "trials": 3000}, jobs=1).trials
    points = trials.groupby(["case", "lam"])
    for q in ("variance", "bias", "risk"):
        factors = points[f"{q}_ratio"].std() / points[f"{q}_spread"].first()
        assert factors.notna().mean() > 0.4
        assert factors.dropna().between(1 / 1.5, 1.5).all()


def test_a_spread_that_cancels_on_the_sphere_is_right_or_null():
    """The rows' fixed norm leaves V no spread in the limit of a large λ, so it falls as 1/λ."""
    config = {"spectrum": Isotropic(d=50), "signal": TopK(1), "n": 20, "design": "sphere"}
    lam = 10.0 ** np.arange(4, 31)
    found = ridgesim.sweep(config | {"lam": lam, "trials": 2}).summary
    # With S = XᵀX/n, V is proportional to d − 2·Tr S²/λ, and Tr S² has the deviation 2d/n.
    expected = 2 * (2 * 50 / 20) / 50 / lam
    is_given = found.variance_spread.notna().to_numpy()
    assert is_given[0] and not is_given[-1]
    close(found.variance_spread[is_given], expected[is_given], 2e-3)
    assert (found.variance_spread_bound >= expected).all()


@pytest.mark.parametrize(
    ("keys", "limit"),
    [
        ({}, -1 / 80),
        ({"design": "sphere"}, -5 / 80),
        ({"test_spectrum": PowerLaw(1, d=20)}, -1 / 80),
    ],
    ids=["gaussian", "sphere", "shift"],
)
def test_the_offset_at_the_peak_is_its_limit_or_null(keys, limit):
    """As λ falls to 0 at d = n, V's offset tends to −1/(4n), and the sphere adds −1/n."""
    lam = 10.0 ** -np.arange(10.0, 100)
    offset = predict(Isotropic(d=20), TopK(1), 20, lam, **keys).variance_offset
    assert offset.notna()[0] and offset.isna().iloc[-1]
    close(offset.dropna(), limit, 1e-4)
