"""Cutting text into the pieces that merges never cross."""
