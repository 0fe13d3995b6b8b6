"""What each size of a sweep costs, how many of its tokens are rare, and where the gains end."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import pandas as pd

from audit.adapters.model import Model
from audit.building import waste
from audit.building.held_out import NEAR_FLOOR, Cost, HeldOut
from audit.core.tally import ratio
from audit.core.tokenizer import Tokenizer
from audit.report.sections.sweep import Rules

#: The number of uses is that of Gowda and May (2020).
RULES = Rules(flat=0.05, enough_uses=100, most_seen_once=waste.MOST_SEEN_ONCE, near=NEAR_FLOOR)


class Candidate(NamedTuple):
    """The tokenizer of one size."""

    tokenizer: Tokenizer
    #: The ids that were learned, and how often the training had seen each when it made it.
    learned: slice
    counts: Sequence[int]
    #: The model, if weights or parity made its `counts` differ from those of the text.
    weighted: Model | None = None


def curves(
    costs: Mapping[int, Mapping[str, Cost]], floors: Mapping[str, Cost], held_out: HeldOut
) -> pd.DataFrame:
    """A row for each size and language. `costs` are by ascending size."""
    rows: list[dict[str, Any]] = []
    for name, language in held_out.languages.items():
        length = sum(len(text.encode()) for text in held_out.texts(name))
        tokens = {size: costs[size][name].tokens for size in costs}
        saved, floor = saved_per_doubling(tokens), floors.get(name)
        for size in costs:
            cost = costs[size][name]
            rows.append(
                {
                    "size": size,
                    "language": name,
                    "language_name": language.name,
                    "tokens": cost.tokens,
                    "premium": cost.premium,
                    "bytes_per_token": ratio(length, cost.tokens),
                    "relative_tokens": ratio(cost.tokens, tokens[min(costs)]),
                    "saved_per_doubling": saved.get(size, math.nan),
                    "floor_tokens": floor.tokens if floor else None,
                    "floor_premium": ratio(floor.aligned, cost.reference) if floor else math.nan,
                }
            )
    rows.sort(key=lambda row: row["size"])
    return pd.DataFrame(rows).astype({"floor_tokens": "Int64"})


def rare_tokens(
    candidates: Mapping[int, Candidate], training: Iterable[str], held_out: HeldOut, jobs: int
) -> pd.DataFrame:
    """A row for each size."""
    tokenizers = [candidate.tokenizer for candidate in candidates.values()]
    in_training = waste.uses(tokenizers, training, jobs)
    in_held_out = waste.uses(tokenizers, held_out.texts(), jobs)
    rows = []
    for at, (size, own) in enumerate(candidates.items()):
        uses = in_training[at][own.learned].tolist()
        too_rare = sum(count < RULES.enough_uses for count in uses)
        counts = own.weighted.times_merged(uses) if own.weighted else own.counts
        rows.append(
            {
                "size": size,
                "vocab_size": own.tokenizer.vocab_size,
                "learned": len(uses),
                "too_rare": too_rare,
                "too_rare_share": ratio(too_rare, len(uses)),
                "seen_once": sum(count == 1 for count in counts),
                "unused": int((in_held_out[at][own.learned] == 0).sum()),
            }
        )
    return pd.DataFrame(rows)


def largest_sound_size(rare: pd.DataFrame) -> int:
    """The last size before the first that memorises the training text, or else the smallest.

    Pairs that were seen once are merged in the order of the tie rule, which makes no curve.
    """
    last, *larger = rare[rare["size"] > 0].to_dict("records")
    for row in larger:
        if row["seen_once"] > RULES.most_seen_once * row["learned"]:
            break
        last = row
    return int(last["size"])


def saved_per_doubling(tokens: Mapping[int, int]) -> dict[int, float]:
    """For each size, the share saved on the way to it from the one before, as if that were half."""
    return {
        large: 1 - ratio(tokens[large], tokens[small]) ** (1 / math.log2(large / small))
        for small, large in pairwise(filter(None, tokens))
    }


def flattens_at(tokens: Mapping[int, int]) -> int | None:
    """The least size after which every step is flat, if these sizes show one."""
    sizes = list(filter(None, tokens))
    steep = [size for size, saved in saved_per_doubling(tokens).items() if saved >= RULES.flat]
    last = max([sizes[0], *steep])
    return last if last < sizes[-1] else None
