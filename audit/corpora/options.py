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
    #: Of FLORES (`dev`, `devtest`) or of a dataset, or several with commas between them.
    split: str | None = None
    #: Measure without premiums, as the texts are not translations of each other.
    unaligned: bool = False
    #: Take texts that stand side by side for translations, even if they do not look it.
    aligned: bool = False
    #: Files (as in `.gitignore`), sheets, columns and keys to leave out.
    exclude: tuple[str, ...] = ()
    #: What one text is: a `line` (or a record), or a whole `file`. By default, the files say.
    unit: str | None = None
    #: The files' format, whatever their names and content suggest: `text`, `csv`, `json`, ...
    read_as: str | None = None
    #: For files that are not Unicode, such as `cp1250`.
    encoding: str | None = None
    delimiter: str | None = None
    #: Whether the quotes around a cell are `csv` quoting, or `none` are and all are text.
    quoting: str | None = None
    #: Of a workbook. By default, all are read.
    sheet: str | tuple[str, ...] | None = None
    #: A heading or a dotted path, or several with commas between them.
    text_column: str | tuple[str, ...] | None = None
    language_column: str | None = None
    id_column: str | None = None
    document_column: str | None = None


def each_of(setting: str | tuple[str, ...] | None) -> tuple[str, ...]:
    """The values of a setting that may be given once or several times."""
    return (setting,) if isinstance(setting, str) else setting or ()


class Request(NamedTuple):
    """What each step of reading is asked for."""

    #: The corpus's name, for the report and for messages.
    title: str
    reading: Reading
    progress: Progress
    #: Whether translations with no reference language are an error, or else read as unaligned.
    needs_reference: bool = True
    takes_pipes: bool = False
    #: A total is of whole files, in every split, with the READMEs beside them.
    for_total: bool = False
    #: In text to train on or to test on, a language's code picks one of its translations.
    for_training: bool = False
    #: Whether other corpora are read too, so that this one may lack a language or have no splits.
    among_others: bool = False
