"""A triangle that is built from blocks' Gram matrices, against one QR factorisation a block."""

import numpy as np
import pytest

from ridgesim import PowerLaw, TopK, simulate
from ridgesim.model.designs import Design
from ridgesim.sampler import narrow

D = 6
BLOCK = 100


def rare_entries():
    class RareEntries(Design):
        """Two blocks in five have a column of zeros."""

        kind = "rare_entries"

        def fill(self, rng, out):
            out[...] = rng.choice([-1, 0, 1], out.shape, p=[1 / 80, 39 / 40, 1 / 80]) * 40**0.5

    return RareEntries()


def triangle_by_qr(sampler, rng, rows):
    triangle = np.empty((0, D))
    for start in range(0, rows, BLOCK):
        [block] = sampler._real_rows([rng], min(BLOCK, rows - start))
        triangle = np.linalg.qr(np.vstack([triangle, block]), mode="r")
    return triangle


DESIGNS = ["uniform", "rademacher", "sphere", {"kind": "student_t", "dof": 2.05}, "rare"]


@pytest.mark.parametrize("noise", ["averaged", "sampled"])
@pytest.mark.parametrize("design", DESIGNS, ids=str)
def test_gram_matrices_give_the_trials_that_qr_gives(monkeypatch, design, noise):
    """The last block of each batch has fewer rows than columns."""
    if design == "rare":
        design = rare_entries()

    def trials():
        options = {"design": design, "noise": noise, "trials": 3, "engine": "dense"}
        table = simulate(PowerLaw(3, d=D), TopK(3), [1703, 3604], [0, 0.01], **options)
        return table[["bias", "variance", "risk"]].to_numpy()

    monkeypatch.setattr(narrow, "CHUNK", BLOCK * D)
    found = trials()
    monkeypatch.setattr(narrow.NarrowSampler, "_triangle_by_blocks", triangle_by_qr)
    expected = trials()

    np.testing.assert_allclose(found, expected, rtol=1e-11)
    assert not np.array_equal(found, expected)  # Or no triangle was used.


def test_a_block_with_nearly_dependent_columns_keeps_its_rows():
    z = np.random.default_rng(0).standard_normal((BLOCK, D))
    assert narrow._shortened(z).shape == (D, D)

    z[:, 0] = z[:, 1] + 1e-6 * z[:, 0]
    assert narrow._shortened(z) is z
