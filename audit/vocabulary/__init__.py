"""A vocabulary as one table, and what is read from it.

`table.py` is the table, and `columns/` works out its columns. Its readers are `glitch.py` and
`comparison.py`. Only `weights/` looks at a model.
"""
