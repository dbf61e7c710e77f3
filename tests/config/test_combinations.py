"""Every two features together either work, or are refused by name before any work."""

from functools import reduce
from itertools import combinations, product
from operator import or_

import numpy as np
import pytest

import ridgesim
from ridgesim.config import study
from ridgesim.config.document import Node
from tests.helpers import SMALL, close, same_rows, write_config
from tests.oracle import reference

rng = np.random.default_rng(0)
X = rng.standard_normal((2000, 80)) / np.arange(1, 81) ** 0.25
Y = X.sum(axis=1) / 3 + 0.5 * rng.standard_normal(2000)
KERNEL = ridgesim.Kernel(X @ X.T, Y)
"""The rows are many beside n, as the theory leaves out the repeats of drawing with replacement."""
BASE = {"spectrum": ridgesim.Data(X, Y), "signal": "fitted", "n": 160, "lam": 0.1, "tau": 1}
TUNED = ("gcv", "loo", "oracle")
FEATURES = {
    "flow": {"estimator": ridgesim.GradientFlow(5)},
    "optimal time": {"estimator": ridgesim.GradientFlow("optimal")},
    "descent": {"estimator": ridgesim.GradientDescent(0.5, 9)},
    "iterated": {"estimator": ridgesim.IteratedRidge(2)},
    "pcr": {"estimator": ridgesim.Pcr(0.1)},
    "negative": {"lam": -0.001},
    "formula": {"lam": "8/n"},
    **{rule: {"lam": rule} for rule in ("optimal", "optimal_signed", *TUNED)},
    **{noise: {"noise": noise} for noise in ("averaged", "sampled")},
    **{design: {"design": design} for design in ("rademacher", "sphere", "rows", "held_out")},
    "labels": {"signal": "labels"},
    "gaussian labels": {"signal": "labels", "design": "gaussian"},
    "kernel rows": {"spectrum": KERNEL, "design": "rows"},
    "shift": {"test_spectrum": "isotropic"},
    "features": {"random_features": 50},
    "errors": dict.fromkeys(("training_error", "gcv"), True),
    "loo error": {"loo": True},
    "norm": {"squared_norm": True},
    "s_min": {"s_min": True},
    "diagnostics": {"diagnostics": True},
    "drawn": {"tail": "drawn"},
}
PAIRS = [(a, b) for a, b in combinations(FEATURES, 2) if not set(FEATURES[a]) & set(FEATURES[b])]
NOT_RIDGE = ("flow", "optimal time", "descent", "iterated", "pcr")
REFUSED = {
    *product(NOT_RIDGE, ("loo", "loo error")),
    *product(("gcv", "loo"), ["averaged"]),
    *product(("rademacher", "sphere"), ["labels"]),
    *product(("held_out", "labels", "gaussian labels", "kernel rows"), ["shift"]),
    *product(["kernel rows"], ("norm", "s_min")),
}
WORKING = [pair for pair in PAIRS if pair not in REFUSED]
WITHOUT_NORM = set(product(("features", "held_out", "labels"), ["norm"]))
"""Real labels are held out, unless another design is given."""

ON_MATCHED_TAIL = {
    "spectrum": ridgesim.PowerLaw(1.3),
    "signal": {"kind": "power_decay", "exponent": 0.3},
    "n": 100,
    "lam": 0.003,
    "tau": 0.5,
}
FLOW = {"estimator": ridgesim.GradientFlow(100)}
SHIFT = {"test_spectrum": ridgesim.PowerLaw(1.15)}
FEW_FEATURES = {"random_features": 50}
MANY_FEATURES = {"random_features": 250}
ERRORS = FEATURES["errors"]
TOGETHER = {
    "flow, features, shift, negative": [FLOW, MANY_FEATURES, SHIFT, {"lam": {"edge": -0.3}}],
    "descent, features, shift": [
        {"estimator": ridgesim.GradientDescent(0.5, 150)},
        FEW_FEATURES,
        SHIFT,
    ],
    "iterated, features, errors": [{"estimator": ridgesim.IteratedRidge(3)}, FEW_FEATURES, ERRORS],
    "pcr, shift, errors, norm": [
        {"estimator": ridgesim.Pcr(0.03)},
        SHIFT,
        ERRORS,
        FEATURES["norm"],
    ],
    "flow, shift, signs, errors, norm": [
        FLOW,
        SHIFT,
        FEATURES["rademacher"],
        ERRORS,
        FEATURES["norm"],
    ],
    "features, shift, optimal": [FEW_FEATURES, SHIFT, {"lam": "optimal"}],
    "features, shift, oracle": [FEW_FEATURES, SHIFT, {"lam": "oracle"}],
    "held out, features, flow, gcv": [
        BASE | {"signal": "labels", "design": "held_out", "lam": "gcv"},
        {"estimator": ridgesim.GradientFlow(1)},
        FEW_FEATURES,
        ERRORS,
    ],
}
FINITE_N = 0.04
"""At these sizes the mean differs from the theory by up to this share, with nothing wrong."""


def summary_of(config, trials):
    return ridgesim.sweep(config | {"trials": trials}, jobs=1).summary.iloc[0]


def simulated(config, trials):
    """Return the theory, and a function that lists the means that are too far from any theory."""
    table = ridgesim.sweep(config | {"trials": trials}, jobs=1).trials
    names = ridgesim.quantities.predicted_in(table.dropna(axis="columns"))
    if config["lam"] in TUNED:  # The choice of λ moves the others at first order, and these not.
        names = [name for name in names if name in ("risk", "gcv", "loo")]

    def against(theory):
        ratios = {name: table[name] / theory[f"{name}_theory"] for name in names}
        return {
            name: (ratio.mean(), ratio.sem())
            for name, ratio in ratios.items()
            if abs(ratio.mean() - 1) > FINITE_N + 3 * ratio.sem()
        }

    return table.iloc[0], against


@pytest.mark.parametrize(("first", "second"), sorted(REFUSED))
def test_a_pair_is_refused_before_any_work(first, second):
    with pytest.raises(ridgesim.InputError, match=" does not go with "):
        study.read_study(Node(BASE | FEATURES[first] | FEATURES[second]))


@pytest.mark.validation
@pytest.mark.parametrize("first", dict(WORKING))
def test_every_other_pair_runs(first):
    for second in (b for a, b in WORKING if a == first):
        config = BASE | FEATURES[first] | FEATURES[second]
        row = ridgesim.sweep(config | {"trials": 1}, jobs=1).summary.iloc[0]
        for name in ridgesim.quantities.predicted_in(row):
            has_theory = name != "squared_norm" or (first, second) not in WITHOUT_NORM
            assert row[f"{name}_mean"] >= 0, (second, name)
            assert (row[f"{name}_theory"] >= 0) == has_theory, (second, name)


@pytest.mark.validation
@pytest.mark.parametrize(("first", "second"), WORKING)
def test_each_pair_follows_its_theory(first, second):
    theory, against = simulated(BASE | FEATURES[first] | FEATURES[second], trials=30)
    assert not against(theory)


@pytest.mark.validation
@pytest.mark.parametrize("name", TOGETHER)
def test_several_features_follow_their_theory_and_none_that_leaves_one_out(name):
    parts = TOGETHER[name]
    theory, against = simulated(reduce(or_, parts, ON_MATCHED_TAIL), trials=150)
    assert not against(theory)
    assert theory.columns_drawn < 2000

    for left_out in parts:
        if set(left_out) <= {"estimator", "random_features", "test_spectrum"}:
            others = reduce(or_, [part for part in parts if part is not left_out], ON_MATCHED_TAIL)
            assert against(summary_of(others, trials=0)), left_out


@pytest.mark.validation
@pytest.mark.parametrize("case", reference("combinations"))
def test_predict_gives_the_reference_values(case):
    [row] = ridgesim.predict(**case["call"]).iloc
    is_fitted = case["call"].get("estimator", {}).get("kind") == "pcr"
    for column, expected in case["expect"].items():
        close(row[column], expected, 1e-5 if is_fitted else 1e-6)


def test_a_refusal_names_both_sides():
    message = "lam: gcv does not go with noise: averaged"
    with pytest.raises(ValueError, match=message):
        ridgesim.simulate(ridgesim.PowerLaw(2), [1], 9, "gcv", noise="averaged")
    for key, value in {"precision": 0.1, "engine": "mean_tail"}.items():
        with pytest.raises(ValueError, match=f"{key}.* does not go with random_features"):
            ridgesim.simulate(ridgesim.PowerLaw(2), [1], 9, random_features=4, **{key: value})


@pytest.mark.validation
def test_every_new_axis_goes_through_shards_resuming_rates_and_figures(cli, png_only):
    np.savez("k.npz", gram=KERNEL.matrix[:60, :60] + np.eye(60), y=Y[:60])
    flow = {"kind": "gradient_flow", "time": ["optimal", "n^2"]}
    cases = [
        {"estimator": ["ridge", flow], "lambda": [0.01, {"edge": -0.3}]},
        {"lambda": ["loo", "oracle"], "tau": "1/sqrt(n)"},
        {"test_spectrum": {"kind": "power_law", "alpha": [0, 1]}},
        {"random_features": ["2*n", 5]},
        {
            "estimator": {"kind": "gradient_descent", "step_size": 0.1, "steps": 50},
            "lambda": ["gcv", {"edge": -0.3}],
            "spectrum": {"kind": "power_law", "alpha": 1, "d": 50},
            "design": "rademacher",
            "random_features": 20,
            "test_spectrum": "isotropic",
            "squared_norm": True,
        },
        {
            "spectrum": {"kind": "kernel", "file": "k.npz", "target": "y"},
            "signal": "labels",
            "design": "held_out",
        },
    ]
    model = {
        "spectrum": {"kind": "power_law", "alpha": 2},
        "trials": 4,
        "cases": cases,
        "lambda": 0.01,
    }
    config = write_config(**model, plot={"rows": "risk"})
    cli("run", config, "--shard", "1/2")
    assert "Missing shards: 0" in cli("status", "results/study")
    assert "are untested" in cli("run", config)
    saved = ridgesim.load("results/study")
    same_rows(saved.trials, ridgesim.sweep(SMALL | model).trials)
    close(ridgesim.summarize(saved.trials).risk_mean, saved.summary.risk_mean)
    assert len(ridgesim.rates(saved).query("quantity == 'risk'")) == len(saved.summary) / 2
    assert "rates.png" in cli("rates", "results/study")
