"""Experiments: causes of fertility, shown with our own trainer on held-out segments."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd
import regex
from pydantic import Field

from audit.adapters.model import Model
from audit.analyses.base import Analysis, Results, Row, Study, split_held_out
from audit.analyses.featured import featured, labels
from audit.bpe.split import patterns
from audit.bpe.train import trainer
from audit.bpe.train.recipe import BYTE_ALPHABET, Recipe
from audit.core.errors import AuditError
from audit.core.segments import Corpus
from audit.core.statistics import ratio
from audit.core.tokenizer import Tokenizer

_MIX_LANGUAGES = 12
# White space with something else on both sides of it.
_CROSSING = regex.compile(rb"\S\s+\S")
_COLUMNS = {
    "training": "language_name training vocab_size tokens premium language training_bytes segments",
    "split": "split vocab_size crossing_share tokens merges crossing_merges",
    "units": "unit vocab_size tokens_per_segment oov_rate tokens",
}


@dataclass(frozen=True, eq=False)
class ExperimentResults(Results):
    #: The language of the split and unit experiments, their texts, and the model of each split.
    language: str
    training: Sequence[str]
    held_out: Sequence[str]
    by_split: Mapping[str, Model]


class Experiments(Analysis):
    samples = True

    #: The most that a model may have. Merges seen only once are not learned, so it may be less.
    vocab_size: int = Field(4000, gt=len(BYTE_ALPHABET))
    split: str = Recipe.split

    def check(self, tokenizers: Mapping[str, Tokenizer], corpus: Corpus) -> None:
        if Recipe(merges=0, split=self.split).pattern == patterns.NAMED["none"]:
            raise AuditError("the experiments compare a split with none.\nChoose another split.")

    def finish(self, study: Study) -> Results:
        study = study.without_extras()
        sides = [{s.language for s in side} for side in split_held_out(study.sample)]
        languages = [
            name for name in featured(study, _MIX_LANGUAGES) if name in sides[0] & sides[1]
        ]
        if not languages:
            return Results(_tables({}))
        # The reference language has a sample of its own, which is larger in a large corpus.
        is_reference = languages[0] == study.corpus.reference
        training, held_out = (
            [s.text for s in side if s.language == languages[0]]
            for side in split_held_out(study.reference_sample if is_reference else study.sample)
        )
        if not held_out:
            return Results(_tables({}))
        models = {split: self._train(training, split) for split in (self.split, "none")}
        by_split = _at_equal_size(models)
        rows = {
            "split": [_split_row(model, held_out) for model in by_split.values()],
            "units": list(_unit_rows(models[self.split], training, held_out)),
        }
        if is_reference and len(languages) > 1:
            rows["training"] = list(self._mix_rows(study, languages))
        language = labels(study)[languages[0]]
        return ExperimentResults(_tables(rows), language, training, held_out, by_split)

    def _train(self, texts: Sequence[str], split: str) -> Model:
        recipe = Recipe(vocab_size=self.vocab_size, min_frequency=2, split=split)
        return Model(recipe, trainer.train(texts, recipe))

    def _mix_rows(self, study: Study, languages: Sequence[str]) -> Iterator[Row]:
        reference, names = languages[0], labels(study)
        training, held_out = split_held_out(study.sample)
        mixes = {
            f"{names[reference]} only": [s.text for s in training if s.language == reference],
            # The same content in every language, as that is what an aligned corpus can balance.
            f"{len(languages)} languages": [s.text for s in training if s.language in languages],
        }
        models = _at_equal_size({mix: self._train(own, self.split) for mix, own in mixes.items()})
        originals = {s.number: s.text for s in held_out if s.language == reference}
        for language in languages:
            pairs = [s for s in held_out if s.language == language and s.number in originals]
            for mix, model in models.items():
                tokens = len(model.encode_batch([s.text for s in pairs]).ids)
                baseline = len(model.encode_batch([originals[s.number] for s in pairs]).ids)
                yield {
                    "language": language,
                    "language_name": names[language],
                    "training": mix,
                    "training_bytes": sum(len(text.encode()) for text in mixes[mix]),
                    "vocab_size": model.vocab_size,
                    "segments": len(pairs),
                    "tokens": tokens,
                    "premium": ratio(tokens, baseline),
                }


def _tables(rows: Mapping[str, list[Row]]) -> dict[str, pd.DataFrame]:
    return {
        f"experiments_{name}": pd.DataFrame(rows.get(name, []), columns=columns.split())
        for name, columns in _COLUMNS.items()
    }


def _at_equal_size(models: Mapping[str, Model]) -> dict[str, Model]:
    """The models, cut back to the vocabulary size that all of them reached."""
    merges = min(len(model.merges) for model in models.values())
    return {name: model.after(merges) for name, model in models.items()}


def crossing_tokens(model: Model) -> list[bytes]:
    """The learned tokens that cross a word boundary."""
    return list(filter(_CROSSING.search, (merge.left + merge.right for merge in model.merges)))


def _split_row(model: Model, held_out: Sequence[str]) -> Row:
    crossing = len(crossing_tokens(model))
    return {
        "split": model.recipe.split,
        "vocab_size": model.vocab_size,
        "merges": len(model.merges),
        "crossing_merges": crossing,
        "crossing_share": ratio(crossing, len(model.merges)),
        "tokens": len(model.encode_batch(held_out).ids),
    }


def _unit_rows(model: Model, training: Sequence[str], held_out: Sequence[str]) -> Iterator[Row]:
    def row(unit: str, size: int, tokens: int, unknown: int) -> Row:
        rates = {"tokens_per_segment": tokens / len(held_out), "oov_rate": unknown / tokens}
        return {"unit": unit, "vocab_size": size, "tokens": tokens} | rates

    yield row("bpe", model.vocab_size, len(model.encode_batch(held_out).ids), unknown=0)
    for unit, cut in (("words", model.bpe.pieces), ("characters", list[str])):
        seen = Counter(item for text in training for item in cut(text))
        known = {item for item, _ in seen.most_common(model.vocab_size)}
        items = [item for text in held_out for item in cut(text)]
        yield row(unit, len(known), len(items), sum(item not in known for item in items))
