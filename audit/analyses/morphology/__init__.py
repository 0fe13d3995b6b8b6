"""Whether a tokenizer's cuts fall between morphemes."""

from audit.analyses.morphology.analysis import Morphology

__all__ = ["Morphology"]
