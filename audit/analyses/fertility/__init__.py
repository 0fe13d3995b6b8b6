"""Fertility: how much more a language costs under a tokenizer, how sure that is, and why."""

from audit.analyses.fertility.analysis import Fertility

__all__ = ["Fertility"]
