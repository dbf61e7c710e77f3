"""A fit on p random features Wᵀx, where W is d×p with N(0, 1/p) entries.

Σ^(1/2)W is a Gaussian design with p rows, transposed and divided by √p. So it is drawn like any
other design, and its tail is matched in the same way.
"""

import numpy as np
from numpy.random import Generator

from ridgesim.model.problem import Problem
from ridgesim.model.sampling import Sampling
from ridgesim.numerics import linalg
from ridgesim.sampler.effort import Effort, qr_seconds, to_write_out, unfolded_columns
from ridgesim.sampler.wide import sampler_for
from ridgesim.settings.base import DrawPlan, Ingredients, Setting
from ridgesim.settings.latent import LatentDraws, LatentModel

WEIGHT_COPIES = 5
"""The weights are held so many times, as they are scaled and factorised."""


class RandomFeatures(Setting):
    @classmethod
    def serves(cls, ingredients: Ingredients) -> bool:
        return ingredients.features is not None

    @classmethod
    def sampling(cls, ingredients: Ingredients) -> Sampling:
        assert ingredients.features
        return Sampling(features=ingredients.features)

    def rows_of_tail(self, n: float) -> float:
        return self.problem.sampling.features

    def stream(self, seed: int, n: float) -> str:
        return f"{super().stream(seed, n)}/features {self.problem.sampling.features}"

    def draws(self, plan: DrawPlan) -> "RandomFeatureDraws":
        return RandomFeatureDraws(self.problem, plan._replace(real_rows=False))


class RandomFeatureDraws(LatentDraws):
    def __init__(self, problem: Problem, plan: DrawPlan) -> None:
        self.features = int(problem.sampling.features)
        sizes = np.array([self.features])
        self.weights = sampler_for(problem, sizes, plan.reduction, real_rows=False)
        super().__init__(problem, plan, columns=int(min(self.features, plan.reduction.dimension)))

    def model(self, rng: Generator) -> LatentModel:
        """With Σ^(1/2)[W β] = QR, x is Gaussian along Q. What W misses of β is R's last entry."""
        drawn = self.weights.explicit(rng, fold=False)
        weights = drawn.x / self.features**0.5  # (Σ^(1/2)W)ᵀ
        b = drawn.metric.root * drawn.beta
        r = linalg.triangle(np.vstack([weights, b]).T)
        r *= np.copysign(1, r.diagonal())[:, None]
        rank = min(len(r), len(weights), self.columns)

        # Rotating the features makes their sizes fall along the columns, as the solver needs.
        upper = linalg.triangle(r[:rank, :-1].T)
        beta = linalg.solve_upper(upper, r[:rank, -1:], transposed=True)
        unexplained = np.array([[linalg.norm(r[rank:, -1])]])
        return LatentModel(upper.T, beta.T, unexplained)

    def to_draw(self) -> Effort:
        rows = float(self.weights.rows(self.weights.sizes)[0])
        columns = unfolded_columns(self.weights)
        seconds = qr_seconds(rows, columns) + qr_seconds(rows, min(rows, columns))
        to_factorise = Effort(seconds, WEIGHT_COPIES * rows * columns)
        return super().to_draw() + to_write_out(self.weights, fold=False) + to_factorise
