"""Clocks, commands and tables."""

import subprocess
import sys
import time

MODEL = {"spectrum": {"kind": "power_law", "alpha": 2}, "signal": {"kind": "top_k", "k": 100}}


def best(function, repeats=3):
    """The least of several wall times, in seconds."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def command(*words):
    """Run ridgesim, and return its wall seconds."""
    argv = [sys.executable, "-m", "ridgesim", *map(str, words)]
    return best(lambda: subprocess.run(argv, check=True, capture_output=True), 1)


def seconds(value):
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if value >= size or unit == "µs":
            return f"{float(f'{value / size:.3g}'):g} {unit}"
    return None


def heading(*names):
    print(f"\n| {' | '.join(names)} |\n|{'---|' * len(names)}", flush=True)


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)
