"""The ways in which rows and targets come about, one a file.

A `RowSource` gives the rows themselves, and a new one is a file here and a line in `choice.py`. A
`Wrapper`, such as random features, changes what the fit sees of any source's rows.
"""
