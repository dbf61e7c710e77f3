"""Progress, weighted by cost: a bar on a terminal, and an occasional plain line elsewhere."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm


@contextmanager
def progress(total: float, shown: bool) -> Iterator[Callable[[float], object]]:
    """Yield the function that adds finished work."""
    if not shown or not total:
        yield lambda _: None
    elif sys.stderr.isatty():
        layout = "{percentage:3.0f}% |{bar}| {elapsed} so far, {remaining} to go"
        with tqdm(total=total * (1 + 1e-9), bar_format=layout, leave=False, smoothing=0.1) as bar:
            yield bar.update
    else:
        yield _Lines(total).add


class _Lines:
    def __init__(self, total: float) -> None:
        self.total, self.done, self.start, self.due = total, 0.0, time.monotonic(), 10.0

    def add(self, amount: float) -> None:
        self.done += amount
        elapsed, share = time.monotonic() - self.start, min(self.done / self.total, 1)
        if elapsed >= self.due:
            self.due = elapsed + min(max(elapsed / 2, 10), 300)
            spent, left = (tqdm.format_interval(t) for t in (elapsed, elapsed / share - elapsed))
            print(f"{share:.0%} done, {spent} so far, {left} to go", file=sys.stderr, flush=True)
