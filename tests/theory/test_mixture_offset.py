"""The finite-n offset of any estimator, under a diagonal shift."""

import numpy as np
import pytest

import ridgesim
from ridgesim import GradientFlow, Isotropic, Pcr, PowerLaw, TopK
from ridgesim.theory.mixture_offset import offsets
from tests.helpers import close
from tests.oracle import reference
from tests.theory.direct import from_call, problem_of, theory_at

KURTOSIS = {"gaussian": 3, "rademacher": 1, "laplace": 6}
CASES = [case for case in reference("combinations") if "bias_offset" in case["expect"]]


@pytest.mark.parametrize("case", CASES)
def test_reference_values(case):
    call = case["call"]
    problem, estimator = from_call(call)
    theory = theory_at(problem, call["n"], call["lam"], estimator)
    found = offsets(problem, theory, KURTOSIS[call["design"]])
    close(found.variance.offset, case["expect"]["variance_offset"], 1e-6)
    close(found.bias.offset, case["expect"]["bias_offset"], 1e-6)
    assert found.bias.allowance >= found.bias.offset**2


@pytest.mark.parametrize("design", [*KURTOSIS, "sphere"])
@pytest.mark.parametrize(("n", "lam"), [(30, 0), (30, 0.01), (200, 1e-4)])
def test_for_plain_ridge_it_is_the_limit_laws(design, n, lam):
    spectrum = PowerLaw(1.5, d=100)
    row = ridgesim.predict(spectrum, TopK(5), n=n, lam=lam, design=design)
    problem = problem_of(spectrum, TopK(5))
    sphere = 100 if design == "sphere" else np.inf
    found = offsets(problem, theory_at(problem, n, lam), KURTOSIS.get(design, 3), sphere)
    close([found.variance.offset, found.bias.offset], [row.variance_offset, row.bias_offset])


def test_the_allowance_covers_the_next_order_of_least_squares():
    """The exact mean of V is d/(n − d − 1)."""
    problem = problem_of(Isotropic(d=20), TopK(1))
    found = offsets(problem, theory_at(problem, 40, 0), 3)
    error = 20 / 19 - 1 - found.variance.offset
    assert 0 < error < 1.2 * found.variance.allowance < 20 * error
    assert np.isnan(found.bias.offset)


@pytest.mark.parametrize(
    ("sampling", "estimator"),
    [({"features": 50}, GradientFlow(10)), ({"intercepts": 1}, None), ({}, Pcr(1e-9))],
)
def test_it_is_nan_where_it_has_no_formula(sampling, estimator):
    problem = problem_of(PowerLaw(2), TopK(3), **sampling)
    assert np.isnan(offsets(problem, theory_at(problem, 30, 0.01, estimator), 3)).all()
