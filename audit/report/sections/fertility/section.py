"""Fertility's section as a whole: its findings, notes and methods.

One tokenizer is called better than another only where an interval shows it.
"""

from collections import Counter
from collections.abc import Iterator

import pandas as pd

from audit.analyses import statistics
from audit.analyses.base import Study
from audit.analyses.fertility.analysis import Costs, Fertility
from audit.analyses.selection import by_speakers, featured
from audit.core.display import listing, percent, plural
from audit.core.segments import FEWEST_BLOCKS
from audit.report.section import Ranking, Section
from audit.report.sections.fertility import answer, charts, tables
from audit.report.sections.fertility.charts import FEATURED

_MOST_DRAWS = 3
_INTRO = (
    "Fertility is tokens per word. A language's premium is its tokens over the reference "
    "language's for the same text: what it takes in price, time and context."
)
_INTRO_UNALIGNED = (
    "Fertility is tokens per word. The more tokens a text takes, the more it costs in price, time "
    "and context."
)
_CITATIONS = (
    "Petrov, La Malfa, Torr and Bibi (2023), Language Model Tokenizers Introduce Unfairness "
    "Between Languages",
    "Zouhar et al. (2023), Tokenization and the Noiseless Channel",
    "Holm (1979), A Simple Sequentially Rejective Multiple Test Procedure",
)


def section(results: Costs, study: Study, options: Fertility) -> Section:
    frame, is_one = results.tables["fertility"], len(study.languages) == 1
    headlines, details = answer.sentences(study, results), _premiums(study, results)
    if len(study.tokenizers) == 1:
        headlines, details = headlines + details, []
    elif not is_one:
        details += _winners(study, frame)
    for name, language in results.trained_on.items():
        part = f"the {study.languages[language].name} text here" if language else "this corpus"
        headlines.append(
            f"{name} was trained on {part}, so it will need more tokens on other text."
        )
    named = frame.assign(language_name=frame.language.map(study.labels))
    return Section(
        "What this text costs" if is_one else f"What each {study.noun} costs",
        _INTRO if study.corpus.reference and not is_one else _INTRO_UNALIGNED,
        findings=[*headlines, *details, *_meaning(study, frame, options)],
        headlines=len(headlines),
        answer=answer.of(study, results, options),
        scorecard=tables.scorecard(study, results),
        scorecard_note="" if is_one else tables.scorecard_note(study, results),
        charts=[] if is_one else charts.of(study, frame),
        ranking=None if is_one else Ranking(named, featured(study, FEATURED)),
        tables=list(tables.shown(results, study, options)),
        paper_tables=tables.for_paper(study, frame),
        examples=charts.examples(study, frame),
        notes=[*_notes(study, frame, results.tables["fertility_pairs"]), *results.warnings],
        methods=_methods(study, options.seed),
        citations=_CITATIONS,
    )


def _premiums(study: Study, results: Costs) -> list[str]:
    names, kept = (
        study.without_extras().labels,
        tables.by_premium(study, results.tables["fertility"]),
    )
    if kept.empty:
        return []
    worst, summary = kept.iloc[-1], results.tables["fertility_summary"]
    as_many = f"times as many tokens as the same text in {names[str(study.corpus.reference)]}"
    medians = summary.dropna(subset="median_premium").sort_values("median_premium")
    if kept.language.nunique() == 1 or medians.empty:
        said = (
            f"{names[worst.language]} takes {worst.premium:.2f} {as_many} under {worst.tokenizer}"
        )
        return [f"{said}, the highest premium here." if len(kept) > 1 else f"{said}."]
    low, high = medians.iloc[0], medians.iloc[-1]
    said = "The"
    if low.languages_compared < len(names):
        others = plural(low.languages_compared - 1, "other language")
        said = f"Of the {others} that all compared tokenizers keep, the"
    said += f" median language takes {low.median_premium:.2f} {as_many} under {low.tokenizer}"
    if len(medians) > 1:
        said += f", and {high.median_premium:.2f} times under {high.tokenizer}"
    return [
        f"{said}. That ratio is its premium. The highest is {worst.premium:.1f}, for "
        f"{names[worst.language]} under {worst.tokenizer}."
    ]


def _meaning(study: Study, frame: pd.DataFrame, options: Fertility) -> list[str]:
    """What the highest premium among the featured languages means in context and price."""
    study = study.without_extras()
    rows = frame[
        frame.language.isin(featured(study, FEATURED)) & ~frame.lossy & (frame.premium > 1)
    ]
    if rows.empty:
        return []
    row, window = rows.sort_values("premium").iloc[-1], options.context_window
    reference = study.labels[str(study.corpus.reference)]
    said = (
        f"Under {row.tokenizer}, a window of {window:,} tokens holds as much "
        f"{study.labels[row.language]} as {window / row.premium:,.0f} tokens of {reference}"
    )
    if (price := options.prices_of(study).get(row.tokenizer)) is not None:
        said += f", and what costs {price:,.2f} in {reference} costs {price * row.premium:,.2f}"
    return [f"{said}."]


def _winners(study: Study, frame: pd.DataFrame) -> Iterator[str]:
    """The languages that each tokenizer suits, and those where several share first place."""
    alone = tables.sole_winners(frame)
    for name, _ in Counter(alone.tokenizer).most_common():
        own = alone.language[alone.tokenizer == name]
        rivals = frame[frame.language.isin(own) & (frame.tokenizer != name)]
        next_best = rivals.groupby("language").relative_cost.min().dropna()
        names = listing(by_speakers(study, own))
        if next_best.empty:
            yield f"{name} alone keeps {names}."
        else:
            margin = f"{percent(1 - 1 / next_best.median())} fewer than the next best"
            where = ", at the median" if len(next_best) > 1 else ""
            yield f"{name} needs the fewest tokens for {names}: {margin}{where}."
    firsts = frame[(frame["rank"] == 1) & ~frame.language.isin(alone.language)]
    if few := by_speakers(study, firsts.language[firsts.blocks < FEWEST_BLOCKS].unique()):
        yield f"For {listing(few)}, there are too few {study.corpus.unit}s to test a difference."
    tested = firsts[firsts.blocks >= FEWEST_BLOCKS].groupby("language").tokenizer
    draws = {str(language): tuple(peers) for language, peers in tested}
    commonest = dict(Counter(draws.values()).most_common(_MOST_DRAWS))
    for peers in commonest:
        names = listing(by_speakers(study, [key for key in draws if draws[key] == peers]))
        yield f"For {names}, this text cannot tell {listing(peers, 6)} apart."
    if others := by_speakers(study, [key for key in draws if draws[key] not in commonest]):
        yield f"Other tokenizers share first place in {listing(others)}."


def _notes(study: Study, frame: pd.DataFrame, pairs: pd.DataFrame) -> Iterator[str]:
    by_language, several = frame.drop_duplicates("language"), len(study.languages) > 1
    if study.corpus.reference is None and several:
        yield "The corpus is not aligned, so there are no premiums."
    if extras := [name for key, name in study.labels.items() if key in study.corpus.extras]:
        yield (
            f"These are not translations, so they have no premium: {listing(extras, 8)}. The "
            "medians, the worst language and the Gini coefficient are of the aligned languages."
        )
    if few := int((by_language.blocks < FEWEST_BLOCKS).sum()):
        where = f" That holds for {plural(few, study.noun)} here." if several else ""
        yield (
            f"With under {FEWEST_BLOCKS} {study.corpus.unit}s to resample there is no interval, "
            f"and no tokenizer is called better.{where}"
        )
    if (left_out := by_language.segments_left_out).any():
        yield (
            "A segment that is empty or unusable on one side of a comparison is left out on both: "
            f"{plural(left_out.sum(), 'segment')} in {plural((left_out > 0).sum(), 'language')}."
        )
    if len(tested := pairs.p_adjusted.dropna()) > 1:
        yield (
            f"Of {len(tested):,} comparisons of two tokenizers in one language, "
            f"{pairs.better.notna().sum():,} have an interval that shows one to be cheaper, and "
            f"{(tested < 1 - statistics.CONFIDENCE).sum():,} are significant at 5% once adjusted "
            "for their number. Ranks follow the intervals."
        )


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
