"""Normalization: how token counts move when the same text is written another way."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field

from audit.analyses.base import Analysis, Study
from audit.analyses.featured import featured, labels
from audit.analyses.words import words_in
from audit.core.display import listing, token_text
from audit.core.segments import Batch, Segments
from audit.core.statistics import ratio
from audit.core.tokenizer import Tokenizer
from audit.report.section import Chart, Column, Example, Section, Shown, Table

#: The ways to write a common word: after a space, without it, and each with a capital.
_WORD_FORMS = ("spaced", "bare", "capital", "bare_capital")
_WORD_LANGUAGES = 12
_CHART_LANGUAGES = 12
_EXAMPLE_WORDS = 3


def _renormalized(segments: Segments) -> dict[str, dict[int, str]]:
    """For each normal form, the rows that it changes, with their new text."""
    return {
        form: {
            row: changed
            for row, text in enumerate(segments.texts)
            if (changed := unicodedata.normalize(form, text)) != text
        }
        for form in ("NFC", "NFD")
    }


def _forms(word: str) -> list[str]:
    capital = word[0].title() + word[1:]
    return [f" {word}", word, f" {capital}", capital]


def _common_words(texts: Sequence[str], most: int) -> list[str]:
    """The most frequent words among those that follow a space and do not start with a capital."""
    words = words_in(texts)
    counts = Counter(words.with_space(index) for index in range(len(words.starts)))
    usual = [w[1:] for w in counts if w[0] == " " and w[1].isalpha() and not w[1].istitle()]
    return sorted(usual, key=lambda word: (-counts[f" {word}"], word))[:most]


class Normalization(Analysis):
    samples = True

    #: How many of each language's commonest words are tried.
    words: int = Field(100, ge=1)

    def collect(self, batch: Batch) -> Any:
        unknown = batch.tokenizer.vocabulary.unknown

        def sizes(ids: NDArray[np.uint32]) -> NDArray[np.int64]:
            """How many tokens there are, and how many of them are unknown."""
            return np.array([len(ids), 0 if unknown is None else (ids == unknown).sum()])

        counts = batch.tokens.counts
        tally: Any = {"tokens": len(batch.tokens.ids)}
        for form, changed in batch.segments.derived(_renormalized).items():
            is_same = np.isin(np.arange(len(counts)), list(changed), invert=True)
            again = batch.tokenizer.encode_batch(changed.values())
            tally[form] = sizes(batch.tokens.ids[np.repeat(is_same, counts)]) + sizes(again.ids)
            tally[f"not {form}"] = len(changed)
        return tally

    def finish(self, study: Study) -> Section:
        forms, names = _form_table(study), labels(study)
        common = self._words_by_language(study)
        words = _word_table(study, common)
        tokenizer = {"tokenizer": Column("Tokenizer"), "language_name": Column("Language")}
        for frame in (forms, words):
            frame.insert(2, "language_name", frame.language.map(names))
        return Section(
            "The same text, written another way",
            "Unicode can store an accented letter or a Korean syllable composed (NFC) or "
            "decomposed (NFD). They look alike, but most tokenizers cut them differently, as "
            "they do a word that lacks its leading space or has a capital.",
            findings=[*_form_findings(study, forms), *_word_findings(words)],
            charts=_charts(study, forms),
            tables=[
                Table(
                    "normalization",
                    forms,
                    "Tokens under each normal form",
                    tokenizer
                    | {
                        "tokens": Column("As given", ",d"),
                        "tokens_nfc": Column("NFC", ",d"),
                        "tokens_nfd": Column("NFD", ",d"),
                        "nfd_ratio": Column("NFD over NFC", ".2f"),
                    },
                    rows=forms.nfd_ratio.sort_values(ascending=False, kind="stable").index.tolist(),
                ),
                Table(
                    "normalization_words",
                    words,
                    "Tokens for a common word",
                    tokenizer
                    | {
                        "words": Column("Words", ",d"),
                        "tokens_spaced": Column("After a space", ".2f"),
                        "tokens_bare": Column("No space", ".2f"),
                        "tokens_capital": Column("Capital", ".2f"),
                        "tokens_bare_capital": Column("Capital, no space", ".2f"),
                    },
                ),
            ],
            examples=_examples(study, common),
            methods="Each segment was also encoded in NFC and in NFD, and each of the "
            f"{self.words} commonest words of a language with and without its leading space and a "
            "capital.",
        )

    def _words_by_language(self, study: Study) -> dict[str, list[str]]:
        texts: dict[str, list[str]] = {name: [] for name in featured(study, _WORD_LANGUAGES)}
        for segment in study.sample:
            if segment.language in texts:
                texts[segment.language].append(segment.text)
        return {name: _common_words(own, self.words) if own else [] for name, own in texts.items()}


def _form_row(tally: Any) -> dict[str, Any]:
    (nfc, unknown_nfc), (nfd, unknown_nfd) = tally["NFC"].tolist(), tally["NFD"].tolist()
    # Text that becomes unknown tokens is lost, which would pass for a saving.
    is_comparable = unknown_nfc == unknown_nfd
    return {
        "tokens": tally["tokens"],
        "tokens_nfc": nfc,
        "tokens_nfd": nfd,
        "nfd_ratio": ratio(nfd, nfc) if is_comparable else np.nan,
        "unknown_nfc": unknown_nfc,
        "unknown_nfd": unknown_nfd,
        "segments_not_nfc": tally["not NFC"],
        "segments_not_nfd": tally["not NFD"],
        "reason": "" if is_comparable else "no ratio: the forms differ in unknown tokens",
    }


def _form_table(study: Study) -> pd.DataFrame:
    return pd.DataFrame(
        {"tokenizer": name, "language": language, **_form_row(tally)}
        for name, tallies in study.tallies.items()
        for language, tally in tallies.items()
    )


def _word_counts(tokenizer: Tokenizer, words: Sequence[str]) -> Any:
    """Tokens for each word (rows) in each of `_WORD_FORMS` (columns)."""
    encoded = tokenizer.encode_batch([form for word in words for form in _forms(word)])
    return encoded.counts.reshape(-1, len(_WORD_FORMS))


def _word_table(study: Study, common: dict[str, list[str]]) -> pd.DataFrame:
    rows = []
    for name in study.tokenizers:
        tokenizer = study.tokenizers[name]
        for language, words in common.items():
            row: dict[str, Any] = {"tokenizer": name, "language": language, "words": len(words)}
            has_case = any(word[0].islower() for word in words)
            counts = _word_counts(tokenizer, words)
            for form, column in zip(_WORD_FORMS, counts.T, strict=True):
                if words and (has_case or "capital" not in form):
                    row[f"tokens_{form}"] = column.mean()
                    row[f"whole_{form}"] = (column == 1).mean()
            lacking = (
                "its script has no capitals" if words else "no word in the sample follows a space"
            )
            rows.append(row | {"reason": "" if has_case else lacking})
    measures = [f"{measure}_{form}" for measure in ("tokens", "whole") for form in _WORD_FORMS]
    return pd.DataFrame(rows, columns=["tokenizer", "language", "words", *measures, "reason"])


def _form_findings(study: Study, forms: pd.DataFrame) -> list[str]:
    if not forms.segments_not_nfd.any() and not forms.segments_not_nfc.any():
        return ["This corpus is the same in NFC and in NFD."]
    worst = forms.dropna(subset="nfd_ratio").sort_values("nfd_ratio").to_dict("records")[-1:]
    found = [
        f"Decomposed (NFD), {row['language_name']} takes {row['nfd_ratio']:.2f} times as many "
        f"tokens as composed under {row['tokenizer']}."
        for row in worst
    ]
    shifts = (forms.tokens_nfd - forms.tokens_nfc).abs().groupby(forms.tokenizer, sort=False).max()
    if steady := [str(name) for name in shifts.index[shifts == 0]]:
        found.append(f"The normal form changes no language's count under {listing(steady)}.")
    if stray := forms[forms.segments_not_nfc > 0].language.nunique():
        found.append(
            f"Of {len(study.languages):,} languages, {stray:,} have text that is not in NFC."
        )
    return found


def _word_findings(words: pd.DataFrame) -> list[str]:
    rows = words.dropna(subset="tokens_bare")
    rows = rows[rows.tokens_bare > rows.tokens_spaced]
    return [
        f"A common {row['language_name']} word takes {row['tokens_spaced']:.2f} tokens after a "
        f"space and {row['tokens_bare']:.2f} without it under {row['tokenizer']}."
        for row in rows.assign(rise=rows.tokens_bare / rows.tokens_spaced)
        .sort_values("rise")
        .to_dict("records")[-1:]
    ]


def _charts(study: Study, forms: pd.DataFrame) -> list[Chart]:
    rows = forms[forms.language.isin(featured(study, 5 * _CHART_LANGUAGES))]
    worst = rows.groupby("language").nfd_ratio.max()
    chosen = worst[worst > 1].nlargest(_CHART_LANGUAGES)
    if chosen.empty:
        return []
    rows = rows[rows.language.isin(chosen.index)]
    rows = rows.sort_values("language", key=lambda names: -names.map(chosen), kind="stable")
    measure = "Tokens in NFD over tokens in NFC"
    data = pd.DataFrame(
        {"Language": rows.language_name, "Tokenizer": rows.tokenizer, measure: rows.nfd_ratio}
    ).dropna()
    title = "What decomposed text costs"
    chart = Chart("nfd", title, "dots", data, measure, "Language", "Tokenizer", log_x=True, rule=1)
    return [chart]


def _examples(study: Study, common: dict[str, list[str]]) -> list[Example]:
    """The first language's words whose cost varies most, under the first tokenizer."""
    name = next(iter(study.tokenizers))
    tokenizer, words = study.tokenizers[name], next(iter(common.values()), [])
    counts = _word_counts(tokenizer, words)
    rows = [
        Shown(
            f"“{token_text(form.encode())}”",
            [tokenizer.token_bytes(i) for i in tokenizer.encode(form)],
        )
        for row in (counts.min(axis=1) - counts.max(axis=1)).argsort(kind="stable")[:_EXAMPLE_WORDS]
        for form in dict.fromkeys(_forms(words[row]))
    ]
    return [Example(f"One word, four ways, under {name}", rows)] if rows else []
