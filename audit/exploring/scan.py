"""Finding flagged tokens and special-token text in prompts or training data."""

import bisect
import itertools
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from audit.analyses.glitch import Glitch
from audit.core.batches import in_batches
from audit.core.progress import QUIET, Progress
from audit.core.spans import Spans, byte_offsets, code_points, select
from audit.core.tokenizer import Tokenizer
from audit.corpora import Entry
from audit.vocabulary.columns import reach
from audit.vocabulary.examined import Examined

#: By default, how many tokens are flagged from the top of a ranking.
STRONGEST = {"vocabulary": 200, "weights": 30, "model": None}

# Shorter runs of letters turn up by chance in names and in other languages.
_TELLING_LETTERS = 7
_FIRST_IDEOGRAPH = "\u2e80"


class Flag(NamedTuple):
    evidence: str
    reason: str


class Hit(NamedTuple):
    #: Both count from 1, and the column counts characters.
    line: int
    column: int
    token_id: int
    token: bytes
    evidence: str
    reason: str


def _could_be_prose(examined: Examined, id: int, use_words: bool) -> bool:
    """Whether a candidate from the vocabulary may well be punctuation or an ordinary word."""
    signals = examined.signals
    at, token = np.searchsorted(signals.ids, id), examined.tokens[id].decode()
    text = token.strip()
    kinds = [unicodedata.category(character) for character in text]
    if signals.word[at] or len(set(text)) == 1 or not any(kind.startswith("L") for kind in kinds):
        return True
    if "Lu" in kinds[1:] or not all(kind.startswith(("L", "M", "Cf")) for kind in kinds):
        return False
    if min(text) >= _FIRST_IDEOGRAPH:
        return not signals.chain[at]
    # The word lists cover few scripts, and hold no endings of words.
    telling = _TELLING_LETTERS * (2 if token[0].islower() else 1)
    return not (use_words and text.isascii() and len(text) >= telling)


def flags(
    tokenizer: Tokenizer, glitch: Glitch, everything: bool = False, progress: Progress = QUIET
) -> dict[int, Flag]:
    """The tokens to look for: the top of the strongest evidence, or else every candidate.

    Partial characters are never among them, as ordinary text in many scripts is made of those.
    """
    name = tokenizer.name
    checkpoint = glitch.checkpoints({name: tokenizer}).get(name)
    examined = Examined.of(tokenizer, glitch.words)
    no_corpus = np.zeros_like(examined.tokens.lengths)
    evidence = glitch.weigh(name, tokenizer, examined, no_corpus, checkpoint, progress)
    rankings = dict(evidence.rankings)
    if evidence.trial and not evidence.trial.valid:
        progress.warn(f"{glitch.weights} cannot repeat random tokens either, so none is confirmed.")
        del rankings["model"]
    found = {
        flaw.id: Flag("structure", flaw.reason)
        for flaw in examined.flaws
        if flaw.kind == reach.UNREACHABLE and (everything or not flaw.in_context)
    }
    for level in rankings if everything else list(rankings)[-1:]:
        ranked = rankings[level]
        top = ranked.ids[: None if everything else STRONGEST[level]].tolist()
        for rank, (id, reason) in enumerate(zip(top, ranked.reasons, strict=False), 1):
            if (
                everything
                or level != "vocabulary"
                or not _could_be_prose(examined, id, glitch.words)
            ):
                kind = "confirmed" if level == "model" else f"candidate {rank:,}"
                found[id] = Flag(level, f"{kind}: {reason}")
    return found


def scan(tokenizer: Tokenizer, flagged: Mapping[int, Flag], lines: Sequence[str]) -> list[Hit]:
    """Every flagged token and special token's text, in order. Each line is encoded on its own."""
    special, ids = tokenizer.vocabulary.special, np.fromiter(flagged, np.int64)
    names = sorted(filter(str.strip, special), key=len, reverse=True)
    special_text = re.compile("|".join(map(re.escape, names)) or "(?!)")
    as_special = Flag("special", "the text of a special token, which a pipeline may read as one")
    hits = [
        Hit(number, found.start() + 1, special[found[0]], found[0].encode(), *as_special)
        for number, line in enumerate(lines, 1)
        for found in special_text.finditer(line)
    ]
    encoded = tokenizer.encode_batch(lines)
    positions = np.flatnonzero(np.isin(encoded.ids, ids))
    owners = encoded.offsets.searchsorted(positions, "right") - 1
    rows, which = np.unique(owners, return_inverse=True)
    spans = Spans(tokenizer, [lines[row] for row in rows], select(encoded, rows))
    starts = spans.ranges.starts[np.isin(spans.tokens.ids, ids)]
    characters = byte_offsets(code_points(spans.source.decode()))
    before_line = characters.searchsorted(spans.bounds)[which]
    columns = characters.searchsorted(starts, "right") - before_line
    for row, column, id in np.column_stack([owners, columns, encoded.ids[positions]]).tolist():
        hits.append(Hit(row + 1, column, id, tokenizer.token_bytes(id), *flagged[id]))
    return sorted(hits)


def in_entries(
    tokenizer: Tokenizer, flagged: Mapping[int, Flag], entries: Iterable[Entry]
) -> Iterator[tuple[Entry, Hit]]:
    """The hits in a stream of texts, each with its place in its file.

    In a record, that is the record's line and the character within the decoded cell or field.
    """
    for batch in in_batches(entries, lambda entry: len(entry.text)):
        hits = scan(tokenizer, flagged, [entry.text for entry in batch])
        for number, own in itertools.groupby(hits, lambda hit: hit.line):
            entry = batch[number - 1]
            ends = () if entry.column else re.finditer("\n", entry.text)
            starts = [0, *(end.end() for end in ends)]
            for hit in own:
                down = bisect.bisect_left(starts, hit.column) - 1
                yield entry, hit._replace(line=entry.line + down, column=hit.column - starts[down])
