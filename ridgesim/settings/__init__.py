"""The ways in which rows and targets come about, one a file.

A new one is a subclass of `base.Setting` in a file of its own, and a line in `choice.SETTINGS`.
"""
