"""The story of a vocabulary: a tiny one is grown on the corpus, to show where tokens come from."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd
import regex

from audit.adapters.model import Model
from audit.analyses.base import Analysis, Results, Sampled, Study
from audit.analyses.tables import token_columns
from audit.bpe.train import trainer
from audit.bpe.train.recipe import Recipe
from audit.core.tally import mixed

_TEXT_BYTES, _LONGEST = 100_000, 24
# Characters can be read in any script, and o200k's split keeps marks with their letters.
_RECIPE = Recipe(300, min_frequency=2, base="chars", split="o200k", max_token_length=_LONGEST)
_WORD = regex.compile(r" ?[\p{L}\p{M}]{2,}")
_SPELLED = ("left", "left_hex", "right", "right_hex", "token", "token_hex")


class Word(NamedTuple):
    text: str
    frequency: int
    #: How many tokens the tiny vocabulary cuts it into.
    tokens: int


@dataclass(frozen=True, eq=False)
class StoryResults(Results):
    model: Model
    #: The training text's language, length in characters and in tokens, and words.
    language: str
    characters: int
    tokens: int
    words: Sequence[Word]


class Story(Analysis):
    """BPE's first 300 merges over characters, on up to 100 kB of one language."""

    samples = True

    def finish(self, study: Study) -> Results:
        sample = study.reference_sample or _largest_language(study.sample)
        if not (texts := _bounded(sample)):
            return Results({})
        model = Model(_RECIPE, trainer.train(texts, _RECIPE))
        counts = Counter(piece for text in texts for piece in model.bpe.pieces(text))
        pieces = [Word(text, n, len(model.bpe.encode_piece(text))) for text, n in counts.items()]
        return StoryResults(
            {"story": study.withheld(_merge_table(model), _SPELLED)},
            model,
            language=study.corpus.describe(sample[0].language).name,
            characters=sum(map(len, texts)),
            tokens=sum(piece.frequency * piece.tokens for piece in pieces),
            words=_words(pieces, model),
        )


def _largest_language(sample: Sequence[Sampled]) -> list[Sampled]:
    sizes: Counter[str] = Counter()
    for segment in sample:
        sizes[segment.language] += len(segment.text)
    largest = max(sizes, key=sizes.__getitem__, default=None)
    return [segment for segment in sample if segment.language == largest]


def _bounded(sample: Sequence[Sampled]) -> list[str]:
    """At most `_TEXT_BYTES` from all over the sample, in its order. The last one taken is cut."""
    taken, room = {}, _TEXT_BYTES
    for position in mixed([segment.number for segment in sample]).argsort(kind="stable").tolist():
        if room <= 0:
            break
        content = sample[position].text.encode()
        taken[position] = content[:room].decode(errors="ignore")
        room -= len(content)
    return [text for _, text in sorted(taken.items()) if text]


def _words(pieces: Sequence[Word], model: Model) -> list[Word]:
    """The pieces that are words and fit a line or, if there are none, the start of every piece."""
    if words := [p for p in pieces if len(p.text) <= _LONGEST and _WORD.fullmatch(p.text)]:
        return words
    starts: Counter[str] = Counter()
    for piece in pieces:
        starts[piece.text[:_LONGEST]] += piece.frequency
    return [Word(text, n, len(model.bpe.encode(text))) for text, n in starts.items()]


def _merge_table(model: Model) -> pd.DataFrame:
    columns = {
        "merge": range(1, len(model.merges) + 1),
        **token_columns("left", [merge.left for merge in model.merges]),
        **token_columns("right", [merge.right for merge in model.merges]),
        **token_columns("token", [merge.left + merge.right for merge in model.merges]),
        "count": [merge.count for merge in model.merges],
        "tied": [merge.tied for merge in model.merges],
        "vocab_size": range(len(model.learned.alphabet) + 1, model.vocab_size + 1),
    }
    return pd.DataFrame(columns)
