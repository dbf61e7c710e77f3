"""The route for d near n, and the draws that are made for it."""

import numpy as np
import pytest

import ridgesim
from ridgesim.sampler.sample import Sample
from ridgesim.sampler.wishart import bartlett
from ridgesim.solver.pivoted import Pivoted
from ridgesim.solver.rounding import TRUSTED
from ridgesim.solver.square import solve_square
from tests.helpers import awkward, close, pair, separation, training_set


@pytest.mark.validation
@pytest.mark.parametrize("sampled", [False, True])
def test_no_result_that_it_trusts_is_wrong(sampled):
    rng = np.random.default_rng(0)
    trusted = 0
    stopped = 0
    for _ in range(700):
        z, sigma, beta, _ = awkward(rng, 40)
        noise = rng.standard_normal((1, len(z))) if sampled else None
        root = np.sqrt(sigma)
        with np.errstate(all="ignore"):
            found = solve_square(
                Sample(z[None], sigma, root * beta, noise=noise), np.array([len(z)]), np.zeros(1)
            )
        if not found.error[0, 0] < TRUSTED:
            stopped += 1
            continue
        expected = Pivoted(
            training_set(z * root, root, beta, noise=noise[0] if sampled else None)
        ).risk(0)
        close([found.variance[0, 0], found.bias[0, 0]], pair(expected), 1e-7)
        if sampled:
            assert abs(found.cross[0, 0] - expected.cross) <= 1e-7 * expected.at(1)
        trusted += 1
    assert min(trusted, stopped) > 100


def test_a_triangular_draw_has_the_law_of_a_whole_one():
    model = (ridgesim.PowerLaw(1, d=134), ridgesim.TopK(50))
    triangular = ridgesim.simulate(*model, 130, trials=400)
    whole = ridgesim.simulate(*model, [128, 130], trials=400, seed=1)
    for name in ("variance", "bias"):
        right, wrong = (separation(triangular[name], whole[name][whole.n == n]) for n in (130, 128))
        assert right < 4 < wrong


@pytest.mark.validation
def test_so_has_one_with_blocks_of_equal_eigenvalues():
    model = (ridgesim.PowerLaw(1, d=700), ridgesim.TopK(20))
    turned = ridgesim.simulate(*model, 150, 1e-3, trials=250, gcv=True)
    whole = ridgesim.simulate(*model, [146, 150], 1e-3, trials=250, seed=1, tail="drawn")
    assert turned.columns_drawn[0] < 150
    assert separation(turned.bias, whole.bias[whole.n == 150]) < 4
    right, wrong = (separation(turned.variance, whole.variance[whole.n == n]) for n in (150, 146))
    assert right < 4 < wrong


def test_a_singular_bartlett_factor_has_wisharts_moments():
    lower = bartlett([np.random.default_rng(k) for k in range(4000)], 6, 3)
    gram = lower.mT @ lower
    assert set(np.linalg.matrix_rank(gram)) == {3}
    np.testing.assert_allclose(gram.mean(axis=0), 3 * np.eye(6), atol=0.15)
    close(gram.var(axis=0), 3 * (1 + np.eye(6)), 0.2)


def test_signs_in_float32_are_exact():
    model = (ridgesim.PowerLaw(1, d=30), ridgesim.TopK(5), 500)
    trial = ridgesim.draw(*model, design="rademacher")
    found = ridgesim.simulate(*model, [1e-3, 10], design="rademacher", trials=1)
    for lam, risk in zip(found.lam, found.risk, strict=True):
        close(
            risk,
            Pivoted(training_set(trial.X, trial.sigma**0.5, trial.beta)).risk(500 * lam).at(1),
            1e-11,
        )
