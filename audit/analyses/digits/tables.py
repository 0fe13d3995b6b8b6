"""The tables of the digit analysis. docs/analyses.md defines each column."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from audit.analyses.digits import corpus, probes
from audit.analyses.digits.cuts import COUNTS, LONG, LONGEST, POLICIES, Cuts, Integers, shape_text
from audit.bpe.model import Model
from audit.core.display import token_text

Row = dict[str, Any]
ByTokenizer = Mapping[str, Any]

_NONE_SCORED = "no number here could be scored: its digits are not in the tokens"
_NO_PAIRS = (np.zeros(2, np.int64),) * 2


def _share(part: int, whole: int) -> float:
    return part / whole if whole else np.nan


def _rate(pairs: Sequence[int] | Integers) -> float:
    return _share(pairs[1], pairs[0])


def _measures(everything: Integers, long: Integers) -> Row:
    """The columns that any set of numbers has, from its sums and those of its long numbers."""
    all_, long_ = (dict(zip(COUNTS, sums.tolist(), strict=True)) for sums in (everything, long))
    reasons = {
        "there are no numbers": not all_["numbers"],
        _NONE_SCORED: not all_["scored"],
        "no number of four or more digits was scored": not long_["scored"],
    }
    # An unscored number obeys no policy, so that losing digits cannot earn one.
    judged = long_["numbers"] if long_["scored"] else 0
    return {
        "numbers": all_["numbers"],
        "unscored": all_["numbers"] - all_["scored"],
        "tokens_per_digit": _share(all_["tokens"], all_["digits"]),
        "one_token": _share(all_["one_token"], all_["scored"]),
        "cut_inside_digit": _share(all_["broken"], all_["scored"]),
        "long_numbers": long_["numbers"],
        **{f"{policy}_share": _share(long_[policy], judged) for policy in POLICIES},
        "place_value": _share(long_["place_value"], long_["scored"]),
        "reason": next((reason for reason, holds in reasons.items() if holds), ""),
    }


def _frame(rows: Sequence[Row], whole: Sequence[str] = ()) -> pd.DataFrame:
    """The rows with `reason` last, and with the `whole` columns as integers that may be missing."""
    frame = pd.DataFrame(rows).astype(dict.fromkeys(whole, "Int64"))
    return frame[sorted(frame.columns, key=lambda column: column == "reason")]


def _ranges(numbers: Integers) -> str:
    """`1900, 1905-1907`."""
    runs = np.split(numbers, np.flatnonzero(np.diff(numbers) > 1) + 1) if len(numbers) else []
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def _policy(policy: str | None, closest: str, share: float) -> Row:
    if policy is None:
        return {"policy": None, "closest_policy": None, "policy_share": np.nan}
    return {"policy": policy, "closest_policy": closest if share else None, "policy_share": share}


def summary(probed: ByTokenizer) -> pd.DataFrame:
    rows = []
    for name, probe in probed.items():
        bare, whole = probe["contexts"]["bare"], probe["shapes"] == 0
        measures = _measures(bare["all"], bare["long"])
        kept = ("numbers", "unscored", "tokens_per_digit", "place_value", "reason")
        rows.append(
            {"tokenizer": name}
            | _policy(*probe["policy"])
            | {column: measures[column] for column in kept}
            | {
                "four_digit_shapes": int(probe["shapes_by_length"][LONG - 1]) or None,
                "neighbours_differ": _rate(probe["neighbours"]),
                "space_changes": _rate(probe["contexts"]["space"]["differing"]),
                "one_token_three_digits": int(whole[100:1000].sum()),
                "one_token_four_digits": int(whole[1000:].sum()),
                "one_token_years": int(whole[probes.YEARS].sum()),
            }
        )
    return _frame(rows, ["four_digit_shapes"])


def one_token(probed: ByTokenizer) -> pd.DataFrame:
    rows = []
    for name, probe in probed.items():
        for context, key in (("bare", "shapes"), ("space", "shapes_after_space")):
            whole = np.flatnonzero(probe[key] == 0)
            years = whole[np.isin(whole, probes.YEARS)]
            rows.append(
                {"tokenizer": name, "context": context, "count": len(whole)}
                | {"numbers": _ranges(whole), "year_count": len(years), "years": _ranges(years)}
            )
    return _frame(rows)


def _by_length(counts: Integers, shapes: Integers) -> Iterator[Row]:
    for length, sums in enumerate(counts, 1):
        if sums.any():
            seen = int(shapes[length - 1]) if length <= LONGEST else 0
            yield {"length": length, "shapes": seen or None} | _measures(
                sums, sums * (length >= LONG)
            )


def _corpus_counts(tally: Any, digits: str) -> Integers:
    """The sums for each length from 1, for the corpus's numbers in `ASCII` or `other` digits."""
    if digits not in tally.get("digits", {}):
        return np.zeros((LONGEST + 1, len(COUNTS)), np.int64)
    counts: Integers = tally["digits"][digits]["counts"].dense(LONGEST + 2)[1:]
    return counts


def lengths(probed: ByTokenizer, collected: ByTokenizer) -> pd.DataFrame:
    rows = []
    for name, probe in probed.items():
        sources = {("probes", "ASCII"): (probe["by_length"], probe["shapes_by_length"])}
        for digits, tally in collected[name].get("digits", {}).items():
            shapes = corpus.shapes_by_length(tally["shapes"])[1:]
            sources["corpus", digits] = (_corpus_counts(collected[name], digits), shapes)
        rows += [
            {"tokenizer": name, "source": source, "digits": digits} | row
            for (source, digits), sums in sorted(sources.items(), key=lambda item: item[0])
            for row in _by_length(*sums)
        ]
    return _frame(rows, ["shapes"]).drop(columns="long_numbers")


def contexts(probed: ByTokenizer) -> pd.DataFrame:
    return _frame(
        [
            {"tokenizer": name, "context": context, "example": "".join(write(2024))}
            | _measures(sums["all"], sums["long"])
            | {"differs_from_bare": _rate(sums["differing"]) if context != "bare" else 0.0}
            for name, probe in probed.items()
            for context, write in probes.CONTEXTS.items()
            for sums in [probe["contexts"][context]]
        ]
    )


def scripts(probed: ByTokenizer) -> pd.DataFrame:
    return _frame(
        [
            {"tokenizer": name, "script": script} | _measures(sums["all"], sums["long"])
            for name, probe in probed.items()
            for script in probes.SCRIPTS
            for sums in [probe["scripts"][script]]
        ]
    )


def examples(probed: ByTokenizer, texts: Sequence[str]) -> pd.DataFrame:
    return _frame(
        [
            {"tokenizer": name, "text": text, "tokens": len(pieces)}
            | {"split": "|".join(map(token_text, pieces))}
            for name, probe in probed.items()
            for text, pieces in zip(texts, probe["examples"], strict=True)
        ]
    )


def in_corpus(collected: ByTokenizer) -> pd.DataFrame:
    rows = []
    for name, tally in collected.items():
        for digits in sorted({"ASCII", *tally.get("digits", {})}):
            counts = _corpus_counts(tally, digits)
            row = {"tokenizer": name, "digits": digits}
            row |= _measures(counts.sum(0), counts[LONG - 1 :].sum(0))
            compared = digits == "ASCII" and tally
            repeated, pairs = corpus.disagreements(tally["remembered"]) if compared else _NO_PAIRS
            rows.append(
                row
                | {"repeated_numbers": int(repeated[0]), "contexts_differ": _rate(repeated)}
                | {"neighbour_pairs": int(pairs[0]), "neighbours_differ": _rate(pairs)}
            )
    return _frame(rows)


def unscored(tallies: Mapping[str, ByTokenizer]) -> pd.DataFrame:
    rows = []
    for name, by_language in tallies.items():
        for language, tally in by_language.items():
            if tally and (items := tally["unscored"].items):
                sums = sum(_corpus_counts(tally, digits).sum(0) for digits in tally["digits"])
                numbers, scored = np.asarray(sums)[:2].tolist()
                shown = ", ".join(f"{text} (segment {number + 1})" for number, text in items)
                rows.append((name, language, numbers, numbers - scored, shown))
    return pd.DataFrame(rows, columns=["tokenizer", "language", "numbers", "unscored", "examples"])


def causes(models: Mapping[str, Model]) -> pd.DataFrame:
    rows = []
    for digits, model in models.items():
        bare = probes.cut_bare(model, probes.integers())
        measures = _measures(bare.counts.sum(0), bare.counts[bare.lengths >= LONG].sum(0))
        rows.append(
            {"trained_with": digits, "merges": len(model.learned.steps)}
            | _policy(*probes.policy_of(bare))
            | {column: measures[column] for column in ("tokens_per_digit", "place_value")}
            | {"four_digit_shapes": _shape_count(bare[bare.lengths == LONG])}
            | {"neighbours_differ": _rate(probes.neighbours(model, bare))}
        )
    return _frame(rows)


def _shape_count(cuts: Cuts) -> int:
    return len(np.unique(cuts.shapes))


def shape_map(probed: ByTokenizer) -> pd.DataFrame:
    """0 to 9,999 as a grid of shapes. Tokenizers that cut them all alike share one panel."""
    alike: dict[bytes, list[str]] = {}
    for name, probe in probed.items():
        alike.setdefault(probe["shapes"].tobytes(), []).append(name)
    numbers = np.arange(probes.EXHAUSTIVE)
    digits = np.char.str_len(numbers.astype(str)).tolist()
    panels = []
    for names in alike.values():
        kinds = list(zip(digits, probed[names[0]]["shapes"].tolist(), strict=True))
        labels = {kind: _shape_label(*kind) for kind in set(kinds)}
        columns = {"Last two digits": numbers % 100, "Hundreds": numbers // 100}
        shapes = {"Digits per token": [labels[kind] for kind in kinds]}
        panels.append(pd.DataFrame(columns | shapes | {"Tokenizer": ", ".join(names)}))
    return pd.concat(panels, ignore_index=True)


def _shape_label(length: int, shape: int) -> str:
    if shape == 0:
        return "one token"
    return "single digits" if shape == (1 << length - 1) - 1 else shape_text(length, shape)
