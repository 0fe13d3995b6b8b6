"""Tokenizers against each other, by their tokens for the same text."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from audit.analyses import statistics
from audit.analyses.base import Study
from audit.analyses.fertility.counts import MILLION, Counts, measured
from audit.analyses.tables import Row, table_of
from audit.core.spans import Integers
from audit.core.tally import ratio, total

_PAIR = "tokenizer_a tokenizer_b ratio ratio_low ratio_high better p_value p_adjusted"
_CHOICE = """tokenizer cheapest basis tokens cost ratio ratio_low ratio_high
    languages languages_lost rewrites reason"""


def _by_block(study: Study[Counts], names: Sequence[str], languages: Collection[str]) -> Integers:
    """The tokens of these languages together: a row for each block, a column for each tokenizer."""
    sums = [total(study.tallies[name][key].blocks for key in languages) for name in names]
    return np.column_stack([own.values[:, 0] for own in sums])


def _pairs(
    study: Study[Counts], names: Sequence[str], languages: Sequence[str], seed: int
) -> Iterator[Row]:
    """Each two of these tokenizers, on the sum of these languages."""
    if len(names) < 2:
        return
    blocks = _by_block(study, names, languages)
    firsts, seconds = np.triu_indices(len(names), 1)
    above, below = blocks.take(firsts, axis=1), blocks.take(seconds, axis=1)
    lows, highs = statistics.ratio_intervals(above, below, seed)
    p_values = statistics.ratio_p_values(above, below)
    tokens = dict(zip(names, blocks.sum(axis=0).tolist(), strict=True))
    for at, (a, b) in enumerate(combinations(names, 2)):
        yield {
            "tokenizer_a": a,
            "tokenizer_b": b,
            "ratio": ratio(tokens[a], tokens[b]),
            "ratio_low": lows[at],
            "ratio_high": highs[at],
            "better": a if highs[at] < 1 else b if lows[at] > 1 else None,
            "p_value": p_values[at],
            "tokens_a": tokens[a],
            "tokens_b": tokens[b],
            "reason": statistics.why_no_interval(len(blocks), study.corpus.unit),
        }


def by_language(study: Study[Counts], seed: int) -> pd.DataFrame:
    """Each two tokenizers, in each language that both keep."""
    rows = []
    for language in study.languages:
        keepers = [name for name, own in measured(study, language).items() if not own.is_lossy]
        rows += [{"language": language} | row for row in _pairs(study, keepers, [language], seed)]
    frame = table_of(rows, f"language {_PAIR} tokens_a tokens_b reason")
    return frame.assign(p_adjusted=statistics.holm(frame.p_value))


def overall(study: Study[Counts], pairs: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Each two tokenizers, on the sum of the languages that both keep."""
    rows = []
    for a, b in combinations(study.tokenizers, 2):
        shared = pairs[(pairs.tokenizer_a == a) & (pairs.tokenizer_b == b)]
        row: Row = {"tokenizer_a": a, "tokenizer_b": b, "reason": "no language is kept by both"}
        if len(shared):
            (row,) = _pairs(study, [a, b], list(shared.language), seed)
        wins = {"wins_a": (shared.better == a).sum(), "wins_b": (shared.better == b).sum()}
        rows.append(row | wins | {"languages": len(shared)})
    frame = table_of(rows, f"{_PAIR} tokens_a tokens_b languages wins_a wins_b reason")
    return frame.assign(p_adjusted=statistics.holm(frame.p_value))


def asked_rows(frame: pd.DataFrame, asked: Collection[str]) -> pd.DataFrame:
    """The measured rows of the languages that the user named, or else of them all."""
    return frame[frame.language.isin(asked or frame.language) & (frame.segments > 0)]


def choice(
    study: Study[Counts],
    frame: pd.DataFrame,
    asked: Collection[str],
    prices: Mapping[str, float],
    seed: int,
) -> pd.DataFrame:
    """The tokenizers from the cheapest for the `asked_rows` together, with any lossy ones last."""
    chosen, rows = asked_rows(frame, asked), dict[str, Row]()
    for name in study.tokenizers:
        own = chosen[chosen.tokenizer == name]
        tokens, lost = int(own.tokens.sum()), int(own.lossy.sum())
        rows[name] = {
            "tokenizer": name,
            "cheapest": False,
            "tokens": tokens,
            "cost": prices.get(name, np.nan) * tokens / MILLION,
            "languages": len(own),
            "languages_lost": lost,
            "rewrites": bool((own.round_trip_rate < 1).any()) or study.probes[name].normalizes,
            "reason": "not ranked: it loses text" if lost else "" if len(own) else "no text",
        }
    ranked = [name for name, row in rows.items() if not row["reason"]]
    basis = "cost" if all(name in prices for name in ranked) else "tokens"
    weights = prices if basis == "cost" else dict.fromkeys(ranked, 1.0)
    ranked.sort(key=lambda name: (weights[name] * rows[name]["tokens"], rows[name]["rewrites"]))
    if ranked:
        blocks = _by_block(study, ranked, list(chosen.language.unique()))
        bounds = statistics.ratio_intervals(blocks, blocks[:, :1].repeat(len(ranked), 1), seed)
        with np.errstate(divide="ignore", invalid="ignore"):  # the cheapest may be free
            scales = np.array([weights[name] for name in ranked]) / weights[ranked[0]]
            ratios = np.array([blocks.sum(axis=0) / blocks[:, 0].sum(), *bounds]) * scales
        for name, (value, low, high) in zip(ranked, ratios.T, strict=True):
            rows[name] |= {"basis": basis, "ratio": value, "ratio_low": low, "ratio_high": high}
        rows[ranked[0]]["cheapest"] = True
    return table_of([rows[name] for name in dict.fromkeys([*ranked, *rows])], _CHOICE)
