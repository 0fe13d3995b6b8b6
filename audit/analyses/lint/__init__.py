"""Faults in a tokenizer and in the files around it."""

from audit.analyses.lint.analysis import Lint
from audit.analyses.lint.findings import CODES

__all__ = ["CODES", "Lint"]
