"""The theory of random signals, observed columns and ensembles."""

import numpy as np
import pytest

import ridgesim
from ridgesim import Ar1, Coefficients, Covariance, Isotropic, PowerLaw, TopK, predict
from tests.helpers import close
from tests.oracle import reference


@pytest.mark.parametrize("case", reference("further_models"))
def test_predict_gives_the_reference_values(case):
    [row] = predict(**case["call"]).iloc
    for column, expected in case["expect"].items():
        close(row[column], expected, 1e-6)


@pytest.mark.parametrize("observed", [None, 4])
@pytest.mark.parametrize("test", [None, "isotropic", Ar1(-0.5, 6)])
def test_a_random_signal_is_the_mean_over_every_set_of_signs(observed, test):
    root = np.random.default_rng(0).standard_normal((3, 6))
    spectrum = Covariance(root.T @ root)
    beta = np.array([1, 2, 0, 0.5, 3, 1])
    signs = 1 - 2 * (np.arange(32)[:, None] >> np.arange(6) & 1)

    def bias(signal):
        return predict(spectrum, signal, 5, 0.2, observed=observed, test_spectrum=test).bias_theory

    each = [Coefficients(values) for values in np.unique(signs * beta, axis=0)]
    close(bias(Coefficients(beta, random=True))[0], bias(each).mean())


def test_the_best_penalty_for_a_random_signal_is_dobriban_and_wagers():
    table = predict(Ar1(0.9, 300), {"kind": "random", "norm": 2}, 100, "optimal", tau=0.7)
    close(table.lam[0], 300 * 0.7**2 / (100 * 2**2), 1e-5)


def test_the_misspecified_isotropic_model_has_its_closed_form():
    table = predict(Isotropic(d=1000), "random", 200, observed=[100, 400], tau=0.5)
    omitted = np.array([0.9, 0.6])
    variance = np.array([100 / (200 - 100), 200 / (400 - 200)])
    shrunk = np.array([0, 0.4 * (1 - 200 / 400)])
    close(table.risk_theory, shrunk + omitted + (omitted + 0.25) * variance)


def test_a_full_ridgeless_ensemble_is_ridge_at_the_same_effective_penalty():
    full = {"members": "inf", "subsample": [20, 50]}
    bagged = predict(PowerLaw(1.5), TopK(9), 80, ensemble=full)
    ridge = predict(PowerLaw(1.5), TopK(9), 80, bagged.lam_star * (1 - bagged.subsample / 80))
    close(bagged.risk_theory, ridge.risk_theory)


def test_only_a_finite_ensemble_has_a_peak():
    ensemble = {"members": [3, "inf"], "subsample": 30}
    table = predict(Isotropic(d=30), TopK(1), 90, ensemble=ensemble)
    close(table.risk_theory, [np.inf, 0.5])


@pytest.mark.parametrize("estimator", ["ridge", ridgesim.GradientFlow(20)])
def test_an_ensembles_other_quantities_are_near_their_simulated_means(estimator):
    names = ["training_error", "gcv", "squared_norm", "risk"]
    options = dict.fromkeys(names[:3], True) | {"estimator": estimator, "trials": 30}
    ensemble = {"members": 3, "subsample": 50}
    model = (PowerLaw(0.5, d=160), TopK(60, power=1), 150, 0.02)
    means = ridgesim.simulate(*model, ensemble=ensemble, **options).mean(numeric_only=True)
    close(means[names], means[[f"{name}_theory" for name in names]], 0.03)
