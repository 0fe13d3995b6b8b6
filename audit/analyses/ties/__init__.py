"""Tie-breaking divergence: one corpus, one algorithm, and a vocabulary for each tie rule."""

from audit.analyses.ties.analysis import Ties

__all__ = ["Ties"]
