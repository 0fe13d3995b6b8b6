"""Tokens that a model may have seen too seldom to learn, at four levels of evidence."""

from audit.analyses.glitch.analysis import Glitch

__all__ = ["Glitch"]
