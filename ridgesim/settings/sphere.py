"""Points on the sphere, fitted by a `sphere_kernel`'s own kernel or by its random features.

Under any other design the same spectrum and target get independent coordinates. That twin has the
same theory, so the two differ only where the law of the features matters.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from ridgesim.errors import InputError
from ridgesim.model.abilities import OF_PLAIN_RIDGE, Ability, Declaration
from ridgesim.model.problem import Problem
from ridgesim.model.sampling import Sampling
from ridgesim.model.sphere import Degrees, SphereKernel, TrueFeatures
from ridgesim.sampler import seeds
from ridgesim.sampler.effort import Effort
from ridgesim.sampler.sphere import (
    Basis,
    FeatureBasis,
    KernelBasis,
    Responses,
    SphereSample,
    SphereSeries,
    directions,
    draw_target,
)
from ridgesim.settings.base import DrawPlan, Draws, Ingredients, RowSource, TrainingSetDraws
from ridgesim.settings.independent import IndependentDraws, IndependentRows
from ridgesim.settings.unexplained import with_unexplained
from ridgesim.solver import sphere_effort
from ridgesim.solver.effort import Workload
from ridgesim.solver.route import Solver
from ridgesim.solver.sphere import SphereSolver

TRUE_FEATURES = Declaration(
    "`design: true_features`", lacks=(Ability.TEST_COORDINATES, *OF_PLAIN_RIDGE)
)
TWIN = Declaration("`signal: degrees`", lacks=TRUE_FEATURES.lacks)


def _sampling(ingredients: Ingredients) -> Sampling:
    """Tell the theory how much of the target lies in degrees that the activation lacks."""
    spectrum, signal, _ = ingredients
    return Sampling(unexplained=signal.unexplained(spectrum) if isinstance(signal, Degrees) else 0)


class SpherePoints(RowSource):
    declaration = TRUE_FEATURES
    has_columns = False

    @classmethod
    def serves(cls, ingredients: Ingredients) -> bool:
        return isinstance(ingredients.design, TrueFeatures)

    @classmethod
    def sampling(cls, ingredients: Ingredients) -> Sampling:
        return _sampling(ingredients)

    def draws_every_column(self) -> bool:
        return True

    def stream(self, seed: int, n: float) -> str:
        return f"{super().stream(seed, n)}/features {self.problem.sampling.features}"

    def draws(self, plan: DrawPlan) -> "SphereDraws":
        if not isinstance(self.signal, Degrees):
            raise InputError(
                f"design: true_features fits a random function on the sphere, so it cannot take "
                f"{self.signal.label}: give the degrees signal, or design: gaussian",
                "signal",
            )
        return SphereDraws(self.problem, self.signal, int(plan.sizes[-1]))


class Twin(IndependentRows):
    """Independent coordinates in place of the harmonics, with the same spectrum and signal."""

    declaration = TWIN

    @classmethod
    def serves(cls, ingredients: Ingredients) -> bool:
        return isinstance(ingredients.signal, Degrees)

    @classmethod
    def sampling(cls, ingredients: Ingredients) -> Sampling:
        return _sampling(ingredients)

    @classmethod
    def words(cls, ingredients: Ingredients) -> str:
        return "signal: degrees"

    def draws(self, plan: DrawPlan) -> TrainingSetDraws:
        return with_unexplained(self.problem, plan, partial(IndependentDraws, self.problem))


class SphereDraws(Draws):
    """Draws of so many `rows` of inputs, and of so many vectors of `weights`.

    Each member of an ensemble has its own weights for its `features`. The kernel has 0 features.
    """

    def __init__(self, problem: Problem, signal: Degrees, rows: int) -> None:
        assert isinstance(problem.spectrum, SphereKernel)
        self.series = SphereSeries(
            problem.spectrum, problem.spectrum.harmonics, signal.mean_squares
        )
        self.dimension = problem.spectrum.inputs
        self.sampled_noise = problem.sampled_noise
        self.rows = rows
        self.features = 0
        if problem.sampling.features < math.inf:
            self.features = int(problem.sampling.features)
        self.weights = self.features * int(problem.sampling.members)

    def samples(self, stream: str, trial: int) -> Callable[[int], SphereSample]:
        """Draw one trial, and return what gives its first n rows."""
        rng = seeds.generator(stream, trial)
        points = directions(rng, self.rows + self.weights, self.dimension)
        basis: Basis = KernelBasis(self.series, points, self.rows)
        if self.features:
            basis = FeatureBasis(self.series, points, self.rows, scale=self.features**-0.5)

        responses = None
        if self.sampled_noise:
            parts = draw_target(rng, self.series, points)
            responses = Responses(parts, seeds.noise(stream, trial, self.rows))
        return lambda n: SphereSample(basis, n, responses)

    def solvers(self, stream: str, trial: int) -> Callable[[int], Solver]:
        first = self.samples(stream, trial)
        return lambda n: SphereSolver(first(n))

    def to_draw(self) -> Effort:
        degrees = int(np.count_nonzero(self.series.powers)) if self.sampled_noise else 0
        return sphere_effort.to_draw(self.rows, self.weights, self.dimension, degrees)

    def to_fit(self, work: Workload) -> Effort:
        return sphere_effort.to_fit(work, self.features, self.dimension, self.sampled_noise)
