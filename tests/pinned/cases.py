"""One small config for each route, engine and setting, whose rows are stored in `rows.json`.

After a deliberate change, raise NUMERICS and store them again: python -m tests.pinned.cases
"""

import json
from pathlib import Path

import numpy as np

import ridgesim

STORED = Path(__file__).with_name("rows.json")
PLAN = ["engine", "columns_drawn"]
QUANTITIES = ["variance", "bias", "risk", "training_error", "gcv", "loo", "squared_norm", "s_min"]
VALUES = ["lam", "lam_star", *QUANTITIES, *(f"{name}_theory" for name in QUANTITIES)]

# The legacy generator's stream never changes.
rng = np.random.RandomState(0)
TABLE = rng.standard_normal((60, 5)) * [3, 1, 1, 0.3, 0.1] + 1
WIDE_TABLE = rng.standard_normal((30, 80))
LABELS = np.column_stack([np.sin(TABLE[:, 0]), TABLE[:, 1] ** 2]) + rng.standard_normal((60, 2))
RBF = np.exp(-np.square(TABLE[:, None] - TABLE).sum(axis=2) / 8)
COVARIANCE = 0.5 ** np.abs(np.subtract.outer(np.arange(12), np.arange(12)))

DEFAULTS = {
    "spectrum": {"kind": "power_law", "alpha": 2},
    "signal": {"kind": "top_k", "k": 3},
    "n": 20,
    "lambda": [0, 0.01],
    "tau": 0.5,
    "trials": 2,
}
PATH = [0, 1e-4, 1e-3, 0.01, 0.1]
ERRORS = {"training_error": True, "gcv": True, "loo": True}
EVERY_QUANTITY = ERRORS | {"squared_norm": True, "s_min": True}
SAMPLED = {"noise": "sampled"}
FLOW = {"estimator": {"kind": "gradient_flow", "time": 30}}
LONG_SIGNAL = {"signal": {"kind": "source", "r": 0.5}}


def power_law(alpha, d="inf"):
    return {"spectrum": {"kind": "power_law", "alpha": alpha, "d": d}}


def table(features=TABLE, target=LABELS, **more):
    return {"spectrum": {"kind": "data", "features": features, "target": target, **more}}


def kernel(matrix=RBF, target=LABELS):
    return {"spectrum": {"kind": "kernel", "matrix": matrix, "target": target}}


def labels(design):
    return {"signal": "labels", "design": design}


FULL_COVARIANCE = {"spectrum": {"kind": "covariance", "matrix": COVARIANCE}}
CASES = {
    "wide curve": {"n": [10, 30]},
    "wide path": {"lambda": PATH},
    "wide with spikes": power_law(6),
    "wide with rotated rows": {"n": 130} | LONG_SIGNAL,
    "wide with signs": {"design": "rademacher"} | LONG_SIGNAL,
    "wide with sampled noise": SAMPLED | EVERY_QUANTITY,
    "every column": power_law(1.5, 600) | {"tail": "drawn"},
    "square": power_law(1, 102) | {"n": 100},
    "tall": power_law(1, 6) | {"n": [10, 400]},
    "tall path": power_law(1, 6) | {"lambda": PATH, "design": "rademacher"},
    "tall with every quantity": power_law(1, 6) | EVERY_QUANTITY,
    "singular": power_law(8, 6) | {"n": 4, "design": "rademacher", "trials": 6} | EVERY_QUANTITY,
    "designs": power_law(1, 40)
    | {
        "lambda": 0.01,
        "design": [
            *("uniform", "laplace", "log_concave", "sphere"),
            {"kind": "student_t", "dof": 5},
            {"kind": "multivariate_t", "dof": 5},
        ],
    },
    "covariance": FULL_COVARIANCE | {"design": ["gaussian", "uniform"], "n": 8},
    "formulas": {"spectrum": {"kind": "isotropic", "d": "2*n"}, "n": [10, 20], "lambda": "1/n"},
    "rules": {"lambda": ["optimal", {"nu": 1}, {"decay": 1}]},
    "mean tail": {"n": 1e5, "lambda": 0.01, "design": ["gaussian", "rademacher"]},
    "matrix free": {"n": 1e7} | SAMPLED,
    "flow": FLOW,
    "tall flow": FLOW | power_law(1, 6) | {"n": 50},
    "steep flow": FLOW | power_law(10),
    "other estimators": {
        "lambda": 0.01,
        "estimator": [
            "ridge",
            {"kind": "gradient_flow", "time": "optimal"},
            {"kind": "gradient_descent", "step_size": 0.5, "steps": 20},
            {"kind": "iterated_ridge", "steps": 3},
        ],
    },
    "negative": power_law(0.5, 200) | {"lambda": [{"edge": -0.5}, 0, "optimal_signed"]} | ERRORS,
    "tuned": {"lambda": ["gcv", "loo", "oracle"]},
    "shift": {"test_spectrum": {"kind": "power_law", "alpha": 1}} | LONG_SIGNAL,
    "shift by a matrix": FULL_COVARIANCE
    | {
        "test_spectrum": {"kind": "covariance", "matrix": COVARIANCE**2},
        "design": ["gaussian", "rademacher"],
        "n": 8,
    },
    "random features": {"random_features": [10, 40]},
    "rows with a signal": table() | {"design": "rows"},
    "table": table() | labels(["held_out", "rows"]) | {"n": [4, 20]} | ERRORS,
    "standardized table": table(standardize=True) | labels("held_out") | SAMPLED,
    "wide table": table(WIDE_TABLE, LABELS[:30]) | labels("held_out") | {"lambda": [0, "loo"]},
    "table with a signal": table() | {"design": "held_out"},
    "gaussian labels": table() | labels("gaussian") | ERRORS,
    "kernel": kernel() | labels(["held_out", "rows"]),
    "kernel path": kernel() | labels("held_out") | {"lambda": PATH[1:]} | ERRORS,
    "kernel of low rank": kernel(TABLE @ TABLE.T) | labels("held_out"),
    "kernel with a signal": kernel() | {"design": "held_out"} | SAMPLED,
    "kernel tuned": kernel() | labels("held_out") | {"lambda": ["loo", "optimal"]},
}


def rows(name):
    """Return the plan and the values of one case, as a list for each column."""
    trials = ridgesim.sweep(DEFAULTS | CASES[name], jobs=1).trials
    return {column: trials[column].tolist() for column in PLAN + VALUES if column in trials}


if __name__ == "__main__":
    from ridgesim.engines.base import NUMERICS

    lines = [f'"numerics": {NUMERICS}']
    lines += [f"{json.dumps(name)}: {json.dumps(rows(name))}" for name in CASES]
    STORED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
