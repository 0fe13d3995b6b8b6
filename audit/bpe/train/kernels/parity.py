"""The loop of parity-aware training: the costliest language picks a pair, and all merge it.

The words of `pairs` come in groups: each language's training text, then its steering text. A
group has pair numbers, counts and a queue of its own. Pairs of the same two tokens form a ring
through the groups, so a merge visits only those that hold its pair.
"""

from typing import NamedTuple

from audit.bpe.kernels.jit import Array, inline, kernel
from audit.bpe.kernels.pointers import raw, tail
from audit.bpe.train.kernels import learn, queue
from audit.bpe.train.kernels.learn import PAIRS_FULL, PAUSED, POSITIONS_FULL, QUEUE_EMPTY, Scratch
from audit.bpe.train.kernels.pairs import AT_TOP, LISTED, PAIRS, QUEUED, TOKENS, TOP, State

#: One more reason to return: a group's part of the heap is too small.
HEAP_FULL = POSITIONS_FULL + 1


class Groups(NamedTuple):
    #: For each 8 positions, their group.
    at: Array
    #: By pair, the next in its ring.
    ring: Array
    #: By a token and its side, the latest pair that it formed with a new token.
    latest: Array
    #: By group: how many tokens it has, the entry of the heap where its queue starts, and its
    #: own values of `State.now`.
    length: Array
    heap_start: Array
    queued: Array
    top: Array
    at_top: Array
    #: By language: the group that steers it, or -1 once it has no pair left to offer.
    steering: Array


@inline
def _enter(state: State, groups: Groups, group: int) -> State:
    """The state with this group's queue."""
    now = state.now
    now[QUEUED], now[TOP] = groups.queued[group], groups.top[group]
    now[AT_TOP] = groups.at_top[group]
    return State(*state[:-1], tail(state.heap, queue.ENTRY * groups.heap_start[group]))


@inline
def _leave(state: State, groups: Groups, group: int) -> None:
    groups.queued[group], groups.top[group] = state.now[QUEUED], state.now[TOP]
    groups.at_top[group] = state.now[AT_TOP]


@inline
def _costliest(groups: Groups, languages: int) -> int:
    chosen = most = -1
    for language in range(languages):
        steering = groups.steering[language]
        if steering >= 0 and groups.length[steering] > most:
            chosen, most = language, groups.length[steering]
    return chosen


@inline
def _link(state: State, groups: Groups, pair: int) -> None:
    """Put a pair that holds the new token into its ring."""
    pairs = state.pairs
    left, right = pairs.left[pair], pairs.right[pair]
    slot = 2 * left if right == state.now[TOKENS] else 2 * right + 1
    other = groups.latest[slot]
    if other and pairs.left[other] == left and pairs.right[other] == right:
        groups.ring[pair], groups.ring[other] = groups.ring[other], pair
    else:
        groups.ring[pair] = groups.latest[slot] = pair


@inline
def _needs(state: State, groups: Groups, first: int) -> tuple[int, int, bool]:
    """How many pairs and positions a merge may add, and whether each queue has room for them."""
    pairs, pair, created, listed, fits = state.pairs, first, 0, 0, True
    while True:
        group = groups.at[pairs.spelled_at[pair] >> 3]
        occurrences = pairs.last[pair] - pairs.first[pair]
        most = 2 * min(occurrences, state.now[TOKENS] + 1)
        created, listed = created + most, listed + 2 * occurrences
        fits &= (
            groups.heap_start[group] + groups.queued[group] + most <= groups.heap_start[group + 1]
        )
        pair = groups.ring[pair]
        if pair == first:
            return created, listed, fits


@kernel
def learn_in_turns(
    state: State, scratch: Scratch, groups: Groups, steps: Array, lowest: int, budget: int
) -> tuple[int, int]:
    """As `learn.learn`. A language whose best count is below `lowest` gets no more turns."""
    steps_size, pairs_size = len(steps), len(state.pairs.counts)
    cells_size, positions_size = len(state.cells), len(state.positions)
    languages = len(groups.steering)
    state, scratch, groups, steps = raw(state), raw(scratch), raw(groups), raw(steps)
    pairs, now, step = state.pairs, state.now, 0
    while step < steps_size and budget >= 0:
        language = _costliest(groups, languages)
        if language < 0:
            return QUEUE_EMPTY, 0
        own = _enter(state, groups, language)
        best = queue.best_pair(own)
        _leave(state, groups, language)
        if best < 0 or pairs.counts[best] < lowest:
            groups.steering[language] = -1
            continue
        most, listing, fits = _needs(state, groups, best)
        listing = min(listing, cells_size)
        if now[PAIRS] + most > pairs_size:
            return PAIRS_FULL, most
        if now[LISTED] + listing + learn.AHEAD > positions_size:
            return POSITIONS_FULL, listing
        if not fits:
            return HEAP_FULL, min(most, 2 * now[TOKENS] + 2)
        learn.take(own, best, steps, step)
        _leave(state, groups, language)

        pair = best
        while True:
            group = groups.at[pairs.spelled_at[pair] >> 3]
            own = _enter(state, groups, group)
            created, logged, saved = learn.replace(own, scratch, pair, now[TOKENS])
            learn.settle(own, scratch, created, logged)
            _leave(state, groups, group)
            groups.length[group] -= saved
            for index in range(created):
                if pairs.counts[scratch.created[index]] > 0:
                    _link(state, groups, scratch.created[index])
            budget -= 16 * created + 64
            pair = groups.ring[pair]
            if pair == best:
                break
        now[TOKENS] += 1
        step, budget = step + 4, budget - listing // 2
    return PAUSED, 0
