"""An ensemble on the sphere, whose members have their own rows and their own features' weights."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ridgesim.model.problem import Problem
from ridgesim.numerics.floats import Indices
from ridgesim.sampler.effort import Effort
from ridgesim.sampler.sphere import SphereSample
from ridgesim.settings.base import DrawPlan, Draws
from ridgesim.settings.ensemble import Ensemble, draw_subsamples
from ridgesim.settings.sphere import SphereDraws
from ridgesim.solver import sphere_effort
from ridgesim.solver.effort import Workload
from ridgesim.solver.route import Solver
from ridgesim.solver.sphere import SphereSolver
from ridgesim.solver.sphere_ensemble import SphereEnsembleSolver, SphereMember


class SphereEnsemble(Ensemble):
    has_columns = False

    def draws(self, plan: DrawPlan) -> "SphereEnsembleDraws":
        inner = self.inner.draws(plan)
        assert isinstance(inner, SphereDraws)
        return SphereEnsembleDraws(self.problem, inner)


class SphereEnsembleDraws(Draws):
    """The `inner` draws have the weights of all the members, one member after another."""

    def __init__(self, problem: Problem, inner: SphereDraws) -> None:
        self.inner = inner
        self.count = int(problem.sampling.members)
        self.subsample = int(problem.sampling.subsample)

    def solvers(self, stream: str, trial: int) -> Callable[[int], Solver]:
        first = self.inner.samples(stream, trial)

        def solver(n: int) -> Solver:
            sample = first(n)
            subsamples = draw_subsamples(stream, trial, n, self.subsample, self.count)
            members = [self._member(sample, k, rows) for k, rows in enumerate(subsamples)]
            return SphereEnsembleSolver(sample, members)

        return solver

    def _member(self, sample: SphereSample, number: int, rows: Indices) -> SphereMember:
        basis = sample.basis
        features = self.inner.features
        weights = number * features + np.arange(features)
        points = basis.points[np.append(rows, basis.rows + weights)]
        own = SphereSample(replace(basis, points=points, rows=len(rows)), len(rows), None)
        return SphereMember(rows, rows if basis.is_kernel else weights, SphereSolver(own))

    def to_draw(self) -> Effort:
        return self.inner.to_draw()

    def to_fit(self, work: Workload) -> Effort:
        inner = self.inner
        return sphere_effort.to_fit_ensemble(
            work, self.count, self.subsample, inner.features, inner.dimension
        )
