"""Every two features together either work, or are refused by name before any work."""

from itertools import combinations

import numpy as np
import pytest

import ridgesim
from ridgesim.config import study
from ridgesim.config.document import Node
from tests.helpers import SMALL, close, same_rows, write_config

rng = np.random.default_rng(0)
X = rng.standard_normal((1000, 8)) / np.arange(1, 9)
Y = X.sum(axis=1) + 0.5 * rng.standard_normal(1000)
KERNEL = ridgesim.Kernel(X[:400] @ X[:400].T, Y[:400])
BASE = {
    "spectrum": ridgesim.Data(X, Y),
    "signal": "fitted",
    "n": 60,
    "lam": 0.01,
    "tau": 1,
    "trials": 40,
}
FEATURES = {
    "flow": {"estimator": ridgesim.GradientFlow(30)},
    "optimal time": {"estimator": ridgesim.GradientFlow("optimal")},
    "descent": {"estimator": ridgesim.GradientDescent(0.5, 40)},
    "iterated": {"estimator": ridgesim.IteratedRidge(2)},
    "negative": {"lam": -0.001},
    "formula": {"lam": "1/n"},
    **{rule: {"lam": rule, "trials": 15} for rule in ("optimal_signed", "gcv", "loo", "oracle")},
    "optimal": {"lam": "optimal"},
    **{noise: {"noise": noise} for noise in ("averaged", "sampled")},
    **{design: {"design": design} for design in ("rademacher", "sphere", "rows", "held_out")},
    "labels": {"signal": "labels"},
    "kernel rows": {"spectrum": KERNEL, "design": "rows"},
    "shift": {"test_spectrum": "isotropic"},
    "features": {"random_features": 30},
    "errors": dict.fromkeys(("training_error", "gcv", "loo"), True),
    "norm": {"squared_norm": True},
    "s_min": {"s_min": True},
    "diagnostics": {"diagnostics": True},
    "drawn": {"tail": "drawn"},
}
PAIRS = [(a, b) for a, b in combinations(FEATURES, 2) if not set(FEATURES[a]) & set(FEATURES[b])]
REQUIRED = [
    *(
        (e, other)
        for e in ("flow", "descent", "iterated")
        for other in ("sampled", "averaged", "rademacher", "sphere")
    ),
    *(
        (rule, other)
        for rule in ("gcv", "loo", "oracle")
        for other in ("rademacher", "rows", "held_out", "kernel rows")
    ),
]


@pytest.mark.parametrize("first", dict(PAIRS))
def test_each_pair_is_near_its_theory_or_is_refused(first):
    for second in (b for a, b in PAIRS if a == first):
        config = BASE | FEATURES[first] | FEATURES[second]
        try:
            study.read_study(Node(config))
        except ridgesim.InputError as error:
            assert " does not go with " in str(error)
            assert (first, second) not in REQUIRED
            continue
        summary = ridgesim.sweep(config, jobs=1).summary
        for name in ridgesim.quantities.predicted_in(summary.dropna(axis="columns")):
            if name not in ("bias", "variance", "squared_norm") or "trials" not in FEATURES[first]:
                ratio = (summary[f"{name}_median"] / summary[f"{name}_theory"])[0]
                assert 0.6 < ratio < 1.6, (second, name)


def test_a_refusal_names_both_sides():
    message = "lambda: gcv does not go with noise: averaged"
    with pytest.raises(ValueError, match=message):
        ridgesim.simulate(ridgesim.PowerLaw(2), [1], 9, "gcv", noise="averaged")
    for key, value in {"precision": 0.1, "engine": "mean_tail"}.items():
        with pytest.raises(ValueError, match=f"{key}.* does not go with random_features"):
            ridgesim.simulate(ridgesim.PowerLaw(2), [1], 9, random_features=4, **{key: value})


def test_every_new_axis_goes_through_shards_resuming_rates_and_figures(cli, png_only):
    np.savez("k.npz", gram=KERNEL.matrix[:60, :60] + np.eye(60), y=Y[:60])
    flow = {"kind": "gradient_flow", "time": ["optimal", "n^2"]}
    cases = [
        {"estimator": ["ridge", flow], "lambda": [0.01, {"edge": -0.3}]},
        {"lambda": ["loo", "oracle"], "tau": "1/sqrt(n)"},
        {"test_spectrum": {"kind": "power_law", "alpha": [0, 1]}},
        {"random_features": ["2*n", 5]},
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
