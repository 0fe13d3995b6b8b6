"""Vocabularies: how far they overlap, and what each is made of."""

from audit.analyses.vocabulary.analysis import Vocabularies, profile, tables

__all__ = ["Vocabularies", "profile", "tables"]
