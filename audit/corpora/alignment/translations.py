"""Whether texts that stand side by side are translations of each other.

A translation is about as long as its original, times a factor of its language (Gale and Church,
1993), and it keeps the original's numbers, names and question marks. Unrelated texts do neither.
"""

import re
import unicodedata
from collections.abc import Iterable
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from audit.core.batches import in_batches
from audit.core.limits import MIB

Pair = tuple[str, str]
Floats = NDArray[np.float64]

SAMPLE_PAIRS = 1000
# The variance of the logarithm of a pair's ratio of lengths: a constant, a part that falls with
# the length, and what unrelated texts add to those.
_VARIANCE, _VARIANCE_TIMES_LENGTH, _UNRELATED_VARIANCE = 0.008, 1.2, 0.25
# The share of true translations that are free, or misplaced.
_LOOSE = 0.03
# That logarithm for whole texts, between languages that are written in letters below this one.
_ALPHABETIC_RATIOS, _END_OF_ALPHABETS = (-0.35, 0.4), "\u0590"
# Weights of evidence, as logarithms of odds.
_SHARED_NUMBER, _LOST_NUMBER, _LOST_QUESTION, _SHARED_NAME, _LOST_NAME = 2.5, -1.5, -2.0, 2.0, -0.6
# How much of it takes the premium away: from lines, and from texts that the user has paired.
_AGAINST_LINES, _AGAINST_PAIRS = -1.5, -6.0
# How much of it earns lines a premium: this much for each sentence, up to a most. The first
# sentence only sets the ratio of lengths.
_FOR_EACH_SENTENCE, _FOR_LINES = 0.6, 3.0
# The length of a word or a label says little about that of its translation.
_SENTENCE_CHARACTERS = 25
_CORRELATED = 0.55
_NAME = re.compile(r"(?<=[a-z,] )[A-Z][a-z]{3}")
_QUESTION = re.compile(r"[?？؟፧;\u037e՞]")


def _numbers(text: str) -> set[str]:
    """Its runs of several digits, in any script. A single digit is often spelled out."""
    runs = re.findall(r"\d{2,}", text)
    return {"".join(str(unicodedata.digit(digit)) for digit in run) for run in runs}


def _evidence_of_marks(original: str, other: str) -> float:
    ours, theirs = _numbers(original), _numbers(other)
    evidence = 0.0
    if ours & theirs:
        evidence += _SHARED_NUMBER
    elif ours or theirs:
        evidence += _LOST_NUMBER
    if "?" in (original[-1], other[-1]) and not all(map(_QUESTION.search, (original, other))):
        evidence += _LOST_QUESTION
    if (names := _NAME.findall(original)) and re.search("[a-z]{4}", other):
        evidence += _SHARED_NAME if any(name in other for name in names) else _LOST_NAME
    return evidence


def _is_alphabetic(text: str) -> bool:
    return 2 * sum(letter < _END_OF_ALPHABETS for letter in text if letter != " ") > len(text)


def _lengths(pairs: list[Pair]) -> tuple[Floats, Floats, Floats]:
    """The logarithms of each side's lengths, and how much their difference varies by chance."""
    lengths = np.array([[len(text) for text in pair] for pair in pairs], np.float64)
    ours, theirs = np.log(lengths).T
    return ours, theirs, _VARIANCE + _VARIANCE_TIMES_LENGTH / lengths.min(axis=1)


def _evidence_of_lengths(pairs: list[Pair]) -> float:
    ours, theirs, variances = _lengths(pairs)
    ratios = theirs - ours
    usual = float(np.median(ratios))
    if all(_is_alphabetic("".join(pair[side][:200] for pair in pairs[:20])) for side in (0, 1)):
        usual = float(np.clip(usual, *_ALPHABETIC_RATIOS))
    wider = variances + _UNRELATED_VARIANCE
    exponents = (ratios - usual) ** 2 * (1 / wider - 1 / variances) / 2
    odds = np.sqrt(wider / variances) * np.exp(exponents)
    return float(np.log((1 - _LOOSE) * odds + _LOOSE).sum())


def _correlation(pairs: list[Pair]) -> tuple[float, float]:
    """Bounds on how the lengths go together, as shares of what translations would show."""
    ours, theirs, variances = _lengths(pairs)
    if len(ours) < 6 or not np.ptp(ours) or not np.ptp(theirs):
        return 0, 1
    expected = np.sqrt(ours.var() / (ours.var() + variances.mean()))
    found = np.arctanh(np.clip(np.corrcoef(ours, theirs)[0, 1], -0.99, 0.99))
    # Fisher's transformation gives a correlation this standard error.
    error = 1 / np.sqrt(len(ours) - 3)
    return np.tanh(found - 3 * error) / expected, np.tanh(found + 2 * error) / expected


def _line_by_line(pair: Pair) -> list[Pair]:
    ours, theirs = (list(filter(None, map(str.strip, text.split("\n")))) for text in pair)
    return list(zip(ours, theirs, strict=True)) if len(ours) == len(theirs) else [pair]


def look_like_translations(side_by_side: Iterable[Pair], are_paired: bool = False) -> bool | None:
    """What the first pairs show, or `None` if they cannot tell. Rows or ids may pair them."""
    stripped = ((a.strip(), b.strip()) for a, b in islice(side_by_side, SAMPLE_PAIRS))
    first = next(in_batches(filter(all, stripped), lambda pair: len(pair[0]), MIB), [])
    pairs = list(dict.fromkeys(first))
    if len(pairs) == 1:  # a whole file in each language
        pairs = _line_by_line(pairs[0])[:SAMPLE_PAIRS]
    if not pairs:
        return True
    least, most = _correlation(pairs)
    if least > _CORRELATED:
        return True
    sentences = [pair for pair in pairs if max(map(len, pair)) >= _SENTENCE_CHARACTERS]
    marks = sum(_evidence_of_marks(*pair) for pair in sentences)
    against = _AGAINST_PAIRS if are_paired else _AGAINST_LINES
    evidence = marks + _evidence_of_lengths(sentences) if sentences else 0
    if evidence < against:
        return False
    shares_numbers = 2 * sum(bool(_numbers(a) & _numbers(b)) for a, b in pairs) > len(pairs)
    if marks > _SHARED_NUMBER or shares_numbers:
        return True
    if most <= _CORRELATED:
        return False
    needed = min(_FOR_EACH_SENTENCE * (len(sentences) - 1), _FOR_LINES)
    return True if are_paired or evidence >= needed else None
