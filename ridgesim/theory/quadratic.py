"""The bias and the variance of any estimator, under any test covariance and way of sampling.

At the effective penalty ν, a coordinate learns the share ℓ = σg and misses q = νg, where
g = 1/(σ + ν). A prime marks the second penalty of a pair, and a = Aⱼⱼ/σ. Then

    Miss(a) = Σ a·b²·qq′ + t(a)·Σ σb²·qq′        Fit(a) = Σ a·ℓℓ′ + t(a)·Σ σ·qq′

where t(a) = Σ aσ·gg′/(p − Σℓℓ′) comes from p random features. With k intercepts, an unexplained
power u and a pool of N rows, D = df + k and

    L = 1 − (D + D′ − Fit(1) − k)/N        M = (Miss(1) + u)/L        F = (Fit(1) + k − DD′/N)/L

    B = M/(1 − F/n)        V = F/(n − F)
    B_A = Miss(a) + B·(Fit(a) + k)/n        V_A = (1 + V)·(Fit(a) + k)/n

Near a peak n − F would cancel, so it is built from the spare rows n − D, which `Root` has exactly.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ridgesim.numerics.floats import Array
from ridgesim.numerics.measure import Measure
from ridgesim.theory.equation import Numbers, Root
from ridgesim.theory.model import TheoryModel
from ridgesim.theory.pairs import Pairs, Shares
from ridgesim.theory.risk import Traces


class Risk(NamedTuple):
    """B, and V/τ² summed over the target's columns, for each estimator."""

    bias: Array
    variance: Array


class Quadratic:
    """The calculation for some `pairs` of penalties. Floating-point warnings should be off.

    The attributes are tables over the pairs: `df2` is Σℓℓ′, `slack` is n − F, `miss` is
    Miss(1) + u, and `bias` and `variance` are B and V.
    """

    def __init__(
        self,
        model: TheoryModel,
        traces: Traces,
        n: Array,
        root: Root,
        spectrum: Shares,
        pairs: Pairs,
    ) -> None:
        """`spectrum` has the shares of the eigenvalues of `traces.trace` at the roots."""
        self.model = model
        self.traces = traces
        self.n = n
        self.root = root
        self.pairs = pairs
        self._spectrum = spectrum
        self._signal = Shares(traces.energy.values, root.nu)

        self._fit_population()
        if model.has_features:
            self._add_features()
        self._sample_rows()

    def _fit_population(self) -> None:
        """Find Miss(1) + u and Fit(1) for the features themselves."""
        pairs = self.pairs
        learned = self._spectrum.learned
        missed = self._signal.missed
        self.df2 = pairs.sum(self.traces.counts, learned, learned)
        self._fit = self.df2
        self._df_less_fit = pairs.sum(self.traces.counts, learned, self._spectrum.missed)
        self.miss = pairs.sum(self.traces.energy.weights, missed, missed)
        self.miss += self.model.sampling.unexplained
        self._miss_of_features = np.zeros_like(self.miss)

    def _add_features(self) -> None:
        """Add the terms in t(1).

        They are written with Σ σ·gg′·ν′ = Σℓq′, which stays finite when ν is 0 or infinite.
        """
        pairs = self.pairs
        spare = self.root.spare_features
        self._features_left = pairs.first(spare) + self._df_less_fit  # This is p − Σℓℓ′.
        signal = pairs.sum(self.traces.energy.weights, self._signal.learned, self._signal.missed)
        self._fit_leak = _ratio(self._df_less_fit, self._features_left)
        self._miss_leak = _ratio(signal, self._features_left)

        exposure = pairs.sum(self.traces.counts, self._spectrum.missed, self._spectrum.learned)
        self._miss_of_features = exposure * self._miss_leak
        self.miss = self.miss + self._miss_of_features
        self._fit = self._fit + exposure * self._fit_leak
        self._df_less_fit = self._fit_leak * pairs.second(spare)

    def _sample_rows(self) -> None:
        """Find B and V for n rows, and the `_gain` B/(Miss(1) + u) − 1."""
        pairs = self.pairs
        sampling = self.model.sampling
        fit = self._fit + sampling.intercepts
        if self.model.has_pool:
            df = self.root.df + sampling.intercepts
            spare = self.root.spare_pool
            pool_left = pairs.second(spare) - self._df_less_fit  # This is N·L.
            df_less_fit = self._df_less_fit * pairs.first(spare) / pool_left
            pool_used = pairs.first(df) + pairs.second(df) - fit
            inflation = pool_used / pool_left  # This is 1/L − 1.
            fit = (sampling.pool * fit - pairs.first(df) * pairs.second(df)) / pool_left
        else:
            df_less_fit = self._df_less_fit
            inflation = np.zeros(1)

        self.slack = pairs.first(self.root.spare_rows) + df_less_fit
        self.variance = fit / self.slack
        self._gain = self.variance + _product(inflation, 1 + self.variance)
        self.bias = _product(self.miss, 1 + self._gain)

    @cached_property
    def unshifted(self) -> Risk:
        """Return the risk on rows that are like the training rows.

        A mixture's shares are added up before they are squared, which keeps a small bias's digits.
        """
        missed = self.pairs.mean(self._signal.missed)
        direct = np.vecdot(missed * self.traces.energy.weights, missed)
        direct += self.model.sampling.unexplained
        indirect = self._miss_of_features + _product(self.miss, self._gain)
        return self._risk(direct, indirect, self.variance)

    @cached_property
    def risk(self) -> Risk:
        """Return the risk under the model's test covariance."""
        test = self.traces.test
        if test is None:
            return self.unshifted

        shares = Shares(test.trace.values, self.root.nu)
        fit = self.pairs.sum(test.trace.weights / test.trace.values, shares.learned, shares.inverse)
        fit = fit + self.model.sampling.intercepts
        miss = np.zeros_like(fit)
        if self.model.has_features:
            assert test.diagonal is not None
            miss, leaked_fit = self._leaked(test.diagonal)
            fit = fit + leaked_fit

        def missed(sigma: Array) -> Array:
            return self.pairs.mean(Shares(sigma, self.root.nu).missed)

        direct = self.model.test.missed(missed, test.energy)
        indirect = miss + _product(fit / self.n, self.bias)
        return self._risk(direct, indirect, _product(fit / self.n, 1 + self.variance))

    def _leaked(self, diagonal: Measure) -> tuple[Numbers, Numbers]:
        """Return the terms in t(a) of Miss(a) and of Fit(a)."""
        shares = Shares(diagonal.values, self.root.nu)
        exposure = self.pairs.sum(diagonal.weights, shares.missed, shares.inverse)
        miss = exposure * self._miss_leak
        fit = exposure * self._fit_leak

        # A direction with σ = 0 has g = 1/ν, which cancels against the ν in each q.
        null_trace = self.model.test.null_trace
        if null_trace:
            learned_norm, noise_norm = self._norms
            miss = miss + null_trace * _ratio(learned_norm, self._features_left)
            fit = fit + null_trace * _ratio(noise_norm, self._features_left)
        return miss, fit

    def _risk(self, direct: Array, indirect: Numbers, variance: Numbers) -> Risk:
        bias = direct + self.pairs.total(indirect)
        return Risk(bias, self.model.sampling.outputs * self.pairs.total(variance))

    @cached_property
    def _norms(self) -> tuple[Numbers, Numbers]:
        """Return Σ β²ℓℓ′ and Σ ℓℓ′/σ."""
        signal = self._signal
        spectrum = self._spectrum
        return (
            self.pairs.sum(self.traces.energy.weights, signal.learned, signal.inverse),
            self.pairs.sum(self.traces.counts, spectrum.learned, spectrum.inverse),
        )

    @property
    def test_error(self) -> tuple[Numbers, Numbers]:
        """Return the tables of T = B + τ²(1 + V): the signal's term, and the factor of τ²."""
        return self.bias, self.model.sampling.outputs * (1 + self.variance)

    @property
    def from_subsampling(self) -> tuple[Numbers, Numbers]:
        """Return the two tables of T·(n − m)/(Km), where T is that of one member of an ensemble.

        A member takes in more of the noise of each row that it is given, the fewer those are. That
        adds this to T in ‖β̂‖², and (df/n)² times this to the training error.
        """
        return np.zeros_like(self.bias), np.zeros_like(self.bias)

    @property
    def squared_norm(self) -> tuple[Numbers, Numbers]:
        """Return the two tables of ‖β̂‖² = Σ β²ℓℓ′ + T·Σ(ℓℓ′/σ)/n, without features or a pool."""
        learned_norm, noise_norm = self._norms
        signal, noise = self.test_error
        return learned_norm + signal * noise_norm / self.n, noise * noise_norm / self.n


def _ratio(numerator: Numbers, denominator: Numbers) -> Numbers:
    """Divide, where 0/0 is 0: that is the limit for least squares on p = d features."""
    return np.where(numerator == 0, 0, numerator / denominator)


def _product(amount: Numbers, factor: Numbers) -> Numbers:
    """Multiply, where 0·∞ is 0: at a peak, an error that is absent is not blown up."""
    return np.where(amount == 0, 0, amount * factor)
