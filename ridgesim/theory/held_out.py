"""The error on the other rows, when n of a pool of N are drawn without replacement.

The paper's formulas are then too low. Here λ = κ(1 − df₁/n)/(1 − df₁/N), and with q = κ/(σ + κ)
over all N eigenvalues, zeros included,

    D = df₁ − (df₁ − df₂)(N − df₁)/Σq²        B = N·Σq²b²/(Σq²·(1 − D/n))        V = τ²D/(n − D)
"""

from dataclasses import dataclass, replace

import numpy as np

from ridgesim.errors import InputError
from ridgesim.model.problem import Problem
from ridgesim.numerics.floats import Array
from ridgesim.numerics.search import bisect_log
from ridgesim.theory import intercept, risk
from ridgesim.theory.risk import Prediction
from ridgesim.values import show


@dataclass(frozen=True)
class HeldOut(Prediction):
    unfitted: Array

    @property
    def unfitted_share(self) -> Array:
        return self.unfitted


def predict(problem: Problem, n: Array, lam: Array) -> Prediction:
    sampling = problem.sampling
    if n.max() >= sampling.pool:
        raise InputError(
            f"held_out needs n below the {sampling.pool:,} rows, got {show(n.max())}: "
            f"lower n to {sampling.pool - 1:,} at most, so that a row is left to test on",
            "n",
        )
    free = intercept.free_rows(sampling, n)
    pool_share = 1 - sampling.intercepts / sampling.pool
    found = _on_free_rows(problem, free, lam * (n / free) * pool_share)
    whole = intercept.restored(found, sampling, n, lam)
    return replace(
        whole,
        variance=whole.variance * sampling.outputs,
        bias=whole.bias / pool_share,
        unfitted=found.unfitted * (free / n),
    )  # type: ignore[call-arg]


def _on_free_rows(problem: Problem, n: Array, lam: Array) -> HeldOut:
    size, rank = problem.sampling.pool - problem.sampling.intercepts, problem.spectrum.rank
    # With replacement, κ is an upper bound, and at λ(1 − n/N) a lower one.
    high, low = (risk.predict(problem, n, own) for own in (lam, lam * (1 - n / size)))
    traces, kappa, penalised = low.traces(), high.lam_star.copy(), lam > 0

    def is_below(x: Array) -> np.ndarray:
        above, small, _ = traces.count(x)
        unfitted = (n[penalised] - above - small) / n[penalised]
        return x * unfitted < lam[penalised] * ((size - above - small) / size)

    kappa[penalised] = bisect_log(is_below, low.lam_star[penalised], kappa[penalised])
    above, small, slope = traces.count(kappa)
    df1, left = above + small, size - above - small
    with np.errstate(divide="ignore", invalid="ignore"):
        unfitted = np.where(kappa > 0, lam / kappa * (left / size), 1 - rank / n)
        squares = left - slope  # Σq² = Σq − Σpq.
        slack = n * unfitted + slope * left / squares
        df2 = traces.moment(kappa, 2, 0)
        lost = traces.moment(kappa, 0, 2, signal=True) + problem.unexplained
        # D = n − slack, as a sum that does not cancel when it is small.
        variance = np.maximum(df2 * size - df1**2, 0) / squares / slack
        bias = np.where(lost > 0, size / squares * lost * (n / slack), 0)
    return HeldOut(
        n,
        lam,
        kappa,
        df1,
        df2,
        slack,
        variance,
        bias,
        low.traces,
        unfitted,
        outputs=problem.outputs,
    )
