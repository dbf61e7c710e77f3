"""Timings, beside the best public method. Run them with `make bench`."""
