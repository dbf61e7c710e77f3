"""The rules that choose λ: as it is given, from the theory, or anew on each draw.

A kind is known once its module is imported, so all are imported here.
"""

from ridgesim.rules import given, predicted, tuned
from ridgesim.rules.base import Rule

__all__ = ["Rule", "given", "predicted", "tuned"]
