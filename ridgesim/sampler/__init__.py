"""Random training sets, at a cost that does not depend on d. Each sampler stands for this:

    Z = rng.standard_normal((n, d))         # Or any other design's coordinates.
    X = Z * np.sqrt(sigma)                  # In Σ's eigenbasis, where b = √σ·β.

With d huge or infinite, those lines cannot be run. So the work is split in three:

1. Once for each job, `search.py` chooses a *reduction* (`reduction.py`). That is a short spectrum
   which simulates like the true one, by the test in `closeness.py`.
2. A sampler draws the reduction's columns. `narrow.py` stores them all. `wide.py` stores about n of
   them, and adds the others into a few n×n sums as it draws them (`tail_sums.py`).
3. The result is a `Sample` (`sample.py`) for ridge's fused routes, or a `TrainingSet`
   (`training_set.py`) for every other route.

The engines for very large n draw less still: see `gram.py`, and `lazy.py` with `shrinkage.py`.
"""
