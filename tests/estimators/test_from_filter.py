"""An estimator needs only its filter."""

import numpy as np
import pytest
from scipy.integrate import quad

import ridgesim
from ridgesim import (
    Estimator,
    Exponential,
    GradientDescent,
    GradientFlow,
    Isotropic,
    IteratedRidge,
    Pcr,
    PowerLaw,
    Ridge,
    TopK,
)
from ridgesim.estimators import from_filter
from ridgesim.estimators.base import Filter
from tests.helpers import close
from tests.theory.direct import problem_of, theory_at


def risk(problem, n, lam, estimator):
    theory = theory_at(problem, n, lam, estimator)
    return np.array([theory.bias[0], theory.variance[0]])


def with_only_its_filter(estimator):
    class OnlyAFilter(type(estimator)):
        def filter(self, x, lam):
            return super().filter(x, lam)

    return OnlyAFilter(**estimator.parameters)


@pytest.mark.parametrize(
    "estimator", [Ridge(), GradientFlow(300), GradientDescent(0.5, 4), IteratedRidge(3)]
)
@pytest.mark.parametrize(
    ("problem", "n", "lam"),
    [
        (problem_of(PowerLaw(2), TopK(5)), 100, 1e-3),
        (problem_of(PowerLaw(2), TopK(5)), 100, -1e-5),
        (problem_of(PowerLaw(8), TopK(5), Isotropic(d=40), features=30), 60, 1e-4),
        (problem_of(PowerLaw(2, d=30), TopK(30), intercepts=1, pool=90), 60, 0.01),
        (problem_of(PowerLaw(2, d=30), TopK(30)), 30, 1e-3),
        (problem_of(Exponential(1), TopK(9)), 2000, 1e-4),
    ],
)
def test_a_fitted_mixture_gives_what_the_exact_one_does(estimator, problem, n, lam):
    fitted = with_only_its_filter(estimator)
    assert fitted.is_fitted
    assert not fitted.is_ridge(lam)
    close(risk(problem, n, lam, fitted), risk(problem, n, lam, estimator), 1e-6)


def test_a_new_filter_on_ridge_is_simulated_and_predicted_as_itself():
    class HalfRidge(Ridge):
        def filter(self, x, lam):
            return Filter(0.5 / (x + lam), (lam + x / 2) / (x + lam))

    model = {"spectrum": PowerLaw(2), "signal": TopK(5), "n": 30, "lam": 0.01, "trials": 2}
    half, whole = (ridgesim.simulate(**model, estimator=own) for own in (HalfRidge(), Ridge()))
    close(half.variance_theory, whole.variance_theory / 4)
    close(half.variance, whole.variance / 4, 1e-4)


@pytest.mark.validation
@pytest.mark.parametrize(("d", "threshold", "lam"), [(50, 0.7, 0), (400, 3, 0.2), (100, 0.5, 0)])
def test_pcr_is_an_integral_over_the_marchenko_pastur_law(d, threshold, lam):
    ratio = d / 100
    low, high = (1 - ratio**0.5) ** 2, (1 + ratio**0.5) ** 2

    def kept(f):
        def integrand(x):
            return f(x) * np.sqrt((high - x) * (x - low)) / (2 * np.pi * ratio * x)

        return quad(integrand, threshold, high, epsabs=1e-12)[0]

    bias = 1 - kept(lambda x: 1 - (lam / (x + lam)) ** 2)
    variance = ratio * kept(lambda x: x / (x + lam) ** 2)
    problem = problem_of(Isotropic(d=d), TopK(1))
    close(risk(problem, 100, lam, Pcr(threshold)), [bias, variance], 1e-6)


def test_pcr_past_either_edge():
    problem = problem_of(PowerLaw(2), TopK(1))
    close(risk(problem, 50, 0, Pcr(1e-4)), risk(problem, 50, 0, Ridge()))
    close(risk(problem, 50, 0, Pcr(10)), [1, 0])
    tall = problem_of(PowerLaw(1, d=20), TopK(5))
    close(risk(tall, 100, 0, Pcr(1e-3)), [0, 0.25])


@pytest.mark.validation
def test_a_jump_that_is_not_named_has_no_theory():
    class Cut(Estimator):
        def filter(self, x, lam):
            return Pcr(0.01).filter(x, lam)

    assert np.isnan(risk(problem_of(PowerLaw(2), TopK(5)), 100, 0, Cut())).any()


@pytest.mark.parametrize("lam", [0, 0.2])
def test_the_known_poles_of_a_step_give_what_aaa_finds(monkeypatch, lam):
    problem = problem_of(Isotropic(d=100), TopK(12))
    with monkeypatch.context() as patch:
        patch.delattr(from_filter, "_aaa_nodes")
        found = risk(problem, 60, lam, Pcr(0.8))
    monkeypatch.setattr(from_filter, "STEP_ERROR", 0)
    close(found, risk(problem, 60, lam, Pcr(0.8)), 1e-7)
