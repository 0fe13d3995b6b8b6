"""What opening a source gives: its members by name, and what is known of them."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from audit.core.segments import Language
from audit.corpora.file import File
from audit.corpora.selection import Selection
from audit.corpora.table import Layout, Table

#: The splits that a corpus means when none is asked for, the first choice first.
SPLITS = ("devtest", "train", "test", "validation", "valid", "dev")


class Member(NamedTuple):
    #: Its language, its kind of file, or just its file's name.
    name: str
    content: File | Table | Layout | list[str]
    #: Files with the same key in different languages translate each other.
    key: str = ""
    #: Whether the file is one text, and whether it is known to translate nothing.
    whole: bool = False
    extra: bool = False


class Source(NamedTuple):
    members: Sequence[Member]
    #: For the account: remarks on what was taken, and warnings of what was not.
    taken: tuple[str, ...] = ()
    left: tuple[str, ...] = ()
    #: Of names that say less, or more, than they seem to.
    described: Mapping[str, Language] = {}
    #: The languages to measure, if they had to be chosen before their files were read.
    selected: Selection | None = None
    #: Whether its files are known to be no tables, and whether a table's name is its language.
    is_plain: bool = False
    one_each: bool = False
    #: Why its languages cannot be aligned, if that is known already.
    unaligned: str = ""
    #: Whether its languages are known to be translations.
    is_parallel: bool = False
    #: Each line's document, and the file that lists them.
    documents: Sequence[int] = ()
    listing: str = ""
    #: The splits that it has beside the one that is read.
    other_splits: Sequence[str] = ()
    #: Files that it has dealt with, beside those that are members.
    read: Sequence[Path] = ()
    title: str = ""
    citation: str = ""
    notes: tuple[str, ...] = ()
    provenance: Mapping[str, str] = {}
