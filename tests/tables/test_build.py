import numpy as np
import pytest

import ridgesim
from ridgesim.tables import build
from tests.helpers import SMALL, close, same_rows

KEYS = ["case", "spectrum", "signal", "design", "lam_rule", "tau", "n"]


def test_the_summary_is_the_statistics_of_the_trials():
    result = ridgesim.sweep(
        SMALL | {"tau": [0.5, 2], "lambda": [1e-3, 0, "optimal"], "n": [100, 60], "trials": 12}
    )
    groups, summary = result.trials.groupby(KEYS, sort=False), result.summary
    assert len(result.trials) == 12 * len(summary) == 12 * 24
    close(result.trials.risk, result.trials.variance + result.trials.bias)
    for q in ("variance", "bias", "risk"):
        values, ratios = groups[q], groups[f"{q}_ratio"]
        expected = {
            "theory": groups[f"{q}_theory"].first(),
            "mean": values.mean(),
            "se": values.sem(),
            "median": values.median(),
            "q10": values.quantile(0.1),
            "q90": values.quantile(0.9),
            "ratio": values.mean() / groups[f"{q}_theory"].first(),
            "ratio_se": ratios.sem(),
            "rms_error": ratios.agg(lambda r: np.sqrt(np.mean((r - 1) ** 2))),
        }
        for name, column in expected.items():
            close(summary[f"{q}_{name}"], column)
    first, second = (
        rows.variance for _, rows in result.trials.query("lam_rule == '0'").groupby("tau")
    )
    close(second, 16 * first)


def test_what_does_not_exist_is_null():
    config = SMALL | {
        "spectrum": {"kind": "isotropic", "d": 40},
        "n": [30, 37, 40, 43, 44],
        "trials": 100,
        "lambda": 0,
    }
    summary = ridgesim.sweep(config).summary
    assert summary.variance_se.isna().tolist() == [False, True, True, True, False]
    assert summary.variance_rms_error.isna().tolist() == [False, True, True, True, False]
    assert summary.variance_z.isna().tolist() == [False, True, True, True, False]
    assert summary.variance_ratio.isna().tolist() == [False, False, True, False, False]
    assert summary.bias_ratio.isna().tolist() == [False, False, True, True, True]
    assert ridgesim.sweep(SMALL | {"trials": 1}).summary.risk_se.isna().all()
    assert ridgesim.sweep(SMALL | {"tau": 0}).trials.variance_ratio.isna().all()


def test_a_tiny_bias_keeps_its_standard_error():
    config = SMALL | {"spectrum": {"kind": "power_law", "alpha": 2}, "n": 120, "lambda": 0}
    config |= {"signal": ridgesim.TopK(5, norm=1e-100)}
    row = ridgesim.sweep(config).summary.iloc[0]
    assert 0 < row.bias_se < row.bias_mean < 1e-180


@pytest.mark.parametrize("chunk", [4, 13])
def test_the_pieces_join_up(chunk, monkeypatch):
    config = SMALL | {"cases": [{"trials": 0}, {"s_min": True}, {"trials": 9, "lambda": {"nu": 1}}]}
    whole = ridgesim.sweep(config).trials
    monkeypatch.setattr(build, "CHUNK", chunk)
    same_rows(ridgesim.sweep(config).trials, whole)
    assert whole.s_min.notna().sum() == 48
    assert whole.nu.notna().sum() == 36
