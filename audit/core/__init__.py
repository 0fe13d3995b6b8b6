"""The types and rules that all packages share."""
