"""What a user is told during the work, on standard error."""

import sys
import threading
import time
from typing import Self

from tqdm import tqdm

QUIET_SECONDS = 2.0
"""Work that ends sooner shows nothing."""
LINE_SECONDS = (10.0, 300.0)
"""The least and the most time between two lines in a log."""


def notice(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


class Progress:
    """Inside a `with` block: a bar in a terminal or a notebook, and elsewhere a line at times.

    A thread keeps the clock going through one long step. `total` may be set once it is known.
    """

    def __init__(self, activity: str, total: float = 0) -> None:
        self.activity, self.total, self.done = activity, total, 0.0
        self._start, self._width = time.monotonic(), 0
        self._redraws = sys.stderr.isatty() or "ipykernel" in sys.modules
        self._due, self._ended = QUIET_SECONDS, threading.Event()
        self._clock = threading.Thread(target=self._tick, daemon=True)

    def __enter__(self) -> Self:
        self._clock.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        self._clock.join()
        if self._width:
            print(f"\r{' ' * self._width}\r", end="", file=sys.stderr, flush=True)

    def add(self, amount: float) -> None:
        self.done += amount

    def _tick(self) -> None:
        while not self._ended.wait(QUIET_SECONDS / 4):
            if (elapsed := time.monotonic() - self._start) < self._due:
                continue
            if self._redraws:
                line = self._line(elapsed, "{percentage:3.0f}% |{bar:20}|")
                self._width = max(self._width, len(line))
                print(f"\r{line:{self._width}}", end="", file=sys.stderr, flush=True)
            else:
                notice(self._line(elapsed, "{percentage:.0f}% done,"))
                self._due = elapsed + min(max(elapsed / 2, LINE_SECONDS[0]), LINE_SECONDS[1])

    def _line(self, elapsed: float, share: str) -> str:
        layout = "{elapsed} so far"
        if self.done:
            layout = f"{share} {layout}, {{remaining}} to go"
        total = max(self.total, self.done)
        meter = tqdm.format_meter(self.done, total, elapsed, ascii=" #", bar_format=layout)
        return f"{self.activity}: {meter}"
