"""The numbers that occur in a corpus: each run of decimal digits, in any script."""

from typing import Any, NamedTuple

import numpy as np

from audit.analyses.digits.cuts import LONGEST, UNSCORED, Cuts, Found, Integers, within
from audit.core.segments import Batch, Segments
from audit.core.tally import Sums, Top
from audit.core.tokenizer import Encoded

#: ASCII numbers of up to this many digits are remembered one by one, to compare their cuts.
REMEMBERED = 6
_SHAPE_BITS = LONGEST + 1
_UNSCORED_KEPT, _SHOWN_CHARACTERS = 3, 40


class _Numbers(NamedTuple):
    """The numbers of some segments, and the positions of the segments that hold any."""

    holders: Integers
    text: str
    digits: Found
    starts: Integers
    lengths: Integers


def _numbers(segments: Segments) -> _Numbers:
    holders = np.flatnonzero(np.diff(Found.of(segments.texts).offsets))
    texts = [segments.texts[i] for i in holders]
    digits = Found.of(texts)
    starts = np.flatnonzero(digits.opens)
    lengths = np.diff(starts, append=len(digits.places))
    return _Numbers(holders, "".join(texts), digits, starts, lengths)


def _keyed(owners: Integers, shapes: Integers) -> Sums:
    return Sums.count((owners << _SHAPE_BITS) + shapes - UNSCORED)


def collect(batch: Batch) -> Any:
    """Counts by length (one more than `LONGEST` for all longer), and the shapes that were seen."""
    holders, text, digits, starts, lengths = batch.segments.derived(_numbers)
    if not len(holders):
        return {}
    sizes = batch.tokens.counts[holders]
    ids = batch.tokens.ids[np.repeat(batch.tokens.offsets[holders], sizes) + within(sizes)]
    tokens = Encoded(ids, np.r_[0, np.cumsum(sizes)])
    cuts = Cuts.of(batch.tokenizer, tokens, digits, starts, lengths)

    scored = cuts.shapes != UNSCORED
    in_ascii = np.logical_and.reduceat(digits.codes < 0x80, starts)
    powers = np.minimum(np.repeat(lengths, lengths) - within(lengths) - 1, REMEMBERED)
    # A 1 in front tells 007 from 7.
    values = np.add.reduceat(digits.values * 10**powers, starts) + 10 ** (powers[starts] + 1)
    remembered = scored & in_ascii & (lengths > 1) & (lengths <= REMEMBERED)
    segment = batch.segments.numbers[holders][np.searchsorted(digits.offsets, starts, "right") - 1]
    unscored = (
        (int(segment[i]), text[place : place + min(lengths[i], _SHOWN_CHARACTERS)])
        for i, place in zip(np.flatnonzero(~scored), digits.places[starts[~scored]], strict=True)
    )
    tally = {
        "remembered": _keyed(values[remembered], cuts.shapes[remembered]),
        "unscored": Top.of(_UNSCORED_KEPT, unscored),
    }
    by_script = {}
    for script, chosen in (("ASCII", in_ascii), ("other", ~in_ascii)):
        shaped = chosen & scored & (lengths <= LONGEST)
        if chosen.any():
            by_script[script] = {
                "counts": Sums.of(np.minimum(lengths[chosen], LONGEST + 1), cuts.counts[chosen]),
                "shapes": _keyed(lengths[shaped], cuts.shapes[shaped]),
            }
    return tally | {"digits": by_script}


def shapes_by_length(shapes: Sums) -> Integers:
    """How many shapes were seen at each length, from 0."""
    return np.bincount(shapes.keys >> _SHAPE_BITS, minlength=LONGEST + 1)


def disagreements(remembered: Sums) -> tuple[Integers, Integers]:
    """Numbers seen twice and how many had two shapes; pairs n, n + 1 and how many differed.

    A pair is compared by each number's most frequent shape.
    """
    numbers, shapes = np.divmod(remembered.keys, 1 << _SHAPE_BITS)
    distinct, heads, variants = np.unique(numbers, return_index=True, return_counts=True)
    repeated = Sums.of(numbers, remembered.values).values > 1
    usual = shapes[np.lexsort((-remembered.values, numbers))][heads]
    adjacent = np.diff(distinct) == 1
    return (
        np.array([repeated.sum(), (variants > 1).sum()]),
        np.array([adjacent.sum(), (adjacent & (np.diff(usual) != 0)).sum()]),
    )
