"""From a study to its results: the grid, the work, and where it runs."""
