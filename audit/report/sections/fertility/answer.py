"""The first screen: which tokenizer is cheapest for the languages asked about, and how surely."""

import math
from collections.abc import Callable, Iterator

import pandas as pd

from audit.analyses.base import Row, Study
from audit.analyses.featured import labels
from audit.analyses.fertility.analysis import Costs, Fertility
from audit.core.display import listing, plural
from audit.report.palette import LOSES, REWRITES, model_of
from audit.report.section import Answer, Bar
from audit.report.sections.fertility import cards
from audit.report.sections.fertility.findings import by_speakers, share

_NAMED_LANGUAGES = 4


def _named(row: Row) -> str:
    name, model = row["tokenizer"], model_of(row["tokenizer"])
    return f"{name} ({model})" if model else str(name)


def money(amount: float) -> str:
    """To three figures, and to the cent at least."""
    return f"{amount:,.{max(2, 2 - math.floor(math.log10(amount or 1)))}f}"


def _rows(results: Costs) -> tuple[list[Row], list[Row]]:
    """Those that are ranked, from the cheapest, and those that lose text."""
    rows = results.tables["fertility_choice"].to_dict("records")
    return [r for r in rows if not r["reason"]], [r for r in rows if r["languages_lost"]]


def _subject(study: Study, results: Costs) -> str:
    names, chosen = labels(study), results.asked or list(study.languages)
    if len(names) == 1:
        return "this text"
    if len(chosen) <= _NAMED_LANGUAGES:
        return listing([names[name] for name in chosen], _NAMED_LANGUAGES)
    count = results.tables["fertility_choice"].languages.max()
    return f"{'these' if results.asked else 'all'} {count:,} {study.noun}s together"


def _saving(ratio: float, less: str, shown: Callable[[float], str] = share) -> str:
    """What the cheapest saves, from another's cost over its own."""
    return f"{shown(1 - 1 / ratio)} {less}" if ratio >= 1 else f"{shown(1 / ratio - 1)} more"


def _verdict(ranked: list[Row], unit: str) -> str:
    best, second, *_ = ranked
    in_money = best["basis"] == "cost"
    if same := [r for r in ranked[1:] if r[best["basis"]] == best[best["basis"]]]:
        alike = "cost the same" if in_money else "need the same number of tokens"
        return f"{listing([_named(row) for row in (best, *same)], 6)} {alike}."
    less = "less" if in_money else "fewer"
    claim = f"{_named(best)} needs the fewest tokens: "
    if in_money:
        claim = f"{_named(best)} is cheapest at your prices: {money(best['cost'])} for this text, "
        claim += "which is "
    claim += f"{_saving(second['ratio'], less)} than {_named(second)}"
    if math.isinf(second["ratio"]):
        return f"{claim}."
    if math.isnan(second["ratio_low"]):
        return f"{claim}. There are too few {unit}s to say how sure that is."
    low, high = (_saving(second[end], less) for end in ("ratio_low", "ratio_high"))
    if low == high and "." not in low and second["ratio_low"] < second["ratio_high"]:
        low, high = (_saving(second[e], less, "{:.1%}".format) for e in ("ratio_low", "ratio_high"))
    bounds = f"{low} to {high}"
    claim += f" (95% interval: {bounds.replace(f' {less}', '') if low.endswith(less) else bounds})."
    if level := [_named(row) for row in ranked[1:] if row["ratio_low"] <= 1]:
        return f"{claim} This text cannot tell it from {listing(level)}."
    return claim


def _caveats(study: Study, results: Costs, frame: pd.DataFrame) -> Iterator[str]:
    (ranked, lossy), names = _rows(results), labels(study)
    best = ranked[0] if ranked else {}
    own = frame[frame.tokenizer == best.get("tokenizer")]
    if best.get("rewrites"):
        changed = 1 - (own.round_trip_rate * own.segments).sum() / own.segments.sum()
        exact = next((row for row in ranked if not row["rewrites"]), None)
        how = f"text: {share(changed)} of the segments do not come back as they were."
        how = how if changed else "spacing, case or Unicode forms, though none in this text."
        other = f" The cheapest that changes nothing is {_named(exact)}." if exact else ""
        yield f"But {best['tokenizer']} rewrites {how}{other}"
    fewest = min(ranked, key=lambda row: row["tokens"], default=best)
    if fewest.get("tokens", 0) < best.get("tokens", 0):
        yield f"{_named(fewest)} needs the fewest tokens, but has a higher price."
    elif priced := [r for r in ranked if r["basis"] == "tokens" and not math.isnan(r["cost"])]:
        each = [f"{money(row['cost'])} under {row['tokenizer']}" for row in priced]
        yield f"Not all have a price. This text costs {listing(each)}."
    in_money = best.get("basis") == "cost"
    kept = frame[~frame.lossy].assign(amount=frame.corpus_price if in_money else frame.tokens)
    least = (
        kept.dropna(subset="amount")
        .sort_values("amount", kind="stable")
        .groupby("language")
        .first()
    )
    excess = (kept[kept.index.isin(own.index)].set_index("language").amount / least.amount).dropna()
    if len(own) > 1 and 1 < excess.max() < math.inf:
        worst, more = str(excess.idxmax()), share(excess.max() - 1)
        yield (
            f"The worst {study.noun} for {best['tokenizer']} is {names[worst]}, where it "
            + (f"costs {more} more" if in_money else f"needs {more} more tokens")
            + f" than {least.tokenizer[worst]}."
        )
    for row in lossy:
        lost = frame.language[(frame.tokenizer == row["tokenizer"]) & frame.lossy]
        where = f" in {listing(by_speakers(study, lost), 2)}" * (len(names) > 1)
        yield f"{row['tokenizer']} loses over 1% of the text{where}, so it is not ranked."
    passed = results.passed_over
    if each := [f"{name} (not {listing(others, 3)})" for name, others in passed.items() if others]:
        yield (
            f"One translation stands for each language: {listing(each, 8)}. "
            "To choose another, name it in --languages."
        )


def sentences(study: Study, results: Costs) -> list[str]:
    (ranked, lossy), subject = _rows(results), _subject(study, results)
    frame = results.tables["fertility"]
    frame = frame[
        frame.language.isin(results.asked or list(study.languages)) & (frame.segments > 0)
    ]
    if len(ranked) > 1:
        verdict = _verdict(ranked, study.corpus.unit)
    elif ranked:
        (best,) = ranked
        verdict = f"{_named(best)} needs {plural(best['tokens'], 'token')}"
        verdict += "." if math.isnan(best["cost"]) else f", which cost {money(best['cost'])}."
        verdict += " No other tokenizer keeps all of the text." * bool(lossy)
    else:
        verdict = "no tokenizer keeps all of the text." if lossy else "there is no text to compare."
    return [f"For {subject}, {verdict}", *_caveats(study, results, frame)]


def of(study: Study, results: Costs, options: Fertility) -> Answer:
    (ranked, lossy), frame = _rows(results), results.tables["fertility"]
    longest, bars = max((row[row["basis"]] for row in ranked), default=0), []
    for row in ranked:
        figure = f"{row['tokens']:,}" + (f" · {money(row['cost'])}" if row["cost"] >= 0 else "")
        more = f" · +{share(row['ratio'] - 1)}" if 1 < row["ratio"] < math.inf else ""
        length = row[row["basis"]] / (longest or 1)
        bars.append(Bar(row["tokenizer"], length, figure + more, not more))
    bars += [Bar(row["tokenizer"], 0, "loses text") for row in lossy]
    marks = {name: REWRITES for name, traits in study.probes.items() if traits.normalizes}
    marks |= dict.fromkeys(frame.tokenizer[frame.round_trip_rate < 1], REWRITES)
    marks |= dict.fromkeys(frame.tokenizer[frame.lossy], LOSES)
    best = ranked[0] if ranked else {}
    recommended = dict.fromkeys(results.asked, best.get("tokenizer"))
    made = cards.of(
        study, frame, recommended, "corpus_price" if best.get("basis") == "cost" else "tokens"
    )
    prices = {n: price for n in study.tokenizers if (price := options.price_of(n)) is not None}
    return Answer(
        bars, made, results.asked, cards.opening(study, made, results.asked), prices, marks
    )
