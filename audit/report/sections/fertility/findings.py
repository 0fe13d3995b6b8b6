"""Fertility's results as plain sentences. One tokenizer is called better only by an interval."""

from collections import Counter

import pandas as pd

from audit.analyses.base import Study
from audit.analyses.featured import featured, labels
from audit.analyses.fertility.analysis import Costs, Fertility
from audit.core.display import listing, plural
from audit.core.statistics import FEWEST_BLOCKS
from audit.report.sections.fertility.figures import FEATURED

_MOST_LEVEL = 3


def by_speakers(study: Study, languages: "pd.Series[str]") -> list[str]:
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
        return []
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
    others = plural(low["languages_compared"] - 1, "other language")
    among = f"Of the {others} that all compared tokenizers keep, the"
    opening = among if low["languages_compared"] < len(names) else "The"
    return [
        f"{opening} median language takes {low['median_premium']:.2f} times as many tokens as the "
        f"same text in {names[reference]} under {low['tokenizer']}{dearer}. That ratio is its "
        f"premium. The highest is {worst['premium']:.1f}, for {names[worst['language']]} under "
        f"{worst['tokenizer']}."
    ]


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


def share(share: float) -> str:
    return f"{share:.{0 if share >= 0.02 else 1 if share >= 0.001 else 2}%}"


def _sole_winners(frame: pd.DataFrame) -> pd.DataFrame:
    """The rows whose tokenizer is ranked first alone in its language."""
    return frame[frame["rank"] == 1].drop_duplicates("language", keep=False)


def winners(study: Study, frame: pd.DataFrame) -> list[str]:
    """The languages that each tokenizer suits."""
    alone, found = _sole_winners(frame), []
    for name, _ in Counter(alone.tokenizer).most_common():
        own = alone[alone.tokenizer == name]
        rivals = frame[frame.language.isin(own.language) & (frame.tokenizer != name)]
        runner_up = rivals.groupby("language").relative_cost.min().dropna()
        margin = f": {share(1 - 1 / runner_up.median())} fewer than the next best"
        margin = margin * bool(len(runner_up)) + ", at the median" * (len(runner_up) > 1)
        verb = "needs the fewest tokens for" if len(runner_up) else "alone keeps"
        found.append(f"{name} {verb} {listing(by_speakers(study, own.language))}{margin}.")
    firsts = frame[(frame["rank"] == 1) & ~frame.language.isin(alone.language)]
    if len(few := firsts.language[firsts.blocks < FEWEST_BLOCKS].drop_duplicates()):
        names = listing(by_speakers(study, few))
        found.append(f"For {names}, there are too few {study.corpus.unit}s to test a difference.")
    level = firsts[firsts.blocks >= FEWEST_BLOCKS].groupby("language").tokenizer.agg(tuple)
    for peers, _ in Counter(level).most_common(_MOST_LEVEL):
        own = by_speakers(study, pd.Series(level.index[[t == peers for t in level]]))
        found.append(f"For {listing(own)}, this text cannot tell {listing(peers, 6)} apart.")
        level = level[[t != peers for t in level]]
    if len(level):
        others = listing(by_speakers(study, pd.Series(level.index)))
        found.append(f"Other tokenizers share first place in {others}.")
    return found


def scorecard(
    study: Study, frame: pd.DataFrame, summary: pd.DataFrame
) -> dict[str, dict[str, str]]:
    names, lost_heading = labels(study), f"{study.noun.title()}s lost"
    wins, lost = Counter(_sole_winners(frame).tokenizer), Counter(frame.tokenizer[frame.lossy])
    has_premiums = len(names) > 1 and summary.median_premium.notna().any()
    kept = frame[~frame.lossy & (frame.language != study.corpus.reference)].dropna(subset="premium")
    worst = {row["tokenizer"]: row for row in kept.sort_values("premium").to_dict("records")}
    headings = ("Median premium", "Worst premium", "Tokens per word", "Cheapest for", lost_heading)
    totals = frame.groupby("tokenizer")[["tokens", "words"]].sum()
    columns: dict[str, dict[str, str]] = {heading: {} for heading in headings}
    for row in summary.to_dict("records"):
        name, times = row["tokenizer"], "×*" if row["languages_lost"] else "×"
        if has_premiums and pd.notna(row["median_premium"]):
            columns["Median premium"][name] = f"{row['median_premium']:.2f}×"
        if has_premiums and name in worst:
            language, premium = names[worst[name]["language"]], worst[name]["premium"]
            columns["Worst premium"][name] = f"{premium:.1f}{times} {language}"
        if not has_premiums and totals.words[name] and not lost[name]:
            columns["Tokens per word"][name] = f"{totals.tokens[name] / totals.words[name]:.2f}"
        if len(summary) > 1 and len(names) > 1:
            columns["Cheapest for"][name] = plural(wins[name], study.noun)
        if lost and len(names) > 1:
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
        f"{listing(by_speakers(study, pd.Series(names)), 6)}. "
        * bool(names)
        + f"Not compared, for losing too many {study.noun}s: {listing(apart)}." * bool(apart)
    ).strip()


def scorecard_note(study: Study, results: Costs) -> str:
    priced = "“Cheapest for” goes by tokens, not by price." * bool(
        results.tables["fertility"].corpus_price.notna().any()
    )
    if not (left := uncompared(study, results)):
        return priced
    return (
        f"Medians are over the same {study.noun}s. {left} The worst premium is over all that each "
        f"keeps, and * marks one that loses some. {priced}"
    ).strip()
