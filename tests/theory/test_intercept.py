"""An intercept is one more coordinate, which is always learned."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import brentq

from ridgesim import quantities
from ridgesim.errors import InputError
from ridgesim.estimators.gradient_flow import GradientFlow
from ridgesim.estimators.ridge import Ridge
from ridgesim.model.data import Data
from ridgesim.model.designs import Gaussian
from ridgesim.model.rows import HeldOut
from ridgesim.model.targets import Labels
from ridgesim.numerics.floats import objects
from ridgesim.rules.predicted import Optimal, OptimalSigned
from ridgesim.settings.base import Ingredients
from ridgesim.settings.choice import setting_of
from ridgesim.theory import best_penalty, general

ROWS = 60


def table(d, design):
    rng = np.random.default_rng(0)
    features = rng.standard_normal((ROWS, d)) / np.arange(1, d + 1) ** 0.5
    target = features[:, :2] @ [[1, 0], [1, -1]] + rng.standard_normal((ROWS, 2)) / 3
    ingredients = Ingredients(Data(features, target=target), Labels(), design)
    problem = setting_of(ingredients, sampled_noise=False).problem
    return replace(problem, sampling=replace(problem.sampling, intercepts=1))


def direct(problem, n, lam):
    i = np.arange(problem.spectrum.rank) + 1
    sigma, energy = problem.spectrum.at(i), problem.signal.roots(i) ** 2
    pool, unexplained = problem.sampling.pool, problem.sampling.unexplained

    def df(nu):
        return 1 + np.sum(sigma / (sigma + nu))

    grid = np.geomspace(1e3, 1e-9, 2000) - (sigma[-1] if len(sigma) < n - 1 else 0)

    def excess(nu):
        return nu * (1 - df(nu) / n) / (1 - df(nu) / pool) - lam

    k = next(k for k, nu in enumerate(grid) if excess(nu) < 0)
    nu = brentq(excess, grid[k], grid[k - 1], xtol=1e-300)
    learned = sigma / (sigma + nu)
    miss, fit = energy @ (1 - learned) ** 2 + unexplained, 1 + learned @ learned
    left = 1 - (2 * df(nu) - fit) / pool
    miss, fit = miss / left, (fit - df(nu) ** 2 / pool) / left
    bias, variance = miss / (1 - fit / n), 2 * fit / (n - fit)
    test = bias + 2 + variance
    norm = energy / sigma @ learned**2 + test * np.sum(learned**2 / sigma) / n
    return bias, variance, (1 - df(nu) / n) ** 2 * test, test, norm


@pytest.mark.parametrize("d", [8, 100])
@pytest.mark.parametrize("n", [2, 20, 50])
@pytest.mark.parametrize("design", [Gaussian(), HeldOut()])
def test_ridge_with_an_intercept_matches_direct_sums(d, n, design):
    problem, sizes = table(d, design), np.array([float(n)])
    penalties = [0.3, 1e-3]
    if design == Gaussian():
        penalties.append(-0.7 * best_penalty.edges(problem, sizes)[0])
    for lam in penalties:
        theory = general.predict(problem, sizes, np.array([lam]))
        names = ["bias", "variance", "training_error", "gcv"]
        if design == Gaussian():
            names.append("squared_norm")
        found = [quantities.every()[name].predict(theory).at(1.0)[0] for name in names]
        np.testing.assert_allclose(found, direct(problem, n, lam)[: len(names)], rtol=1e-8)


def test_a_long_flow_with_an_intercept_is_ridge():
    problem, n, lam = table(8, Gaussian()), np.array([20.0]), np.array([0.3])
    flow = general.predict(problem, n, lam, objects([GradientFlow(300)]))
    np.testing.assert_allclose([*flow.bias, *flow.variance], direct(problem, 20, 0.3)[:2], 1e-8)


@pytest.mark.parametrize("rule", [Optimal(), OptimalSigned()])
def test_the_optimum_counts_the_intercept(rule):
    problem = table(100, Gaussian())
    [best] = rule.penalties(problem, Ridge(), np.array([10.0]), np.array([0.5]))
    risks = [np.dot(direct(problem, 10, best * s)[:2], [1, 0.25]) for s in (0.999, 1, 1.001)]
    assert np.argmin(risks) == 1


@pytest.mark.parametrize(("n", "advice"), [(1, "at least 2"), (ROWS, "lower n to 59")])
def test_too_few_or_too_many_rows_are_refused(n, advice):
    with pytest.raises(InputError, match=advice):
        general.predict(table(8, HeldOut()), np.array([float(n)]), np.array([0.1]))
