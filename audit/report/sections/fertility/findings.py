"""Fertility's results as plain sentences. One tokenizer is called better only by an interval."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import pandas as pd

from audit.analyses.base import Study
from audit.analyses.featured import featured, labels
from audit.analyses.fertility.analysis import FEW, Costs, Fertility
from audit.core.display import listing, plural
from audit.report.sections.fertility.figures import FEATURED


def _by_speakers(study: Study, languages: "pd.Series[str]") -> list[str]:
    """Names for people, the most widely spoken first, and further translations of one last."""
    ordered = sorted(languages, key=lambda name: -study.languages[name].speakers)
    firsts = {study.languages[name].code or name: name for name in reversed(ordered)}.values()
    names = labels(study)
    return [names[name] for name in sorted(ordered, key=lambda name: name not in firsts)]


def _each(opening: str, rows: pd.DataFrame, column: str, format: str) -> list[str]:
    """A sentence with each tokenizer's figure, if any has one."""
    figures = rows.set_index("tokenizer")[column].dropna()
    each = [f"{figure:{format}} under {name}" for name, figure in figures.items()]
    return [f"{opening}: {listing(each, 8)}."] if each else []


def premiums(study: Study, frame: pd.DataFrame, summary: pd.DataFrame) -> list[str]:
    study = study.without_extras()
    names, reference = labels(study), study.corpus.reference
    kept = frame[~frame.lossy & (frame.language != reference)].dropna(subset="premium")
    if kept.empty or reference is None:
        scope = f" in the median {study.noun}" if len(study.languages) > 1 else ""
        return _each(f"Tokens per word{scope}", summary, "median_tokens_per_word", ".2f")
    worst = kept.sort_values("premium").to_dict("records")[-1]
    dearest = (
        f"{names[worst['language']]} takes {worst['premium']:.2f} times as many tokens as the same "
        f"text in {names[reference]} under {worst['tokenizer']}"
    )
    medians = summary.dropna(subset="median_premium").sort_values("median_premium")
    if kept.language.nunique() == 1 or medians.empty:
        return [f"{dearest}{', the highest premium here' if len(kept) > 1 else ''}."]
    low, high = medians.iloc[[0, -1]].to_dict("records")
    dearer = f", and {high['median_premium']:.2f} times under {high['tokenizer']}" * (
        len(medians) > 1
    )
    among = f"Of the {low['languages_compared']:,} languages that all compared tokenizers keep, the"
    opening = among if low["languages_compared"] < len(names) else "The"
    return [
        f"{opening} median language takes {low['median_premium']:.2f} times as many tokens as the "
        f"same text in {names[reference]} under {low['tokenizer']}{dearer}. That ratio is its "
        f"premium. The highest is {worst['premium']:.1f}, for {names[worst['language']]} under "
        f"{worst['tokenizer']}."
    ]


def totals(study: Study, frame: pd.DataFrame) -> list[str]:
    """What an unaligned corpus takes as a whole, under the tokenizers that keep all of it."""
    if study.corpus.reference is not None:
        return []
    sums = frame.groupby("tokenizer", sort=False)[["tokens", "lossy"]].sum().reset_index()
    return _each("Tokens in the whole text", sums[sums.lossy == 0], "tokens", ",")


def meaning(study: Study, frame: pd.DataFrame, options: Fertility) -> list[str]:
    """What the highest premium among the featured languages means in context and price."""
    study = study.without_extras()
    rows = frame[frame.language.isin(featured(study, FEATURED)) & ~frame.lossy].query("premium > 1")
    if rows.empty:
        return []
    row, names = rows.sort_values("premium").to_dict("records")[-1], labels(study)
    reference = names[str(study.corpus.reference)]
    sentence = (
        f"Under {row['tokenizer']}, a window of {options.context_window:,} tokens holds as much "
        f"{names[row['language']]} as {row['effective_context']:,.0f} tokens of {reference}"
    )
    if (price := options.prices.get(row["tokenizer"], options.price)) is not None:
        sentence += f", and what costs {price:,.2f} in {reference} costs {row['price']:,.2f}"
    return [sentence + "."]


def _few_extras(study: Study) -> list[str]:
    return sorted(study.corpus.extras & study.languages.keys())[:FEW]


def extras(study: Study, frame: pd.DataFrame) -> list[str]:
    names, found = labels(study), []
    for name in _few_extras(study):
        tokens = _each(" Its tokens", frame[(frame.language == name) & ~frame.lossy], "tokens", ",")
        found.append(f"{names[name]} is not a translation, so it has no premium.{''.join(tokens)}")
    return found


def _share(share: float) -> str:
    return f"{share:.{0 if share >= 0.02 else 1 if share >= 0.001 else 2}%}"


def _verdict(standings: Mapping[Any, Mapping[Any, Any]]) -> str:
    """From the `tokens` and `rank` of each tokenizer that keeps the text."""
    tokens = {name: standing["tokens"] for name, standing in standings.items()}
    ordered = sorted(tokens, key=tokens.__getitem__)
    if len(ordered) < 2:
        return f"only {ordered[0]} keeps the text" if ordered else "no tokenizer keeps the text"
    if len(first := [name for name in ordered if standings[name]["rank"] == 1]) > 1:
        return f"this corpus cannot tell which of {listing(first)} needs the fewest tokens"
    saved = _share(1 - tokens[ordered[0]] / tokens[ordered[1]])
    return f"{ordered[0]} needs the fewest tokens, {saved} fewer than {ordered[1]}"


def choices(study: Study, results: Costs) -> list[str]:
    """For a few languages: the best tokenizer for them all, and for each."""
    few, names, found = results.few_languages, labels(study), []
    if len(few) > 1:
        together = listing([names[name] for name in few], FEW)
        found.append(f"For {together} together, {_verdict(results.together)}.")
    ranked = results.tables["fertility"].dropna(subset="rank").set_index("tokenizer")
    for name in [*few, *_few_extras(study)]:
        standings = ranked[ranked.language == name].to_dict("index")
        found.append(f"For {names[name]}, {_verdict(standings)}.")
    return found


def _sole_winners(frame: pd.DataFrame) -> pd.DataFrame:
    """The rows whose tokenizer is ranked first alone in its language."""
    return frame[frame["rank"] == 1].drop_duplicates("language", keep=False)


def winners(study: Study, frame: pd.DataFrame) -> list[str]:
    """For many languages: those that each tokenizer suits."""
    alone, found = _sole_winners(frame), []
    for name, _ in Counter(alone.tokenizer).most_common():
        own = alone[alone.tokenizer == name]
        rivals = frame[frame.language.isin(own.language) & (frame.tokenizer != name)]
        runner_up = rivals.groupby("language").relative_cost.min().dropna()
        margin = f": {_share(1 - 1 / runner_up.median())} fewer than the next best"
        margin = margin * bool(len(runner_up)) + ", at the median" * (len(runner_up) > 1)
        verb = "needs the fewest tokens for" if len(runner_up) else "alone keeps"
        found.append(f"{name} {verb} {listing(_by_speakers(study, own.language))}{margin}.")
    if undecided := frame.language[frame["rank"] == 1].nunique() - len(alone):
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
    names, lost_heading = labels(study), f"{study.noun.title()}s lost"
    wins, lost = Counter(_sole_winners(frame).tokenizer), Counter(frame.tokenizer[frame.lossy])
    has_premiums = len(names) > 1 and summary.median_premium.notna().any()
    kept = frame[~frame.lossy & (frame.language != study.corpus.reference)].dropna(subset="premium")
    worst = {row["tokenizer"]: row for row in kept.sort_values("premium").to_dict("records")}
    headings = ("Median premium", "Worst premium", "Tokens per word", "Cheapest for", lost_heading)
    columns: dict[str, dict[str, str]] = {heading: {} for heading in headings}
    for row in summary.to_dict("records"):
        name, times = row["tokenizer"], "×*" if row["languages_lost"] else "×"
        if has_premiums and pd.notna(row["median_premium"]):
            columns["Median premium"][name] = f"{row['median_premium']:.2f}×"
        if has_premiums and name in worst:
            language, premium = names[worst[name]["language"]], worst[name]["premium"]
            columns["Worst premium"][name] = f"{premium:.1f}{times} {language}"
        if not has_premiums and pd.notna(row["median_tokens_per_word"]):
            columns["Tokens per word"][name] = f"{row['median_tokens_per_word']:.2f}"
        if len(summary) > 1:
            columns["Cheapest for"][name] = plural(wins[name], study.noun)
        columns[lost_heading][name] = f"{lost[name]:,}"
    return {heading: cells for heading, cells in columns.items() if cells}


def uncompared(study: Study, results: Costs) -> str:
    """What the summary leaves out, to compare like with like."""
    summary, names = results.tables["fertility_summary"], results.uncompared
    apart = list(
        summary.tokenizer[(summary.languages_compared == 0) & (summary.languages_lost > 0)]
    )
    return (
        f"Left out for all, as some tokenizer loses over 1% of their text: "
        f"{listing(_by_speakers(study, pd.Series(names)), 6)}. "
        * bool(names)
        + f"Not compared, for losing too many {study.noun}s: {listing(apart)}." * bool(apart)
    ).strip()


def scorecard_note(study: Study, results: Costs) -> str:
    if not (left := uncompared(study, results)):
        return ""
    return f"Medians are over the same {study.noun}s. {left} * Among those that it keeps."
