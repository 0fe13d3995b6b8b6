"""The words and charts of each analysis, in a module of its name.

Each has a function `section(results, study, options)` that gives a `Section`. `sweep` is no
analysis: it has all the sections of a sweep's report.
"""
