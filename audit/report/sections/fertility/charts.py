"""Fertility's charts and examples."""

import pandas as pd

from audit.analyses.base import Study
from audit.analyses.fertility.counts import SHOWN_TOKENS, Counts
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
    rows = _rows(study.without_extras(), frame, FEATURED)
    if rows.language.nunique() > 1 and rows.premium.notna().any():
        return _premium_charts(study.without_extras(), frame, rows)
    rows = _rows(study, frame.assign(premium=float("nan")), FEATURED)
    axes, scope = {"tokens_per_word": "Tokens per word"} | _DOTS, scope_of(rows, study, _WHICH)
    return [chart_of("tokens_per_word", "Tokens per word", "dots", rows, axes, scope=scope)]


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
            f"tokenizer is poor at {reference}. A cell is blank where it loses text.",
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
    """Each tokenizer's costliest segment and word, in the costliest of the featured languages."""
    segments, words = [], []
    for row in _rows(study, frame, FEATURED).groupby("tokenizer").tail(1).to_dict("records"):
        counts = study.tallies[row["tokenizer"]][row["language"]]
        spell = study.tokenizers[row["tokenizer"]].token_bytes
        label = f"{row['tokenizer']}: {row['language_name']}"
        for _, number, tokens, _, ids, _ in counts.costliest_segments.items[:1]:
            note = f"{plural(tokens, 'token')} in segment {number + 1:,}"
            segments.append(Shown(label, list(map(spell, ids)), note))
        for cost, _, ids in counts.costliest_words.items[:1]:
            words.append(Shown(label, list(map(spell, ids)), plural(-cost, "token")))
    caption = f"A row shows at most {SHOWN_TOKENS} tokens. fertility_costliest.csv has more."
    return [Example("Costly segments", segments, caption), Example("Costly words", words)]
