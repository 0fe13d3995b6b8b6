"""What the same text costs in another normal form, without its space, or with a capital."""

from collections.abc import Iterator

import pandas as pd

from audit.analyses.base import Study
from audit.analyses.normalization import Normalization, NormalizationResults
from audit.analyses.selection import featured
from audit.core.display import token_text
from audit.report.section import Chart, Column, Example, Section, Shown, Table, chart_of, scope_of

_CHART_LANGUAGES, _WIDELY_SPOKEN = 12, 60
_LOST = 0.01
_NAMES = {"tokenizer": Column("Tokenizer"), "language_name": Column("Language")}
_FORMS = _NAMES | {
    "tokens": Column("As given", ",d"),
    "tokens_nfc": Column("NFC", ",d"),
    "tokens_nfd": Column("NFD", ",d"),
    "unknown_nfc": Column("Unknown in NFC", ",d"),
    "unknown_nfd": Column("Unknown in NFD", ",d"),
    "nfd_ratio": Column("NFD over NFC", ".2f"),
}
_WORDS = _NAMES | {
    "words": Column("Words", ",d"),
    "tokens_spaced": Column("After a space", ".2f"),
    "tokens_bare": Column("No space", ".2f"),
    "tokens_capital": Column("Capital", ".2f"),
    "tokens_bare_capital": Column("Capital, no space", ".2f"),
}


def section(results: NormalizationResults, study: Study, options: Normalization) -> Section:
    forms, words = results.tables["normalization"], results.tables["normalization_words"]
    order = forms.assign(lost=_lost(forms).round(1))
    worst_first = order.sort_values(["lost", "nfd_ratio"], ascending=False).index.tolist()
    name, tokenizer = next(iter(study.tokenizers.items()))
    rows = [
        Shown(f"“{token_text(way.encode())}”", tokenizer.show(way).tokens)
        for way in results.spellings
    ]
    return Section(
        "The same text, written another way",
        "Unicode can store an accented letter or a Korean syllable composed (NFC) or "
        "decomposed (NFD). They look alike, but most tokenizers cut them differently, as "
        "they do a word that lacks its leading space or has a capital.",
        findings=[*_form_findings(forms), *_word_findings(words)],
        charts=_charts(study, forms),
        tables=[
            Table(
                "normalization", forms, "Tokens under each normal form", _FORMS, rows=worst_first
            ),
            Table("normalization_words", words, "Tokens for a common word", _WORDS),
        ],
        examples=[Example(f"Common words, four ways each, under {name}", rows)],
        methods=f"Each segment was also encoded in NFC and in NFD, and each of the {options.words} "
        "commonest words of a language with and without its leading space and a capital.",
    )


def _lost(forms: pd.DataFrame) -> "pd.Series[float]":
    """The share of the decomposed tokens that are unknown only in that form."""
    return (forms.unknown_nfd - forms.unknown_nfc).clip(lower=0) / forms.tokens_nfd.clip(lower=1)


def _form_findings(forms: pd.DataFrame) -> Iterator[str]:
    forms = forms.assign(lost=_lost(forms))
    if len(kept := forms[(forms.lost <= _LOST) & (forms.nfd_ratio > 1)]):
        row = kept.sort_values("nfd_ratio").iloc[-1]
        yield (
            f"Decomposed (NFD), {row.language_name} takes {row.nfd_ratio:.2f} times as many tokens "
            f"as composed under {row.tokenizer}."
        )
    if (row := forms.sort_values("lost").iloc[-1]).lost > _LOST:
        yield (
            f"Decomposed, {row.language_name} is lost under {row.tokenizer}: {row.unknown_nfd:,} "
            f"of its {row.tokens_nfd:,} tokens are unknown, against {row.unknown_nfc:,} composed."
        )


def _word_findings(words: pd.DataFrame) -> Iterator[str]:
    if len(rising := words.assign(rise=words.tokens_bare / words.tokens_spaced).query("rise > 1")):
        row = rising.sort_values("rise").iloc[-1]
        yield (
            f"In {row.language_name}, a common word takes {row.tokens_spaced:.2f} tokens after a "
            f"space and {row.tokens_bare:.2f} without it under {row.tokenizer}."
        )


def _charts(study: Study, forms: pd.DataFrame) -> list[Chart]:
    rows = forms[forms.language.isin(featured(study, _WIDELY_SPOKEN))].dropna(subset="nfd_ratio")
    dearest_first = rows.sort_values("nfd_ratio", ascending=False, kind="stable")
    chosen = dearest_first.language[dearest_first.nfd_ratio > 1].unique()[:_CHART_LANGUAGES]
    rows = dearest_first[dearest_first.language.isin(chosen)]
    title, x = "What decomposed text costs", "Tokens in NFD over tokens in NFC"
    axes = {"nfd_ratio": x, "language_name": "Language", "tokenizer": "Tokenizer"}
    scope = scope_of(rows, study, "where it costs most, among the widely spoken")
    return [chart_of("nfd", title, "dots", rows, axes, log_x=True, rule=1, scope=scope)]
