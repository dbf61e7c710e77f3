"""One draw a trial, solved at every (n, λ) that shares it."""

from dataclasses import dataclass

import numpy as np

from ridgesim import solver
from ridgesim.errors import InputError, RunError
from ridgesim.model.designs import Design
from ridgesim.model.kind import show
from ridgesim.model.series import Series
from ridgesim.numerics.floats import Array, Indices
from ridgesim.runner import fingerprint
from ridgesim.runner.footprint import Footprint
from ridgesim.sampler.draw import Sampler
from ridgesim.sampler.reduction import Reduction, reduce
from ridgesim.sampler.sample import Written
from ridgesim.sampler.seeds import generator, stream
from ridgesim.solver.wide import CAP
from ridgesim.theory.risk import Prediction, Traces, predict

NUMERICS = 2
"""Part of every saved result's name. Raise it with any change that alters a simulated value."""
MEASURED = ("variance", "bias", "s_min")
"""The last axis of a result. The variance is for τ = 1, and s_min is NaN unless asked for."""
MOST_DRAWN = 1e15
LONGEST_SIDE = 3e5
"""A matrix with a longer side is past any machine, so it is refused before it is planned."""


@dataclass(frozen=True)
class Experiment:
    """All that a worker needs. Trial t is a pure function of these fields and t."""

    sampler: Sampler
    n: Indices
    lam: Array
    stream: str
    s_min: bool
    tail_error: Array
    footprint: Footprint
    draws: str
    spectrum: str
    numerics: int = NUMERICS

    @classmethod
    def plan(
        cls,
        signal: Series,
        design: Design,
        truth: Prediction,
        seed: int,
        tail: str,
        s_min: bool,
        draws: str,
    ) -> "Experiment":
        """Prepare to simulate at the points of `truth`."""
        spectrum, largest = signal.spectrum, float(truth.n.max())
        every = tail == "drawn" or design.kurtosis is None
        if every and spectrum.rank > MOST_DRAWN:
            cause = "tail: drawn" if tail == "drawn" else design.label
            raise InputError(f"{cause} draws every column, and cannot at d = {show(spectrum.rank)}")
        side = min(largest, spectrum.rank) if every else truth.df1.max()
        if side > LONGEST_SIDE or largest > MOST_DRAWN:
            need = (
                f"needs over {32e-9 * side * side:,.0f} GB"
                if side > LONGEST_SIDE
                else "is too large"
            )
            raise InputError(f"n = {show(largest)} {need} to simulate: trials: 0 gives the theory")
        if every:
            reduction, errors = Reduction(int(spectrum.rank)), np.zeros_like(truth.n)
        else:
            reduction, errors = reduce(signal, design, largest, _with_edge(signal, truth, s_min))
        n = truth.n.astype(np.intp)
        sampler = Sampler(signal, design, n, reduction)
        floor = max(truth.lam.min(), float(spectrum.at(largest + 1)))
        spikes = int((sampler.sigma / CAP > floor).sum()) if floor else 0
        sizes, lam = np.unique([truth.n, truth.lam], axis=1)
        footprint = Footprint.of(sampler, sizes, lam, spikes, s_min)
        name = stream(seed, spectrum, design, largest)
        return cls(
            sampler,
            n,
            truth.lam,
            name,
            s_min,
            errors[: len(n)],
            footprint,
            draws,
            spectrum.identity,
        )

    def run(self, trials: range) -> Array:
        """The MEASURED values: (trials, points, 3)."""
        if self.numerics != NUMERICS or self.draws != fingerprint.of_draws(self.sampler.design):
            raise RunError("this worker draws otherwise than the client: match ridgesim and NumPy")
        points, back = np.unique([self.n, self.lam], axis=1, return_inverse=True)
        n, size = points[0], self.footprint.batch
        rows, ridge = self.sampler.rows(n), n * points[1]
        result = np.full((len(trials), len(n), len(MEASURED)), np.nan)
        for start in range(0, len(trials), size):
            self._run_batch(trials[start : start + size], rows, ridge, result[start : start + size])
        result[:, :, 2] /= n
        return result[:, back.ravel()]

    def _run_batch(self, trials: range, rows: Indices, ridge: Array, out: Array) -> None:
        def columns(k: int) -> Written:
            return self.sampler.written(generator(self.stream, trials[k]))

        sample = self.sampler.draw([generator(self.stream, trial) for trial in trials])
        out[:, :, 0], out[:, :, 1] = solver.solve(sample, rows, ridge, columns)
        if self.s_min:
            out[:, :, 2] = solver.smallest_eigenvalues(sample, rows, columns)


def _with_edge(signal: Series, truth: Prediction, s_min: bool) -> Prediction:
    """Add the points whose λ⋆ spans the scale that decides s_min, if it is wanted."""
    spectrum, sizes = signal.spectrum, np.unique(truth.n)
    if not s_min or spectrum.rank <= sizes[-1]:
        return truth
    x = spectrum.at(sizes) / 4
    edge = Traces.of(signal, x[-1]).moment(x, 1, 0).clip(max=spectrum.rank - 0.5)
    n = np.concatenate([truth.n, sizes, edge])
    return predict(signal, n, np.pad(truth.lam, (0, 2 * len(sizes))))
