"""One trial at a time, written out for the general solver, in any of the settings."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from ridgesim.model.problem import Problem
from ridgesim.model.series import Series
from ridgesim.model.shift import eigenvectors
from ridgesim.model.spectra import Isotropic
from ridgesim.numerics import linalg
from ridgesim.numerics.floats import Array, Indices
from ridgesim.sampler import effort, seeds
from ridgesim.sampler.narrow import NarrowSampler
from ridgesim.sampler.reduction import Reduction
from ridgesim.sampler.sample import ExplicitDesign
from ridgesim.sampler.wide import sampler_for

Trial = Callable[[int], ExplicitDesign]
"""The design at each sample size."""
WEIGHT_COPIES = 5
"""The random features' weights are held so many times, as they are scaled and factorised."""


class Writer(ABC):
    """Its largest design has about so many `rows` and `columns`, and takes `seconds` to draw."""

    rows: int
    columns: int
    seconds: float
    held: float = 0
    """How many other values it holds as it draws."""

    def __init__(self, problem: Problem) -> None:
        self.sampled_noise, self.outputs = problem.sampled_noise, problem.outputs

    @abstractmethod
    def draw(self, stream: str, trial: int) -> Trial: ...

    def noise(self, stream: str, trial: int) -> Array | None:
        """ε, with a row for each output."""
        if not self.sampled_noise:
            return None
        return seeds.noise(stream, trial, self.outputs * self.rows).reshape(self.outputs, -1)


class Simulated(Writer):
    """The dense engine's own draws, with the risk measured under any shift."""

    def __init__(
        self, problem: Problem, sizes: Indices, reduction: Reduction, real_rows: bool
    ) -> None:
        super().__init__(problem)
        self.sampler = sampler = sampler_for(problem, sizes, reduction, real_rows)
        self.rows = int(sampler.rows(sizes[-1:])[0])
        self.columns = sampler.explicit_columns
        drawing = effort.to_write_out(sampler)
        self.seconds = drawing.seconds
        self.held = drawing.values
        self.root, self.unseen = None, None
        self.floor = reduction.test.floor if reduction.test else 0.0
        shift, spectrum = problem.shift, problem.spectrum
        in_own_columns = problem.design.mixes(spectrum)
        if shift and shift.root is not None:
            self.root = shift.root if in_own_columns else shift.root @ eigenvectors(spectrum)
            self.unseen = shift.unseen
        elif shift:
            self.floor += float(shift.unseen @ shift.unseen)
            if in_own_columns and sampler.test is not None:
                self.root = np.sqrt(sampler.test)[:, None] * eigenvectors(spectrum).T

    def draw(self, stream: str, trial: int) -> Trial:
        design = self.sampler.explicit(seeds.generator(stream, trial))
        design = design._replace(noise=self.noise(stream, trial), floor=self.floor)
        if self.root is not None:
            design = design._replace(
                root=self.root, test_unexplained=self.unseen, deviations=design.column_deviations
            )
        return lambda n: design.first(int(self.sampler.rows(np.array(n))))


class _Latent(Writer):
    """Gaussian features x = z·root, and y = x·β plus a part from further coordinates of z."""

    def __init__(self, problem: Problem, sizes: Indices, columns: int, real_rows: bool) -> None:
        super().__init__(problem)
        white = Isotropic(d=columns + problem.outputs)
        every = Reduction(int(white.d))
        self.white = NarrowSampler(Problem(white, Series(white)), sizes, every, real_rows)
        self.rows, self.columns = int(self.white.rows(sizes[-1:])[0]), columns
        self.seconds = effort.to_write_out(self.white).seconds

    @abstractmethod
    def model(self, rng: Generator) -> tuple[Array, Array, Array]:
        """The root, β, and a root of the second moments of what x leaves unexplained."""

    def draw(self, stream: str, trial: int) -> Trial:
        root, beta, rest = self.model(rng := seeds.generator(stream, trial))
        [z] = self.white.sample([rng]).z
        seen, unseen = z[:, : len(root)], z[:, z.shape[1] - len(rest) :]
        design = ExplicitDesign(
            seen * root if root.ndim == 1 else seen @ root,
            root,
            beta,
            noise=self.noise(stream, trial),
            unexplained=(unseen @ rest).T,
            floor=linalg.norm(rest) ** 2,
        )
        return lambda n: design.first(int(self.white.rows(np.array(n))))


class GaussianLabels(_Latent):
    """Gaussian features and labels that have the second moments of the real ones."""

    def __init__(self, problem: Problem, sizes: Indices, real_rows: bool) -> None:
        population = problem.population
        super().__init__(problem, sizes, int(population.rank), real_rows)
        (b, residuals), root = population.least_squares, np.sqrt(population.levels.values)
        rest = linalg.triangle(residuals) / population.size**0.5
        # An eigenvector's sign is LAPACK's choice, so that of the first label is taken out.
        b, rest = (
            v * np.copysign(1, own)[:, None] for v, own in ((b, b[:, 0]), (rest, rest.diagonal()))
        )
        self._model = root, b.T / root, rest

    def model(self, rng: Generator) -> tuple[Array, Array, Array]:
        return self._model


class RandomFeatures(_Latent):
    """Σ^(1/2)W is a design with p rows, transposed and over √p, so its tail can be matched."""

    def __init__(self, problem: Problem, sizes: Indices, reduction: Reduction) -> None:
        self.features = int(problem.features or 0)
        self.weights = sampler_for(problem, np.array([self.features]), reduction, real_rows=False)
        columns = int(min(self.features, reduction.dimension))
        super().__init__(problem, sizes, columns, real_rows=False)
        drawing = effort.to_write_out(self.weights, fold=False) + self._to_factorise_weights()
        self.seconds += drawing.seconds
        self.held = drawing.values

    def _to_factorise_weights(self) -> effort.Effort:
        """Estimate the two QR factorisations in `model`."""
        rows = float(self.weights.rows(self.weights.sizes)[0])
        columns = effort.unfolded_columns(self.weights)
        seconds = effort.qr_seconds(rows, columns) + effort.qr_seconds(rows, min(rows, columns))
        return effort.Effort(seconds, WEIGHT_COPIES * rows * columns)

    def model(self, rng: Generator) -> tuple[Array, Array, Array]:
        """With Σ^(1/2)[W β] = QR, x is Gaussian along Q. What W misses of β is R's last entry."""
        drawn = self.weights.explicit(rng, fold=False)
        r = linalg.triangle(np.vstack([drawn.x / self.features**0.5, drawn.root * drawn.beta]).T)
        r *= np.copysign(1, r.diagonal())[:, None]
        rank = min(len(r), len(drawn.x), self.columns)
        # Turning the features makes their sizes fall along the columns, as the solver needs.
        upper = linalg.triangle(r[:rank, :-1].T)
        beta = linalg.solve_upper(upper, r[:rank, -1:], transposed=True)
        return upper.T, beta.T, np.array([[linalg.norm(r[rank:, -1])]])
