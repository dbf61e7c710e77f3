import json
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

from ridgesim.sampler.training_set import Metric, TrainingSet

ROOT = Path(__file__).parents[1]
RIDGESIM = [sys.executable, "-m", "ridgesim"]
SMALL = {
    "spectrum": {"kind": "power_law", "alpha": [1.5, 2]},
    "signal": {"kind": "top_k", "k": 5},
    "n": [10, 30],
    "lambda": [0, 1e-3],
    "trials": 6,
}
LONG = SMALL | {"n": [40, 120], "trials": 600}
"""A few seconds of work."""


def write_config(config=SMALL, name="study.yaml", **changes):
    Path(name).write_text(json.dumps(config | changes))
    return name


def close(found, expected, tolerance=1e-8):
    np.testing.assert_allclose(np.asarray(found, float), expected, rtol=tolerance, atol=0)


def same_rows(found, expected):
    assert len(expected)
    # tail_error is itself a relative difference, so its rounding error is an absolute one.
    np.testing.assert_allclose(found.tail_error, expected.tail_error, rtol=0, atol=1e-12)
    # So is an offset, which can be exactly zero.
    offsets = [name for name in expected if name.endswith(("_offset", "_allowance"))]
    np.testing.assert_allclose(found[offsets], expected[offsets], rtol=1e-8, atol=1e-17)
    found, expected = (table.drop(columns=["tail_error", *offsets]) for table in (found, expected))
    pd.testing.assert_frame_equal(found, expected, rtol=1e-8, atol=0)


def parts(out):
    return sorted(Path(out).glob("_ridgesim/parts/*.npz"))


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.03)


def separation(a, b):
    """How many standard errors apart two samples' means are, and their variances."""

    def score(x, y):
        return abs(x.mean() - y.mean()) / np.hypot(x.std() / len(x) ** 0.5, y.std() / len(y) ** 0.5)

    a, b = np.log(np.asarray(a)), np.log(np.asarray(b))
    return max(score(a, b), score((a - a.mean()) ** 2, (b - b.mean()) ** 2))


def awkward(rng, largest):
    """A design that is likely to be singular, degenerate or steep, with penalties around σₙ."""
    n = int(rng.integers(1, largest))
    d = max(1, int(rng.choice([n + rng.integers(-3, 4), n * rng.uniform(0.3, 4), n + 20])))
    i = np.arange(1.0, d + 1)
    spectra = [
        i ** -rng.choice([0, 2, 5, 12]),
        np.exp(-rng.choice([8, 16, 40]) / largest * (i - 1)),
        np.where(i <= rng.integers(1, n + 3), 1, 10.0 ** -rng.choice([4, 8, 16, 30])),
        np.sort(10.0 ** -rng.choice([0, 3, 9, 20], d))[::-1],
    ]
    sigma, z = spectra[rng.integers(4)], rng.standard_normal((n, d))
    z = [z, np.sign(z), np.sign(z), z[rng.integers(n, size=n)]][rng.integers(4)]
    signals = [
        1.0 * (i <= rng.integers(1, d + 1)),
        rng.standard_normal(d),
        1.0 * (i == rng.integers(1, d + 1)),
    ]
    lam = sigma[min(n, d) - 1] * 10 ** np.sort(rng.uniform(-8, 6, rng.choice([1, 5])))
    return z, sigma, signals[rng.integers(3)], np.append(0, lam)


def training_set(x, root, beta, noise=None):
    """One target's rows, with risk measured by Σ's `root`."""
    return TrainingSet(x, beta[None], Metric(root), noise=None if noise is None else noise[None])


def pair(risk):
    """V/τ² and B."""
    return risk.noise, risk.signal


OWN_KINDS = """
from __future__ import annotations

from pathlib import Path

import numpy as np
from sklearn.linear_model import Lasso

import ridgesim
from ridgesim.model.series import Series
from ridgesim.model.spectra import Formula

WIDTH = float(Path(__file__).with_name("width.txt").read_text()) ** 0.5


class Tent(ridgesim.Design):
    def fill(self, rng, out):
        out[...] = rng.triangular(-WIDTH, 0, WIDTH, out.shape)


class Flat(Formula):
    def log_at(self, i):
        return np.zeros_like(i)


class FirstTwo(ridgesim.Signal):
    def shape(self, spectrum):
        return Series(spectrum, stop=2)


class Halved(ridgesim.Estimator):
    def filter(self, x, lam):
        return 1 / (2 * x + 1), (x + 1) / (2 * x + 1)


class Sparse(ridgesim.Regressor):
    alpha: float

    def build(self):
        return Lasso(self.alpha, fit_intercept=False)
"""
"""A file for --import, with a kind of each sort. It reads width.txt, which must be beside it."""
OWN_CONFIG = {
    "spectrum": {"kind": "flat", "d": 8},
    "signal": "first_two",
    "design": "tent",
    "estimator": ["ridge", "halved", {"kind": "sparse", "alpha": [0.01, 0.1]}],
    "n": [5, 20],
    "trials": 4,
}
