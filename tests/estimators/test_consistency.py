"""A user's estimator that contradicts itself is refused, and a right one never is."""

import re

import numpy as np
import pytest
from scipy.special import expit

import ridgesim
from ridgesim import Estimator, Filter, Kernel, PowerLaw, Ridge, TopK
from ridgesim.estimators.base import Mixture, Support
from tests.helpers import close, write_config

X = np.random.default_rng(0).standard_normal((60, 8))
KERNEL = Kernel(np.exp(X @ X.T / 8), X[:, 0])
WIDE = PowerLaw(2, d=80), TopK(3)
TALL = PowerLaw(2, d=8), TopK(3)


class SwappedPsi(Estimator):
    def filter(self, x, lam):
        return Filter(1 / (x + lam), x / (x + lam))


class ForgottenCut(Estimator):
    """Its ψ is right at the large eigenvalues."""

    def filter(self, x, lam):
        return Filter((x > 0.9) / (x + lam), lam / (x + lam))

    def jumps(self, lam):
        return (0.9,)


class SlightlyOff(Estimator):
    def filter(self, x, lam):
        return Filter(1 / (x + lam), 1.001 * lam / (x + lam))


class Doubled(Estimator):
    def filter(self, x, lam):
        return Filter(1 / (x + 2 * lam), 2 * lam / (x + 2 * lam))


class OwnMixture(Doubled):
    times: float

    def mixture(self, lam, support):
        return Mixture(np.array([self.times * lam + 0j]), np.array([0.5 + 0j]))


class MixtureBesideWrongPsi(SwappedPsi):
    def mixture(self, lam, support):
        return Mixture(np.array([lam + 0j]), np.array([0.5 + 0j]))


class OwnRelativePsi(Doubled):
    times: float

    def relative_psi(self, x, lam):
        return -7 / (x + self.times * lam)


class NeverRidge(Doubled):
    def is_ridge(self, lam):
        return True


class NotRidgeWhenSmall(Doubled):
    def is_ridge(self, lam):
        return lam < 0.1


class SquaredPenalty(Estimator):
    def filter(self, x, lam):
        return Ridge().filter(x, lam**2)

    def is_ridge(self, lam):
        return lam in (0, 1)


def sweep(model, **more):
    config = {"spectrum": model[0], "signal": model[1], "n": 20, "trials": 2}
    return ridgesim.sweep(config | more, jobs=1).summary


ENTRY_POINTS = {
    "predict": lambda **more: ridgesim.predict(*WIDE, n=20, **more).risk_theory,
    "predict at d = inf": lambda **more: (
        ridgesim.predict(PowerLaw(2), TopK(3), n=20, **more).risk_theory
    ),
    "simulate": lambda **more: ridgesim.simulate(*TALL, n=20, trials=2, **more).risk,
    "sweep": lambda **more: sweep(WIDE, **more).risk_mean,
    "exact_risk": lambda **more: ridgesim.exact_risk(X, np.ones(8), np.ones(8), **more).risk,
    "kernel": lambda **more: (
        ridgesim.simulate(KERNEL, "labels", 20, design="held_out", trials=2, **more).risk
    ),
}
at_every_entry_point = pytest.mark.parametrize("risk", ENTRY_POINTS.values(), ids=ENTRY_POINTS)


@at_every_entry_point
@pytest.mark.parametrize(
    "estimator", [SwappedPsi(), ForgottenCut(), SlightlyOff(), MixtureBesideWrongPsi()], ids=str
)
def test_a_wrong_psi_is_refused_at_an_x_where_it_is_wrong(estimator, risk):
    with pytest.raises(ValueError, match=f"{estimator.kind} at λ = 0.02 contradicts") as refusal:
        risk(lam=0.02, estimator=estimator)
    x = float(re.search(r"at x = (\S+),", str(refusal.value))[1])
    phi, psi = estimator.filter(x, 0.02)
    assert abs(psi + x * phi - 1) > 1e-6


@pytest.mark.parametrize("lam", ["optimal", "oracle", "gcv"])
def test_a_wrong_psi_is_refused_when_the_penalty_is_tuned(lam):
    with pytest.raises(ValueError, match=r"swapped_psi at λ = \S+ contradicts"):
        sweep(WIDE, lam=lam, estimator=SwappedPsi())


def test_the_command_line_refuses_a_wrong_psi(cli):
    config = write_config(estimator=SwappedPsi.kind, **{"lambda": 0.02})
    assert "psi = 1 − x·phi" in cli("run", config, status=2)


@at_every_entry_point
@pytest.mark.parametrize("estimator", [NeverRidge(), NotRidgeWhenSmall()], ids=str)
def test_a_false_claim_to_be_ridge_is_refused(estimator, risk):
    with pytest.raises(ValueError, match=rf"{estimator.kind} .* contradicts .* is_ridge"):
        risk(lam=0.02, estimator=estimator)


@at_every_entry_point
def test_to_be_ridge_at_some_penalties_is_not_to_be_ridge_at_all(risk):
    close(risk(lam=0.2, estimator=SquaredPenalty()), risk(lam=0.04), 1e-6)


@pytest.mark.parametrize("name", ["predict", "predict at d = inf", "sweep"])
def test_a_mixture_must_add_up_to_the_filter(name):
    risk = ENTRY_POINTS[name]
    close(risk(lam=0.02, estimator=OwnMixture(2)), risk(lam=0.04), 1e-6)
    with pytest.raises(ValueError, match=r"own_mixture\(times=1\) .* from its mixture"):
        risk(lam=0.02, estimator=OwnMixture(1))


def test_a_relative_psi_must_be_a_multiple_of_psi():
    def gcv(**more):
        return ridgesim.exact_risk(X.T, np.ones(60), X[:, 0], gcv=True, **more).gcv

    close(gcv(lam=0.5, estimator=OwnRelativePsi(2)), gcv(lam=1))
    with pytest.raises(ValueError, match=r"own_relative_psi\(times=1\) .* multiple of psi"):
        gcv(lam=0.5, estimator=OwnRelativePsi(1))


def steep(x):
    kept = expit((x - 0.1) / 1e-6)
    return kept / x, 1 - kept


def power_cut(x):
    ratio = (x / 0.1) ** 400  # This overflows, and underflows.
    return ratio / (1 + ratio) / x, 1 / (1 + ratio)


RIGHT_FILTERS = {
    "steep": steep,
    "overflowing": power_cut,
    "jumping": lambda x: ((x > 0.1) / x, x <= 0.1),
    "late flow": lambda x: ((1 - np.exp(-1e12 * x)) / x, np.exp(-1e12 * x)),
    "late descent": lambda x: (-np.expm1(1e10 * np.log1p(-x / 1e4)) / x, (1 - x / 1e4) ** 1e10),
    "divergent": lambda x: ((1 - (1 - x) ** 201) / x, (1 - x) ** 201),
    "past a pole": lambda x: (1 / (x - 0.0999999), -0.0999999 / (x - 0.0999999)),
    "least squares": lambda x: (1 / x, 0),
    "no fit": lambda x: (0, 1),
}


@pytest.mark.parametrize("formula", RIGHT_FILTERS.values(), ids=RIGHT_FILTERS)
def test_a_right_filter_is_not_refused(formula, monkeypatch):
    monkeypatch.setattr(Doubled, "filter", lambda _, x, lam: formula(x))
    x = np.geomspace(1e-30, 1e3, 3301)
    with np.errstate(all="ignore"):
        np.testing.assert_equal(tuple(Doubled().checked_filter(x, 0)), formula(x))


@pytest.mark.parametrize("lam", [0, 1e-8, 0.02, 0.4, -1e-4])
@pytest.mark.parametrize("support", [(1e-3, 1.5, 0), (1e-3, 1.5, 1e-3), (0.5, 1.5, 0.5), (0, 1, 0)])
@pytest.mark.parametrize(
    "built_in",
    [
        *(ridgesim.GradientFlow(time) for time in (1e-6, 3, 1e12, np.inf)),
        *(ridgesim.GradientDescent(1, steps) for steps in (1, 31, 32, 1001, 1e9)),
        *(ridgesim.IteratedRidge(steps) for steps in (1, 2, 31, 100)),
    ],
    ids=str,
)
def test_a_copy_of_a_built_in_estimator_passes_every_check(built_in, support, lam):
    support = Support(*support)
    lam = max(lam, -support.edge / 2)
    copy = type("Copy", (type(built_in),), {"__module__": __name__})(**built_in.parameters)
    x = np.geomspace(1e-3, 1.5, 9)

    assert copy.checked_is_ridge(lam) == built_in.is_ridge(lam)
    if not copy.is_ridge(lam):
        np.testing.assert_equal(copy.checked_mixture(lam, support), built_in.mixture(lam, support))
        np.testing.assert_equal(copy.checked_relative_psi(x, lam), built_in.relative_psi(x, lam))


class RelativeToLargest(Estimator):
    def filter(self, x, lam):
        penalty = lam * x.max()
        return Filter(1 / (x + penalty), penalty / (x + penalty))


@pytest.mark.parametrize("call", [ridgesim.predict, ridgesim.simulate])
def test_a_filter_that_looks_at_the_other_eigenvalues_is_refused(call):
    with pytest.raises(ValueError, match="must treat each entry of x by itself"):
        call(*WIDE, 20, 0.1, estimator=RelativeToLargest())


def risk_with_jumps(given):
    class Cut(Estimator):
        def filter(self, x, lam):
            is_kept = x >= 0.02
            return Filter(is_kept / (x + lam), np.where(is_kept, lam / (x + lam), 1))

        def jumps(self, lam):
            return given

    return ridgesim.predict(PowerLaw(2), TopK(10), 50, 1e-3, estimator=Cut()).risk_theory.item()


@pytest.mark.parametrize("given", [0.02, [0.02], np.array([0.02, 0.3])])
def test_jumps_may_be_one_number_a_list_or_an_array(given):
    pcr = ridgesim.predict(PowerLaw(2), TopK(10), 50, 1e-3, estimator=ridgesim.Pcr(0.02))
    assert risk_with_jumps(given) == pytest.approx(pcr.risk_theory.item(), rel=1e-8)


@pytest.mark.parametrize("given", [None, "0.02", (np.nan,)])
def test_jumps_that_are_not_numbers_are_refused(given):
    with pytest.raises(ridgesim.InputError, match=r"jumps of cut at .* must return eigenvalues"):
        risk_with_jumps(given)
