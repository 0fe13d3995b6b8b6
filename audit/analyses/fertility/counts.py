"""What fertility counts on one batch."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from audit.analyses.fertility import loss
from audit.analyses.words import BLANKS, Integers, Words, offsets, utf8, words_of
from audit.bpe import unicode
from audit.core.segments import Batch, Segments
from audit.core.tally import Sums, Top
from audit.core.tokenizer import Encoded, Tokenizer

#: How many of the costliest segments and words are kept for each language.
COSTLIEST = 3
#: An example keeps this many of its tokens.
SHOWN_TOKENS = 160
SHOWN_CHARACTERS = 100
_PARTS_PER_MILLION = 10**6


class _Spellings:
    """What each token spells, as arrays by id, filled in as ids turn up."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        size = tokenizer.vocab_size + unicode.CODE_POINTS  # room for ids of unseen characters
        self.is_filled = np.zeros(size, np.bool_)
        #: The unknown token spells nothing.
        self.spelled = np.empty(size, object)
        self.size = np.zeros(size, np.int32)
        self.solid_size = np.zeros(size, np.int32)
        self.cuts_a_character = np.zeros(size, np.bool_)

    def fill(self, tokenizer: Tokenizer, ids: NDArray[np.integer]) -> None:
        for id in np.unique(ids[~self.is_filled[ids]]).tolist():
            token = b"" if id == tokenizer.vocabulary.unknown else tokenizer.token_bytes(id)
            self.spelled[id], self.size[id] = token, len(token)
            self.solid_size[id] = len(token.translate(None, BLANKS))
            self.cuts_a_character[id] = token.decode("utf-8", "ignore").encode() != token
            self.is_filled[id] = True


_spellings: "WeakKeyDictionary[Tokenizer, _Spellings]" = WeakKeyDictionary()


def _spelling(tokenizer: Tokenizer, ids: NDArray[np.integer]) -> _Spellings:
    if tokenizer not in _spellings:
        _spellings[tokenizer] = _Spellings(tokenizer)
    spellings = _spellings[tokenizer]
    spellings.fill(tokenizer, ids)
    return spellings


@dataclass(frozen=True, eq=False)
class _WordTokens:
    """Word `i` is `ids[first[i]:last[i]]`, and `is_whole[i]` if one known token holds all of it."""

    ids: NDArray[np.uint32]
    first: Integers
    last: Integers
    is_whole: NDArray[np.bool_]


def _changed_outputs(batch: Batch, spellings: _Spellings) -> dict[int, bytes]:
    """By row, the joined bytes of the known tokens, where they are not the segment's own."""
    ids, sources = batch.tokens.ids, batch.segments.derived(utf8)
    joined = b"".join(spellings.spelled[ids].tolist())
    bounds = offsets(spellings.size[ids])[batch.tokens.offsets].tolist()
    outputs = (joined[start:end] for start, end in pairwise(bounds))
    return {row: output for row, output in enumerate(outputs) if output != sources[row]}


def _solid_offsets(segments: Segments) -> Integers:
    return offsets([len(text.translate(None, BLANKS)) for text in segments.derived(utf8)])


def _word_tokens(batch: Batch, words: Words, changed: dict[int, bytes]) -> _WordTokens:
    """Find each word's tokens in place or, where the text was altered, by encoding it alone."""
    tokenizer, ids, sources = batch.tokenizer, batch.tokens.ids, batch.segments.derived(utf8)
    cuts = offsets(_spelling(tokenizer, batch.id_counts.keys).solid_size[ids])
    shift = (cuts[batch.tokens.offsets] - batch.segments.derived(_solid_offsets))[words.rows]
    first = np.searchsorted(cuts, words.solid_starts + shift, side="right") - 1
    last = np.searchsorted(cuts, words.solid_ends + shift, side="left")
    is_whole = last - first == 1

    is_altered = np.zeros(len(sources), np.bool_)
    for row, output in changed.items():
        is_altered[row] = output.translate(None, BLANKS) != sources[row].translate(None, BLANKS)
    if len(adrift := np.flatnonzero(is_altered[words.rows])):
        distinct: dict[str, int] = {}
        which = [distinct.setdefault(words.with_space(i), len(distinct)) for i in adrift.tolist()]
        alone = tokenizer.encode_batch(distinct)
        first[adrift] = len(ids) + alone.offsets[:-1][which]
        last[adrift] = len(ids) + alone.offsets[1:][which]
        is_whole[adrift] = _is_one_known_token(tokenizer, alone)[which]
        ids = np.r_[ids, alone.ids]
    return _WordTokens(ids, first, last, is_whole)


def _is_one_known_token(tokenizer: Tokenizer, encoded: Encoded) -> NDArray[np.bool_]:
    is_solid = _spelling(tokenizer, encoded.ids).solid_size[encoded.ids] > 0
    solid, unknown = (
        np.diff(offsets(flags)[encoded.offsets])
        for flags in (is_solid.view(np.uint8), _is_unknown(tokenizer, encoded.ids).view(np.uint8))
    )
    found: NDArray[np.bool_] = (solid == 1) & (unknown == 0)
    return found


def _is_unknown(tokenizer: Tokenizer, ids: NDArray[np.integer]) -> NDArray[np.bool_]:
    unknown = tokenizer.vocabulary.unknown
    return np.isin(ids, [] if unknown is None else [unknown])


def _costliest_words(words: Words, found: _WordTokens, kept: NDArray[np.bool_]) -> Top:
    costs = np.where(kept, found.last - found.first, 0)
    best: set[tuple[int, str, tuple[int, ...]]] = set()
    while len(best) < COSTLIEST and (cost := int(costs.max(initial=0))) > 1:
        for index in (at_cost := np.flatnonzero(costs == cost)).tolist():
            ids = found.ids[found.first[index] : found.last[index]][:SHOWN_TOKENS]
            best.add((-cost, words.word(index)[:SHOWN_CHARACTERS], tuple(ids.tolist())))
        costs[at_cost] = 0
    return Top.of(COSTLIEST, best)


def _costliest_segments(batch: Batch, rows: Integers, baseline: Integers) -> Top:
    """The segments with the most tokens for their `baseline`, in whole parts per million."""
    tokens, numbers = batch.tokens.counts[rows], batch.segments.numbers[rows]
    costs = tokens * _PARTS_PER_MILLION // np.maximum(baseline, 1)
    return Top.of(
        COSTLIEST,
        (
            (
                *(int(n) for n in (-costs[i], numbers[i], tokens[i], baseline[i])),
                tuple(batch.tokens[rows[i]][:SHOWN_TOKENS].tolist()),
            )
            for i in np.lexsort((numbers, -costs))[:COSTLIEST]
        ),
    )


def _sizes(segments: Segments) -> Integers:
    """Each segment's bytes and characters, as two rows."""
    return np.array(
        [list(map(len, side)) for side in (segments.derived(utf8), segments.texts)], np.int64
    )


def collect(batch: Batch, per_segment: bool) -> Any:
    """In an aligned corpus, only segments that the reference language has too are counted."""
    segments, tokenizer, reference = batch.segments, batch.tokenizer, batch.reference
    sizes, tokens = segments.derived(_sizes), batch.tokens.counts
    if reference is None:
        rows = np.arange(len(tokens))
        reference_tokens, reference_bytes = tokens, sizes[0]
    else:
        _, rows, twins = np.intersect1d(
            segments.numbers, reference.segments.numbers, assume_unique=True, return_indices=True
        )
        reference_tokens = reference.tokens.counts[twins]
        reference_bytes = reference.segments.derived(_sizes)[0][twins]
    is_kept = np.zeros(len(tokens), np.bool_)
    is_kept[rows] = True
    used = (
        batch.id_counts
        if is_kept.all()
        else Sums.count(batch.tokens.ids[np.repeat(is_kept, tokens)])
    )

    spellings = _spelling(tokenizer, batch.id_counts.keys)
    changed = _changed_outputs(batch, spellings)
    words = segments.derived(words_of)
    word_tokens, word_is_kept = _word_tokens(batch, words, changed), is_kept[words.rows]
    lossy_rows = [row for row in changed if is_kept[row]]
    sums = {
        "segments": len(rows),
        "tokens": tokens[rows].sum(),
        "bytes": sizes[0][rows].sum(),
        "characters": sizes[1][rows].sum(),
        "words": word_is_kept.sum(),
        "whitespace_words": words.spaced[rows].sum(),
        "whole_words": (word_tokens.is_whole & word_is_kept).sum(),
        "cutting": used.values[spellings.cuts_a_character[used.keys]].sum(),
        "unknown": used.values[_is_unknown(tokenizer, used.keys)].sum(),
        "fallback": used.values[np.isin(used.keys, list(tokenizer.vocabulary.byte_fallback))].sum(),
        "to_lose": segments.derived(loss.source_characters)[rows].sum(),
        "lost": loss.missing_characters(segments, lossy_rows, [changed[r] for r in lossy_rows]),
        "reference_tokens": reference_tokens.sum(),
        "reference_bytes": reference_bytes.sum(),
    }
    if (pattern := tokenizer.pattern) is not None:
        from audit.bpe import scan

        # The split sees the text as a normaliser left it, which is what the tokens spell.
        texts = list(segments.texts)
        for row, output in changed.items():
            texts[row] = output.decode("utf-8", "ignore")
        sums["pieces"] = scan.count_pieces(pattern, texts)[rows].sum()

    baseline = sizes[1][rows] if reference is None else reference_tokens
    paired = np.column_stack([tokens[rows], reference_tokens])
    tally = {
        "sums": {name: int(value) for name, value in sums.items()},
        "blocks": Sums.of(segments.blocks[rows], paired),
        "used": used,
        "costliest_segments": _costliest_segments(batch, rows, baseline),
        "costliest_words": _costliest_words(words, word_tokens, word_is_kept),
    }
    if per_segment:
        columns = [paired, np.bincount(words.rows, minlength=len(tokens))[rows], sizes.T[rows]]
        tally["segments"] = Sums(
            segments.numbers[rows], np.column_stack([*columns, segments.blocks[rows]])
        )
    return tally
