"""One draw a trial, solved at every (n, λ) that shares it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ridgesim import cost, solver
from ridgesim.errors import InputError, RunError
from ridgesim.floats import Array, Indices
from ridgesim.model.designs import Design
from ridgesim.model.kind import show
from ridgesim.model.series import Series
from ridgesim.sampler.draw import Sampler
from ridgesim.sampler.reduction import Reduction, reduce
from ridgesim.sampler.seeds import generator, stream
from ridgesim.theory.risk import Prediction, Traces, predict

NUMERICS = 1
"""Part of every saved result's name. Raise it with any change that alters a simulated value."""
MEASURED = ("variance", "bias", "s_min")
"""The last axis of a result. The variance is for τ = 1, and s_min is NaN unless asked for."""
BATCH = 2**18
"""Small trials are stacked until their largest array has this many values."""
MOST_DRAWN = 1e15


@dataclass(frozen=True)
class Experiment:
    """All that a worker needs. Trial t is a pure function of these fields and t."""

    sampler: Sampler
    n: Indices
    lam: Array
    stream: str
    s_min: bool
    tail_error: Array
    spikes: int
    numerics: int = NUMERICS

    @classmethod
    def plan(
        cls, signal: Series, design: Design, truth: Prediction, seed: int, tail: str, s_min: bool
    ) -> "Experiment":
        """Prepare to simulate at the points of `truth`."""
        spectrum, largest = signal.spectrum, float(truth.n.max())
        if largest > MOST_DRAWN:
            raise InputError(f"n = {show(largest)} is too large to simulate: set trials to 0", "n")
        if tail == "drawn":
            if spectrum.rank > MOST_DRAWN:
                raise InputError(f"tail: drawn cannot draw d = {show(spectrum.rank)}", "tail")
            reduction, errors = Reduction(int(spectrum.rank)), np.zeros_like(truth.n)
        else:
            reduction, errors = reduce(signal, design, largest, _with_edge(signal, truth, s_min))
        n = truth.n.astype(np.intp)
        name = stream(seed, spectrum, design, largest)
        sampler = Sampler(signal, design, n, reduction)
        floor = max(truth.lam.min(), float(spectrum.at(largest + 1)))
        spikes = int((sampler.sigma / 1e5 > floor).sum()) if floor else 0
        return cls(sampler, n, truth.lam, name, s_min, errors[: len(n)], spikes)

    def run(self, trials: range) -> Array:
        """The MEASURED values: (trials, points, 3)."""
        if self.numerics != NUMERICS:
            raise RunError("this worker has another version of ridgesim than the client")
        points, back = np.unique([self.n, self.lam], axis=1, return_inverse=True)
        n, size = points[0], self.batch
        rows, ridge = self.sampler.rows(n), n * points[1]
        result = np.full((len(trials), len(n), len(MEASURED)), np.nan)
        for start in range(0, len(trials), size):
            self._run_batch(trials[start : start + size], rows, ridge, result[start : start + size])
        result[:, :, 2] /= n
        return result[:, back.ravel()]

    def _run_batch(self, trials: range, rows: Indices, ridge: Array, out: Array) -> None:
        def columns(k: int) -> tuple[Array, Array, Array]:
            return self.sampler.columns(generator(self.stream, trials[k]))

        sample = self.sampler.draw([generator(self.stream, trial) for trial in trials])
        out[:, :, 0], out[:, :, 1] = solver.solve(sample, rows, ridge, columns)
        if self.s_min:
            out[:, :, 2] = solver.smallest_eigenvalues(sample, rows, columns)

    @property
    def batch(self) -> int:
        rows, width = self._shape
        longest = max(width, self.sampler.chunk, len(self.n), rows * self.sampler.summed)
        return max(
            1,
            BATCH // (max(rows, int(self.sampler.gaps.max()) * (not self.sampler.plain)) * longest),
        )

    @property
    def _shape(self) -> tuple[int, int]:
        return int(self.sampler.kept.sum()), len(self.sampler.sigma)

    @cached_property
    def seconds(self) -> float:
        """The estimated time of one trial on the reference core."""
        sampler, (rows, width) = self.sampler, self._shape
        if sampler.summed or width > rows:
            total = sampler.reduction.seconds(sampler.n, sampler.design)
        else:
            drawn = rows if sampler.plain else sampler.n
            total = cost.columns(width, drawn, sampler.design.nanoseconds, products=1)
        if sampler.mixed:
            total += 2 * sampler.n * sampler.dimension * width * cost.FLOP
        points = np.unique([self.n, self.lam], axis=1)
        wide = sampler.summed | (points[0] < width)
        curve = wide & (points[1] == 0)
        if curve.any():
            total += cost.factorisations(points[0, curve].max(), 1, self.spikes)
        for n, count in zip(*np.unique(points[0, ~curve], return_counts=True), strict=True):
            tall = n >= width and not sampler.summed
            total += cost.factorisations(width if tall else n, count, 0 if tall else self.spikes)
        if self.s_min:
            total += sum(cost.factorisations(min(n, rows), 1) for n in sampler.sizes)
        return float(total + 5 * cost.CALL + (len(self.n) + 10) * 20 * cost.CALL / self.batch)

    @property
    def memory(self) -> float:
        """The estimated peak bytes of one batch."""
        rows, width = self._shape
        side = rows if self.sampler.summed else min(rows, width)
        values = 2 * rows * (width + self.sampler.chunk) + 5 * side * self.spikes
        return 8.0 * self.batch * (values + (7 if self.sampler.summed else 5) * side**2)


def _with_edge(signal: Series, truth: Prediction, s_min: bool) -> Prediction:
    """Add the points whose λ⋆ spans the scale that decides s_min, if it is wanted."""
    spectrum, sizes = signal.spectrum, np.unique(truth.n)
    if not s_min or spectrum.rank <= sizes[-1]:
        return truth
    x = spectrum.at(sizes) / 4
    edge = Traces.of(signal, x[-1]).moment(x, 1, 0).clip(max=spectrum.rank - 0.5)
    n = np.concatenate([truth.n, sizes, edge])
    return predict(signal, n, np.pad(truth.lam, (0, 2 * len(sizes))))
