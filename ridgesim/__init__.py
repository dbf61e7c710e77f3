"""Exact ridge regression risk on random designs, beside its dimension-free prediction."""

import lazy_loader

# The exports are listed in __init__.pyi. They load on first use, so that `ridgesim --help` and
# workers start quickly.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
