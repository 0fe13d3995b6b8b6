"""The first screen: which tokenizer is cheapest for the languages asked about, and how surely.

Below it, a card for each language has one sentence under each tokenizer, a cause and a remedy.
"""

import math
import shlex
from collections.abc import Collection, Iterator, Mapping, Sequence

import pandas as pd

from audit.analyses.base import Study
from audit.analyses.fertility.analysis import Costs, Fertility
from audit.analyses.fertility.counts import Counts, Traits
from audit.analyses.fertility.measures import asked_rows
from audit.analyses.selection import by_speakers, featured
from audit.analyses.tables import Row
from audit.core.display import listing, percent, plural
from audit.core.segments import FEWEST_BLOCKS
from audit.corpora.languages import script_name
from audit.report.palette import LOSES, REWRITES, model_of
from audit.report.section import Answer, Bar, Card, Cut

_NAMED_LANGUAGES = 4
_OPENING, _ALL_UP_TO, _MOST_ASKED = 3, 6, 24
#: Below this premium, or above this share of whole words, there is little to mend.
_FAIR_PREMIUM, _MOSTLY_WHOLE = 1.25, 0.75
_MANY_CUT = 0.1
#: A split that gives this many pieces for each word cuts inside words.
_PIECES_PER_WORD = 1.6
_WORTH_A_SWITCH = 1.05
_LEAST_IN_TENTHS = 0.001
# A text supports about one new token for this many words that are cut.
_WORDS_PER_TOKEN, _MOST_ADDED = 10, 4000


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
    # The saving and its bounds are rounded alike, or it could seem to lie outside them.
    saved, low, high = (1 - 1 / second[key] for key in ("ratio", "ratio_low", "ratio_high"))
    style = ".1%" if saved >= _LEAST_IN_TENTHS else ".2%"
    saving, other = format(saved, style), _named(second)
    claim = f"{_named(best)} needs the fewest tokens: {saving} fewer than {other}"
    if in_money:
        cost = f"{_money(best['cost'])} for this text, which is {saving} less than {other}"
        claim = f"{_named(best)} is cheapest at your prices: {cost}"
    if math.isnan(low):
        return f"{claim}. There are too few {unit}s to say how sure that is."
    bounds = f"{low:{style}} to {high:{style}}"
    if low < 0:
        bounds = f"{-low:{style}} more to {high:{style}} {'less' if in_money else 'fewer'}"
    claim += f" (95% interval: {bounds})."
    if level := [_named(row) for row in ranked[1:] if row["ratio_low"] <= 1]:
        return f"{claim} This text cannot tell it from {listing(level)}."
    return claim


def _rewriting(ranked: list[Row], frame: pd.DataFrame) -> str:
    name = ranked[0]["tokenizer"]
    own = frame[frame.tokenizer == name]
    changed = round(((1 - own.round_trip_rate) * own.segments).sum())
    segments = plural(own.segments.sum(), "segment")
    said = f"But {name} can rewrite text, and here it changes {changed:,} of {segments}."
    if not changed:
        said = f"{name} can rewrite text, though it changes none of this text."
    if exact := [row for row in ranked if not row["rewrites"]]:
        said += f" The cheapest that never rewrites is {_named(exact[0])}."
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
            said.append(_rewriting(ranked, frame))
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
    made = _cards(study, frame, recommended, basis)
    opening = _opening(study, made, results.asked)
    return Answer(bars, made, list(results.asked), opening, options.prices_of(study), marks)


def _is_split_bound(row: Row, traits: Traits) -> bool:
    """Whether the split parts letters from their marks so often that no vocabulary can be fair."""
    if not traits.cuts_marks or not row["split_floor"] > _FAIR_PREMIUM or row["script"] == "Latn":
        return False
    return bool(row["split_floor"] * row["reference_tokens"] >= _PIECES_PER_WORD * row["words"])


def _is_fair(row: Row) -> bool:
    if row["cut_character_rate"] >= _MANY_CUT and not row["premium"] < _FAIR_PREMIUM:
        return False
    return bool(row["premium"] < _FAIR_PREMIUM or not row["whole_word_rate"] < _MOSTLY_WHOLE)


def _cause(study: Study, row: Row, traits: Traits) -> str:
    tokenizer, script, count = row["tokenizer"], script_name(row["script"]), row["script_tokens"]
    if row["lossy"]:
        return f"{tokenizer} loses {percent(row['loss'])} of the text, so its count is too low."
    causes = []
    if pd.notna(count) and script != "Latin" and not _is_fair(row):
        causes.append(
            f"has {plural(count, f'{script} token')}" if count else f"has no {script} token"
        )
    if (cut := row["cut_character_rate"]) >= _MANY_CUT:
        causes.append(f"spends {percent(cut)} of its tokens here on parts of characters")
    elif row["words"]:
        name = study.labels[row["language"]] if len(study.languages) > 1 else "this text"
        causes.append(f"keeps {row['whole_word_rate']:.0%} of the words of {name} whole")
    said = f"{tokenizer} {listing(causes) or 'has no words to cut here'}."
    if _is_split_bound(row, traits):
        reference = study.labels[str(study.corpus.reference)]
        said += (
            " Its split cuts inside words: even with every piece as one token, it would need "
            f"{row['split_floor']:.2f} times as many tokens as for {reference}."
        )
    return said


def _command(study: Study, row: Row, mends_split: bool) -> str:
    cut_words = int(row["words"] * (1 - row["whole_word_rate"]))
    enough = min(max(cut_words // _WORDS_PER_TOKEN, 1), _MOST_ADDED)
    words = ["tokaudit", "extend", row["tokenizer"], *study.corpus_flags]
    if len(study.languages) > 1:
        words += ["--languages", row["language"]]
    words += ["--add", str(enough - enough % 10 ** int(math.log10(enough)))]  # a round number
    if row["script"] not in ("", "Latn"):
        words += ["--protect", "en"]
    if mends_split:
        words.append("--mend-split")
    return shlex.join([*words, "-o", "extended"])


def _remedy(
    study: Study, row: Row, traits: Traits, cheapest: Row | None, basis: str
) -> tuple[str, str]:
    """A sentence, and the command that it ends in."""
    switch = ""
    if cheapest and row["lossy"]:
        switch = f"Use {cheapest['tokenizer']}, which keeps it"
    elif cheapest and row[basis] > _WORTH_A_SWITCH * cheapest[basis]:
        saved = percent(1 - cheapest[basis] / row[basis])
        gain = f"needs {saved} fewer tokens" if basis == "tokens" else f"costs {saved} less"
        switch = f"Use {cheapest['tokenizer']}, which {gain} here"
    if row["lossy"]:
        return f"{switch or 'Use another tokenizer'}.", ""
    if _is_fair(row):
        return f"{switch or 'There is little to mend'}.", ""
    if not traits.is_extensible:
        return f"{switch or 'It cannot be extended'}.", ""
    advice = "extend it with tokens for this text"
    if is_bound := _is_split_bound(row, traits):
        advice = "extend it and mend its split, as more tokens alone will not do"
    sentence = f"{switch}, or {advice}:" if switch else f"{advice.capitalize()}:"
    return sentence, _command(study, row, is_bound)


def _figure(row: Row, is_reference: bool) -> str:
    if row["lossy"]:
        return f"loses {percent(row['loss'])}"
    if is_reference or math.isnan(row["premium"]):
        return plural(int(row["tokens"]), "token")
    interval = f" ({row['premium_low']:.2f}–{row['premium_high']:.2f})"
    return f"{row['premium']:.2f}×{'' if math.isnan(row['premium_low']) else interval}"


def _cut(study: Study[Counts, Traits], row: Row, cheapest: Row | None, basis: str) -> Cut:
    name, traits = row["tokenizer"], study.probes[row["tokenizer"]]
    ((_, ids),) = study.tallies[name][row["language"]].example.items
    return Cut(
        name,
        list(map(study.tokenizers[name].token_bytes, ids)) if study.may_quote else [],
        _figure(row, row["language"] == study.corpus.reference),
        row["tokens"],
        None if row["lossy"] else row["rank"],
        row["round_trip_rate"] < 1 or traits.normalizes,
        _cause(study, row, traits),
        *_remedy(study, row, traits, cheapest, basis),
    )


def _cards(
    study: Study, frame: pd.DataFrame, recommended: Mapping[str, str | None], basis: str
) -> list[Card]:
    """`recommended` is by language, and `basis` is the column that says which is cheapest."""
    by_language: dict[str, list[Row]] = {name: [] for name in featured(study, len(study.languages))}
    for row in frame[frame.segments > 0].sort_values(["lossy", basis]).to_dict("records"):
        by_language[row["language"]].append(row)
    cards = []
    for language, rows in by_language.items():
        if rows:
            cheapest = None if rows[0]["lossy"] else rows[0]
            cuts = {row["tokenizer"]: _cut(study, row, cheapest, basis) for row in rows}
            subject = cuts[recommended.get(language) or rows[0]["tokenizer"]]
            has_intervals = rows[0]["blocks"] >= FEWEST_BLOCKS
            name = study.labels[language]
            cards.append(Card(language, name, list(cuts.values()), subject, has_intervals))
    return cards


def _opening(study: Study, made: Sequence[Card], asked: Collection[str]) -> list[str]:
    every = [card.language for card in made]
    if asked:
        return [name for name in asked if name in every][:_MOST_ASKED]
    others = [name for name in every if name != study.corpus.reference] or every
    return others if len(others) <= _ALL_UP_TO else others[:_OPENING]
