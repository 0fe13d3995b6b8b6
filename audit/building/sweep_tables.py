"""What each size costs on held-out text, how many of its tokens are rare, and where gains end."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from audit.adapters.model import Model
from audit.analyses import waste
from audit.analyses.base import Row, table_of
from audit.bpe.encode.encoder import OwnTokenizer
from audit.building.unseen import Cost, HeldOut
from audit.core.batches import in_batches
from audit.core.progress import Progress
from audit.core.tally import ratio
from audit.core.tokenizer import Tokenizer

#: A curve is flat where doubling the size saves less than this share of the tokens.
FLAT = 0.05
#: Gowda and May (2020) want this share of the tokens to occur so many times in the training text.
ENOUGH_SHARE, ENOUGH_USES = 0.95, 100
#: A size memorises the text if more of its learned tokens come from a pair that was seen once.
MOST_SEEN_ONCE = 0.05

_CURVES = (
    *("size", "language", "language_name", "tokens", "premium", "bytes_per_token"),
    *("relative_tokens", "saved_per_doubling", "floor_tokens", "floor_premium"),
)
_SIZES = ("size", "vocab_size", "learned", "too_rare", "too_rare_share", "seen_once", "unused")


class Candidate(NamedTuple):
    """The tokenizer of one size."""

    tokenizer: Tokenizer
    #: The ids that were learned, and how often the training had seen each when it made it.
    learned: range
    counts: Sequence[int]
    #: The model, if weights or parity made its `counts` differ from those of the text.
    weighted: Model | None = None


@dataclass(frozen=True, eq=False)
class Measured:
    #: A row for each size and language, and a row for each size.
    curves: pd.DataFrame
    sizes: pd.DataFrame
    #: The largest size that does not memorise the training text, or else the smallest.
    supported: int
    #: Where each language's curve flattens, or `None` if the sizes up to that one do not show it.
    flattens: Mapping[str, int | None]

    @property
    def chosen(self) -> int:
        return max(size or self.supported for size in self.flattens.values())


def measure(
    candidates: Mapping[int, Candidate],
    training: Iterable[str],
    held_out: HeldOut,
    split_of: OwnTokenizer | None,
    jobs: int,
    progress: Progress,
) -> Measured:
    """`candidates` are by ascending size. `split_of` is the tokenizer whose floor is wanted."""
    with progress.stage("Measuring on the held-out text", len(candidates)) as advance:
        floors, costs = held_out.floors(split_of) if split_of else {}, {}
        for size, candidate in candidates.items():
            costs[size] = held_out.costs(candidate.tokenizer, jobs)
            advance(1)
        emitted = _uses(candidates, held_out.texts(), jobs)
    with progress.stage("Counting each token's uses in the training text"):
        uses = _uses(candidates, training, jobs)
    totals = {name: {s: costs[s][name].tokens for s in costs} for name in held_out.languages}
    curves = table_of(_curves(costs, totals, floors, held_out), _CURVES, ["floor_tokens"])
    sizes = [_size(size, own, uses[size], emitted[size]) for size, own in candidates.items()]
    # Pairs that were seen once are merged in the order of the tie rule, which makes no curve.
    first, *others = (row for row in sizes if row["size"])
    sound = takewhile(lambda row: row["seen_once"] <= MOST_SEEN_ONCE * row["learned"], others)
    supported = [first, *sound][-1]["size"]
    flattens = {
        name: flattens_at({size: tokens for size, tokens in own.items() if size <= supported})
        for name, own in totals.items()
    }
    return Measured(curves, table_of(sizes, _SIZES, ()), supported, flattens)


def saved_per_doubling(tokens: Mapping[int, int]) -> dict[int, float]:
    """For each size, the share saved on the way to it from the one before, as if that were half."""
    return {
        large: 1 - ratio(tokens[large], tokens[small]) ** (1 / math.log2(large / small))
        for small, large in pairwise(filter(None, tokens))
    }


def flattens_at(tokens: Mapping[int, int]) -> int | None:
    """The least size after which every step is flat."""
    sizes = list(filter(None, tokens))
    steep = [size for size, saved in saved_per_doubling(tokens).items() if saved >= FLAT]
    last = max([sizes[0], *steep])
    return last if last < sizes[-1] else None


def _uses(
    candidates: Mapping[int, Candidate], texts: Iterable[str], jobs: int
) -> dict[int, NDArray[np.int64]]:
    """By size, how often each learned token occurs in the encoded texts."""
    uses = {size: np.zeros(len(own.learned), np.int64) for size, own in candidates.items()}
    for batch in in_batches(texts):
        for size, (tokenizer, learned, *_) in candidates.items():
            if learned:
                ids = tokenizer.encode_batch(batch, jobs=jobs).ids
                uses[size] += np.bincount(ids, minlength=learned.stop)[learned.start : learned.stop]
    return uses


def _curves(
    costs: Mapping[int, Mapping[str, Cost]],
    totals: Mapping[str, Mapping[int, int]],
    floors: Mapping[str, Cost],
    held_out: HeldOut,
) -> Iterator[Row]:
    lengths = {name: sum(len(text.encode()) for text in held_out.texts(name)) for name in totals}
    saved = {name: saved_per_doubling(own) for name, own in totals.items()}
    for size, by_language in costs.items():
        for name, cost in by_language.items():
            floor = floors.get(name)
            yield {
                "size": size,
                "language": name,
                "language_name": held_out.languages[name].name,
                "tokens": cost.tokens,
                "premium": cost.premium,
                "bytes_per_token": ratio(lengths[name], cost.tokens),
                "relative_tokens": ratio(cost.tokens, totals[name][min(costs)]),
                "saved_per_doubling": saved[name].get(size, math.nan),
                "floor_tokens": floor.tokens if floor else None,
                "floor_premium": ratio(floor.aligned, cost.reference) if floor else math.nan,
            }


def _size(size: int, own: Candidate, uses: NDArray[np.int64], emitted: NDArray[np.int64]) -> Row:
    too_rare = int((uses < ENOUGH_USES).sum())
    counts = waste.times_merged(own.weighted, uses.tolist()) if own.weighted else own.counts
    return {
        "size": size,
        "vocab_size": own.tokenizer.vocab_size,
        "learned": len(own.learned),
        "too_rare": too_rare,
        "too_rare_share": ratio(too_rare, len(own.learned)),
        "seen_once": sum(count == 1 for count in counts),
        "unused": int((emitted == 0).sum()),
    }
