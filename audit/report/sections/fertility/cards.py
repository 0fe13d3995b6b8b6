"""A card for each language: one sentence under each tokenizer, why it costs that, and a remedy."""

import math
import shlex
from collections.abc import Mapping, Sequence

import pandas as pd

from audit.analyses.base import Row, Study
from audit.analyses.featured import featured, labels
from audit.analyses.fertility.counts import Counts
from audit.analyses.fertility.traits import Traits
from audit.core.display import listing, plural
from audit.core.statistics import FEWEST_BLOCKS
from audit.corpora.languages import script_name
from audit.report.section import Card, Cut
from audit.report.sections.fertility.findings import share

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
    if not traits.cuts_marks or not row["split_floor"] > _FAIR_PREMIUM or row["script"] == "Latn":
        return False
    return bool(row["split_floor"] * row["reference_tokens"] >= _PIECES_PER_WORD * row["words"])


def _is_fair(row: Row) -> bool:
    if row["cut_character_rate"] >= _MANY_CUT and not row["premium"] < _FAIR_PREMIUM:
        return False
    return bool(row["premium"] < _FAIR_PREMIUM or not row["whole_word_rate"] < _MOSTLY_WHOLE)


def _cause(row: Row, traits: Traits, name: str) -> str:
    tokenizer, script, count = row["tokenizer"], script_name(row["script"]), row["script_tokens"]
    if row["lossy"]:
        return f"{tokenizer} loses {share(row['loss'])} of the text, so its count is too low."
    causes = []
    if pd.notna(count) and script != "Latin" and not _is_fair(row):
        causes.append(
            f"has {plural(int(count), f'{script} token') if count else f'no {script} token'}"
        )
    if row["cut_character_rate"] >= _MANY_CUT:
        causes.append(
            f"cuts a character with {share(row['cut_character_rate'])} of its tokens here"
        )
    elif row["words"]:
        causes.append(f"keeps {row['whole_word_rate']:.0%} of the words of {name} whole")
    if _is_split_bound(row, traits):
        causes.append(f"has a split that alone costs a premium of {row['split_floor']:.2f}")
    return f"{tokenizer} {listing(causes) or 'has no words to cut here'}."


def _command(study: Study, row: Row, mends_split: bool) -> str:
    enough = min(
        max(int(row["words"] * (1 - row["whole_word_rate"])) // _WORDS_PER_TOKEN, 1), _MOST_ADDED
    )
    add = enough - enough % 10 ** int(math.log10(enough))
    words = ["tokaudit", "extend", row["tokenizer"], *study.corpus_flags]
    words += ["--languages", row["language"]] * (len(study.languages) > 1)
    words += ["--add", str(add)]
    if row["script"] not in ("", "Latn"):
        words += ["--protect", "en"]
    return shlex.join([*words, *["--mend-split"] * mends_split, "-o", "extended"])


def _remedy(
    study: Study, row: Row, traits: Traits, cheapest: Row | None, basis: str
) -> tuple[str, str]:
    """A sentence, and the command that it ends in."""
    switch = ""
    if cheapest and row["lossy"]:
        switch = f"Use {cheapest['tokenizer']}, which keeps it"
    elif cheapest and row[basis] > _WORTH_A_SWITCH * cheapest[basis]:
        saved = share(1 - cheapest[basis] / row[basis])
        gain = f"needs {saved} fewer tokens" if basis == "tokens" else f"costs {saved} less"
        switch = f"Use {cheapest['tokenizer']}, which {gain} here"
    if row["lossy"] or not traits.is_extensible or _is_fair(row):
        other = "There is little to mend" if _is_fair(row) else "It cannot be extended"
        return f"{switch or ('Use another tokenizer' if row['lossy'] else other)}.", ""
    advice = "extend it with tokens for this text"
    if is_bound := _is_split_bound(row, traits):
        advice = "extend it and mend its split, as more tokens alone will not do"
    sentence = f"{switch}, or {advice}:" if switch else f"{advice.capitalize()}:"
    return sentence, _command(study, row, is_bound)


def _figure(row: Row, is_reference: bool) -> str:
    if row["lossy"]:
        return f"loses {share(row['loss'])}"
    if is_reference or math.isnan(row["premium"]):
        return plural(int(row["tokens"]), "token")
    interval = f" ({row['premium_low']:.2f}–{row['premium_high']:.2f})"
    return f"{row['premium']:.2f}×{'' if math.isnan(row['premium_low']) else interval}"


def of(
    study: Study[Counts, Traits],
    frame: pd.DataFrame,
    recommended: Mapping[str, str | None],
    basis: str,
) -> list[Card]:
    """`recommended` is by language, and `basis` is the column that says which is cheapest."""
    names, by_language = labels(study), dict[str, list[Row]]()
    for row in frame[frame.segments > 0].to_dict("records"):
        by_language.setdefault(row["language"], []).append(row)
    made = []
    for language in filter(by_language.__contains__, featured(study, len(names))):
        rows = sorted(
            by_language[language],
            key=lambda row: (row["lossy"], math.isnan(row[basis]), row[basis]),
        )
        cuts, cheapest = [], None if rows[0]["lossy"] else rows[0]
        for row in rows:
            name, traits = row["tokenizer"], study.probes[row["tokenizer"]]
            ((_, ids),) = study.tallies[name][language].example.items
            cuts.append(
                Cut(
                    name,
                    list(map(study.tokenizers[name].token_bytes, ids)) if study.may_quote else [],
                    _figure(row, language == study.corpus.reference),
                    int(row["tokens"]),
                    None if row["lossy"] else int(row["rank"]),
                    row["round_trip_rate"] < 1 or traits.normalizes,
                    _cause(row, traits, names[language] if len(names) > 1 else "this text"),
                    *_remedy(study, row, traits, cheapest, basis),
                )
            )
        subject = next((cut for cut in cuts if cut.tokenizer == recommended.get(language)), cuts[0])
        made.append(
            Card(language, names[language], cuts, subject, rows[0]["blocks"] >= FEWEST_BLOCKS)
        )
    return made


def opening(study: Study, made: Sequence[Card], asked: Sequence[str]) -> list[str]:
    every = [card.language for card in made]
    if asked:
        return [name for name in asked if name in every][:_MOST_ASKED]
    others = [name for name in every if name != study.corpus.reference] or every
    return others if len(others) <= _ALL_UP_TO else others[:_OPENING]
