"""Fertility's charts and examples."""

import pandas as pd

from audit.analyses.base import Study
from audit.analyses.fertility.counts import SHOWN_CHARACTERS, Counts
from audit.analyses.selection import featured
from audit.core.display import plural
from audit.report.section import Chart, Example, Shown, chart_of, scope_of

FEATURED = 36
_WITH_INTERVALS = 20
_WHICH = "the most widely spoken, and other scripts"
#: A row of dots for each language, with a colour for each tokenizer.
_DOTS = {"language_name": "Language", "tokenizer": "Tokenizer"}


def _rows(study: Study, frame: pd.DataFrame, most: int) -> pd.DataFrame:
    """The kept rows of the featured languages, cheapest language first."""
    rows = frame[frame.language.isin(featured(study, most)) & ~frame.lossy]
    measure = "premium" if rows.premium.notna().any() else "tokens_per_word"
    rows = rows.dropna(subset=measure)
    rows = rows.assign(order=rows.groupby("language")[measure].transform("median"))
    rows = rows.sort_values(["order", "language"], kind="stable")
    return rows.assign(language_name=rows.language.map(study.labels))


def of(study: Study, frame: pd.DataFrame) -> list[Chart]:
    aligned = study.without_extras()
    rows = _rows(aligned, frame, FEATURED)
    has_premiums = len(aligned.languages) > 1 and rows.premium.notna().any()
    found = _premium_charts(aligned, frame, rows) if has_premiums else []
    if study.corpus.extras:
        # Tokens per word is the measure that the extras share with the languages.
        rows = _rows(study, frame.assign(premium=float("nan")), FEATURED)
    if study.corpus.extras or not has_premiums:
        axes = {"tokens_per_word": "Tokens per word"} | _DOTS
        title, scope = "Tokens per word", scope_of(rows, study, _WHICH)
        found.append(chart_of("tokens_per_word", title, "dots", rows, axes, scope=scope))
    return found


def _premium_charts(study: Study, frame: pd.DataFrame, rows: pd.DataFrame) -> list[Chart]:
    reference = study.labels[str(study.corpus.reference)]
    # A heatmap's columns come in the order in which they first appear.
    is_reference = rows.language == study.corpus.reference
    few = _rows(study, frame, _WITH_INTERVALS + 1)
    few, scope = few[few.language != study.corpus.reference], scope_of(rows, study, _WHICH)
    factors = {"length_factor": "Bytes", "density_factor": "Tokens per byte"}
    by_factor = few.rename(columns=factors).melt(list(_DOTS), list(factors.values()), "Factor")
    return [
        chart_of(
            "premiums",
            f"Tokens for the same text, relative to {reference}",
            "heatmap",
            pd.concat([rows[is_reference], rows[~is_reference]]),
            {"tokenizer": "Tokenizer", "language_name": "Language", "premium": "Premium"},
            format=".1f",
            scope=scope,
            caption="Read down a column. Across a row, a low premium may only mean that the "
            f"tokenizer is poor at {reference}. A blank cell is a language that it loses.",
        ),
        chart_of(
            "premium_intervals",
            "Premiums with their 95% intervals",
            "dots",
            few,
            {"premium": "Premium"} | _DOTS,
            scope=scope_of(few, study, _WHICH),
            low="premium_low",
            high="premium_high",
            log_x=True,
            rule=1,
            caption=f"Intervals resample {study.corpus.unit}s. Many are narrower than their dot.",
        ),
        chart_of(
            "premium_factors",
            "Why a language costs more: longer text, or more tokens for each byte",
            "dots",
            by_factor,
            {"value": f"Relative to {reference}"} | _DOTS,
            panel="Factor",
            scope=scope_of(few, study, _WHICH),
            log_x=True,
            rule=1,
            caption="The premium is the product of the two. The language and UTF-8 decide the "
            "first, and the tokenizer the second.",
        ),
    ]


def examples(study: Study[Counts], frame: pd.DataFrame) -> list[Example]:
    """The costliest segment and word under each tokenizer, among the featured languages."""
    names, segments, words = study.labels, [], []
    used: set[str] = set()
    rows = _rows(study, frame, FEATURED)
    for name, tokenizer in study.tokenizers.items():
        kept = rows.language[rows.tokenizer == name]
        others = [language for language in kept if language != study.corpus.reference] or list(kept)
        tallies = {language: study.tallies[name][language] for language in others}
        found = [(*t.costliest_segments.items[0], language) for language, t in tallies.items()]
        if found:
            _, number, count, baseline, ids, _, language = min(found)
            is_paired = study.reference_of(language) not in (None, language)
            against = f"{baseline:,} in {names[str(study.corpus.reference)]}" if is_paired else ""
            note = f"{plural(count, 'token')} for {against or plural(baseline, 'character')}"
            if len(ids) < count:
                note += f"; the first {len(ids)} are shown"
            label = f"{name}: {names[language]}, segment {number + 1:,}"
            segments.append(Shown(label, [tokenizer.token_bytes(id) for id in ids], note))
        found = [(*item, key) for key, t in tallies.items() for item in t.costliest_words.items]
        if found:
            # One language's long word would otherwise fill every row.
            cost, word, ids, language = min(found, key=lambda item: (item[-1] in used, item))
            used.add(language)
            note = f"{plural(-cost, 'token')} for {plural(len(word), 'character')}"
            note += " or more" if len(word) == SHOWN_CHARACTERS else ""
            label = f"{name}: {names[language]}"
            words.append(Shown(label, [tokenizer.token_bytes(id) for id in ids], note))
    among = each = ""
    if len(names) > 1:
        among = f"Among the {study.noun}s in the charts. fertility_costliest.csv has each one's."
        each = f"Each row takes another {study.noun}."
    return [
        Example("The costliest segments", segments, among),
        Example("The costliest words", words, each),
    ]
