"""An estimator that has only a filter works in every interface, with or without a theory."""

import numpy as np
import pytest

import ridgesim
from ridgesim import Estimator, Filter, Kernel, PowerLaw, Ridge, TopK
from tests.helpers import close, same_rows, write_config

rng = np.random.default_rng(0)
X = rng.standard_normal((60, 8))
MODEL = PowerLaw(2, d=80), TopK(3)
KERNEL = Kernel(np.exp(X @ X.T / 8), X[:, 0])


class DoubledRidge(Ridge):
    def filter(self, x, lam):
        return Filter(1 / (x + 2 * lam), 2 * lam / (x + 2 * lam))


class DoubledFlow(ridgesim.GradientFlow):
    def filter(self, x, lam):
        return Filter(1 / (x + 2 * lam), 2 * lam / (x + 2 * lam))


class UnnamedJump(Estimator):
    def filter(self, x, lam):
        return ridgesim.Pcr(0.01).filter(x, lam)


INTERFACES = {
    "predict": lambda **more: ridgesim.predict(*MODEL, n=20, **more).risk_theory,
    "simulate": lambda **more: ridgesim.simulate(*MODEL, n=20, trials=2, **more).risk,
    "exact_risk": lambda **more: ridgesim.exact_risk(X, np.ones(8), np.ones(8), **more).risk,
    "gcv": lambda **more: ridgesim.exact_risk(X.T, np.ones(60), X[:, 0], gcv=True, **more).gcv,
    "kernel": lambda **more: (
        ridgesim.simulate(KERNEL, "labels", 20, design="held_out", trials=2, **more).risk
    ),
}


@pytest.mark.parametrize("estimator", [DoubledRidge(), DoubledFlow(3)], ids=str)
@pytest.mark.parametrize("risk", INTERFACES.values(), ids=INTERFACES)
def test_a_subclass_with_its_own_filter_gets_its_own_values(estimator, risk):
    found = risk(lam=0.02, estimator=estimator)
    close(found, risk(lam=0.04), 1e-6)
    assert not np.allclose(found, risk(lam=0.02), rtol=1e-3)


def test_a_config_names_it_and_changed_code_gives_new_rows(cli, no_figures, monkeypatch):
    config = write_config(estimator=DoubledRidge.kind, n=10, **{"lambda": 0.02})
    cli("run", config)
    before = ridgesim.load("results/study").trials
    monkeypatch.setattr(DoubledRidge, "filter", lambda _, x, lam: Ridge().filter(x, 3 * lam))
    cli("run", config)
    after = ridgesim.load("results/study").trials
    assert (after.variance < before.variance).all()
    same_rows(after, ridgesim.sweep(config, out="afresh", jobs=1).trials)


@pytest.mark.validation
def test_the_norm_has_no_theory_with_random_features(cli, png_only):
    spectrum = {"kind": "power_law", "alpha": 2, "d": 400}
    config = write_config(spectrum=spectrum, random_features=20, squared_norm=True)
    assert "There is no theory of squared_norm at 4 points" in cli("run", config)
    summary = ridgesim.load("results/study").summary
    assert summary[["squared_norm_theory", "squared_norm_ratio"]].isna().all(axis=None)
    assert summary[["squared_norm_mean", "risk_ratio"]].notna().all(axis=None)
    assert (summary.columns_drawn == 400).all()
    assert "rates.png" in cli("rates", "results/study")

    with pytest.raises(ValueError, match=r"squared_norm has no theory.*give a finite d"):
        ridgesim.simulate(PowerLaw(2), TopK(3), 20, random_features=9, squared_norm=True)


@pytest.mark.validation
@pytest.mark.parametrize("beside", [[], ["pcr"]])
def test_a_filter_with_no_theory_is_still_simulated(beside, cli, png_only):
    spectrum = {"kind": "power_law", "alpha": 2, "d": 300}
    estimators = [UnnamedJump.kind, *({"kind": kind, "threshold": 0.01} for kind in beside)]
    config = write_config(spectrum=spectrum, estimator=estimators, n=[30, 40], **{"lambda": 0})
    printed = cli("run", config)
    assert "There is no theory of risk at 2 points" in printed
    assert "nan" not in printed.lower()
    assert "rates.png" in cli("rates", "results/study")

    summary = ridgesim.load("results/study").summary
    is_own = summary.estimator == UnnamedJump.kind
    own = summary[is_own]
    assert own[["risk_theory", "risk_ratio", "risk_z"]].isna().all(axis=None)
    assert (own.columns_drawn == 300).all()
    assert (own.verdict == "untested").all()
    if beside:
        close(own.risk_mean, summary.risk_mean[~is_own])


@pytest.mark.validation
def test_what_needs_the_missing_theory_is_refused():
    with pytest.raises(ValueError, match=r"has no theory.*give a finite d"):
        ridgesim.simulate(PowerLaw(2), TopK(3), 30, estimator=UnnamedJump())


def test_diagnostics_are_null_on_rows_that_the_paper_does_not_cover():
    model = {"spectrum": MODEL[0], "signal": MODEL[1], "n": 20, "diagnostics": True, "trials": 2}
    cases = [
        {"estimator": ["ridge", ridgesim.GradientFlow(9)], "lambda": [0.01, -1e-5]},
        {"lambda": 0.01, "test_spectrum": "isotropic"},
        {"lambda": 0.01, "random_features": 9},
        {"lambda": "oracle"},
    ]
    table = ridgesim.sweep(model | {"cases": cases}, jobs=1).summary
    added = set(table) - set(ridgesim.sweep(model | {"cases": cases, "diagnostics": False}).summary)
    has_values = table[list(added)].notna().any(axis=1)
    assert has_values.tolist() == [True] + [False] * 6


def test_a_best_penalty_is_refused_where_no_mixture_can_be_fitted(monkeypatch):
    monkeypatch.setattr(DoubledRidge, "mixtures", lambda *_: [])
    with pytest.raises(ValueError, match="the best λ cannot be predicted"):
        ridgesim.predict(*MODEL, n=20, lam="optimal", estimator=DoubledRidge())
    found = ridgesim.simulate(*MODEL, 20, "oracle", estimator=DoubledRidge(), trials=2)
    assert found.risk_theory.isna().all()
    close(found.risk, ridgesim.simulate(*MODEL, 20, "oracle", trials=2).risk, 1e-7)
