"""From fertility's tallies to its main table, and to the comparisons between tokenizers."""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from audit.analyses.base import Row, Study, adjusted, table_of
from audit.analyses.fertility.counts import Counts
from audit.core import statistics
from audit.core.statistics import ratio
from audit.core.tally import total
from audit.core.tokenizer import Tokenizer

#: A tokenizer that loses more than this share of a language's characters is not ranked for it.
LOSSY_ABOVE = 0.01

_COUNTS = ["segments", "tokens", "words", "bytes"]
_LATER_COUNTS = [
    "segments_left_out",
    "blocks",
    "reference_tokens",
    "characters",
    "whitespace_words",
]
COLUMNS = [
    *("tokenizer", "language", *_COUNTS, "tokens_per_word", "premium", "premium_low"),
    *("premium_high", "unknown_rate", "lossy", "language_name", "script", "rank", "relative_cost"),
    *(*_LATER_COUNTS, "tokens_per_whitespace_word", "bytes_per_token", "characters_per_token"),
    *("whole_word_rate", "cut_character_rate", "byte_fallback_rate", "loss", "vocabulary_used"),
    *("renyi_efficiency", "length_factor", "density_factor", "split_floor", "effective_context"),
    *("price", "corpus_price", "reason", "round_trip_rate", "split_character_rate"),
    *("context_characters", "script_tokens"),
]
PAIR_COLUMNS = ["tokenizer_a", "tokenizer_b", "tokens_a", "tokens_b", "ratio", "ratio_low"]
PAIR_COLUMNS += ["ratio_high", "better", "reason"]
#: They come last in a table, after the columns of the first release.
P_VALUES = ["p_value", "p_adjusted"]


def _why_no_interval(blocks: int, study: Study) -> str:
    if blocks >= statistics.FEWEST_BLOCKS:
        return ""
    return (
        f"no interval: it needs {statistics.FEWEST_BLOCKS} blocks to resample, "
        f"and the {study.corpus.unit}s fill {blocks}"
    )


def measured(study: Study[Counts], language: str) -> dict[str, Counts]:
    """By tokenizer, the tallies of a language; none if it has no segment to count."""
    found = {name: tallies.get(language) for name, tallies in study.tallies.items()}
    return {name: counts for name, counts in found.items() if counts and counts.segments}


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


def _plain_measures(counts: Counts) -> Row:
    return {
        **{name: getattr(counts, name) for name in (*_COUNTS, "characters", "whitespace_words")},
        "blocks": len(counts.blocks.keys),
        "tokens_per_word": ratio(counts.tokens, counts.words),
        "tokens_per_whitespace_word": ratio(counts.tokens, counts.whitespace_words),
        "bytes_per_token": ratio(counts.bytes, counts.tokens),
        "characters_per_token": ratio(counts.characters, counts.tokens),
        "whole_word_rate": ratio(counts.whole_words, counts.words),
        "split_character_rate": ratio(counts.split_characters, counts.characters),
        "loss": counts.loss,
        "round_trip_rate": ratio(counts.exact, counts.segments),
        "lossy": counts.loss > LOSSY_ABOVE,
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
    if reference and reference.loss > LOSSY_ABOVE:
        return f"no premium: the tokenizer loses {reference.loss:.0%} of the reference language"
    return ""


def _language_rows(
    study: Study[Counts], language: str, uses: Mapping[str, Mapping[str, Row]], seed: int
) -> dict[str, Row]:
    described, size = study.languages[language], study.sizes[language]
    tallies = measured(study, language)
    kept = max((counts.segments for counts in tallies.values()), default=0)
    shared = {
        "language": language,
        "language_name": described.name,
        "script": described.script,
        "segments": kept,
        "segments_left_out": size.segments + size.empty - kept,
        "lossy": False,
        "reason": "not measured: it has no segment, or none that the reference language has",
    }
    rows: dict[str, Row] = {name: {"tokenizer": name} | shared for name in study.tokenizers}
    if not tallies:
        return rows

    blocks = np.stack([counts.blocks.values for counts in tallies.values()], axis=2)
    lows, highs = statistics.ratio_intervals(blocks[:, 0], blocks[:, 1], seed)
    for (name, counts), low, high in zip(tallies.items(), lows, highs, strict=True):
        row = rows[name]
        row |= _plain_measures(counts) | uses[name][language]
        reasons = [_why_no_premium(study, name, language)]
        if not reasons[0]:
            row |= _premium_measures(counts) | {"premium_low": low, "premium_high": high}
            reasons += ["no split floor: no known split pattern"] * (counts.pieces is None)
        reasons.append(_why_no_interval(len(blocks), study))
        reasons += [f"not ranked: it loses {counts.loss:.1%} of the text"] * row["lossy"]
        reasons += ["no word measures: the text has no words"] * (not counts.words)
        row["reason"] = "; ".join(filter(None, reasons))
    return rows


def compare(
    study: Study[Counts], tokenizers: Sequence[str], languages: Sequence[str], seed: int
) -> tuple[list[Row], dict[str, Row]]:
    """Over the sum of these languages: a row for each two tokenizers, and each one's standing."""
    blocks = {
        name: total(study.tallies[name][language].blocks for language in languages).values[:, 0]
        for name in tokenizers
    }
    tokens = {name: int(counts.sum()) for name, counts in blocks.items()}
    ranks, rows = dict.fromkeys(tokenizers, 1), []
    if pairs := list(itertools.combinations(tokenizers, 2)):
        above, below = (np.column_stack([blocks[pair[side]] for pair in pairs]) for side in (0, 1))
        lows, highs = statistics.ratio_intervals(above, below, seed)
        p_values = statistics.ratio_p_values(above, below)
        for (a, b), low, high, p_value in zip(pairs, lows, highs, p_values, strict=True):
            better = a if high < 1 else b if low > 1 else None
            if better is not None:
                ranks[b if better == a else a] += 1
            figures = (tokens[a], tokens[b], ratio(tokens[a], tokens[b]), low, high)
            cells = (a, b, *figures, better, _why_no_interval(len(above), study))
            rows.append(dict(zip(PAIR_COLUMNS, cells, strict=True)) | {"p_value": p_value})
    fewest = min(tokens.values(), default=0)
    return rows, {
        name: {"tokens": own, "rank": ranks[name], "relative_cost": ratio(own, fewest)}
        for name, own in tokens.items()
    }


def tables(study: Study[Counts], seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The `fertility` and `fertility_pairs` tables, but for the columns that options fill."""
    uses = {name: _token_use(own, study.tallies[name]) for name, own in study.tokenizers.items()}
    by_language = {name: _language_rows(study, name, uses, seed) for name in study.languages}
    pairs = []
    for language, rows in by_language.items():
        keepers = [name for name in measured(study, language) if not rows[name]["lossy"]]
        compared, standings = compare(study, keepers, [language], seed)
        pairs += [{"language": language} | pair for pair in compared]
        for name, standing in standings.items():
            rows[name] |= standing
    frame = pd.DataFrame(
        [rows[name] for name in study.tokenizers for rows in by_language.values()], columns=COLUMNS
    )
    for column in (*_COUNTS, *_LATER_COUNTS, "rank"):
        frame[column] = frame[column].astype("Int64" if frame[column].isna().any() else "int64")
    return frame, adjusted(pd.DataFrame(pairs, columns=["language", *PAIR_COLUMNS, *P_VALUES]))


def overall(study: Study[Counts], pairs: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Each two tokenizers, on all the languages that both keep."""
    rows = []
    for a, b in itertools.combinations(study.tokenizers, 2):
        shared = pairs[(pairs.tokenizer_a == a) & (pairs.tokenizer_b == b)]
        row: Row = {"tokenizer_a": a, "tokenizer_b": b, "reason": "no language is kept by both"}
        if len(shared):
            (row,), _ = compare(study, [a, b], list(shared.language), seed)
        wins_a, wins_b = (int((shared.better == name).sum()) for name in (a, b))
        rows.append(row | {"languages": len(shared), "wins_a": wins_a, "wins_b": wins_b})
    columns = [*PAIR_COLUMNS[:-1], "languages", "wins_a", "wins_b", "reason", *P_VALUES]
    return adjusted(table_of(rows, columns, whole=["tokens_a", "tokens_b"]))
