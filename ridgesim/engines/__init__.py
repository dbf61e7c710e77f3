"""Ways to simulate, one a file. The runner sees only what `base.Engine` declares."""
