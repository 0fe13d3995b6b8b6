"""Counting and pricing tokens with no audit around it: of texts by group, or of whole chats."""
