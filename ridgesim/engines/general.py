"""The dense engine for other estimators, a negative or tuned λ, and the other models.

Each trial is written out, and one decomposition at each n serves all of that n's points.
"""

from collections.abc import Callable
from functools import cache, partial

import numpy as np

from ridgesim.engines.base import Engine, Request, Tuning
from ridgesim.engines.dense import Dense, matched_tail
from ridgesim.engines.footprint import general_footprint, needs_rows
from ridgesim.errors import InputError
from ridgesim.estimators.ridge import Ridge
from ridgesim.model.kernel import Kernel
from ridgesim.model.rows import Rows
from ridgesim.model.terms import Terms, Values
from ridgesim.numerics.floats import Array, Indices, objects
from ridgesim.numerics.search import global_minimum
from ridgesim.quantities.base import measure
from ridgesim.sampler.pool import Pool
from ridgesim.sampler.reduction import Reduction
from ridgesim.sampler.seeds import stream
from ridgesim.sampler.writers import GaussianLabels, RandomFeatures, Simulated, Writer
from ridgesim.solver.kernel import KernelDraw, KernelRows
from ridgesim.solver.routes import GeneralFit, Routes

CHOSEN = "lam"
"""The name under which each trial's own λ is returned, beside the quantities."""
LOG_STEP = 0.25
BELOW_SPECTRUM, ABOVE_SPECTRUM = 100, 1e9
"""A search for λ reaches so far past the eigenvalues. From there β̂ is 0 to the risk's accuracy."""


class General(Engine):
    name = Dense.name
    advice = "Only plain ridge reaches any n. With trials: 0 the theory alone takes any n."

    def __init__(self, request: Request) -> None:
        problem, theory = request.problem, request.theory
        assert request.estimators is not None and request.tunings is not None
        self.quantities, self.noisy, self.on_kernel = (
            request.quantities,
            request.noisy,
            problem.on_kernel,
        )
        self.order = np.argsort(theory.n, kind="stable")
        reduction, tail_error = matched_tail(request)
        self.n, self.lam = theory.n.astype(np.intp), theory.lam
        self.estimators, self.tunings = request.estimators, request.tunings
        self.writer = _writer(request, np.unique(self.n), reduction)
        self.stream = stream(request.seed, problem.spectrum, problem.design, self.n.max())
        self.stream += f"/features {problem.features}" if problem.features else ""
        self.footprint = general_footprint(request, self.writer)
        self.columns = {
            "columns_drawn": np.full(len(self.n), reduction.columns),
            "tail_error": tail_error,
        }

    def run(self, trials: range) -> Values:
        [trial] = trials
        routes, lam, fits = self._draw(trial), self.lam.copy(), []
        for n in np.unique(self.n).tolist():
            points, own = np.flatnonzero(self.n == n), routes(n)
            for k in points[self.tunings[points].astype(bool)]:
                lam[k] = tune(own, self.tunings[k])
            fits.append(
                measure(self.quantities, [GeneralFit(own, lam[points], self.estimators[points])])
            )
        back = np.argsort(self.order)
        found = {name: Terms.joined([fit[name] for fit in fits], 1)[:, back] for name in fits[0]}
        return found | (
            {CHOSEN: Terms(signal=lam[None])} if self.tunings.astype(bool).any() else {}
        )

    def _draw(self, trial: int) -> Callable[[int], Routes]:
        writer = self.writer
        design = cache(partial(writer.draw, self.stream, trial))
        if not self.on_kernel:
            return lambda n: Routes.of_design(design()(n), n, self.noisy)
        assert isinstance(writer, Pool) and isinstance(writer.population, Kernel)
        rows, noise = writer.choose(self.stream, trial), writer.noise(self.stream, trial)
        draw = KernelDraw(writer.population, writer.labels, rows, noise, writer.held_out)
        return lambda n: Routes.of_kernel(KernelRows(draw, n), lambda: design()(n), self.noisy)


def _writer(request: Request, sizes: Indices, reduction: Reduction) -> Writer:
    problem = request.problem
    if problem.features:
        return RandomFeatures(problem, sizes, reduction)
    if (
        problem.held_out
        or problem.on_kernel
        or (problem.real_labels and isinstance(problem.design, Rows))
    ):
        return Pool(problem, sizes)
    if problem.real_labels:
        return GaussianLabels(problem, sizes, needs_rows(request))
    return Simulated(problem, sizes, reduction, needs_rows(request))


def tune(routes: Routes, tuning: Tuning) -> float:
    """The λ ≥ 0 that minimises the criterion on this draw, among all that float64 can resolve."""

    def criterion(lam: Array) -> Array:
        fit = GeneralFit(routes, lam, objects([Ridge()] * len(lam)), searching=True)
        return tuning.criterion.measure(fit).at(tuning.tau)[0]

    if not len(values := routes.eigenvalues()):
        return 0.0  # X is zero, so every λ gives the same fit.
    logs = np.arange(
        np.log(values[0] / BELOW_SPECTRUM), np.log(values[-1] * ABOVE_SPECTRUM), LOG_STEP
    )
    best = global_minimum(criterion, np.append(0, np.exp(logs)))
    if np.isnan(criterion(np.array([best * np.exp(-LOG_STEP)]))).any():
        raise InputError(
            f"at n = {routes.n} the {tuning.criterion.name} still falls at λ = {best:.2g}, below "
            "which this draw is too near singular for float64: list the values of λ instead"
        )
    return best
