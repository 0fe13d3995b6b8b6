"""Which tokenizer is cheapest for some languages together, by the sum of their tokens."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from audit.analyses.base import Row, Study, table_of
from audit.analyses.fertility.counts import Counts
from audit.core import statistics
from audit.core.segments import Language
from audit.core.tally import total
from audit.corpora.languages import is_usual_script, matching

_WHOLE = ("languages", "tokens", "languages_lost")
_COLUMNS = ("tokenizer", *_WHOLE, "rewrites", "cost", "basis", "cheapest")
_RATIOS = ("ratio", "ratio_low", "ratio_high")
_MILLION = 1e6


def asked(queries: Sequence[str], known: Mapping[str, Language]) -> dict[str, list[str]]:
    """The translation that stands for each language, and the others: it must not weigh double."""

    def order(name: str) -> tuple[int, ...]:
        own, year = known[name], int(name[-4:]) if name[-4:].isdecimal() else 0  # as in `ron_2006`
        return not is_usual_script(own.code, own.script), -own.speakers, len(name), -year

    fits = [sorted(names, key=order) for query in queries if (names := matching(query, known))]
    chosen: dict[str, list[str]] = {names[0]: [] for names in fits}
    for first, *others in fits:
        chosen[first] += [name for name in others if name not in (*chosen, *chosen[first])]
    return chosen


def table(
    study: Study[Counts],
    frame: pd.DataFrame,
    asked: Sequence[str],
    prices: Mapping[str, float | None],
    seed: int,
) -> pd.DataFrame:
    """The cheapest comes first, and those that lose text last. With none asked, it is for all."""
    chosen = frame[frame.language.isin(asked or list(study.languages)) & (frame.segments > 0)]
    rows: dict[str, Row] = {}
    for name, price in prices.items():
        own = chosen[chosen.tokenizer == name]
        tokens, lost = int(own.tokens.sum()), int(own.lossy.sum())
        rows[name] = {
            "tokenizer": name,
            "languages": len(own),
            "tokens": tokens,
            "languages_lost": lost,
            "rewrites": bool((own.round_trip_rate < 1).any()) or study.probes[name].normalizes,
            "cost": np.nan if price is None else price * tokens / _MILLION,
            "cheapest": False,
            "reason": "not ranked: it loses text" if lost else "" if len(own) else "no text",
        }
    ranked = [name for name, row in rows.items() if not row["reason"]]
    in_money = all(prices[name] is not None for name in ranked)
    weights = {name: (prices[name] or 0) if in_money else 1 for name in ranked}
    ranked.sort(key=lambda n: (weights[n] * rows[n]["tokens"], rows[n]["rewrites"]))
    if ranked:
        languages = chosen.language.unique()
        sums = [total(study.tallies[name][key].blocks for key in languages) for name in ranked]
        blocks = np.column_stack([own.values[:, 0] for own in sums])
        bounds = statistics.ratio_intervals(blocks, blocks[:, :1].repeat(len(ranked), 1), seed)
        with np.errstate(divide="ignore", invalid="ignore"):
            scales = np.array([weights[name] for name in ranked], float) / weights[ranked[0]]
            ratios = np.array([blocks.sum(axis=0) / blocks[:, 0].sum(), *bounds]) * scales
        for name, own_ratios in zip(ranked, ratios.T, strict=True):
            rows[name] |= dict(zip(_RATIOS, own_ratios, strict=True))
            rows[name] |= {"basis": "cost" if in_money else "tokens", "cheapest": name == ranked[0]}
    ordered = [rows[name] for name in dict.fromkeys([*ranked, *rows])]
    return table_of(ordered, (*_COLUMNS, *_RATIOS, "reason"), _WHOLE)
