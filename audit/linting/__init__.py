"""Faults in a tokenizer and in the files around it.

`lint.py` runs the checks. Those of one vocabulary file take a `Linted`, and those of the folder
around it take a `LintedModel`. `codes.toml` lists what they can find.
"""
