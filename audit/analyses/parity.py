"""Parity: our encoder against the publisher's library, on every text of the corpus."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np

from audit import adapters
from audit.analyses.base import Analysis, Results, Study
from audit.analyses.tables import PLACE, Row, table_of
from audit.bpe.encode.encoder import OwnTokenizer
from audit.core.errors import AuditError, first_line
from audit.core.segments import Batch, digest
from audit.core.tally import Tally, Top, total
from audit.core.tokenizer import Tokenizer

_COLUMNS = f"""tokenizer library mismatches texts tokens unchecked
    first_language first_segment reason {PLACE}"""


class Comparison(Tally):
    """`texts` and `tokens` count only the texts that both engines encoded."""

    texts: int = 0
    tokens: int = 0
    mismatches: int = 0
    unchecked: int = 0
    library: Top = Top(1)
    reason: Top = Top(1)
    #: The segment's number and digest.
    first_mismatch: Top = Top(1)


def other_engine(tokenizer: Tokenizer) -> Tokenizer:
    """The same vocabulary under our encoder or, if that is what `tokenizer` uses, its library."""
    if not isinstance(tokenizer, OwnTokenizer):
        return adapters.own_engine(tokenizer)
    if isinstance(library := adapters.official_engine(tokenizer), OwnTokenizer):
        raise AuditError(f"only our encoder reads {tokenizer.name}, so it has no second engine.")
    library.encode("")  # a library refuses a file at first use
    return library


def _unchecked(texts: int, reason: str) -> Comparison:
    return Comparison(unchecked=texts, reason=Top.of(1, [(reason,)]))


def _compare_text(batch: Batch, other: Tokenizer, index: int) -> Comparison:
    try:
        ids, again = batch.tokens[index].tolist(), other.encode(batch.segments.texts[index])
    except AuditError as error:
        return _unchecked(1, first_line(error))
    if ids == again:
        return Comparison(texts=1, tokens=len(ids))
    number, text = int(batch.segments.numbers[index]), batch.segments.texts[index]
    mismatch = Top.of(1, [(number, digest(text))])
    return Comparison(texts=1, tokens=len(ids), mismatches=1, first_mismatch=mismatch)


def _compare(batch: Batch, other: Tokenizer) -> Comparison:
    texts, tokens = batch.segments.texts, batch.tokens
    with suppress(AuditError):  # taken one at a time, only the text at fault goes unchecked
        again = other.encode_batch(texts)
        if np.array_equal(again.ids, tokens.ids) and (again.offsets == tokens.offsets).all():
            return Comparison(texts=len(texts), tokens=len(tokens.ids))
    return total(_compare_text(batch, other, index) for index in range(len(texts)))


class Parity(Analysis[Comparison]):
    """Whether our encoder agrees with the official library, which each encode every text."""

    def collect(self, batch: Batch) -> Comparison:
        try:
            other = other_engine(batch.tokenizer)
        except AuditError as error:
            return _unchecked(len(batch.tokens), first_line(error))
        library = other if isinstance(batch.tokenizer, OwnTokenizer) else batch.tokenizer
        return replace(_compare(batch, other), library=Top.of(1, [(library.implementation,)]))

    def finish(self, study: Study[Comparison]) -> Results:
        rows = [_row(name, by_language) for name, by_language in study.tallies.items()]
        return Results({"parity": table_of(rows, _COLUMNS)})


def _row(name: str, by_language: Mapping[str, Comparison]) -> Row:
    whole = total(by_language.values())
    row: Row = vars(whole) | {"tokenizer": name}
    for column in ("library", "reason"):
        row[column] = row[column].items[0][0] if row[column].items else None
    for language, part in by_language.items():
        if part.mismatches:
            number, place = part.first_mismatch.items[0]
            return row | {"first_language": language, "first_segment": number + 1, PLACE: place}
    return row if whole.texts else row | {"mismatches": None}
