"""Parity: our encoder against the publisher's library, on every text of the corpus."""

from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from audit import adapters
from audit.analyses.base import Analysis, Study
from audit.bpe.encoder import OwnTokenizer
from audit.core.display import listing, plural
from audit.core.errors import AuditError, first_line
from audit.core.segments import Batch
from audit.core.tally import Top, total
from audit.core.tokenizer import Tokenizer
from audit.report.section import Chart, Column, Example, Section, Shown, Table

_TOKENS_BEFORE, _TOKENS_AFTER = 3, 6
_COUNTS = ("texts", "tokens", "mismatches", "unchecked")
_COLUMNS = ("tokenizer", "library", *_COUNTS, "first_language", "first_segment", "reason")

# Each tokenizer's other engine, or why it has none. An entry goes when its tokenizer does.
_others: WeakKeyDictionary[Tokenizer, Tokenizer | str] = WeakKeyDictionary()


def other_engine(tokenizer: Tokenizer) -> Tokenizer:
    """The same vocabulary under our encoder or, if that is what `tokenizer` uses, its library."""
    engine = "official" if isinstance(tokenizer, OwnTokenizer) else "own"
    other = adapters.build(tokenizer.source, engine)
    if other.implementation == tokenizer.implementation:
        raise AuditError(f"only our encoder reads {tokenizer.name}, so it has no second engine.")
    other.encode("")  # what an engine cannot reproduce, it refuses at first use
    return other


def first_difference(ours: Sequence[Any], theirs: Sequence[Any]) -> int:
    """How many items two sequences share at the start."""
    unequal = (at for at, (a, b) in enumerate(zip(ours, theirs, strict=False)) if a != b)
    return next(unequal, min(len(ours), len(theirs)))


def _other(tokenizer: Tokenizer) -> Tokenizer | str:
    if tokenizer not in _others:
        try:
            _others[tokenizer] = other_engine(tokenizer)
        except AuditError as error:
            _others[tokenizer] = first_line(error)
    return _others[tokenizer]


def _compare(batch: Batch, other: Tokenizer, index: int) -> Any:
    """The tally of one text."""
    try:
        answers = {other: other.encode(batch.segments.texts[index])}
    except AuditError as error:
        return {"unchecked": 1, "reason": Top.of(1, [(first_line(error),)])}
    ids = answers[batch.tokenizer] = batch.tokens[index].tolist()
    tally: Any = {"texts": 1, "tokens": len(ids)}
    if ids == answers[other]:
        return tally
    at = first_difference(ids, answers[other])
    near = slice(max(at - _TOKENS_BEFORE, 0), at + _TOKENS_AFTER)
    sides = sorted(
        (engine.implementation, tuple(row[near]), tuple(map(engine.token_bytes, row[near])))
        for engine, row in answers.items()
    )
    first = (int(batch.segments.numbers[index]), *sides)
    return tally | {"mismatches": 1, "first": Top.of(1, [first])}


class Parity(Analysis):
    """Whichever engine the audit uses, the other one encodes every text again."""

    def collect(self, batch: Batch) -> Any:
        other, texts, tokens = _other(batch.tokenizer), batch.segments.texts, batch.tokens
        if isinstance(other, str):
            return {"unchecked": len(texts), "reason": Top.of(1, [(other,)])}
        library = other if isinstance(batch.tokenizer, OwnTokenizer) else batch.tokenizer
        named = {"library": Top.of(1, [(library.implementation,)])}
        try:
            again = other.encode_batch(texts)
            if np.array_equal(again.ids, tokens.ids) and (again.offsets == tokens.offsets).all():
                return named | {"texts": len(texts), "tokens": len(tokens.ids)}
        except AuditError:
            pass  # taken one at a time, only the text at fault goes unchecked
        return named | total(_compare(batch, other, index) for index in range(len(texts)))

    def finish(self, study: Study) -> Section:
        rows, examples, failures = [], [], []
        for name in study.tokenizers:
            by_language = study.tallies.get(name, {})
            row = _row(name, total(by_language.values()))
            language = next((key for key, part in by_language.items() if "first" in part), None)
            if language is not None:
                number, *sides = by_language[language]["first"].items[0]
                row |= {"first_language": language, "first_segment": number + 1}
                where = f"segment {number + 1:,} of {language}"
                failures.append(
                    f"Our encoder and {row['library']} disagree on {row['mismatches']:,} of "
                    f"{plural(row['texts'], 'text')} under {name}, first in {where}."
                )
                shown = [Shown(engine, tokens, f"ids {list(ids)}") for engine, ids, tokens in sides]
                examples.append(Example(f"{name}: where {where} first differs", shown))
            rows.append(row)
        whole = dict.fromkeys([*_COUNTS, "first_segment"], "Int64")
        frame = pd.DataFrame(rows, columns=list(_COLUMNS)).astype(whole)
        advice = "`tokaudit verify SPEC -c CORPUS` shrinks the text and names the stage at fault."
        return Section(
            title="Parity",
            intro="Two implementations of one vocabulary must give the same ids, or a model is "
            "served ids that it was not trained on. Here our encoder and the publisher's library "
            "each encode the whole corpus.",
            findings=failures or [_agreement(frame)],
            scorecard={"Parity": {row["tokenizer"]: _verdict(row) for row in rows}},
            charts=[_chart(frame)],
            tables=[Table("parity", frame, "Our encoder against the official one", _SHOWN)],
            examples=examples,
            notes=[
                f"{row['tokenizer']}: {plural(row['unchecked'], 'text')} not checked, because "
                f"{row['reason']}."
                for row in rows
                if row["unchecked"] and row["texts"]
            ],
            methods="Where a second implementation exists, each text was encoded by both the "
            "publisher's library and an independent encoder, and the ids were compared."
            if frame["mismatches"].notna().any()
            else "",
            failure="\n".join([*failures, advice]) if failures else None,
        )


_SHOWN = {
    "tokenizer": Column("Tokenizer"),
    "library": Column("Against"),
    "texts": Column("Texts", ",d"),
    "tokens": Column("Tokens", ",d"),
    "mismatches": Column("Texts that differ", ",d"),
    "reason": Column("Not checked, because"),
}


def _row(name: str, tally: Any) -> dict[str, Any]:
    row = {"tokenizer": name} | {count: tally.get(count, 0) for count in _COUNTS}
    row |= {key: tally[key].items[0][0] for key in ("library", "reason") if key in tally}
    return row if row["texts"] else row | {"mismatches": None}


def _chart(frame: pd.DataFrame) -> Chart:
    differ = frame["mismatches"].fillna(0)
    outcomes = {
        "Same ids": frame["texts"] - differ,
        "Other ids": differ,
        "Not checked": frame["unchecked"],
    }
    data = pd.concat(
        pd.DataFrame({"Tokenizer": frame["tokenizer"], "Outcome": name, "Texts": texts.astype(int)})
        for name, texts in outcomes.items()
    )
    title = "The corpus's texts under both encoders"
    return Chart("parity", title, "bars", data, "Texts", "Tokenizer", color="Outcome", format=",d")


def _verdict(row: dict[str, Any]) -> str:
    if row["mismatches"]:
        return plural(row["mismatches"], "mismatch", "mismatches")
    if not row["texts"]:
        return "not checked"
    return "exact where checked" if row["unchecked"] else "exact"


def _agreement(frame: pd.DataFrame) -> str:
    checked = frame[frame["mismatches"].notna()]
    if checked.empty:
        return "Parity was not checked: no tokenizer here could be encoded by two engines."
    sentence = (
        f"Our encoder matches the official one on all {plural(checked['tokens'].sum(), 'token')} "
        f"checked, under {plural(len(checked), 'tokenizer')}"
    )
    if partly := checked["unchecked"].sum():
        sentence += f"; one engine failed on {plural(partly, 'text')}"
    if others := frame.tokenizer[frame["mismatches"].isna()].tolist():
        sentence += f"; no second engine could check {listing(others)}"
    return sentence + "."
