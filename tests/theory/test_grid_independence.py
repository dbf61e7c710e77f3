"""A grid's points share one summary of the spectrum, which must not show in any of them."""

import numpy as np
import pytest

import ridgesim
from tests.helpers import close

rng = np.random.default_rng(0)
VALUES = np.arange(1, 601) ** -1.5
TURN = np.linalg.qr(rng.standard_normal((600, 600)))[0]
KERNEL = ridgesim.Kernel(600 * (TURN * VALUES) @ TURN.T, rng.standard_normal(600))
REAL = {"spectrum": KERNEL, "signal": "labels", "tau": 0.3}
MODELS = {
    "ridge": {"lam": [0, 1e-3, "optimal"]},
    "negative": {"lam": [{"edge": 0.5}, "optimal_signed"]},
    "criteria": {"gcv": True, "training_error": True, "squared_norm": True},
    "flow": {"lam": 0, "estimator": {"kind": "gradient_flow", "time": [30, "optimal"]}},
    "iterated": {"estimator": {"kind": "iterated_ridge", "steps": 3}},
    "shift": {"test_spectrum": {"kind": "power_law", "alpha": 1.2, "d": 600}},
    "features": {"random_features": [15, 200], "lam": [0, 1e-3, "optimal"]},
    "rows": REAL | {"design": "rows", "lam": [0, 1e-3, "optimal"]},
    "held out": REAL | {"design": "held_out", "lam": [0, 1e-3, "optimal"]},
}


@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
def test_a_prediction_does_not_depend_on_the_other_sample_sizes(model):
    config = {"spectrum": {"kind": "power_law", "alpha": 1.5, "d": 600}, "lam": 1e-3, "tau": 0.3}
    config |= {"signal": {"kind": "top_k", "k": 50}, "trials": 0} | model
    alone, beside = (ridgesim.sweep(config | {"n": n}).summary for n in ([25], [3, 25, 500]))
    theory = alone.filter(regex="_theory$").columns
    close(beside.loc[beside.n == 25, theory], alone[theory], 1e-6)
