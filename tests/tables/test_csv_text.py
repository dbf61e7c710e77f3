import csv
import io

import numpy as np
import pandas as pd
import pytest

import ridgesim
from ridgesim import Isotropic, PowerLaw, TopK
from ridgesim.tables.csv_text import restored, to_csv
from tests.helpers import ROOT, SMALL, close

FORMULAS = ["=1+1", "+A1", "-A1", "@SUM(A1)", "\t=1+1", " =1+1", "\r=1+1"]
CONFIGS = {
    "numbers": SMALL,
    "rules": SMALL | {"lambda": [0, "optimal", "-1e-4/n"], "tau": [1, "1/n"]},
    "names": SMALL | {"cases": [{"name": "1"}, {"name": "=x", "seed": 2**70}, {"name": "NA"}]},
    "features": SMALL | {"cases": [{"random_features": [5, 50]}, {}]},
    "formulas": SMALL | {"signal": {"kind": "top_k", "k": "n/2"}},
    "diagnostics": SMALL | {"spectrum": Isotropic(d_over_n=3), "diagnostics": True},
}


def through_csv(table, **options):
    return pd.read_csv(io.StringIO(table.to_csv(**options)))


def test_no_text_starts_a_formula_and_numbers_stay_numbers():
    table = pd.DataFrame({"=heading": [*FORMULAS, "-0.5", 'a, "b"'], "x": -1.25e-300})
    heading, *rows = csv.reader(io.StringIO(to_csv(table)))
    assert heading == ["'=heading", "x"]
    assert [text[0] for text, _ in rows[:-2]] == ["'"] * len(FORMULAS)
    assert [text for text, _ in rows[-2:]] == ["-0.5", 'a, "b"']
    assert {float(number) for _, number in rows} == {-1.25e-300}


@pytest.mark.validation
@pytest.mark.parametrize("config", CONFIGS.values(), ids=CONFIGS)
def test_a_table_that_has_been_through_csv_gives_the_same_summary_and_rates(config):
    result = ridgesim.sweep(config)
    fitted = ridgesim.rates(result.trials)
    for trials in (
        through_csv(result.trials),
        through_csv(result.trials, index=False, float_format="%.15g"),  # As a spreadsheet saves it.
        pd.read_csv(io.StringIO(to_csv(result.trials))),
    ):
        summary = ridgesim.summarize(trials)
        assert summary.lam_rule.tolist() == result.summary.lam_rule.tolist()
        assert summary.verdict.tolist() == result.summary.verdict.tolist()
        close(summary.risk_mean, result.summary.risk_mean)
        close(ridgesim.rates(trials).mean_slope, fitted.mean_slope)
    close(ridgesim.rates(through_csv(result.summary)).theory_slope, fitted.theory_slope)


@pytest.mark.parametrize("release", [1, 2])
def test_an_earlier_releases_tables_can_go_through_csv(release):
    result = ridgesim.load(ROOT / f"tests/store/format{release}")
    close(ridgesim.summarize(through_csv(result.trials)).risk_mean, result.summary.risk_mean)
    close(ridgesim.rates(through_csv(result.trials)).mean_slope, ridgesim.rates(result).mean_slope)


def test_a_copy_from_csv_stacked_on_its_original_is_counted_once():
    trials = ridgesim.simulate(PowerLaw(2), TopK(3), 10, np.geomspace(1e-4, 1, 7), trials=3)
    stacked = pd.concat([trials, through_csv(trials, index=False)])
    assert ridgesim.summarize(stacked).trials.tolist() == [3] * 7
    pd.testing.assert_frame_equal(restored(trials), trials)
