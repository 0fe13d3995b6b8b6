"""The first screen: which tokenizer is cheapest for the languages asked about, and how surely."""

import math
from collections.abc import Iterator

import pandas as pd

from audit.analyses.base import Study
from audit.analyses.fertility.analysis import Costs, Fertility
from audit.analyses.fertility.comparisons import asked_rows
from audit.analyses.selection import by_speakers
from audit.analyses.tables import Row
from audit.core.display import listing, percent, plural
from audit.report.palette import LOSES, REWRITES, model_of
from audit.report.section import Answer, Bar
from audit.report.sections.fertility import cards

_NAMED_LANGUAGES = 4


def _named(row: Row) -> str:
    name, model = row["tokenizer"], model_of(row["tokenizer"])
    return f"{name} ({model})" if model else str(name)


def _money(amount: float) -> str:
    """To three figures, and to the cent at least."""
    return f"{amount:,.{max(2, 2 - math.floor(math.log10(amount or 1)))}f}"


def _rows(results: Costs) -> tuple[list[Row], list[Row]]:
    """Those that are ranked, from the cheapest, and those that lose text."""
    rows = results.tables["fertility_choice"].to_dict("records")
    return [r for r in rows if not r["reason"]], [r for r in rows if r["languages_lost"]]


def _subject(study: Study, results: Costs) -> str:
    names, chosen = study.labels, results.asked or study.languages
    if len(names) == 1:
        return "this text"
    if len(chosen) <= _NAMED_LANGUAGES:
        return listing([names[name] for name in chosen], _NAMED_LANGUAGES)
    count = results.tables["fertility_choice"].languages.max()
    return f"{'these' if results.asked else 'all'} {count:,} {study.noun}s together"


def _verdict(ranked: list[Row], unit: str) -> str:
    best, second, *_ = ranked
    in_money = best["basis"] == "cost"
    if same := [r for r in ranked[1:] if r[best["basis"]] == best[best["basis"]]]:
        alike = "cost the same" if in_money else "need the same number of tokens"
        return f"{listing([_named(row) for row in (best, *same)], 6)} {alike}."
    saving, other = percent(1 - 1 / second["ratio"]), _named(second)
    claim = f"{_named(best)} needs the fewest tokens: {saving} fewer than {other}"
    if in_money:
        cost = f"{_money(best['cost'])} for this text, which is {saving} less than {other}"
        claim = f"{_named(best)} is cheapest at your prices: {cost}"
    if math.isnan(second["ratio_low"]):
        return f"{claim}. There are too few {unit}s to say how sure that is."
    low, high = (1 - 1 / second[end] for end in ("ratio_low", "ratio_high"))
    claim += f" (95% interval: {low:.1%} to {high:.1%})."
    if level := [_named(row) for row in ranked[1:] if row["ratio_low"] <= 1]:
        return f"{claim} This text cannot tell it from {listing(level)}."
    return claim


def _rewriting(ranked: list[Row]) -> str:
    said = f"But {ranked[0]['tokenizer']} rewrites spacing, case or Unicode forms in some texts."
    if exact := [row for row in ranked if not row["rewrites"]]:
        said += f" The cheapest that changes nothing is {_named(exact[0])}."
    return said


def _worst_language(study: Study, best: Row, frame: pd.DataFrame) -> Iterator[str]:
    """Where the cheapest tokenizer over all is furthest behind the cheapest for one language."""
    in_money = best["basis"] == "cost"
    kept = frame.assign(amount=frame.corpus_price if in_money else frame.tokens)[~frame.lossy]
    least = kept.sort_values("amount", kind="stable").groupby("language").first()
    own = kept[kept.tokenizer == best["tokenizer"]].set_index("language")
    excess = (own.amount / least.amount).dropna()
    if len(own) > 1 and 1 < excess.max() < math.inf:
        worst, more = str(excess.idxmax()), percent(excess.max() - 1)
        loss = f"costs {more} more" if in_money else f"needs {more} more tokens"
        yield (
            f"The worst {study.noun} for {best['tokenizer']} is {study.labels[worst]}, where it "
            f"{loss} than {least.tokenizer[worst]}."
        )


def sentences(study: Study, results: Costs) -> list[str]:
    """The verdict, and then what a reader must know before acting on it."""
    (ranked, lossy), frame = _rows(results), asked_rows(results.tables["fertility"], results.asked)
    if len(ranked) > 1:
        verdict = _verdict(ranked, study.corpus.unit)
    elif ranked:
        (best,) = ranked
        verdict = f"{_named(best)} needs {plural(best['tokens'], 'token')}"
        verdict += "." if math.isnan(best["cost"]) else f", which cost {_money(best['cost'])}."
    else:
        verdict = "no tokenizer keeps all of the text." if lossy else "there is no text to compare."
    said = [f"For {_subject(study, results)}, {verdict}"]
    if ranked:
        if ranked[0]["rewrites"]:
            said.append(_rewriting(ranked))
        said += _worst_language(study, ranked[0], frame)
    for row in lossy:
        lost = frame.language[(frame.tokenizer == row["tokenizer"]) & frame.lossy]
        where = f" in {listing(by_speakers(study, lost), 2)}" if len(study.languages) > 1 else ""
        said.append(f"{row['tokenizer']} loses over 1% of the text{where}, so it is not ranked.")
    if each := [f"{name} (not {listing(rest, 3)})" for name, rest in results.asked.items() if rest]:
        said.append(
            f"One translation stands for each language: {listing(each, 8)}. "
            "To choose another, name it in --languages."
        )
    return said


def of(study: Study, results: Costs, options: Fertility) -> Answer:
    (ranked, lossy), frame = _rows(results), results.tables["fertility"]
    longest, bars = max((row[row["basis"]] for row in ranked), default=0), []
    for row in ranked:
        figure = f"{row['tokens']:,}" + (f" · {_money(row['cost'])}" if row["cost"] >= 0 else "")
        more = f" · +{percent(row['ratio'] - 1)}" if 1 < row["ratio"] < math.inf else ""
        length = row[row["basis"]] / (longest or 1)
        bars.append(Bar(row["tokenizer"], length, figure + more, not more))
    bars += [Bar(row["tokenizer"], 0, "loses text") for row in lossy]
    marks = {name: REWRITES for name, traits in study.probes.items() if traits.normalizes}
    marks |= dict.fromkeys(frame.tokenizer[frame.round_trip_rate < 1], REWRITES)
    marks |= dict.fromkeys(frame.tokenizer[frame.lossy], LOSES)
    best = ranked[0] if ranked else {}
    recommended = dict.fromkeys(results.asked, best.get("tokenizer"))
    basis = "corpus_price" if best.get("basis") == "cost" else "tokens"
    made = cards.of(study, frame, recommended, basis)
    opening = cards.opening(study, made, results.asked)
    return Answer(bars, made, list(results.asked), opening, options.prices_of(study), marks)
