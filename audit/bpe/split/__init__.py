"""Cutting text into the pieces that merges never cross.

`splitter` cuts one text by any pattern, with `regex`. `scan` cuts many texts at once, and gives the
patterns that `patterns` knows to `kernels`. A pattern from a file is in its own engine's dialect:
`syntax` translates it.
"""
