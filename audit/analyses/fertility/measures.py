"""Fertility's tables with a row for each tokenizer and language, or for their segments."""

from collections import Counter
from collections.abc import Mapping

import numpy as np
import pandas as pd

from audit.analyses import statistics
from audit.analyses.base import Study
from audit.analyses.fertility.counts import MILLION, SEGMENT_COLUMNS, Counts, measured
from audit.analyses.fertility.traits import Traits
from audit.analyses.tables import PLACE, Row, reasons, table_of
from audit.core.display import token_text
from audit.core.tally import ratio, total
from audit.core.tokenizer import Tokenizer

_COLUMNS = """tokenizer language language_name script
    tokens premium premium_low premium_high tokens_per_word rank relative_cost lossy
    corpus_price context_characters length_factor density_factor split_floor script_tokens
    tokens_per_whitespace_word bytes_per_token characters_per_token
    whole_word_rate cut_character_rate split_character_rate byte_fallback_rate
    unknown_rate loss round_trip_rate vocabulary_used renyi_efficiency
    segments segments_left_out blocks reference_tokens words whitespace_words characters bytes
    reason"""
_COSTLIEST = f"tokenizer language kind segment tokens reference_tokens text {PLACE}"
_NOT_MEASURED = "not measured: it has no segment, or none that the reference language has"


def by_language(
    study: Study[Counts, Traits],
    pairs: pd.DataFrame,
    prices: Mapping[str, float],
    context_window: int,
    seed: int,
) -> pd.DataFrame:
    """The main table. A rank is 1 more than the number of `pairs` that the tokenizer loses."""
    decided = pairs.dropna(subset="better")
    losers = decided.tokenizer_a.where(decided.better == decided.tokenizer_b, decided.tokenizer_b)
    defeats = Counter(zip(losers, decided.language, strict=True))
    figures = {language: _figures(study, language, seed) for language in study.languages}
    rows = []
    for name, tokenizer in study.tokenizers.items():
        uses = _token_use(tokenizer, study.tallies[name])
        for language, described in study.languages.items():
            row: Row = study.row(name, language) | {"segments": 0, "lossy": False}
            if name in figures[language]:
                row |= figures[language][name] | uses[language]
                row["corpus_price"] = prices.get(name, np.nan) * row["tokens"] / MILLION
                row["context_characters"] = context_window * row["characters_per_token"]
                if not row["lossy"]:
                    row["rank"] = 1 + defeats[name, language]
            else:
                row["reason"] = _NOT_MEASURED
            size = study.sizes[language]
            row["segments_left_out"] = size.segments + size.empty - row["segments"]
            row["script"] = described.script
            row["script_tokens"] = study.probes[name].tokens_in(described.script)
            if prices and name not in prices:
                row["reason"] = reasons(
                    row["reason"], "no price: none was given for this tokenizer"
                )
            rows.append(row)
    return table_of(rows, _COLUMNS)


def _figures(study: Study[Counts], language: str, seed: int) -> dict[str, Row]:
    """By tokenizer, what follows from the counts of one language."""
    if not (tallies := measured(study, language)):
        return {}
    blocks = np.stack([counts.blocks.values for counts in tallies.values()], axis=2)
    lows, highs = statistics.ratio_intervals(blocks[:, 0], blocks[:, 1], seed)
    fewest = min((counts.tokens for counts in tallies.values() if not counts.is_lossy), default=0)
    rows = {}
    for (name, counts), low, high in zip(tallies.items(), lows, highs, strict=True):
        row = rows[name] = _plain_measures(counts)
        if not (no_premium := _why_no_premium(study, name, language)):
            row |= _premium_measures(counts) | {"premium_low": low, "premium_high": high}
        if not counts.is_lossy:
            row["relative_cost"] = ratio(counts.tokens, fewest)
        row["reason"] = reasons(
            no_premium
            or ("no split floor: no known split pattern" if counts.pieces is None else ""),
            statistics.why_no_interval(len(blocks), study.corpus.unit),
            f"not ranked: it loses {counts.loss:.1%} of the text" if counts.is_lossy else "",
            "" if counts.words else "no word measures: the text has no words",
        )
    return rows


def _plain_measures(counts: Counts) -> Row:
    sums = ("segments", "tokens", "words", "whitespace_words", "characters", "bytes")
    return {name: getattr(counts, name) for name in sums} | {
        "blocks": len(counts.blocks.keys),
        "tokens_per_word": ratio(counts.tokens, counts.words),
        "tokens_per_whitespace_word": ratio(counts.tokens, counts.whitespace_words),
        "bytes_per_token": ratio(counts.bytes, counts.tokens),
        "characters_per_token": ratio(counts.characters, counts.tokens),
        "whole_word_rate": ratio(counts.whole_words, counts.words),
        "split_character_rate": ratio(counts.split_characters, counts.characters),
        "round_trip_rate": ratio(counts.exact, counts.segments),
        "loss": counts.loss,
        "lossy": counts.is_lossy,
    }


def _premium_measures(counts: Counts) -> Row:
    premium = ratio(counts.tokens, counts.reference_tokens)
    length = ratio(counts.bytes, counts.reference_bytes)
    pieces = np.nan if counts.pieces is None else counts.pieces
    return {
        "reference_tokens": counts.reference_tokens,
        "premium": premium,
        "length_factor": length,
        "density_factor": premium / length,
        "split_floor": ratio(pieces, counts.reference_tokens),
    }


def _why_no_premium(study: Study[Counts], tokenizer: str, language: str) -> str:
    if language in study.corpus.extras:
        return "no premium: it is not a translation of the reference language"
    if study.corpus.reference is None:
        return "no premium: the corpus is not aligned"
    reference = study.tallies[tokenizer].get(study.corpus.reference)
    if reference and reference.is_lossy:
        return f"no premium: the tokenizer loses {reference.loss:.0%} of the reference language"
    return ""


def _token_use(tokenizer: Tokenizer, tallies: Mapping[str, Counts]) -> dict[str, Row]:
    """By language, the measures of which ids occur."""
    vocabulary = tokenizer.vocabulary
    size = len(vocabulary.tokens) - vocabulary.tokens.count(None)
    seen = total(counts.used for counts in tallies.values()).keys
    spelled = map(tokenizer.token_bytes, seen.tolist())
    kinds = {
        "cut_character_rate": [t.decode("utf-8", "ignore").encode() != t for t in spelled],
        "unknown_rate": seen == vocabulary.unknown,
        "byte_fallback_rate": np.isin(seen, list(vocabulary.byte_fallback)),
    }
    is_of_kind, rows = np.array(list(kinds.values()), np.bool_), {}
    for language, counts in tallies.items():
        used = counts.used
        sums = (is_of_kind[:, seen.searchsorted(used.keys)] @ used.values).tolist()
        rows[language] = {
            **{kind: ratio(n, counts.tokens) for kind, n in zip(kinds, sums, strict=True)},
            # A character model gives ids past its vocabulary to characters that it has not seen.
            "vocabulary_used": ratio(int((used.keys < tokenizer.vocab_size).sum()), size),
            "renyi_efficiency": statistics.renyi_efficiency(used.values, size),
        }
    return rows


def costliest(study: Study[Counts]) -> pd.DataFrame:
    """For each tokenizer and language, its costliest segments and words."""
    rows = []
    for language in study.languages:
        is_paired = study.reference_of(language) not in (None, language)
        for name, tally in measured(study, language).items():
            for _, number, tokens, baseline, ids, digest in tally.costliest_segments.items:
                text = token_text(b"".join(map(study.tokenizers[name].token_bytes, ids)))
                text += "…" if len(ids) < tokens else ""
                paired = baseline if is_paired else None
                rows.append((name, language, "segment", number + 1, tokens, paired, text, digest))
            # One word can be here twice, cut in two ways. Its costlier form is kept.
            words = {word: cost for cost, word, _ in reversed(tally.costliest_words.items)}
            for cost, word in sorted((cost, word) for word, cost in words.items()):
                text = token_text(word.encode())
                rows.append((name, language, "word", None, -cost, None, text, word))
    return study.withheld(table_of(rows, _COSTLIEST), ["text"])


def by_segment(study: Study[Counts]) -> pd.DataFrame:
    parts = {
        (name, language): pd.DataFrame(sums.values, sums.keys + 1, list(SEGMENT_COLUMNS))
        for name, tallies in study.tallies.items()
        for language, counts in tallies.items()
        if (sums := counts.per_segment)
    }
    frame = pd.concat(parts, names=["tokenizer", "language", "segment"]).reset_index()
    if unpaired := [name for name in study.languages if study.reference_of(name) is None]:
        paired = frame.reference_tokens.astype("Int64")
        frame["reference_tokens"] = paired.mask(frame.language.isin(unpaired))
    return frame
