"""Random designs, at a cost that does not depend on d.

`reduction` replaces the spectrum's tail by a few blocks. Then `narrow` draws a design whose columns
can all be held, and `wide` one whose tail must be summed as it is drawn.
"""
