"""Corpora, in three steps: open a source, read its records, arrange them."""

from audit.core.segments import Entry
from audit.corpora.opening import chats_of, entries_of, open_corpus, read_table
from audit.corpora.options import Reading

__all__ = ["Entry", "Reading", "chats_of", "entries_of", "open_corpus", "read_table"]
