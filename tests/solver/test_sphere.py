"""Each route on the sphere against closed forms, and against explicit fits on explicit targets."""

import copy
import itertools

import numpy as np
import pytest
from numpy.polynomial import legendre
from scipy.linalg import expm

import ridgesim
from ridgesim import quantities
from ridgesim.sampler.reduction import Reduction
from ridgesim.settings.base import DrawPlan
from ridgesim.settings.sphere_ensemble import SphereEnsemble
from ridgesim.solver.filters import Filters
from ridgesim.solver.fit import Fit
from ridgesim.solver.sphere import SphereSolver
from tests.helpers import close
from tests.sphere_oracle import LONG, STEP, exact_risk, sphere_draws, sphere_setting

PENALTIES = np.array([0, 1e-6, 1e-3, 1])
POWERS = [0.3, 1, 0.5, 0.2]


def fitted(sample, lam, estimator=None):
    filters = Filters.of_estimator(sample.n, np.array(lam, float), estimator or ridgesim.Ridge())
    return Fit(SphereSolver(sample), filters)


@pytest.mark.validation
@pytest.mark.skipif(np.finfo(LONG).eps > 1e-18, reason="it needs extended precision")
@pytest.mark.parametrize("powers", [[0, 1], POWERS])
@pytest.mark.parametrize(
    ("activation", "inputs", "n", "features", "solved"),
    [
        ("relu", 3, 60, None, 2),
        ("relu", 6, 90, None, 4),
        ("relu", 20, 90, None, 4),
        ("relu", 1000, 20, None, 4),
        (STEP, 12, 50, None, 4),
        ("relu", 4, 40, 40, 4),
        ("relu", 20, 50, 120, 4),
        ("relu", 20, 50, 15, 4),
        ("relu", 1000, 20, 30, 4),
    ],
)
def test_every_route_is_right_or_gives_up(activation, inputs, n, features, solved, powers):
    sample = sphere_draws(activation, inputs, powers, n, features).samples("routes", 0)(n)
    degrees = 200 if inputs < 10 else 40
    expected = exact_risk(activation, inputs, powers, sample.basis, PENALTIES, degrees)
    is_solved = np.full(len(PENALTIES), False)
    for route in SphereSolver(sample).risk_routes(0, points=1):
        with np.errstate(all="ignore"):
            risk = route.risk(Filters.of_ridge(n, PENALTIES))[0]
        known = ~risk.is_unknown
        close(np.column_stack([risk.signal, risk.noise])[known], expected[known], 1e-7)
        is_solved |= known
    assert is_solved[-solved:].all()


def test_a_draw_that_cannot_be_solved_is_refused_with_the_cause():
    spectrum = ridgesim.SphereKernel("relu", 3)
    with pytest.raises(ridgesim.RunError, match=r"n = 200 and λ = 0, .* 1e-7.* raise λ"):
        ridgesim.simulate(spectrum, ridgesim.Degrees([0, 1]), 200, trials=1)


def product_rule():
    """Points and weights that integrate polynomials of degree below 24 on the ordinary sphere."""
    heights, weights = legendre.leggauss(12)
    angles = np.arange(24) * np.pi / 12
    z, angle = (grid.ravel() for grid in np.meshgrid(heights, angles, indexing="ij"))
    radius = np.sqrt(1 - z**2)
    points = np.column_stack([radius * np.cos(angle), radius * np.sin(angle), z])
    return points, np.repeat(weights, 24) / 48


def monomials(points):
    orders = [each for each in itertools.product(range(4), repeat=3) if sum(each) in (2, 3)]
    return np.prod(points[:, None] ** np.array(orders), axis=2)


class Explicit:
    """A polynomial activation on three inputs, with every mean taken by the product rule."""

    def __init__(self, phi, sample):
        self.tests, self.weights = product_rule()
        self.inputs = sample.basis.inputs[: sample.n]
        if sample.basis.is_kernel:
            directions, scales = self.tests, np.sqrt(self.weights)
        else:
            directions, scales = sample.basis.weights, sample.basis.scale
        self.z, self.test_z = (
            phi(3**0.5 * points @ directions.T) * scales for points in (self.inputs, self.tests)
        )

    def linear_map(self, estimator, lam):
        left, values, right = np.linalg.svd(self.z, full_matrices=False)
        kept = values > 1e-10
        phi, _ = estimator.filter(values[kept] ** 2 / len(self.z), lam)
        return (left[:, kept] * values[kept] * phi / len(self.z)) @ right[kept]

    def mean_targets(self, powers):
        """Return targets at the inputs and at the tests, whose risks add up to the mean."""

        def values(points):
            scales = np.sqrt(powers) * np.sqrt(2 * np.arange(len(powers)) + 1)
            return np.sqrt(self.weights)[:, None] * legendre.legval(self.tests @ points.T, scales)

        return values(self.inputs), values(self.tests)

    def drawn_target(self, sample):
        """Return the same for the one cubic that has the drawn values."""
        values = sample.responses.parts.sum(axis=0)
        coefficients = np.linalg.lstsq(monomials(sample.basis.points), values)[0]
        return (coefficients @ monomials(points).T for points in (self.inputs, self.tests))


CUBIC = ("0.5 + t + t^2/2 - t^3/3 + t^4/5", lambda t: 0.5 + t + t**2 / 2 - t**3 / 3 + t**4 / 5)
LACKING = ("t + t^2", lambda t: t + t**2)
FITS = [
    (ridgesim.Ridge(), 0.0),
    (ridgesim.Ridge(), 0.02),
    (ridgesim.Ridge(), -1e-7),
    (ridgesim.GradientFlow(30), 0.0),
    (ridgesim.Pcr(0.05), 0.01),
]


@pytest.mark.parametrize(("activation", "phi"), [CUBIC, LACKING])
@pytest.mark.parametrize(("n", "features"), [(7, None), (40, None), (7, 30), (40, 6), (40, 50)])
@pytest.mark.parametrize("sampled", [False, True])
def test_any_fit_has_the_risk_of_an_explicit_one(activation, phi, n, features, sampled):
    sample = sphere_draws(activation, 3, POWERS, 45, features, sampled).samples("fits", 0)(n)
    explicit = Explicit(phi, sample)
    if sampled:
        y, truth = (values[None] for values in explicit.drawn_target(sample))
        close(truth**2 @ explicit.weights, sum(POWERS))
    else:
        y, truth = explicit.mean_targets(POWERS)
    noise = sample.noise[None] if sampled else np.eye(n)

    for estimator, lam in FITS:
        predictions = explicit.linear_map(estimator, lam) @ explicit.test_z.T
        errors = y @ predictions - truth
        from_noise = noise @ predictions
        risk = fitted(sample, [lam], estimator).risk
        np.testing.assert_allclose(risk.signal, (errors**2 @ explicit.weights).sum(), 1e-7, 1e-20)
        close(risk.noise, (from_noise**2 @ explicit.weights).sum(), 1e-7)
        if sampled:
            cross = 2 * (errors * from_noise) @ explicit.weights
            np.testing.assert_allclose(risk.cross[0], cross, 1e-6, 1e-12)


@pytest.mark.parametrize(("n", "features"), [(9, None), (40, None), (9, 30), (40, 6)])
@pytest.mark.parametrize("sampled", [False, True])
def test_the_other_quantities_are_those_of_an_explicit_fit(n, features, sampled):
    activation, phi = CUBIC
    sample = sphere_draws(activation, 3, POWERS, 45, features, sampled).samples("others", 0)(n)
    explicit = Explicit(phi, sample)
    y, _ = explicit.drawn_target(sample) if sampled else explicit.mean_targets(POWERS)
    responses = (y + 0.5 * sample.noise)[None] if sampled else np.vstack([y, 0.5 * np.eye(n)])

    fit = fitted(sample, [0.01, 0.3])
    for point, lam in enumerate(fit.filters.lam):
        a = explicit.linear_map(ridgesim.Ridge(), lam)
        unfitted = np.eye(n) - a @ explicit.z.T
        residuals = responses @ unfitted
        singular = np.linalg.svd(explicit.z, compute_uv=False)
        expected = {
            "training_error": (residuals**2).sum() / n,
            "gcv": n * (residuals**2).sum() / unfitted.trace() ** 2,
            "loo": ((residuals / unfitted.diagonal()) ** 2).sum() / n,
            "squared_norm": ((responses @ a) ** 2).sum(),
            "s_min": singular[singular > 1e-10].min() ** 2 / n,
        }
        for name, value in expected.items():
            close(quantities.every()[name].measure(fit).at(0.5)[0, point], value, 1e-7)


@pytest.mark.parametrize("features", [None, 80])
def test_an_early_stop_has_criteria_where_the_activation_is_too_smooth_for_least_squares(features):
    n, time = 40, 100
    sample = sphere_draws("exp(t/2)", 3, POWERS, n, features).samples("smooth", 0)(n)
    explicit = Explicit(lambda t: np.exp(t / 2), sample)
    y, _ = explicit.mean_targets(POWERS)
    unfitted = expm(-time * explicit.z @ explicit.z.T / n)
    squares = ((y @ unfitted) ** 2).sum() + 0.25 * (unfitted**2).sum()

    fit = fitted(sample, [0], ridgesim.GradientFlow(time))
    expected = {"training_error": squares / n, "gcv": n * squares / unfitted.trace() ** 2}
    for name, value in expected.items():
        close(quantities.every()[name].measure(fit).at(0.5), value, 1e-7)


def test_a_flow_so_late_that_rounding_decides_its_residual_is_refused():
    sample = sphere_draws("exp(t/2)", 3, POWERS, 40).samples("smooth", 0)(40)
    fit = fitted(sample, [0], ridgesim.GradientFlow(1e12))
    with pytest.raises(ridgesim.InputError, match="too near singular"):
        quantities.every()["training_error"].measure(fit)


@pytest.mark.parametrize("features", [None, 80])
def test_the_routes_agree_on_one_drawn_target(features):
    sample = sphere_draws("relu", 5, POWERS, 70, features, sampled=True).samples("drawn", 0)(60)
    filters = Filters.of_ridge(60, np.array([1e-3]))
    first, *others = (route.risk(filters) for route in SphereSolver(sample).risk_routes(0, 1))
    assert not first.is_unknown.any()
    for other in others:
        for name, term in other.items():
            close(term, getattr(first, name), 1e-7)


@pytest.mark.parametrize("features", [None, 5, 30])
@pytest.mark.parametrize("sampled", [False, True])
def test_an_ensemble_is_the_mean_of_explicit_fits(features, sampled):
    activation, phi = CUBIC
    n = 36
    inner = sphere_setting(activation, 3, POWERS, features, sampled)
    ensemble = SphereEnsemble.around(inner, members=3, subsample=12, n=n)
    draws = ensemble.draws(DrawPlan(np.array([n]), Reduction(0), True, True))
    solver = draws.solvers("ensemble", 0)(n)
    sample = solver.sample
    whole = Explicit(phi, sample)
    y, truth = whole.drawn_target(sample) if sampled else whole.mean_targets(POWERS)
    responses = (y + 0.5 * sample.noise)[None] if sampled else np.vstack([y, 0.5 * np.eye(n)])
    truth = truth[None] if sampled else np.vstack([truth, np.zeros((n, truth.shape[1]))])

    for estimator, lam in FITS:
        a = np.zeros_like(whole.z)
        for number, member in enumerate(solver.members):
            own = slice(number * features, (number + 1) * features) if features else slice(None)
            part = copy.copy(whole)
            part.z = whole.z[member.rows, own]
            a[member.rows, own] += part.linear_map(estimator, lam) / 3
        unfitted = np.eye(n) - a @ whole.z.T
        expected = {
            "risk": ((responses @ a @ whole.test_z.T - truth) ** 2 @ whole.weights).sum(),
            "training_error": ((responses @ unfitted) ** 2).sum() / n,
            "gcv": n * ((responses @ unfitted) ** 2).sum() / unfitted.trace() ** 2,
            "squared_norm": ((responses @ a) ** 2).sum(),
        }
        fit = Fit(solver, Filters.of_estimator(n, np.array([lam]), estimator))
        for name, value in expected.items():
            close(quantities.every()[name].measure(fit).at(0.5), value, 1e-7)


def test_features_that_are_off_at_every_input_are_left_out():
    """One ReLU at one input is zero on half of the draws, and least squares then fits nothing."""
    draws = sphere_draws("relu", 5, [0, 1], 1, features=1)
    samples = [draws.samples("off", trial)(1) for trial in range(8)]
    risks = [fitted(sample, [0]).risk for sample in samples if not sample.values.matrix.any()]
    assert risks
    assert all(risk.signal == 1 and risk.noise == 0 for risk in risks)
