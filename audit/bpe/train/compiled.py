"""The fast trainer: sizes the arrays of `kernels.pairs` for some words, and runs the kernels."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from audit.bpe.kernels.machine import signed
from audit.bpe.kernels.table import GOLDEN
from audit.bpe.split import unicode
from audit.bpe.train.kernels import learn, pairs, queue
from audit.bpe.train.kernels.pairs import FLOOR, LISTED, PAIRS, QUEUED, SPARE, TOKENS, TOP
from audit.bpe.train.recipe import BYTE_ALPHABET, Learned, Recipe, Step
from audit.bpe.train.words import Words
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
#: Each byte's place when bytes are sorted by their printable stand-ins.
PRINTABLE_ORDER = np.argsort(sorted(STAND_IN, key=STAND_IN.__getitem__)).astype(np.uint8)


class Start(NamedTuple):
    """The words that a run starts with, as tokens."""

    #: Their text is only what ties are settled by.
    words: Words
    #: The size in bytes of each token.
    sizes: Sequence[int]
    #: Gives `State.cells` with bare tokens, for an id of the boundary.
    place: Callable[[int], NDArray[np.int32]]


class Choice(NamedTuple):
    """Which pair is merged next."""

    #: One of the tie rules of `kernels.queue`.
    rule: int
    #: The lowest count that is merged, and the longest token in base symbols.
    lowest: int = 1
    longest: int | None = None
    seed: int = 0
    #: How the first tokens rank under `BY_IDS`, if not by their ids.
    order: Sequence[int] = ()


def first_floor(corpus_bytes: int, merges: int) -> int:
    """The count below which pairs are not tracked at first. Too high a guess only costs time.

    Each merge shortens the corpus by about its count, so the last count is below bytes / merges.
    On real text it is ten to a hundred times lower.
    """
    return corpus_bytes // (128 * merges)


def _spans(stop: int, first: int = 0) -> Iterator[tuple[int, int]]:
    return ((start, min(start + STRIDE, stop)) for start in range(first, stop, STRIDE))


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


def _tokens(sizes: Sequence[int], first_order: Sequence[int], count: int) -> pairs.Tokens:
    size, length = np.ones(count, np.int32), np.ones(count, np.int32)
    order = np.arange(count, dtype=np.int32)
    size[: len(sizes)], order[: len(first_order)] = sizes, first_order
    before_new, after_new = np.full(count, -1, np.int32), np.full(count, -1, np.int32)
    before_new[-1] = count - 1
    return pairs.Tokens(size, length, order, before_new, after_new)


def _bare_pairs(tokens: int) -> pairs.Pairs:
    """The first pair numbers, each of which stands for a token with no tracked neighbour."""
    counts, left = np.full(tokens, pairs.UNTRACKED, np.int64), np.arange(tokens, dtype=np.int32)
    return pairs.Pairs(counts, left, *(np.zeros(tokens, np.int32) for _ in range(4)))


def grown(array: NDArray[np.integer], used: int, size: int) -> NDArray[np.integer]:
    larger = np.empty(size, array.dtype)
    larger[:used] = array[:used]
    return larger


class Merging:
    """The arrays of one run. It makes room for `expected` merges, and can go on past them."""

    def __init__(self, start: Start, choice: Choice, expected: int) -> None:
        (text, weights), self._choice = start.words, choice
        self._lowest = min(choice.lowest, -pairs.UNTRACKED)
        room = min(expected, len(text), FIRST_MERGES)
        tokens = len(start.sizes) + room + 1
        now = np.zeros(FLOOR + 1, np.int64)
        now[TOKENS], now[PAIRS] = len(start.sizes), tokens
        now[FLOOR] = max(self._lowest, first_floor(8 * int(weights.sum()), room or 1))
        self._state = pairs.State(
            text=text if choice.rule >= queue.SHORTEST_FIRST else np.empty(0, np.uint8),
            weights=weights,
            cells=start.place(tokens - 1),
            positions=np.empty(0, np.int32),
            pairs=_bare_pairs(tokens),
            tokens=_tokens(start.sizes, choice.order, tokens),
            spare=np.empty(2 * tokens, np.int32),
            heap=np.empty(0, np.int64),
            now=now,
            first_pair=tokens,
            longest=min(choice.longest or len(text), len(text)),
            rule=choice.rule,
            seed=signed((choice.seed + 1) * GOLDEN),
        )

    def steps(self, most: int) -> Iterator[list[Step]]:
        """The merges, some at a time, until there are `most` or no pair is left."""
        now, done, most = self._state.now, 0, min(most, len(self._state.cells))
        self._index()
        while done < most:
            if now[TOKENS] == self._state.first_pair - 1:
                self._make_room_for_tokens(min(most - done, 3 * done + 1))
            first = int(now[TOKENS])
            room = min(self._state.first_pair - 1 - first, most - done, _STEPS_AT_ONCE)
            rows = np.empty((room, len(Step._fields)), np.int64)
            stop, needed = self._merge(rows.ravel())
            done += int(now[TOKENS]) - first
            yield list(map(Step, *rows[: now[TOKENS] - first].T.tolist()))
            if stop == learn.PAIRS_FULL:
                self._make_room_for_pairs(needed)
            elif stop == learn.POSITIONS_FULL:
                self._relist(needed)
            elif stop == learn.QUEUE_EMPTY:
                if now[FLOOR] <= self._lowest:
                    return
                now[FLOOR] = max(self._lowest, now[FLOOR] // 16)
                self._forget()
                self._index()

    def _merge(self, rows: NDArray[np.int64]) -> tuple[int, int]:
        return learn.learn(self._state, self._scratch, rows, STRIDE)

    def _passes(self) -> Iterator[tuple[pairs.State, int, int]]:
        return ((self._state, *span) for span in _spans(len(self._state.cells)))

    def _forget(self) -> None:
        """Drop every pair, and leave bare tokens in the cells."""
        for part in self._passes():
            pairs.forget_pairs(*part)
        now = self._state.now
        now[PAIRS] = self._state.first_pair
        now[SPARE] = now[QUEUED] = now[TOP] = 0

    def _index(self) -> None:
        """Find, list and queue every pair that reaches the floor."""
        self._find_pairs()
        state = self._state
        # No later pair has more positions than the one whose merge creates it.
        most = int(state.pairs.last[state.first_pair : state.now[PAIRS]].max(initial=0))
        room = min(2 * most, len(state.cells))
        self._scratch = learn.Scratch(
            np.empty(2 * state.first_pair, np.int32), np.empty(room + 1, np.int64)
        )
        self._fill_lists(room)
        self._fill_queue()

    def _find_pairs(self) -> None:
        self._find_between(0, len(self._state.cells), FIRST_SLOTS)

    def _find_between(self, start: int, stop: int, size: int) -> None:
        """Give the pairs of these positions numbers of their own. Tries `size` slots first."""
        first, spans = int(self._state.now[PAIRS]), list(_spans(stop, start))
        while True:
            slots = np.zeros(size, np.int32)
            self._make_room_for_pairs(size // 2)
            if all(pairs.find_pairs(self._state, *s, slots, first + size // 2) for s in spans):
                return
            for span in spans:
                pairs.forget_pairs(self._state, *span)
            self._state.now[PAIRS], size = first, 8 * size

    def _fill_queue(self) -> None:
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
        if (size := listed + max(room, listed) + learn.AHEAD) > len(self._state.positions):
            self._state = self._state._replace(positions=np.empty(size, np.int32))
        for part in self._passes():
            pairs.fill_lists(*part)

    def _make_room_for_pairs(self, room: int) -> None:
        state, used = self._state, int(self._state.now[PAIRS])
        if used + room > len(state.pairs.counts):
            size = 2 * (used + room)
            larger = pairs.Pairs(*(grown(array, used, size) for array in state.pairs))
            self._state = state._replace(pairs=larger)
            self._grow_with_pairs(size)

    def _grow_with_pairs(self, size: int) -> None:
        state = self._state
        heap = grown(state.heap, queue.ENTRY * state.now[QUEUED], queue.ENTRY * size)
        self._state = state._replace(heap=heap)

    def _make_room_for_tokens(self, room: int) -> None:
        self._forget()
        state, used = self._state, self._state.first_pair - 1
        count = used + room + 1
        np.putmask(state.cells, state.cells == used, count - 1)  # the boundary keeps the last id
        tokens = _tokens((), self._choice.order, count)
        tokens.size[:used], tokens.length[:used] = state.tokens.size[:-1], state.tokens.length[:-1]
        state.now[PAIRS] = count
        self._state = state._replace(
            pairs=_bare_pairs(count),
            tokens=tokens,
            spare=np.empty(2 * count, np.int32),
            first_pair=count,
        )
        self._index()


class Learner(Merging):
    """One training run from base symbols. It gives the same merges as `reference.train`."""

    def __init__(self, words: Words, recipe: Recipe, rule: int | None = None) -> None:
        """`rule` takes the place of the recipe's tie rule."""
        codes = None if recipe.over_bytes else _characters(words.text)
        self._alphabet = BYTE_ALPHABET if codes is None else tuple(chr(c).encode() for c in codes)
        self._asked = recipe.most_merges(len(self._alphabet))
        self._has_goal = recipe.merges is not None or recipe.vocab_size is not None
        start = Start(words, list(map(len, self._alphabet)), partial(_cells, words.text, codes))
        choice = Choice(
            _TIE_RULES[recipe.ties] if rule is None else rule,
            max(recipe.min_frequency, 1),
            recipe.max_token_length,
            recipe.seed,
            PRINTABLE_ORDER.tolist() if recipe.ties == "huggingface" and codes is None else (),
        )
        super().__init__(start, choice, self._asked)

    def run(self, progress: Progress) -> Learned:
        steps: list[Step] = []
        with progress.stage("Learning merges", self._asked if self._has_goal else None) as advance:
            for more in self.steps(self._asked):
                steps += more
                advance(len(more))
        return Learned(self._alphabet, steps)
