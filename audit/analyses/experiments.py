"""Experiments: causes of fertility, shown with our own trainer on held-out segments."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
import regex
from pydantic import Field

from audit.analyses.base import Analysis, Sampled, Study, split_held_out
from audit.analyses.featured import featured, labels
from audit.bpe import patterns, split, trainer
from audit.bpe.model import Model
from audit.bpe.recipe import BYTE_ALPHABET, Recipe
from audit.core.display import plural
from audit.core.statistics import ratio
from audit.report.section import Chart, Column, Example, Section, Shown, Table

_MIX_LANGUAGES = 12
_EXAMPLE_TOKENS = 16
_EXAMPLE_CHARACTERS = 120
# Something other than white space on both sides of some.
_CROSSING = regex.compile(rb"\S\s+\S")

_TRAINING = {
    "language_name": Column("Language"),
    "training": Column("Trained on"),
    "vocab_size": Column("Vocabulary", ",d"),
    "tokens": Column("Held-out tokens", ",d"),
    "premium": Column("Premium", ".2f"),
}
_SPLIT = {
    "split": Column("Split"),
    "vocab_size": Column("Vocabulary", ",d"),
    "crossing_share": Column("Merges across words", ".1%"),
    "tokens": Column("Held-out tokens", ",d"),
}
_UNITS = {
    "unit": Column("Unit"),
    "vocab_size": Column("Vocabulary", ",d"),
    "tokens_per_segment": Column("Tokens per segment", ".1f"),
    "oov_rate": Column("Out of vocabulary", ".1%"),
}


@dataclass
class _Outcome:
    """What one experiment adds to the section."""

    rows: list[dict[str, Any]] = field(default_factory=list)
    findings: list[str] = field(default_factory=list)
    charts: list[Chart] = field(default_factory=list)
    examples: list[Example] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def _texts(segments: Sequence[Sampled], language: str) -> list[str]:
    return [segment.text for segment in segments if segment.language == language]


def _equal(*models: Model) -> list[Model]:
    """The models, cut back to the vocabulary size that all of them reached."""
    merges = min(len(model.merges) for model in models)
    return [model.after(merges) for model in models]


def _shown(label: str, model: Model, text: str) -> Shown:
    return Shown(label, [model.token_bytes(id) for id in model.encode(text[:_EXAMPLE_CHARACTERS])])


class Experiments(Analysis):
    samples = True

    #: The most that a model may have. Merges seen only once are not learned, so it may be less.
    vocab_size: int = Field(4000, gt=len(BYTE_ALPHABET))

    def finish(self, study: Study) -> Section:
        study = study.without_extras()
        training, held_out = split_held_out(study.sample)
        usable = {s.language for s in training} & {s.language for s in held_out}
        languages = [name for name in featured(study, _MIX_LANGUAGES) if name in usable]
        mix = splits = units = _Outcome()
        if languages:
            # The reference language has a sample of its own, which is larger in a large corpus.
            is_reference = languages[0] == study.corpus.reference
            own, tests = split_held_out(study.reference_sample if is_reference else study.sample)
            texts, tested = _texts(own, languages[0]), _texts(tests, languages[0])
            mix = self._training_mix(study, languages, training, held_out)
            splits = self._splits(texts, tested)
            units = self._units(texts, tested)
            notes = [
                f"The split and unit experiments train on {plural(len(texts), 'segment')} of "
                f"{labels(study)[languages[0]]} and test on {len(tested):,} others. The models are "
                "small: they show the direction of each effect, not its size in production."
            ]
        else:
            notes = ["The experiments need at least two segments of one language."]
        outcomes = (mix, splits, units)
        return Section(
            "Why: three experiments",
            "Our own trainer changes one thing at a time, at equal vocabulary size, and is tested "
            "on segments that it never saw.",
            findings=[line for outcome in outcomes for line in outcome.findings],
            headlines=0,
            charts=mix.charts,
            tables=[
                _table(
                    "training",
                    mix,
                    "One language against a balanced mix",
                    _TRAINING,
                    ["language", "training_bytes", "segments"],
                ),
                _table(
                    "split",
                    splits,
                    "With and without a pre-tokenizer",
                    _SPLIT,
                    ["merges", "crossing_merges"],
                ),
                _table("units", units, "BPE against words and characters", _UNITS, ["tokens"]),
            ],
            examples=[example for outcome in outcomes for example in outcome.examples],
            notes=[*mix.notes, *notes],
            methods="For the experiments, byte-level BPE models of equal vocabulary size (at most "
            f"{self.vocab_size:,}, minimum frequency 2) were trained on four fifths of a sample of "
            "segments and tested on the rest.",
        )

    def _train(self, texts: Sequence[str], split: str = "gpt2") -> Model:
        return trainer.train(
            texts, Recipe(vocab_size=self.vocab_size, min_frequency=2, split=split)
        )

    def _training_mix(
        self, study: Study, languages: list[str], training: list[Sampled], held_out: list[Sampled]
    ) -> _Outcome:
        reference, names = study.corpus.reference, labels(study)
        if reference != languages[0] or len(languages) < 2:
            return _Outcome(
                notes=["The training mix needs an aligned corpus of two languages or more."]
            )
        alone = _texts(training, reference)
        # The same content in every language, as that is what an aligned corpus can balance.
        balanced = [s.text for s in training if s.language in languages]
        arms = {f"{names[reference]} only": alone, f"{len(languages)} languages": balanced}
        models = dict(zip(arms, _equal(*map(self._train, arms.values())), strict=True))
        originals = {s.number: s.text for s in held_out if s.language == reference}
        rows = []
        for language in languages:
            pairs = [s for s in held_out if s.language == language and s.number in originals]
            for arm, model in models.items():
                tokens = len(model.encode_batch([s.text for s in pairs]).ids)
                baseline = len(model.encode_batch([originals[s.number] for s in pairs]).ids)
                rows.append(
                    {
                        "language": language,
                        "language_name": names[language],
                        "training": arm,
                        "training_bytes": sum(len(text.encode()) for text in arms[arm]),
                        "vocab_size": model.vocab_size,
                        "segments": len(pairs),
                        "tokens": tokens,
                        "premium": ratio(tokens, baseline),
                    }
                )
        frame = pd.DataFrame(rows)
        others = frame[frame.language != reference].dropna(subset="premium")
        medians = others.groupby("training", sort=False).premium.median()
        if medians.empty:
            return _Outcome(rows)
        before, after = frame[frame.language == reference].tokens
        data = others[["language_name", "training", "premium"]]
        data = data.set_axis(["Language", "Trained on", "Premium"], axis=1)
        title = "Premiums follow the training data"
        return _Outcome(
            rows,
            [
                f"Trained on {names[reference]} alone, a model gives the other languages a median "
                f"premium of {medians.iloc[0]:.2f}. Trained on all {len(languages)} it gives "
                f"{medians.iloc[1]:.2f}, while the tokens for {names[reference]} change by "
                f"{after / before - 1:+.0%}."
            ],
            [
                Chart(
                    "training_mix", title, "dots", data, "Premium", "Language", "Trained on", rule=1
                )
            ],
        )

    def _splits(self, texts: list[str], tested: list[str]) -> _Outcome:
        names = ("gpt2", "none")
        models = dict(
            zip(names, _equal(*(self._train(texts, name) for name in names)), strict=True)
        )
        rows, crossing = [], {}
        for name, model in models.items():
            learned = [merge.left + merge.right for merge in model.merges]
            crossing[name] = [token for token in learned if _CROSSING.search(token)]
            rows.append(
                {
                    "split": name,
                    "vocab_size": model.vocab_size,
                    "merges": len(learned),
                    "crossing_merges": len(crossing[name]),
                    "crossing_share": ratio(len(crossing[name]), len(learned)),
                    "tokens": len(model.encode_batch(tested).ids),
                }
            )
        with_split, without = rows
        shown = [_shown(f"Split: {name}", model, tested[0]) for name, model in models.items()]
        if across := crossing["none"][:_EXAMPLE_TOKENS]:
            shown.append(
                Shown("First merges across words", across, f"of {len(crossing['none']):,}")
            )
        finding = (
            f"With no pre-tokenizer, {without['crossing_merges']:,} of "
            f"{plural(len(models['none'].merges), 'merge')} cross a word boundary, and held-out "
            f"text takes {without['tokens']:,} tokens against {with_split['tokens']:,} with "
            "GPT-2's pattern."
        )
        return _Outcome(rows, [finding], examples=[Example("What a pre-tokenizer prevents", shown)])

    def _units(self, texts: list[str], tested: list[str]) -> _Outcome:
        model = self._train(texts)
        tokens = len(model.encode_batch(tested).ids)
        rows: list[dict[str, Any]] = [
            {"unit": "bpe", "vocab_size": model.vocab_size, "tokens": tokens, "oov_rate": 0.0}
        ]
        cuts: dict[str, Callable[[str], list[str]]] = {
            "words": lambda text: split.pieces(patterns.NAMED["gpt2"], text),
            "characters": list,
        }
        for unit, cut in cuts.items():
            seen = Counter(item for text in texts for item in cut(text))
            known = {item for item, _ in seen.most_common(model.vocab_size)}
            items = [item for text in tested for item in cut(text)]
            unknown = sum(item not in known for item in items)
            rows.append(
                {
                    "unit": unit,
                    "vocab_size": len(known),
                    "tokens": len(items),
                    "oov_rate": unknown / len(items),
                }
            )
        for row in rows:
            row["tokens_per_segment"] = row["tokens"] / len(tested)
        bpe, words, characters = rows
        finding = (
            f"A segment is {words['tokens_per_segment']:.0f} tokens as whole words, but "
            f"{words['oov_rate']:.1%} of them are unknown. It is "
            f"{characters['tokens_per_segment']:.0f} as characters "
            f"({characters['oov_rate']:.1%} unknown), and {bpe['tokens_per_segment']:.0f} under "
            "BPE, which can spell anything."
        )
        return _Outcome(rows, [finding])


def _table(
    name: str, outcome: _Outcome, title: str, shown: dict[str, Column], more: list[str]
) -> Table:
    frame = pd.DataFrame(outcome.rows, columns=[*shown, *more])
    return Table(f"experiments_{name}", frame, title, shown if outcome.rows else {})
