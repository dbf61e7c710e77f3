"""A standard error is shown where it covers the true mean, and withheld where it does not."""

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer

import ridgesim
from ridgesim import (
    Data,
    Eigenvalues,
    Exponential,
    GradientFlow,
    Isotropic,
    IteratedRidge,
    MultivariateT,
    PowerLaw,
    StudentT,
    TopK,
)

QUANTITIES = ("variance", "bias", "risk")


@pytest.mark.validation
@pytest.mark.parametrize(
    ("spectrum", "n", "lam", "reported"),
    [
        (Eigenvalues([1, 1e-6], [20, 60]), 20, 0, ""),
        (Exponential(1), 20, 0, ""),
        (Isotropic(d=20), 22, 1e-6, ""),
        (Isotropic(d=20), 28, 1e-6, "vr"),
        (Isotropic(d=20), 40, 1e-6, "vbr"),
        (PowerLaw(4), 20, 0, "vr"),
        (PowerLaw(2), 20, 0, "vr"),
        (PowerLaw(2), 2, 1, "vbr"),
    ],
)
def test_standard_errors_are_reported_only_where_they_cover(spectrum, n, lam, reported):
    config = {"spectrum": spectrum, "signal": TopK(5), "n": n, "lam": lam}
    row = ridgesim.sweep(config).summary.iloc[0]
    trials = ridgesim.simulate(**config, trials=8000)
    for q in QUANTITIES:
        covered = coverage(trials[q])
        assert (
            row[[f"{q}_se", f"{q}_ratio_se", f"{q}_z"]].notna().tolist() == [q[0] in reported] * 3
        )
        assert covered > 0.88 if q[0] in reported else covered < 0.92


def coverage(values):
    """Return how often a 95% interval from 20 of the values covers the mean of them all."""
    runs = np.random.default_rng(0).choice(values, (4000, 20))
    errors = runs.std(axis=1, ddof=1) / 20**0.5
    return np.mean(np.abs(runs.mean(axis=1) - values.mean()) < 2.09 * errors)


def first_twenty(trials):
    return ridgesim.summarize(trials[trials.trial < 20])


@pytest.mark.validation
@pytest.mark.parametrize(
    ("spectrum", "signal", "design", "sizes"),
    [
        ({"kind": "formula", "sigma": "exp(-sqrt(i))"}, TopK(100), "rademacher", [10, 13, 15, 23]),
        ([10] * 15 + [1] * 15, [0.1, *[0] * 28, 1], "gaussian", [13, 15, 17, 20]),
    ],
)
def test_a_bias_of_unlearned_signal_keeps_its_error_at_a_small_slack(
    spectrum, signal, design, sizes
):
    trials = ridgesim.simulate(spectrum, signal, sizes, tau=0.2, design=design, trials=3000)
    summary = first_twenty(trials)
    assert (summary.n - summary.df2).min() < 7
    assert summary[["bias_se", "risk_se"]].notna().all(axis=None)
    assert summary.bias_trials_needed.max() <= 5
    assert trials.groupby("n").bias.agg(coverage).min() > 0.88


@pytest.mark.validation
@pytest.mark.parametrize(
    ("estimator", "lam", "fails"),
    [
        (GradientFlow(100), 0, True),
        (IteratedRidge(10), 0.1, True),
        (GradientFlow(1), 0, False),
        (IteratedRidge(2), 1, False),
    ],
)
def test_a_bias_that_the_smallest_eigenvalue_decides_has_no_error(estimator, lam, fails):
    model = (Isotropic(d=20), TopK(1), 40, lam)
    trials = ridgesim.simulate(*model, estimator=estimator, trials=1500)
    summary = first_twenty(trials)
    assert summary[["bias_se", "risk_se"]].notna().iloc[0].tolist() == [not fails, True]
    assert coverage(trials.bias) < 0.5 if fails else coverage(trials.bias) > 0.9
    assert coverage(trials.risk) > 0.9

    assert (trials.bias_ratio.mean() > 5) == fails
    assert ("caveat" in ridgesim.predict(*model, estimator=estimator)) == fails
    assert ("known to fail" in ridgesim.Result(trials, summary).verdict) == fails


def test_without_noise_the_risk_is_withheld_with_the_bias():
    trials = ridgesim.simulate(Isotropic(d=20), TopK(1), 40, tau=0, estimator=GradientFlow(100))
    assert ridgesim.summarize(trials).risk_se.isna().all()


@pytest.mark.parametrize(
    ("design", "shown"), [(StudentT(3), False), (MultivariateT(3), False), (StudentT(12), True)]
)
def test_leave_one_out_has_no_error_without_a_fourth_moment(design, shown):
    trials = ridgesim.simulate(
        PowerLaw(2, d=20), TopK(3), 30, 0.03, 0.1, design, trials=1500, loo=True
    )
    row = first_twenty(trials).iloc[0]
    assert row[["loo_se", "risk_se"]].notna().tolist() == [shown, True]
    assert coverage(trials.loo) > 0.88 if shown else coverage(trials.loo) < 0.85
    assert coverage(trials.risk) > 0.88


@pytest.mark.validation
def test_real_labels_have_an_error_except_at_the_peak():
    x, y = load_breast_cancer(return_X_y=True)
    data = Data(x, target=y.astype(float), standardize=True)
    trials = ridgesim.simulate(data, "labels", [10, 30, 60], 1e-6, design="gaussian", trials=1000)
    assert first_twenty(trials).risk_se.notna().tolist() == [True, False, True]
    assert (trials.groupby("n").risk.agg(coverage) > 0.88).tolist() == [True, False, True]


def test_nothing_claims_to_resolve_less_than_the_tail_error():
    trials = ridgesim.simulate(PowerLaw(2), TopK(10), [1e5, 1e9], 0.01, design="rademacher")
    summary = ridgesim.summarize(trials)
    assert trials.query("n == 1e9").variance_ratio.std() < summary.tail_error[1] / 10
    for q in QUANTITIES:
        assert (summary[f"{q}_ratio_se"] >= summary.tail_error).all()
        assert (summary[f"{q}_rms_error"] >= summary.tail_error).all()
