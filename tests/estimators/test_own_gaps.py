"""The theory of a user's filter, and its best λ, are right or else null or refused."""

import numpy as np
import pytest

import ridgesim
from ridgesim import Estimator, Filter, IteratedRidge, PowerLaw, Ridge, TopK
from ridgesim.theory.gaps import Searched
from tests.helpers import close, same_rows, write_config

MODEL = PowerLaw(2, d=80), TopK(3)
NAN = np.nan


class DoublePole(Estimator):
    """Ridge applied twice, as a user would write it."""

    def filter(self, x, lam):
        return Filter((x + 2 * lam) / (x + lam) ** 2, (lam / (x + lam)) ** 2)


class Gapped(Estimator):
    """Ridge with no theory between two penalties. Its best λ at n = 20 is about 0.035."""

    low: float
    high: float

    def filter(self, x, lam):
        return Ridge().filter(x, lam)

    def mixtures(self, lam, support):
        return [] if self.low < lam < self.high else super().mixtures(lam, support)


class UnnamedCutOff(Estimator):
    """A truncated SVD. It has a theory only where its jump misses every eigenvalue."""

    def filter(self, x, lam):
        kept = x > lam
        return Filter(kept / x, 1.0 * ~kept)

    def mixtures(self, lam, support):  # The fits would fail there, but slowly.
        return [] if support.edge / 2 < lam < 2 * support.top else super().mixtures(lam, support)


def predict(lam, estimator, **more):
    return ridgesim.predict(*MODEL, 20, lam, 0.5, estimator=estimator, **more)


def test_a_double_pole_has_a_theory_at_every_penalty():
    lam = np.geomspace(1e-4, 30, 12)
    close(predict(lam, DoublePole()).risk_theory, predict(lam, IteratedRidge(2)).risk_theory, 1e-9)


@pytest.mark.validation
@pytest.mark.parametrize("rule", ["optimal", "oracle", "gcv"])
def test_a_double_pole_has_the_best_penalty_of_iterated_ridge(rule):
    columns = ["lam", "risk_theory"]
    close(predict(rule, DoublePole())[columns], predict(rule, IteratedRidge(2))[columns], 1e-6)


@pytest.mark.parametrize(
    "estimator",
    [Gapped(0.005, 0.1), Gapped(0.036, 0.039), UnnamedCutOff()],
    ids=["around the best", "between the grid's points", "between two plateaus"],
)
def test_a_best_penalty_that_a_gap_may_hide_is_never_given(estimator):
    for rule in ("optimal", "optimal_signed"):
        with pytest.raises(ValueError, match=r"n = 20.*the best λ cannot be predicted"):
            predict(rule, estimator)
    for rule in ("oracle", "gcv"):
        assert predict(rule, estimator)[["lam", "risk_theory"]].isna().all(axis=None)


@pytest.mark.validation
def test_a_plain_step_that_is_not_named_has_no_best_penalty(monkeypatch):
    monkeypatch.delattr(UnnamedCutOff, "mixtures")
    assert predict("oracle", UnnamedCutOff())[["lam", "risk_theory"]].isna().all(axis=None)


@pytest.mark.parametrize("gap", [(1e-4, 3e-3), (0.5, 5)], ids=["below", "above"])
def test_a_gap_on_a_slope_far_from_the_best_penalty_does_no_harm(gap):
    columns = ["lam", "risk_theory"]
    close(predict("optimal", Gapped(*gap))[columns], predict("optimal", Ridge())[columns], 1e-6)


@pytest.mark.parametrize(
    ("values", "is_hidden"),
    [
        ([9, 1, 9, 5, NAN, 6, 9], True),
        ([9, 1, 3, 5, NAN, 6, 9], False),
        ([1, 1, 1, NAN, NAN, 6, 6], True),
        ([0, NAN, NAN, 3, 4, 5, 6], False),
        ([NAN] * 7, True),
    ],
    ids=["a second dip", "a slope", "a plateau", "no error", "nothing known"],
)
def test_which_gaps_may_hide_a_minimum(values, is_hidden):
    lam = 10.0 ** np.arange(7)
    searched = Searched()
    searched.add(lam, np.array(values, float))
    best = lam[np.argmin(np.nan_to_num(values, nan=np.inf))]
    assert searched.may_hide_minimum(best) == is_hidden


@pytest.mark.validation
def test_trials_choose_a_penalty_that_the_theory_cannot_find(cli, png_only):
    config = write_config(
        spectrum={"kind": "power_law", "alpha": 2, "d": 80},
        signal={"kind": "top_k", "k": 3},
        n=[20, 30],
        tau=0.5,
        trials=4,
        estimator=["ridge", {"kind": Gapped.kind, "low": 0.005, "high": 0.1}],
        **{"lambda": [1, "oracle", "gcv"]},
    )
    assert "has no theory at some λ that may be best" in cli("run", config)
    result = ridgesim.load("results/study")
    is_own = result.summary.estimator != "ridge"
    own = result.summary[is_own]
    close(own[["lam", "risk_mean"]], result.summary[~is_own][["lam", "risk_mean"]], 1e-6)
    assert own.risk_theory.isna().tolist() == own.lam_rule.isin(["oracle", "gcv"]).tolist()
    assert own[own.lam_rule == "gcv"].risk_se.isna().all()

    for shard in ("0/2", "1/2"):
        cli("run", config, "--shard", shard, "--out", "parts")
    cli("merge", "parts")
    same_rows(ridgesim.load("parts").trials, result.trials)

    with pytest.raises(ValueError, match=r"no theory of its best λ.*give a finite d"):
        ridgesim.simulate(PowerLaw(2), TopK(3), 20, "oracle", 0.5, estimator=Gapped(0.005, 0.1))


def test_gcv_without_a_penalty_is_predicted_only_if_its_limit_is_that_of_ridge():
    of_ridge = predict(0, Ridge(), gcv=True).gcv_theory
    close(predict(0, Gapped(1, 2), gcv=True).gcv_theory, of_ridge, 1e-6)

    found = ridgesim.simulate(*MODEL, 20, [0, 1e-9], 0.5, estimator=DoublePole(), gcv=True)
    at_zero = found[found.lam == 0]
    close(at_zero.gcv, found.gcv[found.lam > 0], 1e-4)
    assert at_zero.gcv.mean() > 1.3 * of_ridge.item()
    assert at_zero.gcv_theory.isna().all()
    assert at_zero.risk_theory.notna().all()


def test_a_jump_of_gcv_at_no_penalty_hides_nothing():
    best = predict("gcv", IteratedRidge(40)).lam.item()
    around = predict([0.9 * best, best, 1.1 * best], IteratedRidge(40), gcv=True).gcv_theory
    assert around.argmin() == 1


@pytest.mark.parametrize(
    ("spectrum", "n"),
    [(PowerLaw(1, d=50), 49), (PowerLaw(1, d=50), 51), (PowerLaw(2), 1000), (PowerLaw(4), 100)],
    ids=str,
)
def test_a_filter_that_overflows_at_tiny_eigenvalues_is_least_squares_at_no_penalty(spectrum, n):
    found = ridgesim.predict(spectrum, TopK(3), n, 0, estimator=DoublePole())
    close(found.variance_theory, ridgesim.predict(spectrum, TopK(3), n, 0).variance_theory, 1e-6)


def test_such_a_filter_has_no_finite_risk_at_the_peak():
    found = ridgesim.predict(PowerLaw(1, d=50), TopK(3), 50, 0, estimator=DoublePole())
    assert not np.isfinite(found.risk_theory).any()


@pytest.mark.parametrize("n", [10, 400])
def test_a_faint_residual_is_right_or_null(n):
    def theory(estimator):
        lam = np.geomspace(1e-13, 0.1, 13)
        keys = {"estimator": estimator, "gcv": True, "training_error": True}
        table = ridgesim.predict(PowerLaw(1, d=50), TopK(3), n, lam, 0, **keys)
        return table[["risk_theory", "gcv_theory", "training_error_theory"]].to_numpy()

    found = theory(DoublePole())
    is_given = ~np.isnan(found)
    assert is_given[-2:].all()
    close(found[is_given], theory(IteratedRidge(2))[is_given], 1e-5)


class IgnoresPenalty(Estimator):
    def filter(self, x, lam):
        return ridgesim.GradientFlow(100).filter(x, 0)


def test_a_huge_penalty_does_not_change_a_filter_that_ignores_it():
    model = PowerLaw(2, d=80), TopK(20), 40
    found = ridgesim.predict(*model, [0, 1e6, 1e12, 1e32], 0.05, estimator=IgnoresPenalty())
    flow = ridgesim.predict(*model, 0, 0.05, estimator=ridgesim.GradientFlow(100))
    close(found.risk_theory, flow.risk_theory.item(), 1e-6)


class PriorVariance(Estimator):
    """Ridge at the penalty 1/λ, whose best λ lies far above the spectrum."""

    def filter(self, x, lam):
        return Filter(lam / (lam * x + 1), 1 / (lam * x + 1))


class Overflowing(Estimator):
    """Gradient flow to the time 1/λ, which overflows at its best λ."""

    def filter(self, x, lam):
        if lam == 0:
            return Filter(1 / x, 0 * x)
        growth = np.exp(x / lam)
        return Filter((growth - 1) / growth / x, 1 / growth)


TALL = PowerLaw(2, d=80), TopK(20), 200


@pytest.mark.validation
def test_the_search_goes_higher_although_its_far_limit_has_no_theory():
    found = ridgesim.predict(*TALL, "optimal", 0.05, estimator=PriorVariance())
    ridge = ridgesim.predict(*TALL, "optimal", 0.05)
    close([1 / found.lam, found.risk_theory], [ridge.lam, ridge.risk_theory], 1e-6)


@pytest.mark.validation
def test_a_penalty_at_which_the_filter_overflows_is_a_gap():
    with pytest.raises(ValueError, match="the best λ cannot be predicted"):
        ridgesim.predict(*TALL, "optimal", 0.05, estimator=Overflowing())


def test_a_gap_inside_a_level_stretch_hides_nothing():
    searched = Searched()
    searched.add(10.0 ** np.arange(6), np.array([1, NAN, 1, 1, 1, 5]))
    assert not searched.may_hide_minimum(1000)


class GappedWithReach(Gapped):
    def equivalent_penalty(self, lam):
        return max(1e-3, lam)


@pytest.mark.validation
def test_a_penalty_with_no_theory_has_no_equivalent_and_is_drawn_at_its_median():
    config = {"spectrum": MODEL[0], "signal": MODEL[1], "n": 20, "tau": 0.5, "trials": 3}
    config |= {"lambda": [1e-3, 1, "oracle"], "estimator": GappedWithReach(0.005, 0.1)}
    result = ridgesim.sweep(config, jobs=1)
    [chosen] = result.summary.query("lam_rule == 'oracle'").itertuples()
    assert np.isnan(chosen.lam_equivalent)
    [panel] = result.plot(x="lam", rows="risk").axes
    assert any(chosen.lam in line.get_xdata() for line in panel.lines)
