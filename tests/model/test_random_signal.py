"""When a flat signal gives the mean over a random β, as docs/models.md states it."""

import numpy as np
import pytest

import ridgesim
from ridgesim import Covariance, Data, PowerLaw, SignalFormula
from tests.helpers import close

D = 12
ROOT = np.random.default_rng(0).standard_normal((D, D))


def bias(spectrum, signal, **more):
    return ridgesim.predict(spectrum, signal, 5, 0.1, **more).bias_theory.mean()


def over_random_beta(spectrum, **more):
    """A quadratic form's mean over the sphere is its mean over an orthonormal basis."""
    return bias(spectrum, [ridgesim.Coefficients(unit) for unit in np.eye(D)], **more)


@pytest.mark.parametrize("spectrum", [PowerLaw(1, d=D), Covariance(ROOT.T @ ROOT)], ids=str)
@pytest.mark.parametrize("more", [{}, {"test_spectrum": PowerLaw(0.5)}, {"random_features": 7}])
def test_a_flat_signal_gives_the_mean(spectrum, more):
    close(bias(spectrum, SignalFormula("1", norm=1), **more), over_random_beta(spectrum, **more))


def test_on_a_wide_table_it_needs_a_smaller_norm():
    table = Data(ROOT[:4])
    close(bias(table, SignalFormula("1", norm=(table.rank / D) ** 0.5)), over_random_beta(table))


def test_under_a_test_matrix_it_does_not():
    spectrum, test = PowerLaw(1, d=D), Covariance(np.ones((D, D)))
    flat = bias(spectrum, SignalFormula("1", norm=1), test_spectrum=test)
    assert flat > 3 * over_random_beta(spectrum, test_spectrum=test)
