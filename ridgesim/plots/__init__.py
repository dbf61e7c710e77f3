"""Figures, drawn from the summary table alone and without a display."""
