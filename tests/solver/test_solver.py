import numpy as np
import pytest
from sklearn.linear_model import Ridge

import ridgesim
from ridgesim import exact_risk
from ridgesim.sampler.sample import Sample
from ridgesim.solver.fused import estimate
from ridgesim.solver.pivoted import Pivoted
from ridgesim.solver.rounding import TRUSTED
from tests.helpers import awkward, close, pair, training_set
from tests.oracle import dense_risk, precise_risk, reference, reference_design


def agree(found, expected, tolerance=1e-7):
    # The oracle's stand-in for λ = 0 leaves a bias far below 1e-280 where the true one is zero.
    np.testing.assert_allclose(found, expected, rtol=tolerance, atol=1e-280)


@pytest.mark.parametrize("case", reference("exact_risk"))
def test_reference_values(case):
    found = exact_risk(*reference_design(case), case["lambda"])
    agree([found.variance, found.bias], [case["variance"], case["bias"]])


@pytest.mark.validation
@pytest.mark.parametrize("seed", range(4))
def test_small_designs_against_high_precision(seed):
    rng = np.random.default_rng(seed)
    for _ in range(300):
        z, sigma, beta, lams = awkward(rng, 8)
        x = z * np.sqrt(sigma)
        found = exact_risk(x, sigma, beta, lams)
        for k in (0, rng.integers(1, len(lams))):
            expected = precise_risk(x, sigma, beta, lams[k])
            agree([found.variance[k], found.bias[k]], expected)
            agree(
                pair(Pivoted(training_set(x, np.sqrt(sigma), beta)).risk(len(x) * lams[k])),
                expected,
                1e-9,
            )


@pytest.mark.validation
@pytest.mark.parametrize(("largest", "designs"), [(8, 3000), (100, 500)])
def test_the_guard_lets_no_bad_result_through(largest, designs):
    rng = np.random.default_rng(9)
    errors = []
    trusted = []
    for _ in range(designs):
        z, sigma, beta, lams = awkward(rng, largest)
        sample = Sample(z[None], sigma, np.sqrt(sigma) * beta)
        ridge = len(z) * lams
        fast = estimate(sample, np.full(len(lams), len(z)), ridge)
        factors = Pivoted(training_set(z * np.sqrt(sigma), np.sqrt(sigma), beta))
        slow = np.transpose([pair(factors.risk(zeta)) for zeta in ridge])
        errors.extend((np.abs(np.vstack(fast[:2]) - slow) <= 1e-7 * slow).all(axis=0))
        trusted.extend(fast.error[0] < TRUSTED)
    right, trusted = np.array(errors), np.array(trusted)
    assert right[trusted].all()
    assert not right.all(), "without the guard, some results are wrong"
    assert trusted.mean() > 0.7


@pytest.mark.parametrize("shape", [(20, 50), (50, 20)])
@pytest.mark.parametrize("form", ["matrix", "singular", "zeros", "unsorted"])
def test_every_form_of_sigma(shape, form):
    rng = np.random.default_rng(0)
    d = shape[1]
    x = rng.standard_normal(shape)
    beta = rng.standard_normal(d)
    root = rng.standard_normal((d, d))
    forms = {"matrix": root @ root.T, "singular": root[:, :9] @ root[:, :9].T}
    sigma = (forms | {"zeros": np.maximum(root[0], 0), "unsorted": root[0] ** 2})[form]
    for lam in (1e-3, 1):
        found = exact_risk(x, sigma, beta, lam, tau=2)
        agree(
            [found.variance / 4, found.bias],
            dense_risk(x, sigma if sigma.ndim == 2 else np.diag(sigma), beta, lam),
        )


@pytest.mark.parametrize("d", [10, 60])
def test_scikit_learn_on_noisy_responses_has_the_same_risk(d):
    rng = np.random.default_rng(0)
    n = 30
    lam = 0.02
    tau = 0.5
    sigma = np.arange(1.0, d + 1) ** -1.5
    beta = np.ones(d)
    x = rng.standard_normal((n, d)) * np.sqrt(sigma)
    y = (x @ beta)[:, None] + tau * rng.standard_normal((n, 20_000))

    def score(alpha):
        losses = (Ridge(alpha, fit_intercept=False).fit(x, y).coef_ - beta) ** 2 @ sigma
        return (
            abs(losses.mean() - exact_risk(x, sigma, beta, lam, tau).risk)
            / losses.std()
            * len(losses) ** 0.5
        )

    assert score(n * lam) < 4 < score(lam)


def test_extreme_scales():
    x, sigma, beta = reference_design(reference("exact_risk")[0])
    plain = exact_risk(x, sigma, beta, 0.1)
    for scale in (1e-100, 1e100):
        close(
            exact_risk(x * scale, sigma * scale**2, beta / scale, 0.1 * scale**2).risk, plain.risk
        )
    close(exact_risk(x, sigma, beta, 1e145).variance, np.sum((x / len(x)) ** 2) * 1e-290)
    assert exact_risk(np.zeros_like(x), sigma, beta) == ridgesim.Risk(
        0, pytest.approx(120), pytest.approx(120)
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1, 2], [1, 1], [1, 1]), "X must have shape"),
        (([[1, np.nan]], [1, 1], [1, 1]), "row 1, column 2"),
        (([[1, 2]], [1, 1, 1], [1, 1]), "sigma must have shape"),
        (([[1, 2]], [1, -1], [1, 1]), "negative"),
        (([[1, 2]], [1, 1], [1]), "beta has 1"),
        (([[1, 2]], [1, 1], [1, 1], -1e306), "lam must be"),
        (([[1, 2]], [1, 1], [1, 1], 0, -1), "tau must be"),
        (([[1, 2]], [1, 1], [1, 1], 1e200), "float64"),
        (([[1, 1], [1, 1 + 1e-11]], [1, 1], [1, 1]), "too near singular"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        exact_risk(*arguments)
