"""A refusal by the theory names what the user gave, and not the ridge that stands in for it."""

import pickle
import re

import numpy as np
import pytest

import ridgesim
from ridgesim import GradientFlow, InputError, Isotropic, IteratedRidge, Pcr, TopK
from ridgesim.theory.risk import RangeError


def smooth_kernel():
    """Return a kernel whose eigenvalues fade gradually into its rounding."""
    x = np.random.default_rng(0).standard_normal((200, 2))
    return ridgesim.Kernel(np.exp(-np.square(x[:, None] - x).sum(axis=2) / 20))


@pytest.mark.parametrize("threshold", [1e-200, 1e-310, 1e300])
def test_a_threshold_outside_float64_is_named(threshold):
    words = rf"^estimator: at n = 50, {re.escape(Pcr(threshold).label)} .* change its threshold"
    with pytest.raises(InputError, match=words):
        ridgesim.predict(Isotropic(d=30), TopK(5), n=50, estimator=[Pcr(0.1), Pcr(threshold)])


def test_a_penalty_outside_float64_is_named_as_it_was_given():
    with pytest.raises(InputError, match=r"^lam: the bias at n = 50, λ = 1e-200 is outside"):
        ridgesim.predict(Isotropic(d=30), TopK(5), n=50, lam=1e-200, estimator=IteratedRidge(3))


@pytest.mark.parametrize(
    ("estimator", "parameter"), [(Pcr(1e-20), "threshold"), (GradientFlow(1e20), "time")]
)
def test_a_parameter_that_reaches_lost_eigenvalues_is_named(estimator, parameter):
    words = f"^estimator: .* rounding has lost: change its {parameter} until"
    with pytest.raises(InputError, match=words):
        ridgesim.predict(smooth_kernel(), TopK(5), n=100, estimator=estimator)


def test_the_threshold_that_is_advised_is_enough():
    with pytest.raises(InputError) as refusal:
        ridgesim.predict(smooth_kernel(), TopK(5), n=100, estimator=Pcr(1e-20))
    enough = float(re.search(r"acts like λ = (\S+),", str(refusal.value))[1])
    assert (
        ridgesim.predict(smooth_kernel(), TopK(5), n=100, estimator=Pcr(enough)).risk_theory[0] > 0
    )


def test_the_number_of_features_is_not_called_n():
    with pytest.raises(InputError, match=r"at n = 100 and λ = 0 .* rounding has lost"):
        ridgesim.predict(smooth_kernel(), TopK(5), n=100, random_features=80)


def test_a_range_error_can_leave_a_worker_process():
    error = RangeError("the bias", 50, 1e-200)
    copy = pickle.loads(pickle.dumps(error))
    assert (str(copy), copy.key) == (str(error), "lambda")
