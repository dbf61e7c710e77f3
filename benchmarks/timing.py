"""Clocks, commands and tables."""

import subprocess
import sys
import time

MODEL = {"spectrum": {"kind": "power_law", "alpha": 2}, "signal": {"kind": "top_k", "k": 100}}


def best(function, repeats=3, clock=time.process_time):
    """Return the least of several times, in seconds. Other programs add little to this clock."""
    times = []
    for _ in range(repeats):
        start = clock()
        function()
        times.append(clock() - start)
    return min(times)


def waited(function, repeats=3):
    """Return the least of several wall times, which include those of any other processes."""
    return best(function, repeats, time.perf_counter)


def in_turn(*functions, repeats=3):
    """Return each function's least time. They take turns, so that they meet the same machine."""
    rounds = [[best(function, 1) for function in functions] for _ in range(repeats)]
    return [min(times) for times in zip(*rounds, strict=True)]


def command(*words):
    """Run ridgesim, and return its wall seconds."""
    argv = [sys.executable, "-m", "ridgesim", *map(str, words)]
    return waited(lambda: subprocess.run(argv, check=True, capture_output=True), 1)


def seconds(value):
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if value >= size or unit == "µs":
            return f"{float(f'{value / size:.3g}'):g} {unit}"
    return None


def heading(*names):
    print(f"\n| {' | '.join(names)} |\n|{'---|' * len(names)}", flush=True)


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)
