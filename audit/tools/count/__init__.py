"""Counting tokens with no audit around it: of texts by group, or of whole chats."""

from audit.tools.count.groups import Row, count, losses

__all__ = ["Row", "count", "losses"]
