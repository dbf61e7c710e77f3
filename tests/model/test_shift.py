"""What a test spectrum means: a test table's mean, and β's part where Σ is zero."""

import numpy as np
import pandas as pd
import pytest

import ridgesim
from ridgesim import Coefficients, Covariance, Data, Eigenvalues, Isotropic, PowerLaw, TopK
from tests.helpers import close

RESULTS = ["variance", "bias", "variance_theory", "bias_theory"]


def moments_about(rows, origin):
    return Covariance((rows - origin).T @ (rows - origin) / len(rows))


@pytest.mark.parametrize("design", ["gaussian", "rademacher", "rows"])
def test_a_test_table_is_measured_about_the_training_mean(design):
    rng = np.random.default_rng(0)
    training = rng.standard_normal((60, 4)) + 10
    training[:, 3] = 7  # No fit can learn this column's coefficient.
    test = rng.standard_normal((30, 4)) + np.array([13, 10, 9, 5])

    def results(test_spectrum):
        model = (Data(training), [1, -2, 3, 0.5], 20, 0.1, 1, design)
        return ridgesim.simulate(*model, trials=2, test_spectrum=test_spectrum)[RESULTS]

    close(results(Data(test)), results(moments_about(test, training.mean(axis=0))))
    assert (results(Data(test + 3)).variance != results(Data(test)).variance).all()


@pytest.mark.parametrize("spectrum", [PowerLaw(1, d=3), [1, 3, 2], Covariance(np.eye(3) + 1)])
def test_without_a_training_table_it_is_measured_about_zero(spectrum):
    test = np.random.default_rng(1).standard_normal((30, 3)) + np.array([3, 0, -1])
    found, expected = (
        ridgesim.simulate(spectrum, [1, -2, 3], 20, 0.1, trials=2, test_spectrum=given)[RESULTS]
        for given in (Data(test), moments_about(test, 0))
    )
    close(found, expected)


def test_the_means_are_matched_by_name_and_keep_their_digits():
    rng = np.random.default_rng(2)
    training = pd.DataFrame(rng.integers(0, 9, (50, 3)), columns=list("abc"), dtype=float)
    test = pd.DataFrame(
        rng.integers(0, 9, (40, 3)) + np.array([1, 0, -2]), columns=list("abc"), dtype=float
    )

    def risk(training, test):
        return ridgesim.predict(Data(training), [1, -2, 3], 9, test_spectrum=Data(test)).risk_theory

    close(risk(training + 1e11, test[list("cab")] + 1e11), risk(training, test))
    close(risk(training, training), ridgesim.predict(Data(training), [1, -2, 3], 9).risk_theory)


@pytest.mark.parametrize(
    ("test", "bias"),
    [
        (Isotropic(d=1), 0),
        (Isotropic(d=2), 0),
        (Isotropic(d=3), 9),
        (Isotropic(d=4), 25),
        (Isotropic(), 25),
        (PowerLaw(1, d=2), 0),
        (PowerLaw(1, d=4), 9 / 3 + 16 / 4),
    ],
    ids=str,
)
def test_only_the_part_of_the_null_space_that_is_tested_adds_bias(test, bias):
    # Least squares learns all of β but its coefficients 3 and 4, on the typed zeros.
    model = (Eigenvalues([0.5, 0, 1, 0]), Coefficients([1, 3, 1, 4]), 50)
    found = ridgesim.simulate(*model, trials=1, test_spectrum=test)
    np.testing.assert_allclose(found[["bias", "bias_theory"]], bias, atol=1e-12)


def test_the_null_space_of_a_matrix_has_no_order():
    def bias(signal, test):
        spectrum = Covariance(np.diag([1, 0.5, 0, 0]))
        return ridgesim.predict(spectrum, signal, 50, test_spectrum=test).bias_theory

    close(bias([1, 1, 3, 4], Isotropic(d=2)), 0)
    close(bias([1, 1, 3, 4], Eigenvalues([1, 5, 2, 2])), 50)
    close(bias(TopK(4), Isotropic(d=3)), 1)
    close(bias(TopK(4, norm=4), Eigenvalues([1, 1, 2, 5])), 4 * 7)
    with pytest.raises(ValueError, match="it is not known how much"):
        bias([1, 1, 3, 4], Isotropic(d=3))
