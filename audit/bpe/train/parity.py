"""Parity-aware BPE (Foroutan et al. 2025): sizes the arrays of `kernels.parity` and runs it."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from audit.bpe.split import unicode
from audit.bpe.train import compiled, words
from audit.bpe.train.kernels import parity, queue
from audit.bpe.train.kernels.pairs import FLOOR, PAIRS, QUEUED
from audit.bpe.train.recipe import Recipe
from audit.bpe.train.words import Words


def _length(part: Words, over_bytes: bool) -> int:
    """How many base symbols the text has."""
    is_symbol = part.text != unicode.END
    if not over_bytes:
        is_symbol &= part.text & 0xC0 != 0x80
    return int(np.bitwise_count(is_symbol.view(np.uint64)) @ part.weights)


class ParityLearner(compiled.Learner):
    """One training run. It gives the same merges as `reference.train_parity`."""

    def __init__(self, texts: Sequence[Words], steer: Sequence[Words], recipe: Recipe) -> None:
        """Each has the words of one language after another. Without `steer`, `texts` steer."""
        parts = [*texts, *steer]
        super().__init__(words.joined(parts), recipe, queue.LAST_STRING_FIRST)
        if recipe.over_bytes:
            self._state.text[:] = compiled.PRINTABLE_ORDER[self._state.text]
        # A pair that is rare in one language is merged there when another one picks it.
        self._state.now[FLOOR] = 1
        sizes, count = [len(part.weights) for part in parts], len(parts)
        self._bounds = (8 * np.cumsum([0, *sizes])).tolist()
        self._groups = parity.Groups(
            at=np.repeat(np.arange(count, dtype=np.int32), sizes),
            ring=np.empty(0, np.int32),
            latest=np.empty(0, np.int32),
            length=np.array([_length(part, recipe.over_bytes) for part in parts], np.int64),
            heap_start=np.zeros(count + 1, np.int64),
            queued=np.zeros(count, np.int64),
            top=np.zeros(count, np.int64),
            at_top=np.zeros(count, np.int64),
            steering=np.arange(len(steer), count, dtype=np.int64),
        )

    def _merge(self, rows: NDArray[np.int64]) -> tuple[int, int]:
        stop, room = parity.learn_in_turns(
            self._state, self._scratch, self._groups, rows, self._lowest, compiled.STRIDE
        )
        if stop == parity.HEAP_FULL:
            self._make_room_in_queues(self._groups.queued + room)
        return stop, room

    def _find_pairs(self) -> None:
        #: Where each group's pair numbers start.
        self._firsts = [self._state.first_pair]
        for start, stop in pairwise(self._bounds):
            self._find_between(start, stop, compiled.FIRST_SLOTS)
            self._firsts.append(int(self._state.now[PAIRS]))
        self._link_rings()

    def _link_rings(self) -> None:
        first, end, pairs = self._firsts[0], self._firsts[-1], self._state.pairs
        keys = pairs.left[first:end].astype(np.int64) << 32 | pairs.right[first:end]
        order = np.argsort(keys)
        opens = np.diff(keys[order], prepend=-1) != 0
        following = np.roll(order, -1)
        following[np.roll(opens, -1)] = order[opens]
        self._groups.ring[first + order] = first + following
        self._groups = self._groups._replace(latest=np.zeros(2 * first, np.int32))

    def _fill_queue(self) -> None:
        groups = self._groups
        groups.queued[:] = groups.top[:] = 0
        self._make_room_in_queues(np.diff(self._firsts))
        for group, (first, end) in enumerate(pairwise(self._firsts)):
            now, heap = self._state.now.copy(), self._state.heap
            now[PAIRS], now[QUEUED] = end, 0
            own = heap[queue.ENTRY * groups.heap_start[group] :]
            queue.push_all(self._state._replace(heap=own, now=now, first_pair=first))
            groups.queued[group] = now[QUEUED]

    def _make_room_in_queues(self, entries: NDArray[np.int64]) -> None:
        groups, old = self._groups, self._state.heap
        # Queues fill at about the pace of their text, so this seldom has to be done again.
        starts = np.cumsum([0, *(2 * entries + np.diff(self._bounds) // 8)])
        heap = np.empty(queue.ENTRY * starts[-1], np.int64)
        moves = queue.ENTRY * np.stack([groups.heap_start[:-1], starts[:-1], groups.queued], 1)
        for source, target, size in moves.tolist():
            heap[target : target + size] = old[source : source + size]
        groups.heap_start[:] = starts
        self._state = self._state._replace(heap=heap)

    def _grow_with_pairs(self, size: int) -> None:
        used = min(len(self._groups.ring), int(self._state.now[PAIRS]))
        self._groups = self._groups._replace(ring=compiled.grown(self._groups.ring, used, size))
