"""From a study to its results: the grid, the work, and where it runs.

A *job* is so many trials of one engine's plan, and a *unit* is a range of them. A *task* is the
units that go to a worker together. A *shard* is the units that one command of several must do.
"""
