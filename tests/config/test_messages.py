"""A message names the right key, once, and advises only what its reader's interface has."""

import re
from pathlib import Path

import numpy as np
import pytest

from ridgesim import (
    Exponential,
    Gaussian,
    GradientFlow,
    InputError,
    Pcr,
    PowerLaw,
    TopK,
    exact_risk,
    load,
    predict,
    rates,
    simulate,
    sweep,
)
from tests.helpers import SMALL, write_config

MODEL = {"spectrum": PowerLaw(2), "signal": TopK(3), "n": 10}


def message_of(call, *arguments, **keywords):
    with pytest.raises(InputError) as caught:
        call(*arguments, **keywords)
    return str(caught.value)


@pytest.mark.parametrize(
    ("changes", "start"),
    [
        ({"estimator": "lasso"}, "unknown estimator 'lasso'"),
        ({"lam": "loo", "estimator": GradientFlow(1)}, "lam: loo does not go with estimator"),
        ({"lam": 1e300}, "lam: the variance"),
        ({"n": {"from": "x", "to": 9, "count": 2}}, "n.from must be a number"),
        ({"estimator": {"kind": "gradient_flow", "time": "best"}}, "estimator: time must be opt"),
        ({"estimator": {"kind": "gradient_flow", "time": None}}, "estimator.time needs a value"),
        ({"test_spectrum": PowerLaw(0), "random_features": 4}, "test_spectrum: the risk is inf"),
        ({"design": Gaussian}, "design: Gaussian is a class"),
        ({"spectrum": TopK(3)}, "spectrum cannot be top_k(k=3)"),
        ({"spectrum": {"kind": "data", "file": "no.csv"}}, "spectrum.file: no.csv: cannot read it"),
    ],
)
def test_a_message_starts_with_the_key_at_fault_and_says_it_once(changes, start):
    message = message_of(simulate, **MODEL | changes)
    assert message.startswith(start)
    assert not re.search(r"\b(\w+): \1\b", message)
    assert "cases" not in message


def test_a_mistyped_keyword_lists_all_of_the_calls_own():
    for message in (
        message_of(predict, **MODEL, lamb=1),
        message_of(simulate, **MODEL, lambda_=1),
        message_of(exact_risk, np.eye(2), [1, 1], [1, 1], lamda=1),
    ):
        assert "did you mean 'lam'?" in message
        assert {"lam", "tau", "gcv"} <= set(message.partition("Valid: ")[2].split(", "))
    assert "trials" in message_of(simulate, **MODEL, trails=1)
    assert "trials" not in message_of(predict, **MODEL, trails=1)


def test_only_a_file_is_told_to_indent(cli):
    assert "indent it" in cli("run", write_config(alpha=2), status=2)
    assert "put it inside" in message_of(sweep, SMALL | {"alpha": 2})


@pytest.mark.parametrize("call", [sweep, load, rates, lambda out: sweep(SMALL, out)])
def test_a_number_in_place_of_a_path_is_named(call):
    assert message_of(call, 57).endswith("got 57")


def test_the_marks_under_a_long_formula_line_up(cli):
    formula = "1/n + " * 16 + "q" + " + 1/n" * 16
    Path("c.yaml").write_text(f"{{spectrum: isotropic, signal: labels, n: 5, lambda: {formula}}}")
    *_, shown, marks = cli("run", "c.yaml", status=2).splitlines()
    assert shown[marks.index("^")] == "q"


@pytest.mark.parametrize("stop", [10**12, 10**20])
@pytest.mark.parametrize("key", ["n", "lambda", "tau", "design", "observed", "cases", "columns"])
def test_a_huge_range_is_refused_at_once(key, stop):
    keys = {key: range(1, stop)}
    if key == "columns":
        keys = {"spectrum": {"kind": "data", "file": np.eye(5)} | keys}
    with pytest.raises(InputError, match=f"{key}.*range.* has over 10,000,000 values"):
        sweep(MODEL | keys)


@pytest.mark.parametrize("threshold", [1e-300, 1e-310])
@pytest.mark.parametrize("spectrum", [Exponential(1), PowerLaw(100)])
def test_a_threshold_past_float64_is_blamed(spectrum, threshold):
    with pytest.raises(InputError, match=r"^estimator: at n = 1000, pcr.* change its threshold"):
        predict(spectrum, TopK(3), 1000, estimator=[Pcr(0.1), Pcr(threshold)])
