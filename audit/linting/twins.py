"""Whether a folder gives the same ids whoever reads it: transformers, or a reader of one file."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import NamedTuple

from audit import adapters
from audit.adapters import hard_cases, vocabulary_files
from audit.adapters.folder import ModelFolder
from audit.adapters.hard_cases import shrink
from audit.adapters.loaded import DamagedError
from audit.core.display import plural
from audit.core.errors import AuditError, UnavailableError, first_line
from audit.linting.findings import ERROR, WARNING, Finding, finding, quoted
from audit.linting.linted import Linted
from audit.linting.words import is_word

_CODE = "slow-fast-mismatch"
_WORDS_IN_A_TEXT = 50
_PROSE = ["It's the end.", 'He said: "In 1984, they paid $250."', "One line.\nThe next line."]
_MARKED_TOKENS = 20


class Disagreement(NamedTuple):
    """The shortest text that was found to get other ids."""

    text: str
    ids: tuple[list[int], list[int]]
    #: An error if ordinary text shows it, and a warning if only a hard text does.
    level: str
    matches_special: bool


def findings(linted: Linted) -> Iterator[Finding]:
    """Each other vocabulary file of the folder, against the one that transformers reads."""
    source, folder = linted.source, ModelFolder(linted.source.folder)
    if folder.may_be_partial:
        message = "The hub is out of reach, so only the files that were fetched before are checked."
        yield finding("unread-files", message)
    names = [name for name in vocabulary_files.among(folder.names()) if not name.endswith(".gguf")]
    first = source.runtime.file if source.runtime else next(iter(names), None)
    for name in names:
        if name == first or (path := folder.file(name)) is None:
            continue
        try:
            read = vocabulary_files.Request(name, source.pattern, alone=False).file(path, folder)
            other = Linted(adapters.build(replace(read, folder=None)))
        except (DamagedError, UnavailableError) as error:
            message = f"Another vocabulary file cannot be compared: {first_line(error)}."
            yield finding(_CODE, message, level=WARNING, fix="Mend that file, or remove it.")
        except AuditError:
            continue  # it is no tokenizer on its own, as a rank file without its pattern
        else:
            # A pair or a word list has no pipeline but that of the folder's class.
            ours = linted if read.runtime else linted.stored or linted
            yield from _compared(ours, other, f"{first} and {name}")


def _compared(ours: Linted, other: Linted, both: str) -> Iterator[Finding]:
    shift = _shift(ours, other)
    apart = {*ours.matched.values(), *(id + shift for id in other.matched.values())}
    mine = ours.vocabulary.ordinary
    theirs = {id + shift: token for id, token in other.vocabulary.ordinary.items()}
    ids = [id for id in {*mine, *theirs} - apart if mine.get(id) != theirs.get(id)]
    if not shift:
        ids += [id for name, id in ours.matched.items() if other.matched.get(name, id) != id]
    if ids:
        names = [ours.name_of(min(ids)), other.name_of(min(ids) - shift)]
        one, two = (quoted(name) if name else "no token" for name in names)
        message = (
            f"{both} hold other tokens under {plural(len(ids), 'id')}: {min(ids)} is {one} in the "
            f"first, and {two} in the second."
        )
        yield finding(_CODE, message, sorted(ids), ours.texts.get(min(ids), names[0] or ""))
    elif found := disagreement(ours, other):
        a, b = found.ids
        message = f"{both} give other ids for {quoted(found.text)}: {a[:12]} and {b[:12]}."
        yield finding(_CODE, message, a + b, found.text, found.level)


def _shift(ours: Linted, other: Linted) -> int:
    """Models such as XLM-R put tokens of their own before the pieces of a SentencePiece file."""
    if other.source.format != "sentencepiece" or not other.texts:
        return 0
    id, text = list(other.texts.items())[len(other.texts) // 2]
    return next((own - id for own, same in ours.texts.items() if same == text), 0)


def disagreement(ours: Linted, other: Linted) -> Disagreement | None:
    words = [text.strip() for text in other.texts.values() if is_word(text.strip())]
    starts = range(0, len(words), _WORDS_IN_A_TEXT)
    everyday = [" ".join(words[at : at + _WORDS_IN_A_TEXT]) for at in starts]
    everyday += [text.title() for text in everyday if text.isascii()][:1]  # for uncased models
    numbers = [f"a {text.strip()}" for text in other.texts.values() if text.strip().isnumeric()]
    added = [name for name in ours.matched if name not in ours.vocabulary.special]
    shared = [name for name in ours.vocabulary.special if name in other.vocabulary.special]
    trials = [(ERROR, everyday + _PROSE, False)]
    trials += [(WARNING, numbers + hard_cases.listed() + _in_context(added), False)]
    # SentencePiece matches no special token, and a pair or a word list holds none.
    if other.source.format != "sentencepiece" and other.source.runtime is None:
        trials += [(WARNING, _in_context(shared[:_MARKED_TOKENS]), True)]
    shift = _shift(ours, other)
    for level, texts, matches in trials:
        differ = partial(_differ, ours, other, shift, matches)
        differs = differ(texts, in_words=level == ERROR)
        if differing := list(compress(texts, differs)):
            # Shrunk freely, a word would end as one of SentencePiece's own habits with spaces.
            in_words = level == ERROR and other.source.format == "sentencepiece"
            first = min(differing, key=lambda text: (not text.isascii(), len(text)))
            text, _ = shrink(first, partial(differ, in_words=in_words))
            a, b = (side.encode([text], matches)[0] for side in (ours, other))
            return Disagreement(text, (a, b), level, matches)
    return None


def _in_context(names: Sequence[str]) -> list[str]:
    return [form.format(name) for name in names for form in ("a{}b", "a {} b")]


def _differ(
    ours: Linted, other: Linted, shift: int, matches: bool, texts: Sequence[str], in_words: bool
) -> list[bool]:
    """In words, odd spacing and text that neither knows are left to the hard cases.

    So is the order of the same tokens, as the libraries break a Unigram tie differently.
    """
    unknown, found = ours.vocabulary.unknown, []
    rows = zip(texts, ours.encode(texts, matches), other.encode(texts, matches), strict=True)
    for text, a, b in rows:
        if shift:
            b = [unknown or 0 if id == other.vocabulary.unknown else id + shift for id in b]
        is_hard = (
            sorted(a) == sorted(b)
            or text.replace("\n", " ") != " ".join(text.split())
            or (unknown in a and other.vocabulary.unknown is not None and unknown in b)
        )
        found.append(a != b and not (in_words and is_hard))
    return found
