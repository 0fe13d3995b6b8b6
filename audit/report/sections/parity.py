"""Whether our encoder and the publisher's library gave the same ids."""

import pandas as pd

from audit.analyses.base import Results, Study
from audit.analyses.parity import Comparison, Parity
from audit.analyses.tables import Row
from audit.core.display import listing, plural
from audit.report.section import Chart, Column, Section, Table

_SHOWN = {
    "tokenizer": Column("Tokenizer"),
    "library": Column("Against"),
    "texts": Column("Texts", ",d"),
    "tokens": Column("Tokens", ",d"),
    "mismatches": Column("Texts that differ", ",d"),
    "unchecked": Column("Not checked", ",d"),
    "reason": Column("Because"),
    "file": Column("First in"),
    "line": Column("Line", "d"),
}


def section(results: Results, study: Study[Comparison], options: Parity) -> Section:
    frame = results.tables["parity"]
    rows = frame.to_dict("records")
    failures = [
        f"Our encoder and {row['library']} disagree on {row['mismatches']:,} of "
        f"{plural(row['texts'], 'text')} under {row['tokenizer']}, first in segment "
        f"{row['first_segment']:,} of {row['first_language']}."
        for row in rows
        if row["mismatches"]
    ]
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
        methods="Where a second implementation exists, each text was encoded by both the "
        "publisher's library and an independent encoder, and the ids were compared."
        if frame["texts"].any()
        else "",
        failure="\n".join([*failures, advice]) if failures else None,
    )


def _chart(frame: pd.DataFrame) -> Chart:
    differ = frame.mismatches.astype("Int64").fillna(0)
    counts = {"Same ids": frame.texts - differ, "Other ids": differ, "Not checked": frame.unchecked}
    wide = pd.DataFrame(counts).assign(Tokenizer=frame.tokenizer)
    data = wide.melt("Tokenizer", var_name="Outcome", value_name="Texts")
    title = "The corpus's texts under both encoders"
    return Chart("parity", title, "bars", data, "Texts", "Tokenizer", color="Outcome", format=",d")


def _verdict(row: Row) -> str:
    if row["mismatches"]:
        return plural(row["mismatches"], "mismatch", "mismatches")
    if not row["texts"]:
        return "not checked"
    return "exact where checked" if row["unchecked"] else "exact"


def _agreement(frame: pd.DataFrame) -> str:
    said = []
    if tokens := frame.tokens.sum():
        said.append(f"Our encoder matches the official one on all {tokens:,} tokens checked.")
    if unchecked := list(frame.tokenizer[frame.unchecked > 0]):
        said.append(f"Some or all texts were not checked under {listing(unchecked)}.")
    return " ".join(said)
