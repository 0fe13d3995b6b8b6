"""Fertility's results as plain sentences. One tokenizer is called better only by an interval."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import pandas as pd

from audit.analyses.base import Study
from audit.analyses.featured import labels
from audit.analyses.fertility import measures
from audit.core.display import listing, plural

_FEW = 4


def _by_speakers(study: Study, languages: "pd.Series[str]") -> list[str]:
    """Names for people, the most widely spoken first, and further translations of one last."""
    ordered = sorted(languages, key=lambda name: -study.languages[name].speakers)
    firsts = {study.languages[name].code or name: name for name in reversed(ordered)}.values()
    names = labels(study)
    return [names[name] for name in sorted(ordered, key=lambda name: name not in firsts)]


def premiums(study: Study, frame: pd.DataFrame, summary: pd.DataFrame) -> list[str]:
    study = study.without_extras()
    names, reference = labels(study), study.corpus.reference
    kept = frame[~frame.lossy & (frame.language != reference)].dropna(subset="premium")
    if kept.empty or reference is None:
        words = summary.dropna(subset="median_tokens_per_word").to_dict("records")
        each = [f"{row['median_tokens_per_word']:.2f} under {row['tokenizer']}" for row in words]
        scope = f" in the median {study.noun}" if len(study.languages) > 1 else ""
        return [f"Tokens per word{scope}: {listing(each, 8)}."] if each else []
    worst = kept.sort_values("premium").to_dict("records")[-1]
    dearest = (
        f"{names[worst['language']]} takes {worst['premium']:.2f} times as many tokens as the same "
        f"text in {names[reference]} under {worst['tokenizer']}"
    )
    if kept.language.nunique() == 1:
        return [f"{dearest}{', the highest premium here' if len(kept) > 1 else ''}."]
    medians = (
        summary.dropna(subset="median_premium").sort_values("median_premium").to_dict("records")
    )
    low, high = medians[0], medians[-1]
    dearer = f", and {high['median_premium']:.2f} times under {high['tokenizer']}" * (high != low)
    return [
        f"The median language takes {low['median_premium']:.2f} times as many tokens as the same "
        f"text in {names[reference]} under {low['tokenizer']}{dearer}. That ratio is its premium. "
        f"The highest is {worst['premium']:.1f}, for {names[worst['language']]} under "
        f"{worst['tokenizer']}."
    ]


def totals(study: Study, frame: pd.DataFrame) -> list[str]:
    """What an unaligned corpus takes as a whole, under the tokenizers that keep all of it."""
    if study.corpus.reference is not None:
        return []
    each = [
        f"{own.tokens.sum():,} under {name}"
        for name, own in frame.groupby("tokenizer", sort=False)
        if not own.lossy.any()
    ]
    return [f"Tokens in the whole text: {listing(each, 8)}."] if each else []


def extras(study: Study, frame: pd.DataFrame) -> list[str]:
    names, found = labels(study), []
    for name in sorted(study.corpus.extras & names.keys())[:_FEW]:
        rows = frame[(frame.language == name) & ~frame.lossy].dropna(subset="tokens")
        each = [f"{row['tokens']:,} under {row['tokenizer']}" for row in rows.to_dict("records")]
        tokens = f" Its tokens: {listing(each, 8)}." if each else ""
        found.append(f"{names[name]} is not a translation, so it has no premium.{tokens}")
    return found


def _share(share: float) -> str:
    return f"{share:.{0 if share >= 0.02 else 1 if share >= 0.001 else 2}%}"


def few_languages(study: Study) -> list[str]:
    """The languages beside the reference, if they are few enough for a sentence each."""
    languages = study.without_extras().languages
    others = [name for name in languages if name != study.corpus.reference]
    return (others or list(languages)) if len(others) <= _FEW else []


def _verdict(tokens: Mapping[str, int], first: Sequence[str]) -> str:
    """`first` is the tokenizers that no other is shown to beat."""
    ordered = sorted(tokens, key=tokens.__getitem__)
    if len(ordered) < 2:
        return f"only {ordered[0]} keeps the text" if ordered else "no tokenizer keeps the text"
    if len(first) > 1:
        rivals = listing(sorted(first, key=ordered.index))
        return f"this corpus cannot tell which of {rivals} needs the fewest tokens"
    saved = _share(1 - tokens[ordered[0]] / tokens[ordered[1]])
    return f"{ordered[0]} needs the fewest tokens, {saved} fewer than {ordered[1]}"


def choices(study: Study, frame: pd.DataFrame, seed: int) -> list[str]:
    """For a few languages: the best tokenizer for them all, and for each."""
    few, names, found = few_languages(study), labels(study), []
    ranked = frame[frame["rank"].notna()]
    groups = (
        {f"For {listing([names[name] for name in few], _FEW)} together": few} if few[1:] else {}
    )
    each = [*few, *sorted(study.corpus.extras & names.keys())[:_FEW]]
    for opening, languages in (groups | {f"For {names[name]}": [name] for name in each}).items():
        kept = ranked[ranked.language.isin(languages)].tokenizer.value_counts(sort=False)
        keepers = [str(name) for name in kept.index[kept == len(languages)]]
        found.append(f"{opening}, {_verdict(*measures.unbeaten(study, keepers, languages, seed))}.")
    return found


def winners(study: Study, frame: pd.DataFrame) -> list[str]:
    """For many languages: those that each tokenizer suits."""
    first = frame[frame["rank"] == 1]
    alone = first[~first.language.duplicated(keep=False)]
    found = []
    for name in (
        alone.tokenizer.value_counts(sort=False).sort_values(ascending=False, kind="stable").index
    ):
        own = alone[alone.tokenizer == name]
        rivals = frame[frame.language.isin(own.language) & (frame.tokenizer != name)]
        runner_up = rivals.groupby("language").relative_cost.min().dropna()
        margin = (
            f": {_share(1 - 1 / runner_up.median())} fewer than the next best"
            if len(runner_up)
            else ""
        )
        margin += ", at the median" * (len(runner_up) > 1)
        verb = "needs the fewest tokens for" if len(runner_up) else "alone keeps"
        found.append(f"{name} {verb} {listing(_by_speakers(study, own.language))}{margin}.")
    if undecided := first.language.nunique() - len(alone):
        found.append(
            f"For {plural(undecided, study.noun)}, no one tokenizer is shown to be cheapest."
        )
    return found


def losses(study: Study, frame: pd.DataFrame) -> list[str]:
    return [
        f"{name} loses over 1% of the text in {plural(len(lost), study.noun)}, and is not ranked "
        f"there: {listing(_by_speakers(study, lost.language), 3)}."
        for name, lost in frame[frame.lossy].groupby("tokenizer", sort=False)
    ]


def scorecard(
    study: Study, frame: pd.DataFrame, summary: pd.DataFrame
) -> dict[str, dict[str, str]]:
    names, rows = labels(study), summary.to_dict("records")
    priced = [row for row in rows if pd.notna(row["median_premium"]) and len(names) > 1]
    first = frame[frame["rank"] == 1]
    alone = first[~first.language.duplicated(keep=False)].tokenizer.value_counts()
    lost = frame.groupby("tokenizer").lossy.sum()

    def mark(row: Mapping[Hashable, Any]) -> str:
        return "*" if row["languages_lost"] else ""

    columns = {
        "Median premium": {r["tokenizer"]: f"{r['median_premium']:.2f}×{mark(r)}" for r in priced},
        "Worst premium": {
            r["tokenizer"]: f"{r['worst_premium']:.1f}×{mark(r)} {names[r['worst_language']]}"
            for r in priced
        },
        "Tokens per word": {
            r["tokenizer"]: f"{r['median_tokens_per_word']:.2f}"
            for r in rows
            if not priced and pd.notna(r["median_tokens_per_word"])
        },
        "Cheapest for": {
            r["tokenizer"]: plural(int(alone.get(r["tokenizer"], 0)), study.noun)
            for r in rows
            if len(rows) > 1
        },
        f"{study.noun.title()}s lost": {r["tokenizer"]: f"{lost[r['tokenizer']]:,}" for r in rows},
    }
    return {heading: cells for heading, cells in columns.items() if cells}


def scorecard_note(summary: pd.DataFrame) -> str:
    if not (summary.median_premium.notna() & (summary.languages_lost > 0)).any():
        return ""
    return "* Without the languages that it loses, which are often the dearest for the others."
