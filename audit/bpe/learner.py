"""Learning merges from counted words: sizes the arrays of `kernels.pairs` and runs the kernels."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from audit.bpe import unicode
from audit.bpe.kernels import learn, pairs, queue
from audit.bpe.kernels.machine import signed
from audit.bpe.kernels.pairs import FLOOR, LISTED, PAIRS, QUEUED, SPARE, TOKENS, TOP
from audit.bpe.kernels.table import GOLDEN
from audit.bpe.recipe import BYTE_ALPHABET, Learned, Recipe, Step
from audit.bpe.words import Words
from audit.core.progress import Progress
from audit.core.spelling import STAND_IN

_TIE_RULES = {
    "first-seen": queue.BY_POSITION,
    "huggingface": queue.BY_IDS,
    "rustbpe": queue.BY_IDS,
    "sentencepiece": queue.SHORTEST_FIRST,
    "subword-nmt": queue.LAST_STRING_FIRST,
    "random": queue.BY_HASH,
}
#: How many positions a kernel visits before it returns to Python, for Ctrl-C and the progress bar.
STRIDE = 1 << 21
#: The size of the first hash table of pairs, and the merges that there is room for at first.
FIRST_SLOTS, FIRST_MERGES = 1 << 16, 1 << 18
_STEPS_AT_ONCE = 1 << 12


def first_floor(corpus_bytes: int, merges: int) -> int:
    """The count below which pairs are not tracked at first. Too high a guess only costs time.

    Each merge shortens the corpus by about its count, so the last count is below bytes / merges.
    On real text it is ten to a hundred times lower.
    """
    return corpus_bytes // (128 * merges)


def _spans(size: int) -> Iterator[tuple[int, int]]:
    return ((start, min(start + STRIDE, size)) for start in range(0, size, STRIDE))


def _characters(text: NDArray[np.uint8]) -> list[int]:
    seen = np.zeros(unicode.CODE_POINTS, np.uint8)
    for span in _spans(len(text)):
        pairs.mark_characters(text, *span, seen)
    seen[unicode.END_CODE] = 0
    return np.flatnonzero(seen).tolist()


def _cells(text: NDArray[np.uint8], codes: list[int] | None, boundary: int) -> NDArray[np.int32]:
    cells = np.empty(len(text), np.int32)
    if codes is None:
        for start, stop in _spans(len(text)):
            cells[start:stop] = text[start:stop]
            np.putmask(cells[start:stop], text[start:stop] == unicode.END, boundary)
        return cells
    ids = np.zeros(unicode.CODE_POINTS, np.int32)
    ids[codes], ids[unicode.END_CODE] = range(len(codes)), boundary
    for span in _spans(len(text)):
        pairs.place_characters(text, *span, ids, cells)
    return cells


def _tokens(alphabet: tuple[bytes, ...], recipe: Recipe, count: int) -> pairs.Tokens:
    size, length = np.ones(count, np.int32), np.ones(count, np.int32)
    size[: len(alphabet)] = [len(symbol) for symbol in alphabet]
    order = np.arange(count, dtype=np.int32)
    if recipe.ties == "huggingface" and recipe.over_bytes:
        order[sorted(STAND_IN, key=STAND_IN.__getitem__)] = range(256)
    before_new, after_new = np.full(count, -1, np.int32), np.full(count, -1, np.int32)
    before_new[-1] = count - 1
    return pairs.Tokens(size, length, order, before_new, after_new)


def _bare_pairs(tokens: int) -> pairs.Pairs:
    """The first pair numbers, each of which stands for a token with no tracked neighbour."""
    counts, left = np.full(tokens, pairs.UNTRACKED, np.int64), np.arange(tokens, dtype=np.int32)
    return pairs.Pairs(counts, left, *(np.zeros(tokens, np.int32) for _ in range(4)))


def _grown(array: NDArray[np.integer], used: int, size: int) -> NDArray[np.integer]:
    grown = np.empty(size, array.dtype)
    grown[:used] = array[:used]
    return grown


class Learner:
    """One training run. It gives the same merges as `reference.train`."""

    def __init__(self, words: Words, recipe: Recipe) -> None:
        text, weights = words
        codes = None if recipe.over_bytes else _characters(text)
        self._alphabet = BYTE_ALPHABET if codes is None else tuple(chr(c).encode() for c in codes)
        self._asked = recipe.most_merges(len(self._alphabet))
        self._merges = min(self._asked, len(text))
        self._lowest = min(max(recipe.min_frequency, 1), -pairs.UNTRACKED)
        self._recipe, room = recipe, min(self._merges, FIRST_MERGES)
        tokens = len(self._alphabet) + room + 1
        now = np.zeros(FLOOR + 1, np.int64)
        now[TOKENS], now[PAIRS] = len(self._alphabet), tokens
        now[FLOOR] = max(self._lowest, first_floor(8 * int(weights.sum()), room or 1))
        rule = _TIE_RULES[recipe.ties]
        self._state = pairs.State(
            text=text if rule >= queue.SHORTEST_FIRST else np.empty(0, np.uint8),
            weights=weights,
            cells=_cells(text, codes, tokens - 1),
            positions=np.empty(0, np.int32),
            pairs=_bare_pairs(tokens),
            tokens=_tokens(self._alphabet, recipe, tokens),
            spare=np.empty(2 * tokens, np.int32),
            heap=np.empty(0, np.int64),
            now=now,
            first_pair=tokens,
            longest=min(recipe.max_token_length or len(text), len(text)),
            rule=rule,
            seed=signed((recipe.seed + 1) * GOLDEN),
        )

    def run(self, progress: Progress) -> Learned:
        steps: list[Step] = []
        has_goal = self._recipe.merges is not None or self._recipe.vocab_size is not None
        now = self._state.now
        with progress.stage("Learning merges", self._asked if has_goal else None) as advance:
            self._index()
            while len(steps) < self._merges:
                if now[TOKENS] == self._state.first_pair - 1:
                    self._make_room_for_tokens(min(self._merges - len(steps), 3 * len(steps)))
                first = int(now[TOKENS])
                most = min(self._state.first_pair - 1 - first, _STEPS_AT_ONCE)
                rows = np.empty((most, len(Step._fields)), np.int64)
                stop, room = learn.learn(self._state, self._scratch, rows.ravel(), STRIDE)
                steps += map(Step._make, rows[: now[TOKENS] - first].tolist())
                advance(int(now[TOKENS]) - first)
                if stop == learn.PAIRS_FULL:
                    self._make_room_for_pairs(room)
                elif stop == learn.POSITIONS_FULL:
                    self._relist(room)
                elif stop == learn.QUEUE_EMPTY:
                    if now[FLOOR] == self._lowest:
                        break
                    now[FLOOR] = max(self._lowest, now[FLOOR] // 16)
                    self._forget()
                    self._index()
        return Learned(self._alphabet, steps)

    def _passes(self) -> Iterator[tuple[pairs.State, int, int]]:
        return ((self._state, *span) for span in _spans(len(self._state.cells)))

    def _forget(self) -> None:
        for part in self._passes():
            pairs.forget_pairs(*part)
        now = self._state.now
        now[PAIRS], now[[SPARE, QUEUED, TOP]] = self._state.first_pair, 0

    def _index(self) -> None:
        """Find, list and queue every pair that reaches the floor."""
        size = FIRST_SLOTS
        while True:
            slots = np.zeros(size, np.int32)
            self._make_room_for_pairs(size // 2)
            if all(pairs.find_pairs(*part, slots) for part in self._passes()):
                break
            self._forget()
            size *= 8
        state = self._state
        # No later pair has more positions than the one whose merge creates it.
        most = int(state.pairs.last[state.first_pair : state.now[PAIRS]].max(initial=0))
        room = min(2 * most, len(state.cells))
        self._scratch = learn.Scratch(
            np.empty(2 * state.first_pair, np.int32), np.empty(room + 1, np.int64)
        )
        self._fill_lists(room)
        queue.push_all(self._state)

    def _relist(self, room: int) -> None:
        """Write the lists of positions anew, without the places that their pairs have left."""
        self._state.pairs.last[: self._state.now[PAIRS]] = 0
        for part in self._passes():
            pairs.count_positions(*part)
        self._fill_lists(room)

    def _fill_lists(self, room: int) -> None:
        pairs.plan_lists(self._state)
        listed = int(self._state.now[LISTED])
        if (size := listed + max(room, listed // 4) + learn.AHEAD) > len(self._state.positions):
            self._state = self._state._replace(positions=np.empty(size, np.int32))
        for part in self._passes():
            pairs.fill_lists(*part)

    def _make_room_for_pairs(self, room: int) -> None:
        state, used = self._state, int(self._state.now[PAIRS])
        if used + room > len(state.pairs.counts):
            size = 2 * (used + room)
            self._state = state._replace(
                pairs=pairs.Pairs(*(_grown(array, used, size) for array in state.pairs)),
                heap=_grown(state.heap, queue.ENTRY * state.now[QUEUED], queue.ENTRY * size),
            )

    def _make_room_for_tokens(self, room: int) -> None:
        self._forget()
        state, used = self._state, self._state.first_pair - 1
        count = used + room + 1
        np.putmask(state.cells, state.cells == used, count - 1)  # the boundary keeps the last id
        tokens = _tokens(self._alphabet, self._recipe, count)
        tokens.size[:used], tokens.length[:used] = state.tokens.size[:-1], state.tokens.length[:-1]
        state.now[PAIRS] = count
        self._state = state._replace(
            pairs=_bare_pairs(count),
            tokens=tokens,
            spare=np.empty(2 * count, np.int32),
            first_pair=count,
        )
        self._index()
