"""The numbers that occur in a corpus: each run of decimal digits, in any script."""

import numpy as np

from audit.analyses.digits.cuts import (
    SHAPE_BITS,
    UNSCORED,
    ByLength,
    Cuts,
    TextDigits,
    keyed,
    within,
)
from audit.core.segments import Batch, Segments, digest
from audit.core.spans import Integers, select
from audit.core.tally import Sums, Tally, Top

#: ASCII numbers of up to this many digits are remembered one by one, to compare their cuts.
REMEMBERED = 6
_UNSCORED_KEPT, _SHOWN_CHARACTERS = 3, 40


class CorpusNumbers(Tally):
    #: By kind of digits, `ASCII` or `other`, if the corpus has that kind.
    digits: dict[str, ByLength]
    #: The `REMEMBERED` numbers, `keyed` by value and shape.
    remembered: Sums = Sums.count([])
    #: The first unscored numbers, each as (segment number, text, the segment's digest).
    unscored: Top = Top(_UNSCORED_KEPT)


def _holding_digits(segments: Segments) -> tuple[Integers, str, TextDigits]:
    """The rows of the segments that hold a digit, their joined text, and its digits."""
    holders = np.flatnonzero(np.diff(TextDigits.of(segments.texts).offsets))
    texts = [segments.texts[i] for i in holders]
    return holders, "".join(texts), TextDigits.of(texts)


def collect(batch: Batch) -> CorpusNumbers:
    holders, text, digits = batch.segments.derived(_holding_digits)
    if not len(holders):
        return CorpusNumbers({})
    starts = np.flatnonzero(digits.opens)
    lengths = np.diff(starts, append=len(digits.places))
    cuts = Cuts.of(batch.tokenizer, select(batch.tokens, holders), digits, starts, lengths)

    scored = cuts.shapes != UNSCORED
    in_ascii = np.logical_and.reduceat(digits.codes < 0x80, starts)
    powers = np.minimum(np.repeat(lengths, lengths) - within(lengths) - 1, REMEMBERED)
    # A 1 in front tells 007 from 7.
    values = np.add.reduceat(digits.values * 10**powers, starts) + 10 ** (powers[starts] + 1)
    remembered = scored & in_ascii & (lengths > 1) & (lengths <= REMEMBERED)
    rows = holders[np.searchsorted(digits.offsets, starts, "right") - 1]
    digests = {row: digest(batch.segments.texts[row]) for row in np.unique(rows[~scored])}
    unscored = []
    for i, place in zip(np.flatnonzero(~scored), digits.places[starts[~scored]], strict=True):
        number = text[place : place + min(lengths[i], _SHOWN_CHARACTERS)]
        unscored.append((int(batch.segments.numbers[rows[i]]), number, digests[rows[i]]))
    kinds = {"ASCII": in_ascii, "other": ~in_ascii}
    return CorpusNumbers(
        {kind: cuts[chosen].by_length() for kind, chosen in kinds.items() if chosen.any()},
        keyed(values[remembered], cuts.shapes[remembered]),
        Top.of(_UNSCORED_KEPT, unscored),
    )


def disagreements(remembered: Sums) -> tuple[Integers, Integers]:
    """Numbers seen twice and how many had two shapes; pairs n, n + 1 and how many differed.

    A pair is compared by each number's most frequent shape.
    """
    numbers, shapes = np.divmod(remembered.keys, 1 << SHAPE_BITS)
    distinct, heads, variants = np.unique(numbers, return_index=True, return_counts=True)
    repeated = Sums.of(numbers, remembered.values).values > 1
    usual = shapes[np.lexsort((-remembered.values, numbers))][heads]
    adjacent = np.diff(distinct) == 1
    return (
        np.array([repeated.sum(), (variants > 1).sum()]),
        np.array([adjacent.sum(), (adjacent & (np.diff(usual) != 0)).sum()]),
    )
