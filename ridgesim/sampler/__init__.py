"""Random designs, at a cost that does not depend on d."""
