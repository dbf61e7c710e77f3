"""What a user is told during the work, on standard error."""

import sys
import threading
import time
from typing import Self

from tqdm import tqdm

from ridgesim.common.lines import wrapped

QUIET_SECONDS = 2.0
"""Work that ends sooner shows nothing."""
TICKS_WHILE_QUIET = 4
"""The clock is read so many times in that span, and as often afterwards."""
SHORTEST_GAP = 10.0
LONGEST_GAP = 300.0
"""Lines in a log come ever more rarely, with between these many seconds from one to the next."""


def notice(message: str) -> None:
    """Print a message on standard error at once."""
    print(wrapped(message), file=sys.stderr, flush=True)


class Progress:
    """Shows how far the work in a `with` block has got.

    A terminal or a notebook gets a bar, and a log gets a line from time to time. A thread keeps
    the clock going through one long step. `total` may be set later, once it is known.
    """

    def __init__(self, activity: str, total: float = 0) -> None:
        self.activity = activity
        self.total = total
        self.done = 0.0

        self._start = time.monotonic()
        self._has_bar = sys.stderr.isatty() or "ipykernel" in sys.modules
        self._bar_width = 0
        self._ended = threading.Event()
        self._clock = threading.Thread(target=self._tick, daemon=True)

    def __enter__(self) -> Self:
        self._clock.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        self._clock.join()
        if self._bar_width:
            blank = " " * self._bar_width
            print(f"\r{blank}\r", end="", file=sys.stderr, flush=True)

    def add(self, amount: float) -> None:
        """Count so much more of the `total` as done."""
        self.done += amount

    def _tick(self) -> None:
        """Show the progress whenever it is due, until the block ends."""
        due = QUIET_SECONDS
        while not self._ended.wait(QUIET_SECONDS / TICKS_WHILE_QUIET):
            elapsed = time.monotonic() - self._start
            if elapsed < due:
                continue
            if self._has_bar:
                self._redraw_bar(elapsed)
            else:
                notice(self._line(elapsed, "{percentage:.0f}% done,"))
                due = elapsed + min(max(elapsed / 2, SHORTEST_GAP), LONGEST_GAP)

    def _redraw_bar(self, elapsed: float) -> None:
        line = self._line(elapsed, "{percentage:3.0f}% |{bar:20}|")
        self._bar_width = max(self._bar_width, len(line))
        print(f"\r{line:{self._bar_width}}", end="", file=sys.stderr, flush=True)

    def _line(self, elapsed: float, share_format: str) -> str:
        """Return the text to show. `share_format` is tqdm's format for the share that is done."""
        line_format = "{elapsed} so far"
        if self.done:
            line_format = share_format + " {elapsed} so far, {remaining} to go"
        total = max(self.total, self.done)
        meter = tqdm.format_meter(self.done, total, elapsed, ascii=" #", bar_format=line_format)
        return f"{self.activity}: {meter}"
