"""Searches that meet a divergence or an extreme shift, and GCV where it is 0/0."""

import numpy as np
import pytest

import ridgesim
from ridgesim import Eigenvalues, GradientDescent, GradientFlow, IteratedRidge, Pcr, PowerLaw, TopK
from tests.helpers import close

rng = np.random.default_rng(0)
X = rng.standard_normal((8, 20)) / 3
BETA = rng.standard_normal(20)
MODEL = PowerLaw(1.5, d=200), TopK(3)


def gcv(estimator, lam=0):
    return ridgesim.exact_risk(X, np.ones(20), BETA, lam, estimator=estimator, gcv=True).gcv


@pytest.mark.parametrize(
    ("estimator", "lam"),
    [(GradientFlow(1e6), 0), (GradientDescent(0.5, 10**6 + 1), 0), (IteratedRidge(400), 1e-9)],
)
def test_a_late_fit_leaves_only_the_last_direction_to_gcv(estimator, lam):
    last = np.linalg.svd(X)[0][:, -1]
    close(gcv(estimator, lam), 8 * ((last @ X @ BETA) ** 2 + 1), 1e-7)


def test_gcv_of_pcr_that_keeps_every_component_is_ridges():
    close(gcv(Pcr(1e-9)), gcv("ridge"))
    table = ridgesim.predict(*MODEL, n=30, estimator=["ridge", Pcr(1e-9)], gcv=True)
    close(table.gcv_theory[1], table.gcv_theory[0], 1e-6)


def test_the_theory_of_gcv_goes_on_smoothly_where_the_residual_underflows():
    """Near the edge the density grows as a square root, so GCV grows as t^1.5."""
    flows = [GradientFlow(time) for time in (1e5, 1e6, 1e7)]
    table = ridgesim.predict(*MODEL, n=30, estimator=flows, gcv=True)
    close(np.diff(np.log10(table.gcv_theory)), [1.5, 1.5], 0.01)


@pytest.mark.parametrize("rule", ["oracle", "gcv", "optimal"])
def test_a_search_rules_out_penalties_at_which_descent_diverges(rule):
    more = {"n": 30, "estimator": GradientDescent(0.5, 40), "noise": "sampled", "gcv": True}
    listed = np.geomspace(1e-3, 1.5, 30).tolist()
    if rule == "optimal":
        tuned, *given = ridgesim.predict(*MODEL, lam=[rule, *listed], **more).risk_theory
        assert tuned <= min(given)
        return
    table = ridgesim.simulate(*MODEL, lam=[rule, *listed], trials=4, **more)
    least = table.groupby("trial")["gcv" if rule == "gcv" else "risk"].min()
    close(table[table.lam_rule == rule]["gcv" if rule == "gcv" else "risk"], least)


def test_a_descent_that_diverges_at_every_penalty_is_refused():
    with pytest.raises(ValueError, match="diverges"):
        ridgesim.simulate(*MODEL, n=30, lam="oracle", estimator=GradientDescent(5, 40))


def test_the_oracle_reaches_as_far_as_an_extreme_shift_needs():
    """Noise in the second coordinate costs so much that the best λ is near 10¹²."""
    model = Eigenvalues([1, 0.5]), ridgesim.Coefficients([1, 0])
    listed = np.geomspace(1, 1e20, 41).tolist()
    shift = Eigenvalues([1, 1e14])
    table = ridgesim.simulate(*model, n=30, lam=["oracle", *listed], test_spectrum=shift, trials=3)
    oracle = table[table.lam_rule == "oracle"]
    assert (oracle.lam > 1e10).all()
    close(oracle.risk, table.groupby("trial").risk.min(), 1e-9)


def test_gcv_holds_an_optimal_time_fixed_in_theory_as_in_the_trials():
    [chosen] = ridgesim.predict(*MODEL, n=30, lam="gcv", estimator=GradientFlow("optimal")).iloc
    fixed = ridgesim.predict(*MODEL, n=30, lam="gcv", estimator=GradientFlow(chosen.time))
    close(fixed.risk_theory, chosen.risk_theory)


def test_iterated_ridge_has_a_null_theory_and_no_warning_where_its_risk_overflows():
    model = Eigenvalues([1, 0.05], multiplicities=[4, 100]), TopK(4)
    table = ridgesim.predict(*model, 36, {"edge": -1 + 1e-7}, estimator=IteratedRidge(46))
    assert table.risk_theory.isna().all()


def test_an_infinite_d_is_blamed_on_the_spectrum_where_every_column_is_needed():
    with pytest.raises(ValueError, match=r"^spectrum: .* every column.*give a finite d"):
        ridgesim.simulate(PowerLaw(2), TopK(3), n=20, estimator=lambda x, y: x.T @ y)
