"""A card for each language: one sentence under each tokenizer, why it costs that, and a remedy."""

import math
import shlex
from collections.abc import Collection, Mapping, Sequence

import pandas as pd

from audit.analyses.base import Study
from audit.analyses.fertility.counts import Counts
from audit.analyses.fertility.traits import Traits
from audit.analyses.selection import featured
from audit.analyses.tables import Row
from audit.core.display import listing, percent, plural
from audit.core.segments import FEWEST_BLOCKS
from audit.corpora.languages import script_name
from audit.report.section import Card, Cut

_OPENING, _ALL_UP_TO, _MOST_ASKED = 3, 6, 24
#: Below this premium, or above this share of whole words, there is little to mend.
_FAIR_PREMIUM, _MOSTLY_WHOLE = 1.25, 0.75
_MANY_CUT = 0.1
#: A split that gives this many pieces for each word cuts inside words.
_PIECES_PER_WORD = 1.6
_WORTH_A_SWITCH = 1.05
# A text supports about one new token for this many words that are cut.
_WORDS_PER_TOKEN, _MOST_ADDED = 10, 4000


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
        causes.append(f"cuts a character with {percent(cut)} of its tokens here")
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


def of(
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


def opening(study: Study, made: Sequence[Card], asked: Collection[str]) -> list[str]:
    every = [card.language for card in made]
    if asked:
        return [name for name in asked if name in every][:_MOST_ASKED]
    others = [name for name in every if name != study.corpus.reference] or every
    return others if len(others) <= _ALL_UP_TO else others[:_OPENING]
