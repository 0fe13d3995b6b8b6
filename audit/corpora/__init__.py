"""Corpora: a plan says how their files are read, and the texts are then streamed or aligned."""

from audit.core.segments import Entry
from audit.corpora.opening import chats_of, entries_of, open_corpus, read_table
from audit.corpora.options import Reading
from audit.corpora.sources.spec import is_public, named

__all__ = [
    "Entry",
    "Reading",
    "chats_of",
    "entries_of",
    "is_public",
    "named",
    "open_corpus",
    "read_table",
]
