"""Users' tables, from any format to checked numbers. Nothing is ever unpickled.

`formats` opens a file, `layout` finds where its numbers start, and `table` holds them. Then
`margins` deals with a first or last row that is not data, `target` pairs the rows of two tables,
and `selection` chooses the columns.
"""
