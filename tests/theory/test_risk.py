import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ridgesim
from ridgesim import Eigenvalues, Exponential, Isotropic, PowerLaw, TopK
from tests.helpers import close
from tests.oracle import dense_theory, reference

ANSWERS = ["lam_star", "variance_theory", "bias_theory"]


@pytest.mark.parametrize("case", reference("theory"))
def test_reference_values(case):
    found = ridgesim.predict(
        case["spectrum"], case["signal"], case["n"], case["lambda"], case["tau"]
    )
    close(found[ANSWERS].iloc[0], [case["lam_star"], case["variance"], case["bias"]], 1e-9)


@given(st.integers(0, 10**6), st.integers(1, 3000), st.integers(1, 2000), st.floats(-9, 3))
def test_any_listed_spectrum_matches_a_sum_over_all_of_it(seed, d, n, log_lam):
    rng = np.random.default_rng(seed)
    sigma, beta = np.exp(rng.uniform(-20, 3, d)), rng.standard_normal(d)
    found = ridgesim.predict(sigma, beta, n, 10**log_lam)
    close(found[ANSWERS].iloc[0], dense_theory(sigma, beta, n, 10**log_lam), 1e-9)


def test_a_grid_agrees_with_its_points_taken_singly():
    model = (PowerLaw(alpha=1.001), ridgesim.Source(r=0.3))
    grid = ridgesim.predict(*model, [1, 1e3, 1e60], [0, 1e-70, 1e9])
    for row in grid.itertuples():
        close(
            ridgesim.predict(*model, row.n, row.lam)[ANSWERS],
            grid[ANSWERS].iloc[[row.Index]],
            1e-11,
        )


def test_a_grid_that_crosses_d():
    found = ridgesim.predict(Isotropic(d=10), TopK(k=10), [5, 10, 20], tau=[2, 0])
    close(found.variance_theory, [4, np.inf, 4, 0, 0, 0])
    close(found.bias_theory, [5, 0, 0] * 2)


def test_a_gap_of_a_hundred_orders():
    # With n spikes, λ⋆² = (the tail's trace)/n and V = 1/(2λ⋆), to first order.
    found = ridgesim.predict(Eigenvalues(values=[1, 1e-100], multiplicities=[50, 200]), [1], 50)
    close(found[ANSWERS[:2]].iloc[0], [2e-50, 0.25e50])


def test_a_huge_penalty():
    found = ridgesim.predict(PowerLaw(alpha=2), TopK(k=1), 10, 1e140)
    close(found[ANSWERS].iloc[0], [1e140, np.pi**4 / 90 / 10 * 1e-280, 1])


@pytest.mark.parametrize(
    ("spectrum", "n", "lam", "what"),
    [
        (Exponential(rate=1), 1000, 0, "λ⋆"),
        (Exponential(rate=1), 500, 0, "the bias"),
        (PowerLaw(alpha=2), 10, 1e200, "the variance"),
        (PowerLaw(alpha=2), 10, 1e308, "nλ"),
    ],
)
def test_what_float64_cannot_hold_is_refused(spectrum, n, lam, what):
    with pytest.raises(ValueError, match=f"{what} at n = {n}.*float64"):
        ridgesim.predict(spectrum, TopK(k=1), n, lam)


def test_the_rules_for_lambda():
    rules = [{"nu": 3}, {"scale": 2, "decay": 0.5}]
    close(ridgesim.predict(PowerLaw(alpha=2), [1], 100, rules).lam, [3e-4, 0.2])
    log_n = np.log(100)
    close(
        ridgesim.predict(ridgesim.LogPower(alpha=2), [1], 100, rules[0]).lam,
        0.03 * log_n / (1 + log_n) ** 2,
    )
