"""Kinds that users define: their rows are never stale, and their columns never collide."""

import subprocess

import numpy as np
import pytest

import ridgesim
from ridgesim.model.designs import Design
from ridgesim.model.kind import Positive
from ridgesim.model.spectra import Formula
from ridgesim.model.spectrum import power_remainder
from ridgesim.model.user_code import digest_of
from ridgesim.sampler import seeds
from tests.helpers import RIDGESIM, SMALL, same_rows

pytestmark = pytest.mark.usefixtures("no_figures")


def triangular(width):
    class Triangular(Design):
        kind = "triangular"

        def fill(self, rng, out):
            out[...] = rng.triangular(-width, 0, width, out.shape)

        @property
        def kurtosis(self):
            return 2.4

    return Triangular


def shifted(power):
    class Shifted(Formula):
        kind = "shifted"

        def log_at(self, i):
            return -power * np.log(i + 1)

        def remainder(self, order, decay, first):
            return power_remainder(power * order + decay, first)

    return Shifted


def saved_and_fresh(**changes):
    return [ridgesim.sweep(SMALL | changes, out).trials for out in ("out", None)]


@pytest.mark.parametrize(
    ("role", "define", "wrong", "right"),
    [("design", triangular, 1, 6**0.5), ("spectrum", shifted, 3, 2)],
)
def test_a_corrected_class_gets_new_rows(role, define, wrong, right):
    stale, _ = saved_and_fresh(**{role: (first := define(wrong)).kind})
    found, fresh = saved_and_fresh(**{role: (second := define(right)).kind})
    assert first is not second
    same_rows(found, fresh)
    assert not np.isclose(found.risk, stale.risk).any()


def test_status_needs_no_class():
    saved_and_fresh(design=triangular(1)())
    assert b"12 of 12 draws are done" in subprocess.check_output([*RIDGESIM, "status", "out"])


def test_a_subclass_has_its_own_name_and_work():
    class TwiceNormal(ridgesim.Gaussian):
        def fill(self, rng, out):
            out[...] = 2 * rng.standard_normal(out.shape)

    narrow = {"spectrum": ridgesim.Isotropic(d=5), "n": 1000, "lambda": 0}
    table, _ = saved_and_fresh(design=["gaussian", TwiceNormal()], **narrow)
    ratios = table.groupby("design").variance_ratio.mean().to_dict()
    assert ratios == pytest.approx({"gaussian": 1, "twice_normal": 0.25}, rel=0.05)


def test_other_random_streams_get_new_rows(monkeypatch):
    stale, _ = saved_and_fresh()
    monkeypatch.setattr(seeds, "SFC64", np.random.PCG64)
    found, fresh = saved_and_fresh()
    same_rows(found, fresh)
    assert not np.isclose(found.risk, stale.risk).any()


def test_a_design_that_ignores_its_generator_is_refused():
    class Unseeded(ridgesim.Uniform):
        def fill(self, rng, out):
            super().fill(np.random.default_rng(), out)

    with pytest.raises(ValueError, match="unseeded must draw from its rng"):
        saved_and_fresh(design=Unseeded())


def test_parameters_of_one_name_get_a_column_each():
    class Mixed(ridgesim.Uniform):
        alpha: Positive
        k: Positive
        tau: Positive
        own: Positive

    table, _ = saved_and_fresh(design=Mixed(alpha=7, k=8, tau=9, own=3))
    names = ["alpha", "k", "tau", "design_alpha", "design_k", "design_tau", "own"]
    assert table.loc[0, names].tolist() == [1.5, 5, 1, 7, 8, 9, 3]


SIZE = 1000


def outliers(rng, shape):
    return np.where(rng.random(shape) < 2e-5, SIZE, 1)


def test_a_correction_to_a_global_that_few_draws_show_gets_new_rows(monkeypatch):
    class Outliers(Design):
        def fill(self, rng, out):
            out[...] = rng.standard_normal(out.shape) * outliers(rng, out.shape)

    model = {"spectrum": ridgesim.Isotropic(d=10_000), "design": Outliers(), "trials": 2}
    stale, _ = saved_and_fresh(**model)
    monkeypatch.setitem(outliers.__globals__, "SIZE", 10)
    found, fresh = saved_and_fresh(**model)
    same_rows(found, fresh)
    assert not np.allclose(found.risk, stale.risk)


def test_a_fill_that_writes_nothing_is_refused():
    class Returning(ridgesim.Uniform):
        def fill(self, rng, out):
            return rng.standard_normal(out.shape)

    with pytest.raises(ValueError, match="must write numbers into all of out"):
        saved_and_fresh(design=Returning())
    with pytest.raises(ValueError, match="only a base class"):
        Design()


def test_a_whole_parameter_is_a_label_too():
    class Counted(ridgesim.Uniform):
        m: int

    assert set(saved_and_fresh(design=[Counted(1), Counted(3)])[0].m) == {1, 3}


def test_a_new_fill_does_not_match_a_tail_by_its_parents_kurtosis():
    class Sparse(ridgesim.Gaussian):
        def fill(self, rng, out):
            out[...] = rng.choice([-5, 0, 5], out.shape, p=[0.02, 0.96, 0.02])

    class Reflected(ridgesim.Gaussian):
        def fill(self, rng, out):
            out[...] = -rng.standard_normal(out.shape)

    def columns_drawn(design, d):
        model = (ridgesim.PowerLaw(2, d=d), ridgesim.TopK(3), 10)
        return ridgesim.simulate(*model, design=design, trials=1).columns_drawn[0]

    assert columns_drawn(Reflected(), 5000) < columns_drawn(Sparse(), 5000) == 5000
    with pytest.raises(ValueError, match=r"sparse .* the kurtosis that it inherits"):
        columns_drawn(Sparse(), np.inf)


@pytest.mark.parametrize("name", ["dot", "__matmul__"])
def test_the_array_behind_a_captured_method_counts(name):
    def through(matrix):
        product = getattr(matrix, name)
        return lambda x: product(x)

    assert digest_of(through(np.eye(2))) == digest_of(through(np.eye(2)))
    assert digest_of(through(np.eye(2))) != digest_of(through(2 * np.eye(2)))
