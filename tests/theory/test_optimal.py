import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ridgesim
from ridgesim import Isotropic, LogPower, PowerLaw, TopK
from tests.helpers import close


@pytest.mark.parametrize("tau", [1e-6, 0.5, 1e4])
def test_the_isotropic_closed_form(tau):
    n = np.array([1, 20, 50, 500])
    found = ridgesim.predict(Isotropic(d=50), TopK(k=2), n, "optimal", tau)
    # λ comes from n − df₁, which has an absolute error of about 1e-14.
    np.testing.assert_allclose(found.lam, tau**2 * 50 / 2 / n, rtol=1e-7, atol=1e-11)


def test_interpolation_can_be_best():
    close(ridgesim.predict(LogPower(alpha=1.1), TopK(k=100), 500, "optimal", 0.2).lam, 0)
    close(ridgesim.predict(PowerLaw(alpha=2, d=20), TopK(k=5), [20, 40], "optimal", 0).lam, 0)


@pytest.mark.validation
@given(st.integers(0, 10**6), st.sampled_from([0, 1e-3, 0.1, 3]))
def test_no_penalty_on_a_fine_grid_is_better(seed, tau):
    # A few widely spaced levels give the risk several local minima.
    rng = np.random.default_rng(seed)
    levels = ridgesim.Eigenvalues(
        values=10 ** rng.uniform(-10, 0, 4), multiplicities=rng.integers(1, 40, 4)
    )
    signal = ridgesim.Coefficients(values=10 ** rng.uniform(-2, 1, 4), scale="function")
    grid = ["optimal", 0, {"from": 1e-14, "to": 1e4, "count": 300, "spacing": "log"}]
    risk = ridgesim.predict(levels, signal, rng.integers(1, 150), grid, tau).risk_theory
    assert risk[0] <= risk.min() * (1 + 1e-9)


def test_a_zero_signal_has_no_best_penalty():
    with pytest.raises(ValueError, match="zero signal"):
        ridgesim.predict(Isotropic(d=5), [0], 3, "optimal")
