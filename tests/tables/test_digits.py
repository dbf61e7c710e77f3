"""Numbers as the printed tables and the verdict write them."""

import re

import numpy as np
import pandas as pd
import pytest

import ridgesim
from ridgesim.tables.digits import brief_labels, significant, value_cells


@pytest.mark.parametrize(
    ("value", "digits", "text"),
    [
        (143.2, 2, "140"),
        (99.7, 2, "100"),
        (-54782.0, 4, "-54780"),
        (1.5, 4, "1.500"),
        (2.34e7, 2, "2.3e+07"),
        (2.34e-7, 2, "2.3e-07"),
    ],
)
def test_only_an_extreme_number_gets_an_exponent(value, digits, text):
    assert significant(value, digits) == text


def test_a_label_keeps_the_digits_that_tell_it_apart():
    labels = ["a=2, g=0.399501016193", "a=2, g=0.39952", "1.23456789e-05", "data(v1.234567.csv)"]
    shortened = brief_labels(labels)
    expected = ["a=2, g=0.3995", "a=2, g=0.39952", "1.2346e-05", "data(v1.234567.csv)"]
    assert [shortened[label] for label in labels] == expected


@pytest.mark.parametrize(
    "keys",
    [
        {"lam": "gamma", "parameters": {"gamma": [0.399501016193, 0.123456789]}},
        {"lam": [0.399501016193, 0.123456789]},
        {"lam": 0.1, "tau": [0.399501016193, 0.123456789]},
        {"spectrum": {"kind": "power_law", "alpha": [0.399501016193, 0.123456789], "d": 60}},
    ],
)
def test_the_verdict_rounds_the_numbers_that_name_a_point(keys):
    config = {"spectrum": ridgesim.Isotropic(d=60), "signal": ridgesim.TopK(2), "n": 20}
    verdict = ridgesim.sweep(config | keys, jobs=1).verdict
    assert re.search(r"0\.(3995|1235)\b", verdict), verdict


def test_the_ratios_of_a_column_share_their_decimals():
    ratios = [1.00481, 0.99741, 0.999052, 1.2, 2.5e7, np.nan]
    errors = [0.0059, 0.0012, 0.0009, np.nan, np.nan, np.nan]
    values = pd.DataFrame({"theory": 1.0, "simulated": ratios, "se": errors, "ratio": ratios})
    expected = ["1.0048", "0.9974", "0.9991", "1.2000", "2.500e+07", "-"]
    assert value_cells(values).ratio.tolist() == expected
