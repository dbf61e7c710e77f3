"""The one calculation against fits that are made with NumPy alone."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.datasets import load_diabetes

from ridgesim import Coefficients, Covariance, Eigenvalues, GradientFlow, Pcr, Ridge
from tests.helpers import close
from tests.theory.direct import from_call, problem_of, theory_at

D, RANK, ROWS, FEATURES, TRIALS = 300, 200, 120, 160, 100


@pytest.mark.validation
@pytest.mark.parametrize(
    ("estimator", "lam"), [(Ridge(), -1e-4), (GradientFlow(40), 0), (Pcr(0.02), 0.005)]
)
def test_random_features_under_a_whole_matrix_with_a_null_space(estimator, lam):
    """The negative λ is a quarter of the edge. Much nearer, rare draws decide the mean."""
    rng = np.random.default_rng(0)
    i = np.arange(1.0, D + 1)
    sigma = np.where(i <= RANK, i**-0.7, 0)
    beta = rng.standard_normal(D) / i**0.5
    root = rng.standard_normal((D, D)) / D**0.5

    risks = []
    for _ in range(TRIALS):
        x = rng.standard_normal((ROWS, D)) * sigma**0.5
        w = rng.standard_normal((D, FEATURES)) / FEATURES**0.5
        left, singular, right = np.linalg.svd(x @ w, full_matrices=False)
        phi = estimator.filter(singular**2 / ROWS, lam).phi
        fit = w @ (right.T * (phi * singular / ROWS)) @ left.T
        errors = (root @ (fit @ (x @ beta) - beta), root @ fit)
        risks.append([np.square(error).sum() for error in errors])

    test = Covariance(root.T @ root)
    problem = problem_of(Eigenvalues(sigma), Coefficients(beta), test, features=FEATURES)
    theory = theory_at(problem, ROWS, lam, estimator)
    close(np.mean(risks, axis=0), [*theory.bias, *theory.variance], 0.05)

    problem.test = replace(problem.test, null_trace=0.0)
    without_null_space = theory_at(problem, ROWS, lam, estimator)
    assert np.mean(risks, axis=0)[1] > 1.1 * without_null_space.variance[0]


def test_the_intercept_gives_the_test_error_on_the_diabetes_table():
    """The expected values are means of scikit-learn's fits, on features scaled over all rows."""
    features, target = load_diabetes(return_X_y=True)
    spectrum = {"kind": "data", "features": features, "target": target, "standardize": True}
    problem, _ = from_call({"spectrum": spectrum, "signal": "labels", "design": "held_out"})
    found = [theory_at(problem, n, 1).bias[0] for n in (10, 20, 80)]
    close(found, [4559, 3925, 3449], 0.01)
    assert np.round(found).tolist() == [4601, 3935, 3454]
