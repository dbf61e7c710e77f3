"""Gaussian features that explain only a part of a Gaussian target. Two settings reduce to this."""

from abc import abstractmethod
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from numpy.random import Generator

from ridgesim.model.problem import Problem
from ridgesim.model.series import Series
from ridgesim.model.spectra import Isotropic
from ridgesim.numerics import linalg
from ridgesim.numerics.floats import Array
from ridgesim.sampler import seeds
from ridgesim.sampler.effort import Effort, to_write_out
from ridgesim.sampler.narrow import NarrowSampler
from ridgesim.sampler.reduction import Reduction
from ridgesim.sampler.training_set import Metric, TrainingSet
from ridgesim.settings.base import DrawPlan, TrainingSetDraws


class LatentModel(NamedTuple):
    """x = z·root and y = x·βᵀ + z′·unexplained, for independent standard normal z and z′.

    `root` is (rank, rank), or (rank,) if it is diagonal. `beta` is (outputs, rank), and
    `unexplained` is square, with a column for each output. `metric` measures the risk.
    """

    root: Array
    beta: Array
    unexplained: Array
    metric: Metric

    @classmethod
    def unshifted(cls, root: Array, beta: Array, unexplained: Array) -> Self:
        """Make one that is tested on rows of the same law."""
        return cls(root, beta, unexplained, Metric(root, floor=linalg.norm(unexplained) ** 2))


class LatentDraws(TrainingSetDraws):
    """Draws z and z′ side by side, as one isotropic design."""

    def __init__(self, problem: Problem, plan: DrawPlan, columns: int) -> None:
        super().__init__(problem)
        isotropic = Isotropic(d=columns + self.outputs)
        white_noise = Problem(isotropic, Series(isotropic))
        every_column = Reduction(int(isotropic.d))
        self.latents = NarrowSampler(white_noise, plan.sizes, every_column, plan.real_rows)
        self.rows = int(self.latents.rows(plan.sizes[-1]))
        self.columns = columns

    @abstractmethod
    def model(self, rng: Generator) -> LatentModel:
        """Return one trial's model, which may itself be random."""

    def training_sets(self, stream: str, trial: int) -> Callable[[int], TrainingSet]:
        """Draw the model and then z and z′, all from the trial's one generator."""
        rng = seeds.generator(stream, trial)
        root, beta, unexplained, metric = self.model(rng)
        [latents] = self.latents.sample([rng]).z
        seen = latents[:, : len(root)]
        unseen = latents[:, latents.shape[1] - len(unexplained) :]

        data = TrainingSet(
            x=seen * root if root.ndim == 1 else seen @ root,
            beta=beta,
            metric=metric,
            noise=self.noise(stream, trial),
            unexplained=(unseen @ unexplained).T,
        )
        return lambda n: data.first(int(self.latents.rows(np.array(n))))

    def to_draw(self) -> Effort:
        return Effort(to_write_out(self.latents).seconds)
