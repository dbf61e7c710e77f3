"""Users' tables, from any format to checked numbers. Nothing is ever unpickled.

`formats` opens a file, `cells` finds where its numbers start, and `table` holds them. Then
`margins` deals with a first or last row that is not data, and `selection` with the columns.
"""
