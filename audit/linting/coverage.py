"""Text that has no tokens, and tokens that no text gives."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from audit.core import files
from audit.core.display import listing, plural
from audit.linting import split_fit
from audit.linting.findings import ERROR, WARNING, Finding, finding, plainest, some
from audit.linting.linted import Linted
from audit.vocabulary.columns.reach import Flaw
from audit.vocabulary.table import Role

# The bytes of visible characters in planes 0 to 3, with tabs and line ends.
_EVERYDAY_BYTES = frozenset([*b"\t\n\r", *range(0x20, 0x7F), *range(0x80, 0xF1)])
# Published vocabularies have up to a few tokens in a hundred that no text gives.
_UNREACHABLE_SHARE = 0.1
_BY_THE_SPLIT = "ruled out by the split"


def findings(linted: Linted) -> Iterator[Finding]:
    yield from _missing_bytes(linted)
    yield from _unknown_scripts(linted)
    yield from _unreachable(linted)


def _with_byte(byte: int) -> str:
    """The first character whose UTF-8 holds this byte."""
    codes = (*range(0x800), *range(0x800, 0xD800, 0x800), *range(0xE000, 0x110000, 0x1000))
    return next(chr(code) for code in codes if byte in chr(code).encode())


def _missing_bytes(linted: Linted) -> Iterator[Finding]:
    if not (missing := linted.missing_bytes):
        return
    everyday = [byte for byte in missing if byte in _EVERYDAY_BYTES]
    text, drops = _with_byte((everyday or missing)[0]), linted.vocabulary.unknown is None
    yield finding(
        "missing-bytes",
        f"No token stands for {plural(len(missing), 'byte')} that text can hold: "
        f"{listing([f'0x{byte:02X}' for byte in missing], 8)}. "
        + ("They are dropped without a word." if drops else "They become the unknown token."),
        example=text,
        level=ERROR if everyday and drops else WARNING,
    )


def _unknown_scripts(linted: Linted) -> Iterator[Finding]:
    words = files.read_toml(Path(__file__).with_name("scripts.toml"))
    unknown, encoded = linted.vocabulary.unknown, linted.encode(list(words.values()))
    scripts = [script for script, ids in zip(words, encoded, strict=True) if unknown in ids]
    if unknown is not None and scripts:
        word = words[scripts[0]]
        text = next((c for c in word if unknown in linted.tokenizer.encode(c)), word)
        message = (
            f"An everyday word gives the unknown token in {len(scripts)} of the {len(words)} "
            f"scripts tried: {listing(scripts, len(words))}."
        )
        yield finding("unknown-script", message, [unknown], text)


def _unreachable(linted: Linted) -> Iterator[Finding]:
    table = linted.table
    ids = [id for id in table.reach.ids(Flaw.NEVER_GIVEN) if table.roles[id] == Role.LEARNED]
    if not (texts := {id: table.tokens[id].decode() for id in ids if table.tokens[id]}):
        return
    # WordPiece lists each character as a word's end too, even those that always stand alone.
    has_endings = any(linted.spellings.get(id, "").startswith("##") for id in texts)
    endings = {id for id, text in texts.items() if has_endings and not text.startswith(" ")}
    written = {id: "a" + text if id in endings else text for id, text in texts.items()}
    why = dict(zip(written, _causes(linted, written), strict=True))
    cut = [id for id in why if why[id] == _BY_THE_SPLIT]
    if misfit := split_fit.cutting(linted, cut):
        yield misfit
        return  # which of the others stay out of reach depends on the split too
    causes = Counter(why.values()).most_common()
    text = plainest(written.values())
    is_grave = len(texts) - len(endings) > _UNREACHABLE_SHARE * len(linted.texts)
    yield finding(
        "unreachable-tokens",
        f"No text was found to give {len(texts):,} of its {len(linted.texts):,} tokens, such as "
        f"{some(texts.values())}: {listing([f'{n:,} {cause}' for cause, n in causes])}. "
        f"{linted.becomes(text)}.",
        texts,
        text,
        level=ERROR if is_grave else WARNING,
    )


def _causes(linted: Linted, written: dict[int, str]) -> Iterator[str]:
    bare = [text.strip(" ") or text for text in written.values()]
    copies = Counter(linted.texts.values())
    for id, word, normal, pieces in zip(
        written, bare, linted.normalized(bare), linted.piece_counts(bare), strict=True
    ):
        if copies[linted.texts[id]] > 1:
            yield "spelled like another token"
        elif normal.strip(" ") != word.strip(" "):
            yield "ruled out by the normalizer"
        else:
            yield _BY_THE_SPLIT if pieces != 1 else "passed over by the model"
