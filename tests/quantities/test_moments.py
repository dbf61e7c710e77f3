"""Which quantities have a mean and a variance near the interpolation peak."""

import pytest

import ridgesim
from ridgesim import Isotropic, TopK, quantities

AT_PEAK = {"spectrum": Isotropic(d=60), "signal": TopK(60), "n": 20, "lambda": 0, "trials": 5}


def with_mean(summary):
    names = ("variance", "bias", "risk")
    return [name for name in names if quantities.every()[name].has_moment(1, summary).all()]


@pytest.mark.parametrize("key", ["observed", "random_features"])
@pytest.mark.parametrize("features", [19, 21])
def test_signal_that_the_features_miss_leaves_the_bias_no_mean(key, features):
    """It acts as noise of some power u, and least squares' mean error is u·p/(n − p − 1)."""
    result = ridgesim.sweep(AT_PEAK | {key: features, "tau": 0})
    assert with_mean(result.summary) == ["variance"]
    assert result.summary[["bias_rms_error", "risk_rms_error"]].isna().all(axis=None)
    assert result.verdict.startswith("The simulated median risk")


@pytest.mark.parametrize(
    "changes",
    [
        {"observed": 19, "signal": TopK(3)},
        {"spectrum": Isotropic(d=21), "signal": TopK(3)},
        {"observed": 10},
        {"observed": 19, "lambda": 0.1},
    ],
)
def test_otherwise_the_bias_keeps_its_mean(changes):
    summary = ridgesim.sweep(AT_PEAK | {"tau": 0} | changes).summary
    assert with_mean(summary) == ["variance", "bias", "risk"]
