"""Whether the vocabulary files of one folder, slow and fast, give the same ids."""

from collections.abc import Iterator, Sequence
from functools import partial

from audit import adapters
from audit.adapters import vocabulary_files
from audit.adapters.folder import ModelFolder
from audit.analyses.lint.findings import ERROR, WARNING, Finding, finding, quoted
from audit.analyses.lint.linted import Linted
from audit.core import hard_cases
from audit.core.display import plural
from audit.core.errors import AuditError, first_line
from audit.core.shrink import shrink

_CODE = "slow-fast-mismatch"
_WORDS_IN_A_TEXT = 50


def findings(linted: Linted) -> Iterator[Finding]:
    if linted.source.folder is None:
        return
    if ModelFolder(linted.source.folder).may_be_partial:
        message = "The hub is out of reach, so only the files that were fetched before are checked."
        yield finding("unread-files", message)
    try:
        others = vocabulary_files.vocabularies(linted.source)
        for name, source in others.items():
            if source.fingerprint != linted.source.fingerprint:
                first = next(iter(others))
                yield from _compared(linted, Linted(adapters.build(source)), f"{first} and {name}")
    except AuditError as error:
        message = f"Another vocabulary file of the folder cannot be compared: {first_line(error)}."
        yield finding(_CODE, message, level=WARNING, fix="Mend that file, or remove it.")


def _compared(ours: Linted, other: Linted, both: str) -> Iterator[Finding]:
    apart = {*ours.matched.values(), *other.matched.values()}
    mine, theirs = ours.vocabulary.ordinary, other.vocabulary.ordinary
    ids = [id for id in {*mine, *theirs} - apart if mine.get(id) != theirs.get(id)]
    ids += [id for name, id in ours.matched.items() if other.matched.get(name, id) != id]
    if ids:
        names = [side.name_of(min(ids)) for side in (ours, other)]
        one, two = (quoted(name) if name else "no token" for name in names)
        message = (
            f"{both} hold other tokens under {plural(len(ids), 'id')}: {min(ids)} is {one} in the "
            f"first, and {two} in the second."
        )
        yield finding(_CODE, message, sorted(ids), ours.texts.get(min(ids), names[0] or ""))
        return
    words = [text.strip() for text in ours.texts.values() if text.strip().isalpha()]
    starts = range(0, len(words), _WORDS_IN_A_TEXT)
    everyday = [" ".join(words[at : at + _WORDS_IN_A_TEXT]) for at in starts]
    everyday += [text.title() for text in everyday if text.isascii()][:1]  # for uncased models
    numbers = [f"a {text.strip()}" for text in ours.texts.values() if text.strip().isnumeric()]
    for level, texts in ((ERROR, everyday), (WARNING, numbers + hard_cases.listed())):
        differ = partial(_differ, ours, other, level == ERROR)
        if differing := [
            text for text, differs in zip(texts, differ(texts), strict=True) if differs
        ]:
            text, _ = shrink(differing[0], differ)
            a, b = (side.tokenizer.encode(text) for side in (ours, other))
            message = f"{both} give other ids for {quoted(text)}: {a[:12]} and {b[:12]}."
            yield finding(_CODE, message, a + b, text, level)
            return


def _differ(ours: Linted, other: Linted, in_words: bool, texts: Sequence[str]) -> list[bool]:
    """In words, spaces at the ends and text that neither knows are left to the hard cases.

    So is the order of the same tokens, as the libraries break a Unigram tie differently.
    """
    pairs = list(zip(texts, ours.encode(texts), other.encode(texts), strict=True))
    if not in_words:
        return [a != b for _, a, b in pairs]
    return [
        a != b
        and sorted(a) != sorted(b)
        and text == " ".join(text.split())
        and not (ours.vocabulary.unknown in a and ours.vocabulary.unknown in b)
        for text, a, b in pairs
    ]
