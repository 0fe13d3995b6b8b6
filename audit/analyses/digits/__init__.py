"""What each tokenizer does to numbers, from measurement and never from its name."""

from audit.analyses.digits.analysis import Digits

__all__ = ["Digits"]
