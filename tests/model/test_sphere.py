"""The sphere's spectrum against closed forms and reference values, and what it refuses."""

import math

import mpmath
import numpy as np
import pytest

import ridgesim
from ridgesim import Degrees, Eigenvalues, SphereKernel, TopK
from ridgesim.model.series import Series
from tests.helpers import close
from tests.oracle import reference
from tests.sphere_oracle import STEP, arc_cosine_kernel, exact_xi, multiplicity, sphere_draws

RELU = SphereKernel("relu", 20)
TARGET = Degrees([0, 1, 0.5])


@pytest.mark.parametrize("case", reference("sphere_kernel"))
def test_reference_theory(case):
    [found] = ridgesim.predict(**case["call"]).to_dict("records")
    assert found["design"] == "true_features"
    for name, expected in case["expect"].items():
        close(found[name], expected, 1e-8)


@pytest.mark.parametrize("activation", ["relu", STEP])
@pytest.mark.parametrize("inputs", [3, 4, 21, 1500, 10**9])
def test_each_degree_has_its_closed_form(activation, inputs):
    spectrum = SphereKernel(activation, inputs)
    found = spectrum.harmonics
    close(found.xi[:16], exact_xi(activation, inputs, 16).astype(float), 1e-10)
    close(found.multiplicities[:16], [float(multiplicity(inputs, k)) for k in range(16)], 1e-13)
    close(math.exp(Series(spectrum).log_total()), 0.5, 1e-12)
    assert spectrum.rank == math.inf


@pytest.mark.parametrize(
    ("activation", "phi", "breaks"),
    [
        ("min(max(t, -0.3), 1.1)", lambda t: min(max(t, -0.3), 1.1), [-0.3, 1.1]),
        ("sqrt(abs(t - 1))", lambda t: mpmath.sqrt(abs(t - 1)), [1]),
        ("t + (abs(t - 1) < 1e-5)", lambda t: t + (abs(t - 1) < 1e-5), [1 - 1e-5, 1 + 1e-5]),
        ("t*(1 + erf(t/sqrt(2)))/2", lambda t: t * mpmath.ncdf(t), []),
        ("cos(3*t + 1)", lambda t: mpmath.cos(3 * t + 1), []),
    ],
)
def test_kinks_and_bumps_are_integrated_wherever_they_are(activation, phi, breaks):
    radius = math.sqrt(23)

    def integral(function):
        return mpmath.quad(
            lambda t: function(t) * (1 - t**2 / 23) ** 10, [-radius, *breaks, radius]
        )

    second = integral(lambda t: phi(t) * (t**2 - 1) / 22) / integral(lambda t: 1)
    found = SphereKernel(activation, 23).harmonics
    np.testing.assert_allclose(found.xi[2], float(second), rtol=1e-10, atol=1e-14)


@pytest.mark.parametrize(("activation", "inputs"), [("relu", 3), ("relu", 20), (STEP, 12)])
def test_the_series_is_the_arc_cosine_kernel(activation, inputs):
    sample = sphere_draws(activation, inputs, [1], 300).samples("kernel", 0)(300)
    expected = arc_cosine_kernel(activation, sample.basis.inputs)
    assert np.abs(sample.values.matrix - expected).max() < 5 * sample.values.error < 1e-9


def test_a_polynomial_has_finitely_many_eigenvalues():
    square = SphereKernel("t^2 + t", 5)
    assert square.rank == 1 + 5 + 14
    listed = Eigenvalues([1, 1 / 5, (2 / 7) ** 2], [1, 5, 14])
    close(square.at(np.arange(1, 22)), listed.at(np.arange(1, 22)))
    assert SphereKernel("tanh(t)", 3).rank == math.inf


def test_a_degree_that_the_activation_lacks_is_unexplained():
    found = ridgesim.predict(RELU, Degrees([0, 0, 0, 2]), 100, 1e-3).iloc[0]
    close(found.bias_theory, 2 * (1 + found.variance_theory))


def test_parameters_may_be_axes_and_formulas():
    spectrum = {"kind": "sphere_kernel", "activation": ["relu", "max(t, 0)"], "inputs": "n/5"}
    found = ridgesim.predict(spectrum, Degrees([0, "n/100", 0.5]), [50, 100], 1e-3)
    assert found.inputs.tolist() == [10, 20, 10, 20]
    expected = ridgesim.predict(RELU, Degrees([0, 4, 2], power=1.5), 100, 1e-3)
    close(found.risk_theory[[1, 3]], expected.risk_theory[0])
    assert ridgesim.predict(RELU, TARGET, 10).signal[0] == "degrees([0, 1, 0.5])"


@pytest.mark.parametrize(
    ("activation", "inputs", "cause"),
    [
        ("1/t", 20, "not a finite number at t = 0"),
        ("log(t)", 20, "not a finite number at t = -"),
        ("1/(t - 0.3)", 20, "(too rough to integrate near|not a finite number at) t = 0.3"),
        ("sin(1/(t - 0.3))", 20, "(too rough to integrate near|not a finite number at) t = 0.[23]"),
        ("floor(1e6*t) - 1e6*t", 20, "too rough"),
        ("exp(t^2/3)", 10**4, "grows too fast"),
        ("t > 9", 20, "is zero"),
        ("1e50*t", 20, "rescale"),
        ("tanh", 20, "relu, or a formula in t"),
        ("max(x, 0)", 20, "unknown name 'x'"),
        ("relu", 2, "inputs must be"),
        ("relu", 3.5, "inputs must be"),
    ],
)
def test_a_bad_spectrum_is_refused(activation, inputs, cause):
    with pytest.raises(ridgesim.InputError, match=cause):
        ridgesim.predict(SphereKernel(activation, inputs), TARGET, 10)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"spectrum": ridgesim.PowerLaw(2)}, "degrees signal needs a sphere_kernel"),
        ({"spectrum": ridgesim.PowerLaw(2), "design": "true_features"}, "needs a sphere_kernel"),
        ({"signal": TopK(3)}, "give the degrees signal, or design: gaussian"),
        ({"signal": {"kind": "degrees", "powers": [1, -1]}}, "degree 1 has -1"),
        ({"signal": {"kind": "degrees", "powers": [1], "norm": 1}}, "give power"),
        ({"test_spectrum": "isotropic"}, "test_spectrum does not go with design: true_features"),
        ({"test_spectrum": "isotropic", "design": "gaussian"}, "not go with signal: degrees"),
        ({"precision": 0.1}, "precision does not go with design: true_features"),
        ({"engine": "mean_tail"}, "does not go with design: true_features"),
        ({"n": 10**6, "lam": 1e-3}, "GB"),
        ({"spectrum": SphereKernel("tanh(t)", 3), "n": 10**4}, "rounding has lost"),
    ],
)
def test_what_has_no_meaning_is_refused_by_name(changes, cause):
    with pytest.raises(ridgesim.InputError, match=cause):
        ridgesim.simulate(**{"spectrum": RELU, "signal": TARGET, "n": 10} | changes)
