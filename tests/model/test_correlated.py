"""`ar1` and `equicorrelated` behave as the covariance matrices that they stand for."""

import numpy as np
import pytest

from ridgesim import (
    Ar1,
    Coefficients,
    Covariance,
    Equicorrelated,
    InputError,
    PowerDecay,
    TopK,
    predict,
    simulate,
)


def matrix(kind, rho, d):
    gaps = np.abs(np.subtract.outer(np.arange(d), np.arange(d)))
    return float(rho) ** (gaps if kind is Ar1 else np.minimum(gaps, 1))


CASES = [
    *((Ar1, rho, d) for rho in (0, 0.37, -0.61, 0.999999) for d in (1, 2, 31)),
    *((Equicorrelated, rho, 31) for rho in (0, 0.37, -0.013, -1 / 30, 1)),
    (Equicorrelated, 0.37, 1),
]


@pytest.mark.parametrize(("kind", "rho", "d"), CASES)
def test_the_closed_forms_factor_the_matrix(kind, rho, d):
    spectrum = kind(rho, d)
    basis = spectrum.basis
    sigma = matrix(kind, rho, d)
    assert spectrum.rank == np.linalg.matrix_rank(sigma)
    np.testing.assert_allclose(basis.T @ basis, np.eye(basis.shape[1]), atol=1e-12)
    np.testing.assert_allclose(basis * spectrum.levels.values @ basis.T, sigma, atol=1e-12)


@pytest.mark.parametrize("kind", [Ar1, Equicorrelated])
@pytest.mark.parametrize("signal", [PowerDecay(1), Coefficients([1, -2, 0.5])])
def test_the_trials_are_those_of_the_covariance(kind, signal):
    def risks(make):
        options = {"design": ["gaussian", "rademacher"], "test_spectrum": make(0.113), "trials": 2}
        return simulate(make(0.637), signal, 12, 0.1, **options)[["risk", "risk_theory"]]

    written_out = risks(lambda rho: Covariance(matrix(kind, rho, 20)))
    np.testing.assert_allclose(risks(lambda rho: kind(rho, 20)), written_out, rtol=1e-7)


@pytest.mark.parametrize("size", [{"d": "2*n"}, {"d_over_n": 2}])
def test_a_curve_along_n_has_a_new_matrix_at_each_size(size):
    curve = predict({"kind": "ar1", "rho": 0.8} | size, TopK(3), [5, 10, 20], 0.1)
    each = [predict(Ar1(0.8, 2 * n), TopK(3), n, 0.1).risk_theory[0] for n in (5, 10, 20)]
    np.testing.assert_allclose(curve.risk_theory, each, rtol=1e-10)
    assert curve.d.tolist() == [10, 20, 40]


@pytest.mark.parametrize(
    ("spectrum", "words"),
    [
        ({"kind": "ar1", "rho": 1, "d": 5}, "rho must be less than 1"),
        ({"kind": "ar1", "rho": 0.5}, "needs either d or d_over_n"),
        ({"kind": "ar1", "rho": 0.5, "d": 1e9}, "d must be at most"),
        ({"kind": "equicorrelated", "rho": -0.3, "d": 5}, "at least −1/.* = -0.25"),
    ],
)
def test_a_matrix_that_cannot_be_is_refused(spectrum, words):
    with pytest.raises(InputError, match=words):
        predict(spectrum, TopK(1), 10)


@pytest.mark.parametrize("kind", ["ar1", "equicorrelated"])
@pytest.mark.parametrize("d", [6, "n/2"])
def test_a_test_spectrum_takes_the_training_d(kind, d):
    def risks(test):
        table = predict(Ar1(0.5, d), TopK(2), [8, 12], 0.1, test_spectrum=test)
        return table.risk_theory.tolist()

    test = {"kind": kind, "rho": 0.3}
    assert risks(test) == risks(test | {"d": d})


def test_a_test_spectrum_cannot_take_an_infinite_d():
    with pytest.raises(ValueError, match="give the spectrum a finite d"):
        predict({"kind": "power_law", "alpha": 2}, TopK(2), 8, 0.1, test_spectrum=Ar1(0.5))
