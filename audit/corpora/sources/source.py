"""What opening a source gives: its members by name, and what is known of them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from audit.core.segments import Language
from audit.corpora.file import File, Text
from audit.corpora.records.table import Table
from audit.corpora.selection import Selection

#: The splits that a corpus means when none is asked for, the first choice first.
SPLITS = ("devtest", "train", "test", "validation", "valid", "dev")


class Member(NamedTuple):
    #: Its language, its kind of file, or just its file's name.
    name: str
    content: File | Table | list[Text]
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
    #: Each line's document, and the file that lists them.
    documents: Sequence[int] = ()
    listing: str = ""
    title: str = ""
    citation: str = ""
    notes: tuple[str, ...] = ()
    provenance: Mapping[str, str] = {}
