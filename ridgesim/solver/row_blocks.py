"""How many rows' residuals are worked out at a time."""

import numpy as np

BLOCK = 2**16
"""Rows are taken in blocks with about so many residuals, which stay in cache."""
BLOCK_ROWS = (256, 4096)
"""A block has at least enough rows for quick products, and at most so many that U's stay too."""


def rows_in_block(fits: float) -> int:
    """Return the length of a block in which each row has a residual for so many fits."""
    return int(np.clip(BLOCK // fits, *BLOCK_ROWS))
