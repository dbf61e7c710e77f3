"""The mean of K fits, each on its own m of the n rows, and with its own random features."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ridgesim.common.values import show
from ridgesim.errors import InputError
from ridgesim.model.abilities import OF_PLAIN_RIDGE, Ability, Declaration
from ridgesim.model.problem import Problem
from ridgesim.numerics import cost
from ridgesim.sampler import seeds
from ridgesim.sampler.effort import Effort
from ridgesim.sampler.signs import MOST_A_ROW
from ridgesim.sampler.training_set import TrainingSet
from ridgesim.settings.base import DrawPlan, Draws, Setting, TrainingSetDraws, Wrapper
from ridgesim.settings.projected_draws import ProjectedDraws
from ridgesim.solver.effort import Workload
from ridgesim.solver.ensemble import EnsembleSolver
from ridgesim.solver.route import Solver

ENSEMBLE = Declaration(
    "`ensemble`", lacks=(Ability.LEAVE_ONE_OUT, Ability.ONE_DESIGN, *OF_PLAIN_RIDGE)
)

MAP_COPIES = 3
"""The map from the noise to the test rows is held so many times, as a member is added to it."""
MEMBER_CALLS = 60
"""Adding one member at one point makes about so many calls into NumPy."""
SETS_OF_FITS = 3
"""The members are decomposed for the risk, again for the training rows, and again for the norm."""


def draw_subsamples(stream: str, trial: int, n: int, size: int, count: int) -> list[np.ndarray]:
    """Draw each member's rows. A smaller subsample is a part of a larger one."""
    rng = seeds.generator(f"{stream}/subsamples", trial)
    return [np.sort(rng.permutation(n)[:size]) for _ in range(count)]


class Ensemble(Wrapper):
    """The `inner` setting's rows, fitted by several members."""

    @classmethod
    def around(cls, inner: Setting, members: float, subsample: float, n: float) -> Setting:
        """Make the ensemble for a sample of size n. Members that are all alike are one fit."""
        problem = inner.problem
        if subsample > n:
            raise InputError(f"subsample must be at most n = {show(n)}, got {show(subsample)}")
        if subsample <= problem.sampling.intercepts:
            raise InputError("subsample = 1 leaves no row to fit after the intercept: raise it")
        if subsample == n and (problem.sampling.features == np.inf or members == 1):
            return inner

        sampling = replace(problem.sampling, members=members, subsample=subsample)
        problem = replace(problem, sampling=sampling)
        return cls(problem, inner.signal, inner.with_problem(problem))

    def draws_every_column(self) -> bool:
        return self.inner.draws_every_column()

    def stream(self, seed: int, n: float) -> str:
        """Keep the rows of a single fit, so that a curve along K or m is smooth."""
        return self.inner.stream(seed, n)

    def draws(self, plan: DrawPlan) -> Draws:
        """Ask for real rows, as rotated ones or a triangle have no subsamples."""
        return EnsembleDraws(self.problem, self.inner.written_draws(plan._replace(real_rows=True)))


class EnsembleDraws(TrainingSetDraws):
    """The `inner` draws, with `count` subsamples of `subsample` rows each."""

    def __init__(self, problem: Problem, inner: TrainingSetDraws) -> None:
        super().__init__(problem)
        self.inner = inner
        self.rows = inner.rows
        self.columns = inner.columns
        self.count = int(problem.sampling.members)
        self.subsample = int(problem.sampling.subsample)
        self.has_features = problem.sampling.features < np.inf

    def training_sets(self, stream: str, trial: int) -> Callable[[int], TrainingSet]:
        return self.inner.training_sets(stream, trial)

    def subsamples(self, stream: str, trial: int, n: int) -> list[np.ndarray]:
        return draw_subsamples(stream, trial, n, self.subsample, self.count)

    def solvers(self, stream: str, trial: int) -> Callable[[int], Solver]:
        members = self.inner.members(stream, trial)

        def solver(n: int) -> Solver:
            fitted = members(n, self.subsamples(stream, trial, n))
            return EnsembleSolver(fitted, n, self.outputs, self.has_features)

        return solver

    def to_draw(self) -> Effort:
        drawing = self.inner.to_draw()
        if not isinstance(self.inner, ProjectedDraws):
            return drawing
        return drawing + Effort((self.count - 1) * self.inner.to_draw_weights().seconds)

    def to_fit(self, work: Workload) -> Effort:
        """Estimate the members, which are all held at once, and their sum at each point."""
        member = self.inner.to_fit(work._replace(n=self.subsample, needs_decomposition=False))
        tests = self.columns
        if isinstance(self.inner, ProjectedDraws):
            tests += self.inner.inner.columns
        rank = min(self.subsample, self.columns)
        noise_rows = self.outputs if self.sampled_noise else self.subsample
        targets = min(self.inner.components, MOST_A_ROW * work.n) + noise_rows
        held_rows = self.outputs if self.sampled_noise else work.n

        sets = 1
        if work.needs_decomposition:
            sets = SETS_OF_FITS
            tests = max(tests, int(work.n))
        adding = 2 * targets * rank * tests * cost.FLOP + MEMBER_CALLS * cost.CALL
        adding += MAP_COPIES * held_rows * tests * cost.PASS
        seconds = sets * self.count * (member.seconds + work.points * adding)
        values = sets * self.count * member.values / 2 + MAP_COPIES * held_rows * tests
        if self.has_features or work.needs_decomposition:
            values += self.count * work.n * self.columns
        return Effort(seconds, values + member.values / 2)
