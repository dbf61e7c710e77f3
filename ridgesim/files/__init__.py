"""Users' tables, from any format to checked numbers. Nothing is ever unpickled.

A `reading` says what the config asks for, and these steps carry it out:

1. `formats` opens the file, through `delimited`, `workbook`, `named_arrays` or `memory`.
2. For text and workbooks, `layout` finds the header, and `cells` builds a `table` of what is below.
3. `numeric_header` and `totals` deal with first and last rows that are not data.
4. `target` pairs the rows of a second file with those of the first.
5. `selection` and `shapes` choose the columns, and `faults` asks about any that are in doubt.
"""
