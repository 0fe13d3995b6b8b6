"""What the report says of morphology. Only a score above chance is ever called good."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from audit.analyses import statistics
from audit.analyses.base import Study
from audit.analyses.morphology import Morphemes, Morphology, spelled
from audit.core.display import listing
from audit.core.tally import mixed
from audit.corpora.gold import CUT
from audit.report.section import Column, Example, Section, Shown, Table, chart_of

_SHOWN = {
    "language_name": Column("Language"),
    "tokenizer": Column("Tokenizer"),
    "words": Column("Words scored", ",d"),
    "precision": Column("Precision", ".3f"),
    "recall": Column("Recall", ".3f"),
    "f1": Column("F1", ".3f"),
    "f1_low": Column("Low", ".3f"),
    "f1_high": Column("High", ".3f"),
    "chance_f1": Column("By chance", ".3f"),
    "whole_words": Column("Whole words", ",d"),
    "cuts_inside_characters": Column("Cuts in characters", ",d"),
    "sigmorphon_f": Column("Task's F", ".2f"),
}
_EXAMPLE_LANGUAGES, _EXAMPLE_WORDS = 3, 2


def section(results: Morphemes, study: Study, options: Morphology) -> Section:
    frame = results.tables["morphology"]
    by_language = frame.sort_values("language_name", kind="stable")
    rows = by_language.assign(
        gain=frame.f1 - frame.chance_f1,
        low=frame.f1_low - frame.chance_f1,
        high=frame.f1_high - frame.chance_f1,
    ).dropna(subset="gain")
    axes = {"gain": "F1 minus that of random cuts", "language_name": "Language"}
    source = "the user's gold segmentations"
    if results.citation:
        source = "the SIGMORPHON 2022 word-level data (Batsuren et al., 2022)"
    may_quote = study.examples or options.gold == "sigmorphon2022"
    return Section(
        "Morphology",
        "Do a tokenizer's cuts fall between morphemes? Cutting everywhere finds every boundary, so "
        "each score stands beside that of as many random cuts.",
        findings=list(_findings(frame, results.tables["morphology_pairs"])),
        headlines=min(frame.language.nunique(), 2),
        charts=[
            chart_of(
                "morphology_gain",
                "How much better than chance the cuts are",
                "dots",
                rows,
                axes | {"tokenizer": "Tokenizer"},
                low="low",
                high="high",
                rule=0,
                caption="The lines are the 95% intervals of the F1.",
            )
        ],
        tables=[
            Table(
                "morphology",
                frame,
                "Morpheme boundaries",
                _SHOWN,
                "Low and high bound the F1's 95% interval. The task's F matches whole morphemes "
                "on all words, from 0 to 100.",
                by_language.index.tolist(),
                for_paper=True,
            ),
            Table("morphology_pairs", results.tables["morphology_pairs"], "F1, head to head"),
        ],
        examples=list(_examples(results, study)) if may_quote else [],
        notes=list(_notes(frame)),
        methods=f"Morpheme boundaries were scored on {source}, for the words that their morphemes "
        "spell, each encoded after a space. Precision, recall and F1 pool the byte offsets inside "
        "words. The chance level is the expected F1 of as many random cuts in each word, with as "
        "many of them inside characters. Intervals are 95% t intervals from "
        f"{statistics.RESAMPLES:,} paired resamples of words (seed {options.seed}).",
        citations=[results.citation] if results.citation else [],
    )


def _findings(frame: pd.DataFrame, pairs: pd.DataFrame) -> Iterator[str]:
    for language, rows in frame.groupby("language", sort=False):
        name, first = rows.language_name.iloc[0], rows.iloc[0]
        above = rows[rows.above_chance.fillna(False)]
        good = above.assign(gain=above.f1 - above.chance_f1).sort_values("gain")
        poor = list(rows.tokenizer[~rows.above_chance.fillna(True)])
        said = []
        if len(good):
            best, own = good.iloc[-1], pairs[(pairs.language == language) & pairs.better.isna()]
            level = [{a, b} for a, b in zip(own.tokenizer_a, own.tokenizer_b, strict=True)]
            peers = [other for other in good.tokenizer if {other, best.tokenizer} in level]
            said.append(
                f"In {name}, {best.tokenizer} finds morpheme boundaries with an F1 of "
                f"{best.f1:.2f}, against {best.chance_f1:.2f} for as many random cuts."
            )
            if len(good) > 1:
                said.append("No other is further above chance.")
            if peers:
                said.append(f"These words cannot tell its F1 from that of {listing(peers)}.")
        if poor:
            where = "" if len(good) else f" in {name}"
            said.append(f"The cuts of {listing(poor)} are not shown to beat random ones{where}.")
        yield " ".join(said) or (
            f"{name} has too few words to compare cuts with chance: {first.words:,} of "
            f"{first.gold_words:,} could be scored."
        )


def _notes(frame: pd.DataFrame) -> Iterator[str]:
    each = [
        f"{row.words:,} of {row.gold_words:,} in {row.language_name}"
        for row in frame.drop_duplicates("language").itertuples()
    ]
    yield (
        f"Boundaries can be scored only in words that their morphemes spell: {listing(each, 10)}. "
        "Each word counts once, however common it is."
    )
    if unknown := list(dict.fromkeys(frame.tokenizer[frame.unknown_words > 0])):
        yield f"Some words get the unknown token from {listing(unknown)}, which hides their cuts."


def _examples(results: Morphemes, study: Study) -> Iterator[Example]:
    """A few words that have a boundary, chosen by a hash and not by any tokenizer's result."""
    for language in list(results.words)[:_EXAMPLE_LANGUAGES]:
        words = [word for word in spelled(results.words[language]) if CUT in word.morphemes]
        for at in np.argsort(mixed(np.arange(len(words))))[:_EXAMPLE_WORDS]:
            text, morphemes = words[at].text, words[at].morphemes
            rows = [Shown("Morphemes", f" {morphemes}".encode().split(CUT.encode()), "")]
            for name, tokenizer in study.tokenizers.items():
                rows.append(Shown(name, tokenizer.show(f" {text}").tokens))
            yield Example(f"“{text}” ({language})", rows, is_from_corpus=False)
