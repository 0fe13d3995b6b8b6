"""How to read a corpus, where its files do not say."""

from typing import NamedTuple

from pydantic import BaseModel, ConfigDict

from audit.core.progress import Progress


class Reading(BaseModel):
    """These are top-level settings of a config, and flags of each command that reads text."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    #: Codes or names. The reference language is always measured too. Empty means all.
    languages: tuple[str, ...] = ()
    #: `None` means English.
    reference: str | None = None
    #: Of FLORES (`dev`, `devtest`) or of a Hugging Face dataset.
    split: str | None = None
    #: Measure without premiums, as the texts are not translations of each other.
    unaligned: bool = False
    #: What one text is: a `line` (or a record), or a whole `file`. By default, the files say.
    unit: str | None = None
    #: The files' format, whatever their names and content suggest: `text`, `csv`, `json`, ...
    read_as: str | None = None
    #: For files that are not Unicode, such as `cp1250`.
    encoding: str | None = None
    delimiter: str | None = None
    #: Whether the quotes around a cell are `csv` quoting, or `none` are and all are text.
    quoting: str | None = None
    #: Of a workbook.
    sheet: str | None = None
    #: A heading or a dotted path, or several with commas between them.
    text_column: str | None = None
    language_column: str | None = None
    id_column: str | None = None
    document_column: str | None = None


class Request(NamedTuple):
    """What each step of reading is asked for."""

    #: The corpus's name, for the report and for messages.
    title: str
    reading: Reading
    progress: Progress
    #: Whether translations with no reference language are an error, or else read as unaligned.
    needs_reference: bool = True
    #: Whether a pipe may be read, and whether a lone source or Markdown file is one text.
    takes_pipes: bool = False
    prefers_files: bool = False
    #: Whether other corpora are read too, so that this one may lack a language or have no splits.
    among_others: bool = False
