"""The tables of the digit analysis. docs/analyses.md defines each column."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from audit.adapters.model import Model
from audit.analyses.base import PLACE, Row
from audit.analyses.digits import probes
from audit.analyses.digits.corpus import CorpusNumbers, disagreements
from audit.analyses.digits.cuts import COUNTS, LONG, POLICIES, ByLength
from audit.analyses.digits.probes import YEARS, Probed
from audit.core.display import token_text
from audit.core.spans import Integers
from audit.core.statistics import ratio
from audit.core.tally import total

_SUMMARISED = ("numbers", "unscored", "tokens_per_digit", "place_value", "reason")
_KINDS = {"three_digits": range(100, 1000), "four_digits": range(1000, 10_000), "years": YEARS}
_NO_NUMBERS = np.zeros((1, len(COUNTS)), np.int64)


def _rate(pairs: Integers) -> float:
    return ratio(pairs[1], pairs[0])


def _measures(counts: Integers, shortest: int = 0) -> Row:
    """The columns that any set of numbers has, from a row of sums for each length."""
    is_long = shortest + np.arange(len(counts)) >= LONG
    all_, long_ = (
        dict(zip(COUNTS, rows.sum(0).tolist(), strict=True)) for rows in (counts, counts[is_long])
    )
    reasons = {
        "there are no numbers": not all_["numbers"],
        "no number here could be scored: its digits are not in the tokens": not all_["scored"],
        "no number of four or more digits was scored": not long_["scored"],
    }
    # An unscored number obeys no policy, so that losing digits cannot earn one.
    judged = long_["numbers"] if long_["scored"] else 0
    return {
        "numbers": all_["numbers"],
        "unscored": all_["numbers"] - all_["scored"],
        "tokens_per_digit": ratio(all_["tokens"], all_["digits"]),
        "one_token": ratio(all_["one_token"], all_["scored"]),
        "cut_inside_digit": ratio(all_["broken"], all_["scored"]),
        "long_numbers": long_["numbers"],
        **{f"{policy}_share": ratio(long_[policy], judged) for policy in POLICIES},
        "place_value": ratio(long_["place_value"], long_["scored"]),
        "reason": next((reason for reason, holds in reasons.items() if holds), ""),
    }


def _frame(rows: Iterable[Row], whole: Sequence[str] = ()) -> pd.DataFrame:
    """The rows with `reason` last, and with the `whole` columns as integers that may be missing."""
    frame = pd.DataFrame(rows).astype(dict.fromkeys(whole, "Int64"))
    return frame[sorted(frame.columns, key=lambda column: column == "reason")]


def _ranges(numbers: Integers) -> str:
    """`1900, 1905-1907`."""
    runs = np.split(numbers, np.flatnonzero(np.diff(numbers) > 1) + 1) if len(numbers) else []
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def _bare(bare: ByLength, neighbours: Integers) -> Row:
    """The columns that come from the bare probes. With no long one scored, there is no policy."""
    measures = _measures(bare.counts)
    closest = max(POLICIES, key=lambda policy: measures[f"{policy}_share"])
    share = measures[f"{closest}_share"]
    policy = closest if share >= probes.POLICY_SHARE else "learned"
    return {
        "policy": None if np.isnan(share) else policy,
        "closest_policy": closest if share > 0 else None,
        "policy_share": share,
        **{column: measures[column] for column in _SUMMARISED},
        "four_digit_shapes": int(bare.shape_counts()[LONG]) or None,
        "neighbours_differ": _rate(neighbours),
    }


def summary(probed: Mapping[str, Probed]) -> pd.DataFrame:
    rows = []
    for name, probe in probed.items():
        whole = probe.shapes["bare"] == 0
        rows.append(
            {"tokenizer": name, **_bare(probe.contexts["bare"], probe.neighbours)}
            | {"space_changes": _rate(probe.differing["space"])}
            | {f"one_token_{kind}": int(whole[numbers].sum()) for kind, numbers in _KINDS.items()}
        )
    return _frame(rows, ["four_digit_shapes"])


def causes(models: Mapping[str, Model]) -> pd.DataFrame:
    rows = []
    for digits, model in models.items():
        bare = probes.cut_bare(model, probes.integers())
        measures = _bare(bare.by_length(), probes.neighbours(model, bare))
        rows.append({"trained_with": digits, "merges": len(model.learned.steps)} | measures)
    return pd.DataFrame(rows).drop(columns=["numbers", "unscored", "reason"])


def one_token(probed: Mapping[str, Probed]) -> pd.DataFrame:
    rows = []
    for name, probe in probed.items():
        for context, shapes in probe.shapes.items():
            whole = np.flatnonzero(shapes == 0)
            years = whole[np.isin(whole, YEARS)]
            rows.append(
                {"tokenizer": name, "context": context, "count": len(whole)}
                | {"numbers": _ranges(whole), "year_count": len(years), "years": _ranges(years)}
            )
    return _frame(rows)


def lengths(probed: Mapping[str, Probed], collected: Mapping[str, CorpusNumbers]) -> pd.DataFrame:
    rows = []
    for name, probe in probed.items():
        sources = [("corpus", *item) for item in sorted(collected[name].digits.items())]
        for source, digits, sums in [*sources, ("probes", "ASCII", probe.contexts["bare"])]:
            rows += [
                {"tokenizer": name, "source": source, "digits": digits, "length": length}
                | {"shapes": shapes or None, **_measures(sums.counts[[length]], length)}
                for length, shapes in enumerate(sums.shape_counts().tolist())
                if sums.counts[length].any()
            ]
    return _frame(rows, ["shapes"]).drop(columns="long_numbers")


def contexts(probed: Mapping[str, Probed]) -> pd.DataFrame:
    return _frame(
        {"tokenizer": name, "context": context, "example": "".join(write(2024))}
        | _measures(probe.contexts[context].counts)
        | {"differs_from_bare": _rate(probe.differing[context]) if context != "bare" else 0.0}
        for name, probe in probed.items()
        for context, write in probes.CONTEXTS.items()
    )


def scripts(probed: Mapping[str, Probed]) -> pd.DataFrame:
    return _frame(
        {"tokenizer": name, "script": script} | _measures(probe.scripts[script].counts)
        for name, probe in probed.items()
        for script in probes.SCRIPTS
    )


def examples(probed: Mapping[str, Probed]) -> pd.DataFrame:
    return _frame(
        {"tokenizer": name, "text": text, "tokens": len(probe.examples[text])}
        | {"split": "|".join(map(token_text, probe.examples[text]))}
        for name, probe in probed.items()
        for text in probes.EXAMPLES
    )


def in_corpus(collected: Mapping[str, CorpusNumbers]) -> pd.DataFrame:
    rows = []
    for name, tally in collected.items():
        counts = {"ASCII": _NO_NUMBERS} | {kind: sums.counts for kind, sums in tally.digits.items()}
        for digits in counts:
            # Only ASCII numbers are remembered.
            repeated, pairs = np.multiply(disagreements(tally.remembered), digits == "ASCII")
            rows.append(
                {"tokenizer": name, "digits": digits, **_measures(counts[digits])}
                | {"repeated_numbers": int(repeated[0]), "contexts_differ": _rate(repeated)}
                | {"neighbour_pairs": int(pairs[0]), "neighbours_differ": _rate(pairs)}
            )
    return _frame(rows)


def unscored(tallies: Mapping[str, Mapping[str, CorpusNumbers]]) -> pd.DataFrame:
    rows = []
    for name, by_language in tallies.items():
        for language, tally in by_language.items():
            if items := tally.unscored.items:
                measures = _measures(total(tally.digits.values()).counts)
                shown = ", ".join(f"{text} (segment {number + 1})" for number, text, _ in items)
                counts = measures["numbers"], measures["unscored"]
                rows.append((name, language, *counts, shown, items[0][-1]))
    columns = ["tokenizer", "language", "numbers", "unscored", "examples", PLACE]
    return pd.DataFrame(rows, columns=columns)
