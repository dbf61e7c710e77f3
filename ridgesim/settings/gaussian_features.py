"""Random features of Gaussian rows, at a cost that does not depend on d.

Σ^(1/2)W is a Gaussian design with p rows, transposed and divided by √p. So it is drawn like any
other design, and its tail is matched in the same way. Given W, the features and the target are
jointly Gaussian, so the rows need only as many coordinates as there are features.
"""

import numpy as np
from numpy.random import Generator

from ridgesim.model.problem import Problem
from ridgesim.numerics import cost, linalg
from ridgesim.numerics.floats import Array
from ridgesim.sampler.effort import Effort, qr_seconds, to_write_out, unfolded_columns
from ridgesim.sampler.training_set import Metric
from ridgesim.sampler.wide import sampler_for
from ridgesim.settings.base import DrawPlan
from ridgesim.settings.latent import LatentDraws, LatentModel
from ridgesim.settings.projection import with_null_space

WEIGHT_COPIES = 5
"""The weights are held so many times, as they are scaled and factorised."""


class GaussianFeatureDraws(LatentDraws):
    """Those whose risk is measured under the training covariance."""

    def __init__(self, problem: Problem, plan: DrawPlan) -> None:
        self.features = int(problem.sampling.features)
        sizes = np.array([self.features])
        self.weights = sampler_for(problem, sizes, plan.reduction, real_rows=False)
        super().__init__(problem, plan, columns=int(min(self.features, plan.reduction.dimension)))

    def model(self, rng: Generator) -> LatentModel:
        """With Σ^(1/2)[W β] = QR, x is Gaussian along Q. What W misses of β is R's last entry."""
        drawn = self.weights.explicit(rng, fold=False)
        weights = drawn.x / self.features**0.5  # (Σ^(1/2)W)ᵀ
        r = _positive_triangle(np.vstack([weights, drawn.metric.root * drawn.beta]).T)
        rank = min(len(r), len(weights), self.columns)
        root = r[:rank, :-1]
        explained = r[:rank, -1:]
        unexplained = np.array([[linalg.norm(r[rank:, -1])]])

        # The solver needs features whose sizes fall along the columns. A trapezoid's already do.
        if self.weights.is_trapezoid and rank == len(weights):
            return LatentModel.unshifted(root, linalg.solve_upper(root, explained).T, unexplained)
        upper = linalg.triangle(root.T)
        beta = linalg.solve_upper(upper, explained, transposed=True)
        return LatentModel.unshifted(upper.T, beta.T, unexplained)

    def to_draw(self) -> Effort:
        rows = float(self.weights.rows(self.weights.sizes)[0])
        columns = unfolded_columns(self.weights)
        seconds = qr_seconds(rows, columns)
        if not self.weights.is_trapezoid:
            seconds += qr_seconds(rows, min(rows, columns))
        to_factorise = Effort(seconds, WEIGHT_COPIES * rows * columns)
        return super().to_draw() + to_write_out(self.weights, fold=False) + to_factorise


class ShiftedFeatureDraws(GaussianFeatureDraws):
    """Those whose risk is measured under a diagonal test covariance A, which needs W itself."""

    def __init__(self, problem: Problem, plan: DrawPlan) -> None:
        super().__init__(problem, plan)
        far_risk = plan.reduction.test.floor if plan.reduction.test else 0.0
        self.floor = far_risk + problem.test.unseen_risk
        self.null_trace = problem.test.null_trace

    def model(self, rng: Generator) -> LatentModel:
        """Draw W, and return the Gaussian model of the features XW and of y beside them."""
        drawn = self.weights.explicit(rng, fold=False)
        assert drawn.root_eigenvalues is not None
        order = np.argsort(-drawn.root_eigenvalues, kind="stable")
        root_eigenvalues = drawn.root_eigenvalues[order]
        [beta] = drawn.beta[:, order]

        # The features are rotated first, so that W is lower triangular and their sizes fall.
        weights = linalg.triangle(drawn.x[:, order] / root_eigenvalues).T / self.features**0.5
        weights = weights[:, : self.columns]
        rank = weights.shape[1]
        r = _positive_triangle(np.column_stack([weights, beta]) * root_eigenvalues[:, None])
        best = linalg.solve_upper(r[:rank, :rank], r[:rank, -1:]).T
        unexplained = np.array([[linalg.norm(r[rank:, -1])]])

        test_root = drawn.metric.root[order]
        missed = beta - best @ weights.T if rank < len(beta) else np.zeros((1, rank))
        metric = Metric(test_root[:, None] * weights, test_root * missed, floor=self.floor)
        metric = with_null_space(metric, best, self.null_trace / self.features)
        return LatentModel(r[:rank, :rank], best, unexplained, metric)

    def to_draw(self) -> Effort:
        effort = super().to_draw()
        return effort + Effort(2 * unfolded_columns(self.weights) * self.columns**2 * cost.FLOP)


def _positive_triangle(matrix: Array) -> Array:
    """Return R of the QR factorisation, with the signs that make it the same on every machine."""
    r = linalg.triangle(matrix)
    r *= np.copysign(1, r.diagonal())[:, None]
    return r
