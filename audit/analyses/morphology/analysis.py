"""The morphology analysis: its gold data, and its tables."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, PrivateAttr

from audit.analyses.base import Analysis, Results, Row, Spec, Study, adjusted, table_of
from audit.analyses.morphology import scores
from audit.analyses.morphology.scores import COUNTS, Scores
from audit.core import statistics
from audit.core.progress import Progress
from audit.core.statistics import Floats, ratio
from audit.core.tokenizer import Tokenizer
from audit.corpora import Reading
from audit.corpora.gold import Word, read
from audit.corpora.languages import describe

_WHOLE = [name for name in COUNTS if name != "chance"]
_COLUMNS = (
    *("tokenizer", "language", "words", "precision", "recall", "f1", "f1_low", "f1_high"),
    *("chance_f1", "sigmorphon_f", "language_name", "gold_words", "above_chance", *_WHOLE[1:]),
    "reason",
)
_PAIRS = ["language", "tokenizer_a", "tokenizer_b", "difference", "difference_low"]
_PAIRS += ["difference_high", "better", "p_value"]
# A gain over chance below this is rounding noise.
_NO_GAIN = 1e-9

Probed = dict[str, Scores]


@dataclass(frozen=True, eq=False)
class Morphemes(Results):
    #: By language, the words of `Scores.shown`.
    examples: Mapping[str, list[Word]]
    citation: str


class Morphology(Analysis[None, Probed]):
    finishing_options = ("seed",)

    #: `sigmorphon2022`, a file, or a folder of files.
    gold: Spec = "sigmorphon2022"
    #: Of the shared task.
    split: Literal["test", "dev"] = "test"
    #: By default, the audit's.
    languages: tuple[str, ...] = ()
    seed: int = Field(0, ge=0, lt=2**32)
    # They travel to the workers with the options, as those may not see the files.
    _words: Mapping[str, list[Word]] = PrivateAttr({})
    _citation: str = PrivateAttr("")

    def prepared(self, reading: Reading, progress: Progress) -> Self:
        words, citation = read(self.gold, self.split, self.languages or reading.languages, progress)
        ready = self.model_copy(update={"languages": tuple(words)})
        ready._words, ready._citation = words, citation
        return ready

    def probe(self, tokenizer: Tokenizer) -> Probed:
        return {language: scores.of(tokenizer, words) for language, words in self._words.items()}

    def finish(self, study: Study[None, Probed]) -> Morphemes:
        rows, pairs = dict[tuple[str, str], Row](), list[Row]()
        for language, words in self._words.items():
            found = {name: probed[language] for name, probed in study.probes.items()}
            f1 = {name: _f1(own.blocks, self.seed) for name, own in found.items()}
            about = {"language": language, "language_name": describe(language).name}
            for name, own in found.items():
                named = about | {"tokenizer": name, "gold_words": len(words)}
                rows[name, language] = named | _row(own, *f1[name])
            sizes = next(iter(found.values())).blocks[:, 0]
            pairs += [{"language": language} | pair for pair in _pairs(f1, sizes)]
        ordered = [rows[name, language] for name in study.probes for language in self._words]
        tables = {
            "morphology": table_of(ordered, _COLUMNS, _WHOLE).astype({"above_chance": "boolean"}),
            "morphology_pairs": adjusted(pd.DataFrame(pairs, columns=_PAIRS)),
        }
        shown = {language: scores.examples(words) for language, words in self._words.items()}
        return Morphemes(tables, shown, self._citation)


def _f1(blocks: Floats, seed: int) -> tuple[Floats, Floats]:
    """The F1, and that of random cuts: first in the sample, and then in each resample."""
    if not len(blocks):
        return np.array([np.nan]), np.array([np.nan])
    sums = dict(zip(COUNTS, statistics.resampled_sums(blocks, seed).T, strict=True))
    with np.errstate(divide="ignore", invalid="ignore"):
        half = (sums["predicted"] + sums["gold"]) / 2
        return sums["matched"] / half, sums["chance"] / half


def _row(own: Scores, f1: Floats, chance: Floats) -> Row:
    sums, sizes = dict(zip(COUNTS, own.blocks.sum(axis=0), strict=True)), own.blocks[:, 0]
    value, low, high, _ = statistics.estimate(f1, sizes)
    gain = statistics.estimate(f1 - chance, sizes).low
    reasons = {
        "no boundary scores: no word is spelled by its morphemes": not sums["words"],
        "no recall: no scored word has a boundary": sums["words"] and not sums["gold"],
        "no precision: it cuts no word": sums["words"] and not sums["predicted"],
        f"no interval: it needs {statistics.FEWEST_BLOCKS} scored words": np.isnan(high),
    }
    matched, guessed, wanted = own.task
    return {name: round(sums[name]) for name in _WHOLE} | {
        "precision": ratio(sums["matched"], sums["predicted"]),
        "recall": ratio(sums["matched"], sums["gold"]),
        "f1": value,
        "f1_low": np.maximum(low, 0),
        "f1_high": np.minimum(high, 1),
        "chance_f1": chance[0],
        "above_chance": None if np.isnan(gain) else gain > _NO_GAIN,
        "sigmorphon_f": ratio(200 * matched, guessed + wanted),
        "reason": "; ".join(reason for reason, holds in reasons.items() if holds),
    }


def _pairs(f1: Mapping[str, tuple[Floats, Floats]], sizes: Floats) -> Iterator[Row]:
    for a, b in combinations(f1, 2):
        value, low, high, p_value = statistics.estimate(f1[a][0] - f1[b][0], sizes)
        better = a if low > 0 else b if high < 0 else None
        yield dict(zip(_PAIRS[1:], (a, b, value, low, high, better, p_value), strict=True))
