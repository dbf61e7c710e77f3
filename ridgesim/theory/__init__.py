"""The predictions, which need no draw.

`risk.py` has the paper's formulas for plain ridge, and `general.py` extends them to every model and
estimator. `finite_n.py` gives their next order, and `best_penalty.py` minimises them.
"""
