"""The trainer's loop: take the best pair and merge it wherever it occurs. See `pairs`."""

from typing import NamedTuple

from audit.bpe.kernels.jit import Array, inline, kernel
from audit.bpe.kernels.machine import prefetch
from audit.bpe.kernels.pointers import raw
from audit.bpe.train.kernels import queue
from audit.bpe.train.kernels.pairs import (
    AT_TOP,
    LISTED,
    PAIRS,
    SPARE,
    TOKENS,
    TOP,
    UNTRACKED,
    State,
    is_worth_tracking,
    start_pair,
)

# Why `learn` returned.
PAUSED, QUEUE_EMPTY, PAIRS_FULL, POSITIONS_FULL = range(4)
#: How many positions ahead cells are prefetched. `positions` is this much too long.
AHEAD = 24


class Scratch(NamedTuple):
    """Working arrays for one merge."""

    #: The pairs that it creates.
    created: Array
    #: Each of their occurrences, as `pair << 32 | position`.
    log: Array


@inline
def _new_pair(state: State, left: int, right: int, position: int) -> int:
    now = state.now
    if now[SPARE]:
        now[SPARE] -= 1
        pair: int = state.spare[now[SPARE]]
    else:
        pair = now[PAIRS]
        now[PAIRS] += 1
    start_pair(state.pairs, pair, left, right, position)
    return pair


@inline
def _fetch_neighbours(state: State, at: int, left_size: int, size: int) -> None:
    """Start fetching the pairs around a position, whose cells have arrived."""
    cells, pairs = state.cells, state.pairs
    before = cells[at - 1 if cells[at - 1] >= 0 else ~cells[at - 1]]
    prefetch(pairs.counts, before)
    prefetch(pairs.left, before)
    prefetch(pairs.counts, cells[at + left_size])
    prefetch(pairs.left, cells[at + size])


@inline
def replace(state: State, scratch: Scratch, pair: int, token: int) -> tuple[int, int, int]:
    """Put `token` wherever `pair` is.

    Returns how much of `created` and of `log` is filled, and how many tokens the corpus loses.
    Every new pair holds the new token, so its other token finds it without a hash table.
    """
    cells, pairs, tokens, counts = state.cells, state.pairs, state.tokens, state.pairs.counts
    left_size, size = tokens.size[pairs.left[pair]], tokens.size[token]
    top, created, logged, saved = state.now[TOP], 0, 0, 0
    at_top = state.now[AT_TOP] - (counts[pair] == top)
    counts[pair] = UNTRACKED
    tokens.after_new[state.first_pair - 1] = token
    for index in range(pairs.first[pair], pairs.last[pair]):
        later = state.positions[index + AHEAD]
        prefetch(cells, later - 1)
        prefetch(cells, later + size)
        prefetch(state.weights, later >> 3)
        if index + AHEAD // 2 < pairs.last[pair]:
            _fetch_neighbours(state, state.positions[index + AHEAD // 2], left_size, size)
        at = state.positions[index]
        if cells[at] != pair:
            continue
        weight = state.weights[at >> 3]
        saved += weight
        before = at - 1 if cells[at - 1] >= 0 else ~cells[at - 1]
        lost_before, lost_after = cells[before], cells[at + left_size]
        at_top -= counts[lost_before] == top
        counts[lost_before] -= weight
        at_top -= counts[lost_after] == top
        counts[lost_after] -= weight

        previous, following = pairs.left[lost_before], pairs.left[cells[at + size]]
        if tokens.before_new[previous] < 0:
            scratch.created[created] = _new_pair(state, previous, token, before)
            tokens.before_new[previous] = scratch.created[created]
            created += 1
        if tokens.after_new[following] < 0:
            scratch.created[created] = _new_pair(state, token, following, at)
            tokens.after_new[following] = scratch.created[created]
            created += 1
        cells[at + left_size] = cells[at + size - 1] = ~at
        logged = _gain(state, scratch, logged, tokens.before_new[previous], before, weight)
        logged = _gain(state, scratch, logged, tokens.after_new[following], at, weight)
    state.now[AT_TOP] = at_top
    return created, logged, saved


@inline
def _gain(state: State, scratch: Scratch, logged: int, pair: int, at: int, weight: int) -> int:
    state.cells[at] = pair
    state.pairs.counts[pair] += weight
    state.pairs.last[pair] += 1
    scratch.log[logged] = pair << 32 | at
    return logged + (pair >= state.first_pair)


@inline
def settle(state: State, scratch: Scratch, created: int, logged: int) -> None:
    """Give each new pair its list of positions and queue it, or else stop tracking it."""
    pairs, now = state.pairs, state.now
    for index in range(created):
        pair = scratch.created[index]
        if pairs.right[pair] == now[TOKENS]:
            state.tokens.before_new[pairs.left[pair]] = -1
        else:
            state.tokens.after_new[pairs.right[pair]] = -1
        if is_worth_tracking(state, pair):
            size = pairs.last[pair]
            pairs.first[pair] = pairs.last[pair] = now[LISTED]
            now[LISTED] += size
            now[AT_TOP] += pairs.counts[pair] == now[TOP]
        else:
            pairs.counts[pair] = UNTRACKED
            state.spare[now[SPARE]] = pair
            now[SPARE] += 1
    for index in range(logged):
        pair, at = scratch.log[index] >> 32, scratch.log[index] & 0xFFFFFFFF
        if pairs.counts[pair] > 0:
            state.positions[pairs.last[pair]] = at
            pairs.last[pair] += 1
        elif state.cells[at] == pair:
            state.cells[at] = pairs.left[pair]
    for index in range(created):
        if pairs.counts[scratch.created[index]] > 0:
            queue.push(state, scratch.created[index])


@inline
def take(state: State, pair: int, steps: Array, step: int) -> None:
    """Take the best pair off the queue as the next token, and write its step."""
    pairs, tokens, now = state.pairs, state.tokens, state.now
    if pairs.counts[pair] != now[TOP]:
        now[TOP], now[AT_TOP] = pairs.counts[pair], queue.count_at_top(state)
    queue.pop(state)
    left, right = pairs.left[pair], pairs.right[pair]
    steps[step], steps[step + 1] = left, right
    steps[step + 2], steps[step + 3] = now[TOP], now[AT_TOP] - 1
    tokens.size[now[TOKENS]] = tokens.size[left] + tokens.size[right]
    tokens.length[now[TOKENS]] = tokens.length[left] + tokens.length[right]


@kernel
def learn(state: State, scratch: Scratch, steps: Array, budget: int) -> tuple[int, int]:
    """Merge until `steps` is full or about `budget` positions are visited.

    A step is four words, as in `recipe.Step`. Returns the reason to stop, and the room that the
    next merge needs if that is the reason.
    """
    steps_size, pairs_size = len(steps), len(state.pairs.counts)
    cells_size, positions_size = len(state.cells), len(state.positions)
    state, scratch, steps = raw(state), raw(scratch), raw(steps)
    pairs, now = state.pairs, state.now
    for step in range(0, steps_size, 4):
        pair = queue.best_pair(state)
        if pair < 0:
            return QUEUE_EMPTY, 0
        token, occurrences = now[TOKENS], pairs.last[pair] - pairs.first[pair]
        if now[PAIRS] + 2 * min(occurrences, token + 1) > pairs_size:
            return PAIRS_FULL, 2 * min(occurrences, token + 1)
        # The second bound keeps every place in `positions` within an int32.
        listing = min(2 * occurrences, cells_size)
        if now[LISTED] + listing + AHEAD > positions_size:
            return POSITIONS_FULL, listing
        take(state, pair, steps, step)
        created, logged, _ = replace(state, scratch, pair, token)
        settle(state, scratch, created, logged)
        now[TOKENS] += 1
        budget -= occurrences + 16 * created + 64
        if budget < 0:
            break
    return PAUSED, 0
