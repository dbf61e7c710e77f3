"""Gradient descent at a step size that reaches the solution at once, or nearly."""

from fractions import Fraction
from math import comb

import numpy as np
import pytest

import ridgesim
from ridgesim import GradientDescent, Isotropic, TopK
from tests.helpers import close


@pytest.mark.parametrize("steps", [1, 2, 3, 50])
@pytest.mark.parametrize(("scale", "lam"), [(1, 0), (3, 0), (3, 0.5)])
def test_a_step_that_converges_exactly_gives_ridge(steps, scale, lam):
    rotation = np.linalg.qr(np.random.default_rng(0).standard_normal((8, 4))).Q
    x = (8 * scale) ** 0.5 * rotation  # XᵀX/n is `scale` times the identity.
    descent = GradientDescent(1 / (scale + lam), steps)
    found = ridgesim.exact_risk(x, np.ones(4), np.ones(4), lam, estimator=descent)
    close(found.variance, 4 * scale / (scale + lam) ** 2 / 8)
    close(found.bias, 4 * (lam / (scale + lam)) ** 2)


def test_one_column_of_signs_converges_in_one_step():
    model = (Isotropic(d=1), TopK(1), 16)
    found = ridgesim.simulate(*model, design="rademacher", estimator=GradientDescent(1, 1))
    close(found.bias, 0)
    close(found.variance, 1 / 16)


@pytest.mark.parametrize("steps", [2, 20, 31, 32])
@pytest.mark.parametrize("n", [10**4, 10**6, 10**8, 10**12])
def test_the_theory_of_a_bias_that_vanishes_quickly(n, steps):
    """The bias is the mean of (1 − x)^(2·steps) under the Marchenko–Pastur law."""

    def moment(order):
        terms = (
            Fraction(comb(order, r) * comb(order - 1, r), r + 1) * Fraction(5, n) ** r
            for r in range(order)
        )
        return sum(terms) if order else 1

    bias = sum((-1) ** j * comb(2 * steps, j) * moment(j) for j in range(2 * steps + 1))
    found = ridgesim.predict(Isotropic(d=5), TopK(1), n, estimator=GradientDescent(1, steps))
    close(found.bias_theory, float(bias), 1e-7)


@pytest.mark.parametrize(
    "estimator",
    [
        {"kind": "gradient_descent", "step_size": 0.5, "steps": "optimal"},
        {"kind": "gradient_descent", "step_size": "Optimal", "steps": 3},
        {"kind": "iterated_ridge", "steps": [2, "optimal"]},
        {"kind": "pcr", "threshold": "optimal"},
        ridgesim.GradientDescent(0.5, "optimal"),
    ],
    ids=str,
)
def test_a_parameter_that_cannot_be_optimal_says_what_to_do(estimator):
    with pytest.raises(ValueError, match=r"give a list of values.*gradient_flow, time: optimal"):
        ridgesim.predict(ridgesim.PowerLaw(2), ridgesim.TopK(1), n=20, estimator=estimator)
