from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ridgesim
from tests.helpers import close, same_rows

CLEAN = """\
spectrum: {kind: power_law, alpha: 2}
signal: {kind: top_k, k: 3}
n: [10, 1000]
lambda: [0, 0.001, optimal]
trials: 0
"""


def summary(text, encoding="utf-8"):
    Path("c.yaml").write_bytes(text.encode(encoding))
    return ridgesim.sweep("c.yaml").summary


@pytest.mark.usefixtures("no_figures")
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("0.001", "1e-3"),
        ("1000", "1e3"),
        ("1000", "'1000', 1000.0, 10"),
        ("alpha: 2", "alpha: [2, 2.0], d: inf"),
        ("alpha: 2", "alpha: 2, d: .inf"),
        ("power_law", "Power_Law"),
        ("optimal", "OPTIMAL"),
        ("lambda", "lam"),
        ("\n", "\r\n"),
        ("spectrum", "\ufeffspectrum"),
        ("[10, 1000]", "{from: 10, to: 1e3, count: 2, spacing: log}"),
        ("{kind: top_k, k: 3}", "{<<: {kind: top_k, k: 9}, k: 3}"),
    ],
)
def test_a_config_as_people_type_it(old, new):
    same_rows(summary(CLEAN.replace(old, new)), summary(CLEAN))


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("lambda", "lamda", ["line 4", "lamda", "did you mean 'lambda'"]),
        ("power_law", "powerlaw", ["line 1", "did you mean 'power_law'"]),
        ("alpha", "alpah", ["line 1", "did you mean 'alpha'"]),
        ("optimal", "optimum", ["line 4", "did you mean 'optimal'"]),
        ("alpha: 2", "alpha: 0.5", ["line 1", "alpha=0.5", "finite d"]),
        ("alpha: 2", "alpha: two", ["line 1", "alpha", "two"]),
        ("alpha: 2", "alpha: true", ["line 1", "alpha", "true"]),
        (", alpha: 2", "", ["line 1", "needs alpha"]),
        ("alpha: 2", "alpha: 2, d: 2", ["line 2", "k must be at most d = 2, got 3"]),
        ("alpha: 2", "alpha: 2, d: 9, d_over_n: 2", ["line 1", "not both"]),
        ("0.001", "-0.001", ["line 4", "lambda", "-0.001"]),
        ("0.001", "1e-400", ["line 4", "1e-400", "float64"]),
        ("0.001", "nan", ["line 4", "nan"]),
        ("[10, 1000]", "\n  - 10\n  - 0", ["line 5", "n must be", "got 0"]),
        ("[10, 1000]", "[]", ["line 3", "n", "empty"]),
        ("[10, 1000]", "", ["line 3", "n must be a number"]),
        ("[10, 1000]", "{from: 1, to: 9}", ["line 3", "no count"]),
        ("[10, 1000]", "[10, 1000", ["line 4", "line 3"]),
        ("n: [10, 1000]\n", "", ["required key n"]),
        ("trials: 0", "trials: 2.5", ["line 5", "trials", "2.5"]),
        ("trials: 0", "trials: 0\ntrials: 1", ["line 6", "twice"]),
        ("trials: 0", "tau: -1", ["line 5", "tau", "-1"]),
        ("trials: 0", "design: normal", ["did you mean 'gaussian'"]),
        ("trials: 0", "alpha: 2", ["line 5", "indent"]),
        ("[10, 1000]", "10, 1000", ["square brackets"]),
        ("0.001", "1/m", ["unknown name"]),
        ("0.001", "{scale: 1e-300, decay: 9}", ["line 4", "float64"]),
        ("{kind: top_k, k: 3}", "{kind:top_k, k:3}", ["line 2", "space after"]),
        ("trials: 0", "cases: [{n: 1e9, lambda: 0}]", ["line 5", "GB"]),
        ("trials: 0", "tail: drawn", ["line 5", "d = inf"]),
        ("trials: 0", "design: sphere", ["line 5", "finite d"]),
        ("trials: 0", "design: rows", ["line 5", "data or kernel spectrum"]),
        ("trials: 0", "plot: {color: alhpa}", ["line 5", "did you mean 'alpha'"]),
        ("trials: 0", "cases: [{name: a}, {name: a}]", ["line 5", "two cases"]),
        ("trials: 0", "trials: 1e9", ["6,000,000,000 rows"]),
        ("[10, 1000]", "{from: 1, to: 9, count: 1e12}", ["line 3", "at most 100,000"]),
        ("[10, 1000]", "[" * 500 + "]" * 500, ["nested"]),
        ("[10, 1000]", "&a [*a]", ["aliases"]),
        (
            "[10, 1000]",
            "[&a0 [1]" + "".join(f", &a{k + 1} [{f'*a{k}, ' * 9}]" for k in range(9)) + "]",
            ["aliases"],
        ),
        ("trials: 0", "#" * 200_000, ["larger than"]),
        ("[10, 1000]", f"[{'1,' * 21_000}]", ["20,000 values"]),
        (CLEAN, "", ["empty"]),
        (CLEAN, "just words", ["expected keys"]),
    ],
    ids=lambda value: str(value)[:25],
)
def test_a_bad_config_exits_2_before_any_work(cli, old, new, words):
    Path("c.yaml").write_text(CLEAN.replace(old, new))
    message = cli("run", "c.yaml", status=2)
    assert [word for word in ["c.yaml", *words] if word not in message] == [], message
    assert not Path("results").exists()


def test_cases_replace_keys_whole_and_ranges_are_rounded():
    config = {
        "spectrum": {"kind": "isotropic", "d_over_n": [0.01, 2.5]},
        "signal": {"kind": "top_k", "k": 1},
        "n": [{"from": 1, "to": 4, "count": 7}, 10],
        "trials": 0,
        "cases": [
            {"name": "first"},
            {"n": 3, "tau": [1, 2], "spectrum": {"kind": "exponential", "rate": 1}},
        ],
    }
    table = ridgesim.sweep(config).summary
    assert table.case.tolist() == ["first"] * 10 + ["case 2"] * 2
    assert table.n.tolist() == [1, 2, 3, 4, 10] * 2 + [3, 3]
    close(table.d, [1] * 5 + [2, 5, 8, 10, 25, np.inf, np.inf])
    assert table.spectrum.unique().tolist() == [
        "isotropic(d_over_n=0.01)",
        "isotropic(d_over_n=2.5)",
        "exponential(rate=1)",
    ]


@pytest.mark.parametrize(
    "n",
    [
        (5, 6),
        range(5, 7),
        np.array([5, 6]),
        np.array([5.0, 6], "f4"),
        pd.Series([5, 6], index=[3, 1]),
    ],
)
def test_any_sequence_is_an_axis(n):
    assert ridgesim.predict(np.ones(9), [1], n, np.float64(0.1)).n.tolist() == [5, 6]


class Unread(list):
    """A list that is far too long, and that fails the test if any of its entries is read."""

    def __len__(self):
        return 10**7

    def __iter__(self):
        yield None  # One entry may be looked at, to tell numbers from kinds.
        pytest.fail("the list was read before it was refused")


@pytest.mark.parametrize(
    "key", ["n", "lam", "tau", "spectrum", "signal", "design", "estimator", "cases"]
)
def test_a_long_list_is_refused_unread(key):
    config = {"spectrum": ridgesim.PowerLaw(2), "signal": ridgesim.TopK(1), "n": 10}
    with pytest.raises(ridgesim.InputError, match=rf"{key}: (?=.*100,000).*10,000,000"):
        ridgesim.sweep(config | {key: Unread([None])})


def test_ranges_of_penalties_count_together():
    ranges = [{"from": start, "to": start + 1, "count": 60_000} for start in (0, 2, 4)]
    with pytest.raises(ridgesim.InputError, match="100,000 values, but this reaches 120,000"):
        ridgesim.predict(ridgesim.PowerLaw(2), ridgesim.TopK(1), 10, ranges)
