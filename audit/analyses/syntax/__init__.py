"""Whether a tokenizer's cuts respect the syntax of code."""

from audit.analyses.syntax.analysis import Syntax

__all__ = ["Syntax"]
