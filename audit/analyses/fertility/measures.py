"""From fertility's tallies to its main table, and to the comparisons between tokenizers."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from audit.analyses.base import Study
from audit.core import statistics
from audit.core.statistics import ratio
from audit.core.tally import Sums, total

#: A tokenizer that loses more than this share of a language's characters is not ranked for it.
LOSSY_ABOVE = 0.01
NAN = float("nan")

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
    *("price", "corpus_price", "reason"),
]
PAIR_COLUMNS = ["tokenizer_a", "tokenizer_b", "tokens_a", "tokens_b", "ratio", "ratio_low"]
PAIR_COLUMNS += ["ratio_high", "better", "reason"]


def too_few(blocks: int, study: Study) -> str:
    return (
        f"no interval: it needs {statistics.FEWEST_BLOCKS} blocks to resample, "
        f"and the {study.corpus.unit}s fill {blocks}"
    )


def _loss(tally: Any) -> float:
    sums = tally["sums"]
    return ratio(sums["lost"], sums["to_lose"]) if sums["lost"] else 0.0


def measured(study: Study, language: str) -> dict[str, Any]:
    """By tokenizer, the tallies of a language; none if it has no segment to count."""
    found = {name: tallies.get(language) for name, tallies in study.tallies.items()}
    return {name: tally for name, tally in found.items() if tally and tally["sums"]["segments"]}


def _plain_measures(tally: Any, vocabulary_size: int, first_unseen: int) -> dict[str, Any]:
    sums, used = tally["sums"], tally["used"]
    tokens = sums["tokens"]
    return {
        **{name: sums[name] for name in (*_COUNTS, "characters", "whitespace_words")},
        "blocks": len(tally["blocks"].keys),
        "tokens_per_word": ratio(tokens, sums["words"]),
        "tokens_per_whitespace_word": ratio(tokens, sums["whitespace_words"]),
        "bytes_per_token": ratio(sums["bytes"], tokens),
        "characters_per_token": ratio(sums["characters"], tokens),
        "whole_word_rate": ratio(sums["whole_words"], sums["words"]),
        "cut_character_rate": ratio(sums["cutting"], tokens),
        "unknown_rate": ratio(sums["unknown"], tokens),
        "byte_fallback_rate": ratio(sums["fallback"], tokens),
        "loss": _loss(tally),
        "lossy": _loss(tally) > LOSSY_ABOVE,
        "vocabulary_used": ratio(int((used.keys < first_unseen).sum()), vocabulary_size),
        "renyi_efficiency": statistics.renyi_efficiency(used.values, vocabulary_size),
    }


def _premium_measures(sums: Mapping[str, int], low: float, high: float) -> dict[str, Any]:
    premium = ratio(sums["tokens"], sums["reference_tokens"])
    length = ratio(sums["bytes"], sums["reference_bytes"])
    return {
        "reference_tokens": sums["reference_tokens"],
        "premium": premium,
        "premium_low": low,
        "premium_high": high,
        "length_factor": length,
        "density_factor": premium / length,
        "split_floor": ratio(sums.get("pieces", NAN), sums["reference_tokens"]),
    }


def _why_no_premium(study: Study, tokenizer: str, language: str) -> str:
    if language in study.corpus.extras:
        return "no premium: it is not a translation of the reference language"
    reference = study.corpus.reference
    if reference is None:
        return "no premium: the corpus is not aligned"
    tally = study.tallies[tokenizer].get(reference)
    if tally and _loss(tally) > LOSSY_ABOVE:
        return f"no premium: the tokenizer loses {_loss(tally):.0%} of the reference language"
    return ""


def _language_rows(
    study: Study, language: str, sizes: Mapping[str, int], seed: int
) -> dict[str, dict[str, Any]]:
    described, size, tallies = (
        study.languages[language],
        study.sizes[language],
        measured(study, language),
    )
    rows: dict[str, dict[str, Any]] = {}
    for name in study.tokenizers:
        kept = tallies[name]["sums"]["segments"] if tallies else 0
        rows[name] = {
            "tokenizer": name,
            "language": language,
            "language_name": described.name,
            "script": described.script,
            "segments": kept,
            "segments_left_out": size.segments + size.empty + size.oversized - kept,
            "lossy": False,
            "reason": "not measured: it has no segment, or none that the reference language has",
        }
    if not tallies:
        return rows

    blocks = np.stack([tally["blocks"].values for tally in tallies.values()], axis=2)
    lows, highs = statistics.ratio_intervals(blocks[:, 0], blocks[:, 1], seed)
    for (name, tally), low, high in zip(tallies.items(), lows, highs, strict=True):
        row = rows[name]
        row |= _plain_measures(tally, sizes[name], study.tokenizers[name].vocab_size)
        reasons = [_why_no_premium(study, name, language)]
        if not reasons[0]:
            row |= _premium_measures(tally["sums"], low, high)
            reasons += ["no split floor: no known split pattern"] * ("pieces" not in tally["sums"])
        if len(blocks) < statistics.FEWEST_BLOCKS:
            reasons.append(too_few(len(blocks), study))
        reasons += [f"not ranked: it loses {row['loss']:.1%} of the text"] * row["lossy"]
        reasons += ["no word measures: the text has no words"] * (not row["words"])
        row["reason"] = "; ".join(filter(None, reasons))
    return rows


def _compared(
    study: Study, pairs: list[tuple[str, str]], blocks: Any, seed: int
) -> list[dict[str, Any]]:
    """One row for each pair. `blocks[block, pair]` holds the tokens of its two tokenizers."""
    lows, highs = statistics.ratio_intervals(blocks[..., 0], blocks[..., 1], seed)
    reason = too_few(len(blocks), study) if len(blocks) < statistics.FEWEST_BLOCKS else ""
    return [
        {
            "tokenizer_a": a,
            "tokenizer_b": b,
            "tokens_a": tokens_a,
            "tokens_b": tokens_b,
            "ratio": ratio(tokens_a, tokens_b),
            "ratio_low": low,
            "ratio_high": high,
            "better": a if high < 1 else b if low > 1 else None,
            "reason": reason,
        }
        for (a, b), (tokens_a, tokens_b), low, high in zip(
            pairs, blocks.sum(axis=0).tolist(), lows, highs, strict=True
        )
    ]


def _language_pairs(
    study: Study, language: str, rows: dict[str, dict[str, Any]], seed: int
) -> list[dict[str, Any]]:
    """Compare the tokenizers that keep a language, and write their ranks into `rows`."""
    tallies = {n: t for n, t in measured(study, language).items() if not rows[n]["lossy"]}
    pairs, found = list(itertools.combinations(tallies, 2)), []
    if pairs:
        blocks = np.array(
            [[tallies[name]["blocks"].values[:, 0] for name in pair] for pair in pairs]
        )
        found = _compared(study, pairs, blocks.transpose(2, 0, 1), seed)
    for name in tallies:
        beaten = sum(
            name in pair and row["better"] not in (None, name)
            for pair, row in zip(pairs, found, strict=True)
        )
        cheapest = min(rows[other]["tokens"] for other in tallies)
        rows[name] |= {"rank": 1 + beaten, "relative_cost": ratio(rows[name]["tokens"], cheapest)}
    return [{"language": language, **row} for row in found]


def tables(study: Study, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The `fertility` and `fertility_pairs` tables, but for the columns that options fill."""
    sizes = {
        name: len(tokenizer.vocabulary.tokens) - tokenizer.vocabulary.tokens.count(None)
        for name, tokenizer in study.tokenizers.items()
    }
    by_language = {name: _language_rows(study, name, sizes, seed) for name in study.languages}
    pairs = [
        row
        for name, rows in by_language.items()
        for row in _language_pairs(study, name, rows, seed)
    ]
    frame = pd.DataFrame(
        [rows[name] for name in study.tokenizers for rows in by_language.values()], columns=COLUMNS
    )
    for column in (*_COUNTS, *_LATER_COUNTS, "rank"):
        frame[column] = frame[column].astype("Int64" if frame[column].isna().any() else "int64")
    return frame, pd.DataFrame(pairs, columns=["language", *PAIR_COLUMNS])


def _summed_blocks(study: Study, tokenizer: str, languages: Iterable[str]) -> Any:
    """A tokenizer's tokens in each block, over these languages."""
    summed: Sums = total(study.tallies[tokenizer][language]["blocks"] for language in languages)
    return summed.values[:, 0]


def unbeaten(
    study: Study, tokenizers: Sequence[str], languages: Sequence[str], seed: int
) -> tuple[dict[str, int], list[str]]:
    """Each one's tokens over these languages, and those that no other is shown to beat."""
    blocks = {name: _summed_blocks(study, name, languages) for name in tokenizers}
    beaten = set()
    if pairs := list(itertools.combinations(tokenizers, 2)):
        both = np.array([[blocks[name] for name in pair] for pair in pairs]).transpose(2, 0, 1)
        for pair, row in zip(pairs, _compared(study, pairs, both, seed), strict=True):
            beaten |= set(pair) - {row["better"]} if row["better"] else set()
    tokens = {name: int(counts.sum()) for name, counts in blocks.items()}
    return tokens, [name for name in tokenizers if name not in beaten]


def overall(study: Study, pairs: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Each two tokenizers, on all the languages that both keep."""
    rows = []
    for a, b in itertools.combinations(study.tokenizers, 2):
        shared = pairs[(pairs.tokenizer_a == a) & (pairs.tokenizer_b == b)]
        row: dict[str, Any] = {
            "tokenizer_a": a,
            "tokenizer_b": b,
            "reason": "no language is kept by both",
        }
        if len(shared):
            blocks = np.column_stack([_summed_blocks(study, n, shared.language) for n in (a, b)])
            (row,) = _compared(study, [(a, b)], blocks[:, None], seed)
        wins = {
            "wins_a": int((shared.better == a).sum()),
            "wins_b": int((shared.better == b).sum()),
        }
        rows.append(row | {"languages": len(shared)} | wins)
    columns = [*PAIR_COLUMNS[:-1], "languages", "wins_a", "wins_b", "reason"]
    return pd.DataFrame(rows, columns=columns).astype({"tokens_a": "Int64", "tokens_b": "Int64"})
