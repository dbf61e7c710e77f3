"""The theory can size a matched tail for random features, under a shift and for any estimator."""

import numpy as np
import pytest

from ridgesim import GradientFlow, Pcr, PowerLaw, Ridge, TopK
from ridgesim.model.problem import Problem
from ridgesim.sampler.search import Goal, reduce
from tests.theory.direct import problem_of, theory_at


def kept(theory):
    return np.array([theory.variance, theory.bias, theory.training_error.noise])


@pytest.mark.parametrize(
    ("estimator", "lam"),
    [
        (Ridge(), 0),
        (Ridge(), -1e-5),
        (GradientFlow(300), 0),
        pytest.param(Pcr(0.003), 0, marks=pytest.mark.validation),
    ],
)
@pytest.mark.parametrize("test", [None, PowerLaw(1.5), PowerLaw(3)])
def test_a_tail_is_found_for_random_features(estimator, lam, test):
    parts = problem_of(PowerLaw(2), TopK(5), test, features=80)
    problem = Problem(parts.spectrum, parts.signal, sampling=parts.sampling, test=parts.test)
    theory = theory_at(problem, 40, lam, estimator)
    goal = Goal.of(problem, theory)
    reduction, errors = reduce(problem, 80, goal, kept)
    assert errors.max() <= 1e-5
    assert reduction.columns < 10**5
