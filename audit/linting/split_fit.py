"""Whether a byte-level vocabulary was trained under the split that it now has."""

import re
from collections.abc import Collection, Iterator

from audit.bpe.split import patterns, splitter
from audit.core.display import listing
from audit.linting.findings import Finding, finding, plainest, quoted, some
from audit.linting.linted import Linted

_CODE = "split-mismatch"
_KNOWN = ("gpt2", "llama3", "o200k", "tekken")
_REGEX_SYNTAX = re.compile(r"\\[pP]\{|\\[sSdDwW]|\][+*{]|\(\?")
_SENTENCE = "one two three"
_TWO_WORDS = re.compile(r"\w \w")
#: With no split, this many tokens that start a word and none that joins two cannot be chance.
_WORD_STARTS = 20
#: The share of the cut tokens that the split of the training may cut too.
_LEFT_OVER = 0.1
#: A split that cuts this share of the tokens is not theirs, whichever may be. Qwen 2's own
#: split cuts one in a hundred.
_FOREIGN = 0.05


def findings(linted: Linted) -> Iterator[Finding]:
    """A split that cuts nothing, where the vocabulary shows that one did."""
    for step in linted.steps("pre_tokenizer"):
        literal = step.get("pattern", {}).get("String", "")
        if step["type"] == "Split" and _REGEX_SYNTAX.search(literal):
            message = (
                f'The split {quoted(literal)} is stored as a "String", so it is looked for '
                "letter by letter and cuts nothing."
            )
            fix = 'Write "Regex" in place of "String".'
            yield finding(_CODE, message, example=_SENTENCE, fix=fix)
            return
    if not _is_byte_level(linted) or linted.piece_counts([_SENTENCE]) != [1]:
        return
    texts = linted.texts.values()
    starts = sum(text[:1] == " " and text[1:].isalpha() for text in texts)
    if starts >= _WORD_STARTS and not any(map(_TWO_WORDS.search, texts)):
        message = (
            f"The split leaves {quoted(_SENTENCE)} in one piece, yet no token joins two words, so "
            "the vocabulary was trained under a split that cuts between them."
        )
        yield finding(_CODE, message, example=_SENTENCE)


def cutting(linted: Linted, cut: Collection[int]) -> Finding | None:
    """A finding about the tokens that the split rules out, if they are more than strays."""
    if not cut or not _is_byte_level(linted):
        return None
    texts = [linted.texts[id] for id in cut]
    fitting = [name for name in _KNOWN if _fits(linted, patterns.NAMED[name], texts)]
    if not fitting and len(cut) <= _FOREIGN * len(linted.texts):
        return None
    text = plainest(texts)
    message = (
        f"The split is not the one that the vocabulary was trained with: it cuts {len(cut):,} of "
        f"the tokens, such as {some(texts)}. {linted.becomes(text)}."
    )
    if fitting:
        message += f" Known splits that fit the vocabulary: {listing(fitting)}."
    return finding(_CODE, message, cut, text)


def _is_byte_level(linted: Linted) -> bool:
    """Of other vocabularies, and where the split is not known, the pieces say nothing."""
    if linted.file:
        return "ByteLevel" in linted.step_types("pre_tokenizer")
    return linted.tokenizer.pattern is not None


def _fits(linted: Linted, pattern: str, cut: Collection[str]) -> bool:
    """Whether `pattern` keeps the `cut` tokens whole, and cuts next to no others."""

    def cut_by_it(texts: Collection[str]) -> list[str]:
        return [text for text in texts if len(splitter.pieces(pattern, text)) > 1]

    most = _LEFT_OVER * len(cut)
    if len(cut_by_it(cut)) > most:
        return False
    others = cut_by_it(linted.texts.values())
    return linted.piece_counts(others).count(1) <= most
