"""Any estimator on a stack, against the careful route on each trial written out."""

import numpy as np
import pytest

from ridgesim import (
    Exponential,
    GradientFlow,
    Isotropic,
    IteratedRidge,
    Pcr,
    PowerDecay,
    PowerLaw,
    Ridge,
    TopK,
)
from ridgesim.numerics.floats import objects
from ridgesim.solver.filters import Filters
from ridgesim.sweeps.sweep import Sweep

TRIALS = 3
POINTS = [
    *((GradientFlow(time), lam) for time in (1e-6, 3, 1e4, 1e7, 1e12) for lam in (0, 1e-4)),
    *((Pcr(threshold), 0) for threshold in (0.3, 1e-6)),
    *((Ridge(), lam) for lam in (0, -1e-6, -0.1)),
    (IteratedRidge(steps=5), 1e-6),
]
CASES = {
    "a tail of blocks": {"spectrum": PowerLaw(2), "n": [1, 12, 40]},
    "steep": {"spectrum": PowerLaw(10), "n": [5, 40], "signal": TopK(1)},
    "streamed": {"spectrum": PowerLaw(0.6, d=900), "n": [7, 30], "tail": "drawn"},
    "repeated rows": {"spectrum": Exponential(0.5, d=4), "n": [3, 4, 5], "design": "rademacher"},
    "crossing d": {"spectrum": PowerLaw(4, d=20), "n": [19, 20, 21, 300]},
    "flat": {"spectrum": Isotropic(d=12), "n": [6, 12, 24], "design": "sphere"},
    "tiny units": {"spectrum": {"kind": "eigenvalues", "values": np.geomspace(1e-144, 1e-150, 9)}},
}


def job_of(case, **options):
    config = {"signal": PowerDecay(0.3), "n": 6, "estimator": GradientFlow(10), "trials": TRIALS}
    [job] = Sweep.open(config | case | options, None).jobs.values()
    return job


def filters_at(n):
    estimators, lam = zip(*POINTS, strict=True)
    is_ridge = [estimator.is_ridge(penalty) for estimator, penalty in POINTS]
    return Filters(n, np.array(lam, float), objects(list(estimators)), np.array(is_ridge))


@pytest.mark.parametrize("noise", ["averaged", "sampled"])
@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_whatever_the_quick_route_trusts_is_right(case, noise):
    engine = job_of(case, noise=noise).engine
    stacked = engine.draws.stacked_solvers(engine.stream, range(TRIALS))
    compared = 0
    for n in np.unique(engine.others.n).astype(int).tolist():
        filters = filters_at(n)
        for trial in range(TRIALS):
            written_out = engine.draws.solvers(engine.stream, trial)(n)
            with np.errstate(all="ignore"):
                found = stacked(n).risk_routes(trial, 1)[0].risk(filters)[trial]
                expected = written_out.risk_routes(0, 1)[-1].risk(filters)[0]
            known = ~(found.is_unknown | expected.is_unknown)
            found, expected = found[known], expected[known]
            compared += known.sum()

            np.testing.assert_allclose(found.signal, expected.signal, rtol=2e-8, atol=1e-300)
            np.testing.assert_allclose(found.noise, expected.noise, rtol=2e-8)
            if noise == "sampled":
                scale = np.sqrt(expected.signal) * np.sqrt(expected.noise)
                assert (np.abs(found.cross - expected.cross) <= 2e-8 * scale + 1e-150).all()
    assert compared >= TRIALS


def test_an_early_stop_is_quick_on_a_steep_spectrum_and_a_late_one_is_left_in_doubt():
    engine = job_of({"spectrum": PowerLaw(8), "n": 60, "signal": TopK(100)}).engine
    [quick, _] = engine.draws.stacked_solvers(engine.stream, range(1))(60).risk_routes(0, 1)

    def is_in_doubt(time):
        with np.errstate(all="ignore"):
            risk = quick.risk(Filters.of_estimator(60, np.zeros(1), GradientFlow(time)))
        return risk.is_unknown.item()

    assert not is_in_doubt(1e4)
    assert is_in_doubt(1e12)


@pytest.mark.parametrize("noise", ["averaged", "sampled"])
def test_a_trial_is_the_same_in_any_stack_and_when_it_is_written_out(noise):
    estimators = [Ridge(), GradientFlow(10), GradientFlow(1e13)]
    case = {"spectrum": PowerLaw(7, d=30), "n": [10, 20, 45], "estimator": estimators, "gcv": True}
    engine = job_of(case, noise=noise).engine
    assert engine.footprint.batch >= TRIALS

    together = engine.run(range(TRIALS))
    alone = engine.run(range(2, 3))
    engine.draws.stacks_filters = False
    written_out = engine.run(range(2, 3))

    for name, terms in together.items():
        np.testing.assert_array_equal(terms.at(0.5)[2], alone[name].at(0.5)[0])
        np.testing.assert_allclose(terms.at(0.5)[2], written_out[name].at(0.5)[0], rtol=2e-8)
