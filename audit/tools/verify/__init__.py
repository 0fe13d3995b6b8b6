"""Whether two implementations of a tokenizer give the same ids."""

from audit.tools.verify.verdict import Verdict, verify

__all__ = ["Verdict", "verify"]
