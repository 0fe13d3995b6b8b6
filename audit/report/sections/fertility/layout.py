"""Fertility's section as a whole, with its tables, notes and methods."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from audit.analyses.base import Study
from audit.analyses.featured import featured, labels
from audit.analyses.fertility.analysis import Costs, Fertility
from audit.core import statistics
from audit.core.display import listing, plural
from audit.report.section import Column, Ranking, Section, Table
from audit.report.sections.fertility import answer, figures, findings, paper

_INTRO = (
    "Fertility is tokens per word. A language's premium is its tokens over the reference "
    "language's for the same text: what it takes in price, time and context."
)
_INTRO_UNALIGNED = (
    "Fertility is tokens per word. The more tokens a text takes, the more it costs in price, time "
    "and context."
)
_SUMMARY_COLUMNS = {
    "languages_lost": Column("Lost", ",d"),
    "languages_compared": Column("Compared", ",d"),
    "median_premium": Column("Median premium", ".2f"),
    "median_premium_low": Column("Low", ".2f"),
    "median_premium_high": Column("High", ".2f"),
    "worst_premium": Column("Worst of those", ".2f"),
    "worst_language_name": Column("Worst language"),
    "gini": Column("Gini", ".3f"),
    "gini_low": Column("Low", ".3f"),
    "gini_high": Column("High", ".3f"),
    "median_tokens_per_word": Column("Tokens per word", ".2f"),
}
_LANGUAGE_COLUMNS = {
    "script": Column("Script"),
    "tokenizer": Column("Tokenizer"),
    "tokens": Column("Tokens", ",d"),
    "tokens_per_word": Column("Per word", ".2f"),
    "premium": Column("Premium", ".2f"),
    "premium_low": Column("Low", ".2f"),
    "premium_high": Column("High", ".2f"),
    "length_factor": Column("Length factor", ".2f"),
    "density_factor": Column("Density factor", ".2f"),
    "split_floor": Column("Split floor", ".2f"),
    "context_characters": Column("Characters in the window", ",.0f"),
    "corpus_price": Column("Price of this text", ",.4f"),
    "loss": Column("Loss", ".1%"),
    "round_trip_rate": Column("Exact round trips", ".1%"),
}
_OVERALL_COLUMNS = {
    "tokenizer_a": Column("A"),
    "tokenizer_b": Column("B"),
    "languages": Column("Languages", ",d"),
    "ratio": Column("Tokens, A over B", ".3f"),
    "ratio_low": Column("Low", ".3f"),
    "ratio_high": Column("High", ".3f"),
    "p_adjusted": Column("Adjusted p", "p"),
    "wins_a": Column("A wins", ",d"),
    "wins_b": Column("B wins", ",d"),
}
_COSTLIEST_COLUMNS = {
    "tokenizer": Column("Tokenizer"),
    "language": Column("In"),
    "kind": Column("Kind"),
    "tokens": Column("Tokens", ",d"),
    "segment": Column("Segment", ",d"),
    "file": Column("File"),
    "line": Column("Line", "d"),
}
_CITATIONS = (
    "Petrov, La Malfa, Torr and Bibi (2023), Language Model Tokenizers Introduce Unfairness "
    "Between Languages",
    "Zouhar et al. (2023), Tokenization and the Noiseless Channel",
    "Holm (1979), A Simple Sequentially Rejective Multiple Test Procedure",
)


def section(results: Costs, study: Study, options: Fertility) -> Section:
    frame, summary = results.tables["fertility"], results.tables["fertility_summary"]
    headlines, is_one = answer.sentences(study, results), len(study.languages) == 1
    if len(study.tokenizers) == 1:
        headlines += findings.premiums(study, frame, summary)
        details = []
    else:
        details = findings.premiums(study, frame, summary)
        details += [] if is_one else findings.winners(study, frame)
    headlines += [
        f"{name} was trained on {part}, so it will need more tokens on other text."
        for name, part in results.trained_on.items()
    ]
    named = frame.assign(language_name=frame.language.map(labels(study)))
    return Section(
        "What this text costs" if is_one else f"What each {study.noun} costs",
        _INTRO if study.corpus.reference and not is_one else _INTRO_UNALIGNED,
        findings=[*headlines, *details, *findings.meaning(study, frame, options)],
        headlines=len(headlines),
        answer=answer.of(study, results, options),
        scorecard=findings.scorecard(study, frame, summary),
        scorecard_note="" if is_one else findings.scorecard_note(study, results),
        charts=[] if is_one else figures.charts(study, frame),
        ranking=None if is_one else Ranking(named, featured(study, figures.FEATURED)),
        tables=_tables(results, study, options),
        paper_tables=paper.by_language(study, frame),
        examples=figures.examples(study, frame),
        notes=[
            *_notes(study, frame),
            *_adjustment(results.tables["fertility_pairs"]),
            *results.warnings,
        ],
        methods=_methods(study, options.seed),
        citations=_CITATIONS,
    )


def _tables(results: Costs, study: Study, options: Fertility) -> list[Table]:
    frame, groups = results.tables["fertility"], results.tables["fertility_groups"]
    overall, noun = results.tables["fertility_overall"], study.noun

    def table(name: str, title: str, shown: Mapping[str, Column] = {}, **more: Any) -> Table:
        """Empty columns are not shown. Nor is a caption without premiums, which it explains."""
        own = results.tables[name]
        made = Table(name, own, title, {c: shown[c] for c in shown if own[c].notna().any()}, **more)
        return made if frame.premium.notna().any() else replace(made, caption="")

    tokenizer = {"tokenizer": Column("Tokenizer")}
    kept = {"languages_kept": Column(f"{noun.title()}s kept", ",d")} | _SUMMARY_COLUMNS
    by_size = groups.sort_values(["grouping", "languages_kept"], ascending=False, kind="stable")
    tables = [
        table(
            "fertility_summary",
            f"Each tokenizer, over the same {noun}s",
            tokenizer | kept,
            caption="The median is without the reference. Low and high bound a 95% interval. A "
            "Gini coefficient of 0 means that every "
            f"language costs the same. {findings.uncompared(study, results)}".strip(),
            for_paper=True,
        ),
        paper.compression(results.tables["fertility_compression"], noun),
        table(
            "fertility",
            f"Every {noun}",
            {"language_name": Column(noun.title())} | _LANGUAGE_COLUMNS,
            caption="The premium is the length factor (bytes) times the density factor "
            "(tokens per byte). No vocabulary can beat the floor that the split pattern sets. "
            f"The window has {options.context_window:,} tokens.",
            rows=_featured_first(study, frame),
        ),
        Table(
            "fertility_overall",
            overall,
            f"Tokenizers head to head, on the {noun}s that both keep",
            _OVERALL_COLUMNS if len(overall) else {},
            for_paper=True,
        ),
        table(
            "fertility_groups",
            "By script and by group",
            tokenizer | {"group_name": Column("Group")} | kept,
            rows=by_size.index.tolist(),
        ),
        table("fertility_choice", "The figures of the answer"),
        table("fertility_pairs", "Tokenizers head to head in each language"),
    ]
    if len(study.languages) == 1:
        about_languages = ("language_name", "script", "premium", "_factor", "split_floor")
        plain = {
            k: v for k, v in tables[2].shown.items() if not any(w in k for w in about_languages)
        }
        only = replace(tables[2], title="Each tokenizer", shown=plain, caption="")
        tables = [only, *(Table(t.name, t.frame, "") for t in tables if t is not tables[2])]
    costliest, title = results.tables["fertility_costliest"], "The costliest segments and words"
    shown = {} if study.may_quote else _COSTLIEST_COLUMNS
    tables.append(Table("fertility_costliest", costliest, title, shown))
    if options.per_segment:
        tables.append(table("fertility_segments", "Every segment"))
    return tables


def _methods(study: Study, seed: int) -> str:
    premium = "The corpus is not aligned, so no premium was computed."
    if len(study.languages) == 1:
        premium = "Tokenizers were compared by their total."
    elif study.corpus.reference is not None:
        premium = (
            "A language's premium is its token count over that of the same segments in "
            f"{study.corpus.describe(study.corpus.reference).name} (Petrov et al., 2023)."
        )
    return (
        f"Each segment was encoded on its own, with no special tokens. {premium} Words follow "
        "ICU's boundaries. Intervals are 95% symmetric bootstrap-t intervals on the log scale, "
        f"from {statistics.RESAMPLES:,} paired resamples of {study.corpus.unit}s (seed "
        f"{seed}). Those of the median premium and the Gini coefficient are t intervals with the "
        "bootstrap's standard error, over the languages that every compared tokenizer kept. Token "
        "counts were compared by paired t-tests on the log ratio, with p-values adjusted by the "
        "method of Holm (1979). A tokenizer that lost over 1% of a language's characters, after "
        "NFKC and case folding, was not ranked for it. White space counted as lost only where two "
        "words ran together. Rényi efficiency is of order "
        f"{statistics.RENYI_ORDER} (Zouhar et al., 2023)."
    )


def _adjustment(pairs: pd.DataFrame) -> list[str]:
    tested = pairs.p_adjusted.dropna()
    return [
        f"Of {len(tested):,} comparisons of two tokenizers in one language, "
        f"{pairs.better.notna().sum():,} have an interval that shows one to be cheaper, and "
        f"{(tested < 1 - statistics.CONFIDENCE).sum():,} are significant at 5% once adjusted for "
        "their number. Ranks follow the intervals."
    ] * (len(tested) > 1)


def _featured_first(study: Study, frame: pd.DataFrame) -> list[int]:
    names = dict.fromkeys([*featured(study, figures.FEATURED), *study.languages])
    places = frame.language.map({name: place for place, name in enumerate(names)})
    return [int(row) for row in places.sort_values(kind="stable").index]


def _notes(study: Study, frame: pd.DataFrame) -> list[str]:
    by_language, notes = frame.drop_duplicates("language"), []
    if study.corpus.reference is None and len(study.languages) > 1:
        notes.append("The corpus is not aligned, so there are no premiums.")
    if extras := [name for key, name in labels(study).items() if key in study.corpus.extras]:
        notes.append(
            f"Measured without a premium, as no translation: {listing(extras, 8)}. The medians, "
            "the worst language and the Gini coefficient are those of the aligned languages."
        )
    if few := int((by_language.blocks < statistics.FEWEST_BLOCKS).sum()):
        notes.append(
            f"With under {statistics.FEWEST_BLOCKS} {study.corpus.unit}s to resample there is no "
            f"interval, and no tokenizer is called better."
            + f" That holds for {plural(few, study.noun)} here."
            * (len(study.languages) > 1)
        )
    if (left_out := by_language.segments_left_out).any():
        notes.append(
            f"Left out, on both sides of a comparison, as empty or unusable on one: "
            f"{plural(left_out.sum(), 'segment')} in {plural((left_out > 0).sum(), 'language')}."
        )
    return notes
