"""Each kind of simulation is held to its estimate, in operations and in memory."""

import tracemalloc
from functools import cache

import numpy as np
import pytest
import scipy.linalg
import scipy.spatial

from ridgesim.model.designs import Rademacher
from ridgesim.model.rows import Rows
from ridgesim.numerics import cost
from ridgesim.sampler import centred_rows, narrow
from ridgesim.sampler.pool_features import PrincipalComponents
from ridgesim.sweeps.sweep import Sweep

FLOW = {"estimator": {"kind": "gradient_flow", "time": 100}}
RIDGE = {"lambda": 0.01}
SECONDS_A_NORMAL = 7e-9
PASS_FLOPS = cost.PASS / cost.FLOP
FEATURES = 120


def power_law(alpha, d="inf"):
    return {"spectrum": {"kind": "power_law", "alpha": alpha, "d": d}}


@cache
def table(kind):
    """A spectrum on real rows: as features, as their Gaussian kernel, or as their covariance."""
    rng = np.random.default_rng(0)
    x = rng.standard_normal((3000, FEATURES))
    y = x[:, 0] + rng.standard_normal(len(x))
    if kind == "covariance":
        return {"kind": kind, "matrix": np.cov(x.T)}
    if kind == "data":
        return {"kind": kind, "features": x, "target": y}
    distances = scipy.spatial.distance.cdist(x[:700], x[:700], "sqeuclidean")
    return {"kind": kind, "matrix": np.exp(-distances / 240), "target": y[:700]}


def labelled(kind, design):
    return {"spectrum": table(kind), "signal": "labels", "design": design}


KINDS = {
    "ridge": lambda: RIDGE | power_law(2) | {"n": 500},
    "ridge, tall": lambda: RIDGE | power_law(1, 20) | {"n": 400_000, "design": "rademacher"},
    "ridge, loo": lambda: RIDGE | power_law(2) | {"n": 400, "loo": True},
    "flow": lambda: FLOW | power_law(2) | {"n": 500},
    "flow, many n": lambda: FLOW | power_law(2) | {"n": list(range(30, 300, 30))},
    "flow, tall signs": lambda: FLOW | power_law(1, 20) | {"n": 10**6, "design": "rademacher"},
    "flow, tall sphere": lambda: FLOW | power_law(1, 5) | {"n": 10**6, "design": "sphere"},
    "flow, tall gaussian": lambda: FLOW | power_law(1, 300) | {"n": 10**7},
    "flow, every column": lambda: FLOW | power_law(1, 50_000) | {"n": 100, "tail": "drawn"},
    "flow, covariance": lambda: (
        FLOW | {"spectrum": table("covariance"), "n": 50_000, "design": "rademacher"}
    ),
    "flow, rows": lambda: FLOW | {"spectrum": table("data"), "n": 50_000, "design": "rows"},
    "gcv, tall": lambda: power_law(1, 20) | {"n": 100_000, "lambda": "gcv", "design": "uniform"},
    "loo, tall": lambda: power_law(1, 100) | {"n": 3000, "lambda": "loo"},
    "loo, wide": lambda: power_law(2) | {"n": 400, "lambda": "loo"},
    "shift, tall": lambda: (
        RIDGE
        | power_law(1, 20)
        | {"n": 500_000, "design": "sphere", "test_spectrum": power_law(2, 20)["spectrum"]}
    ),
    "features, few": lambda: RIDGE | power_law(2) | {"n": 50, "random_features": 800},
    "features, many": lambda: RIDGE | power_law(2) | {"n": 50, "random_features": 10_000},
    "features, flat": lambda: (
        RIDGE | {"spectrum": {"kind": "isotropic", "d": 100}, "n": 50, "random_features": 20_000}
    ),
    "features, every column": lambda: (
        RIDGE | power_law(1, 10_000) | {"n": 50, "random_features": 200, "tail": "drawn"}
    ),
    "features, signs": lambda: (
        RIDGE | power_law(1, 3000) | {"n": 100, "random_features": 300, "design": "rademacher"}
    ),
    "features, tall signs": lambda: (
        FLOW | power_law(1, 30) | {"n": 200_000, "random_features": 20, "design": "rademacher"}
    ),
    "features, shift, flow": lambda: (
        FLOW
        | power_law(2)
        | {"n": 100, "random_features": 400, "test_spectrum": {"kind": "power_law", "alpha": 1.5}}
    ),
    "features, held out, gcv": lambda: (
        FLOW | labelled("data", "held_out") | {"n": 1000, "random_features": 500, "lambda": "gcv"}
    ),
    "features, kernel": lambda: (
        RIDGE | labelled("kernel", "held_out") | {"n": 300, "random_features": 400}
    ),
    "features, kernel, few": lambda: (
        RIDGE | labelled("kernel", "rows") | {"n": 30, "random_features": 10}
    ),
    "flow, oracle, errors": lambda: (
        FLOW | power_law(2) | {"n": 300, "lambda": "oracle", "gcv": True}
    ),
    "labels, rows": lambda: RIDGE | labelled("data", "rows") | {"n": 20_000},
    "labels, held out": lambda: RIDGE | labelled("data", "held_out") | {"n": 2000},
    "labels, rows, noise": lambda: RIDGE | labelled("data", "rows") | {"n": 20_000, "tau": 1},
    "labels, rows, loo": lambda: labelled("data", "rows") | {"n": 20_000, "lambda": "loo"},
    "kernel, rows": lambda: RIDGE | labelled("kernel", "rows") | {"n": 10_000},
    "kernel, held out": lambda: RIDGE | labelled("kernel", "held_out") | {"n": 500, "tau": 1},
    "kernel, loo": lambda: labelled("kernel", "held_out") | {"n": 500, "lambda": "loo"},
    "mean tail": lambda: power_law(2) | {"n": 10**6, "lambda": 1e-4, "engine": "mean_tail"},
    "matrix free": lambda: (
        power_law(2) | {"n": 10**4, "lambda": 1e-5, "engine": "matrix_free", "noise": "sampled"}
    ),
}


def job_of(kind):
    config = {"signal": {"kind": "top_k", "k": 5}, "trials": 2} | KINDS[kind]()
    [job] = Sweep.open(config, None).jobs.values()
    return job


class Operations:
    """Counts random numbers and the flops of factorisations, as seconds on the reference core.

    It cannot see `@` or elementwise arithmetic, so it finds only a part of a trial's work.
    """

    def __init__(self, monkeypatch, row_length):
        """Each real row that is chosen is copied, and has `row_length` entries."""
        self.seconds = 0.0
        self.monkeypatch = monkeypatch
        lapack, blas = scipy.linalg.lapack, scipy.linalg.blas
        self.count_flops(np.linalg, "qr", lambda a, *_: 2 * a.size * min(a.shape[-2:]))
        self.count_flops(lapack, "dsyevd", lambda a: 9 * len(a) ** 3)
        self.count_flops(np.linalg, "eigh", lambda a, *_: 9 * a.size * a.shape[-1])
        self.count_flops(lapack, "dsygst", lambda a, _: len(a) ** 3)
        self.count_flops(lapack, "dpotrs", lambda a, b: 2 * len(a) * b.size)
        for name in ("dpotrf", "dtrtri", "dlauum"):
            self.count_flops(lapack, name, lambda a: len(a) ** 3 / 3)
        for name in ("dsyrk", "ssyrk"):
            self.count_flops(blas, name, lambda _, a: a.size * min(a.shape))
        self.count_flops(Rademacher, "fill", lambda _, __, out: out.size * PASS_FLOPS)
        self.count_flops(narrow, "_shortened", lambda z: z.size * min(z.shape))
        self.count_flops(centred_rows._GrowingScatter, "_add", lambda _, x: x.size * x.shape[1])
        self.count_flops(Rows, "choose", lambda _, __, ___, n: n * row_length * PASS_FLOPS)
        self.count_flops(
            PrincipalComponents, "at", lambda own, rows: len(rows) * len(own.root) * PASS_FLOPS
        )
        self.count_random_numbers()

    def count_flops(self, owner, name, flops):
        original = getattr(owner, name)

        def counted(*arguments, **options):
            self.seconds += flops(*arguments) * cost.FLOP
            return original(*arguments, **options)

        self.monkeypatch.setattr(owner, name, counted)

    def count_random_numbers(self):
        operations = self

        class Counting(np.random.Generator):
            def standard_normal(self, *arguments, **options):
                drawn = super().standard_normal(*arguments, **options)
                operations.seconds += np.size(drawn) * SECONDS_A_NORMAL
                return drawn

        self.monkeypatch.setattr("ridgesim.sampler.seeds.Generator", Counting)


@pytest.mark.validation
@pytest.mark.parametrize("kind", KINDS)
def test_a_trial_takes_about_the_operations_and_memory_of_its_estimate(kind, monkeypatch):
    job = job_of(kind)
    footprint = job.engine.footprint
    job.run(range(1))  # What is worked out once for all trials is not a trial's cost.

    operations = Operations(monkeypatch, row_length=1 if "kernel" in kind else FEATURES)
    tracemalloc.start()
    job.run(range(footprint.batch))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    counted_share = operations.seconds / (footprint.batch * job.seconds)
    assert 1 / 20 < counted_share < 2
    assert 1 / 3 < peak / footprint.memory < 2
