import numpy as np
import pytest

import ridgesim
from ridgesim import Covariance, Exponential, Isotropic, PowerLaw, Source, TopK, predict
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
