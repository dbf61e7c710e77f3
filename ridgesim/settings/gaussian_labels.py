"""Gaussian features and labels that have the same second moments as a user's real ones."""

import numpy as np
from numpy.random import Generator

from ridgesim.model.abilities import OF_PLAIN_RIDGE, Ability, Declaration
from ridgesim.model.population import Population
from ridgesim.model.problem import Problem
from ridgesim.model.sampling import Sampling
from ridgesim.model.targets import Labels, labelled
from ridgesim.numerics import linalg
from ridgesim.settings.base import DrawPlan, Ingredients, RowSource
from ridgesim.settings.latent import LatentDraws, LatentModel

GAUSSIAN_LABELS = Declaration(
    "`signal: labels` on drawn rows",
    needs=(Ability.MATCHING_LABELS,),
    lacks=(Ability.OTHER_TEST_ROWS, *OF_PLAIN_RIDGE),
)


def label_sampling(population: Population) -> Sampling:
    """Describe real labels to the theory: how many there are, and what no linear fit explains."""
    _, unexplained = population.label_sizes
    return Sampling(unexplained=unexplained, outputs=population.given_labels.shape[1])


class GaussianLabels(RowSource):
    declaration = GAUSSIAN_LABELS

    @classmethod
    def serves(cls, ingredients: Ingredients) -> bool:
        return isinstance(ingredients.signal, Labels)

    @classmethod
    def sampling(cls, ingredients: Ingredients) -> Sampling:
        return label_sampling(labelled(ingredients.spectrum, ingredients.signal))

    @classmethod
    def words(cls, ingredients: Ingredients) -> str:
        return "signal: labels"

    def draws_every_column(self) -> bool:
        return True

    def draws(self, plan: DrawPlan) -> "GaussianLabelDraws":
        return GaussianLabelDraws(self.problem, labelled(self.problem.spectrum, self.signal), plan)


class GaussianLabelDraws(LatentDraws):
    def __init__(self, problem: Problem, population: Population, plan: DrawPlan) -> None:
        super().__init__(problem, plan, columns=int(population.rank))
        b, residuals = population.least_squares
        root = np.sqrt(population.levels.values)
        unexplained = linalg.triangle(residuals) / population.size**0.5

        # These signs are LAPACK's choice. Taking them out gives every machine the same draws.
        b = b * np.copysign(1, b[:, :1])
        unexplained *= np.copysign(1, unexplained.diagonal())[:, None]
        self._model = LatentModel.unshifted(root, b.T / root, unexplained)

    def model(self, rng: Generator) -> LatentModel:
        return self._model
