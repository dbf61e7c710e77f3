"""The tables: a row per trial, a row per grid point, and the rates fitted to them."""
