"""Floating point, linear algebra and quadrature, with no statistics in them."""
