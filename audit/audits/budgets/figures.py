"""The figures that a check looks at, from a fresh audit or from a report's folder."""

import csv
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from audit.audits.recorded import Recorded, read_run
from audit.core import files
from audit.core.errors import AuditError
from audit.report import csvs
from audit.report.report import Report

#: What a baseline is checked on. Each of these has a table of the same name.
OF_BASELINE = ("fertility", "digits", "glitch", "ids")

Rows = Iterable[Mapping[Any, Any]]


class Cost(NamedTuple):
    """One language under one tokenizer."""

    segments: int
    tokens: int
    premium: float | None
    lossy: bool
    reason: str


class Token(NamedTuple):
    kind: str
    content: bytes

    @property
    def meaning(self) -> tuple[bytes, bool]:
        """What its id stands for. The fallback token `<0x41>` is not the token `A`."""
        return self.content, self.kind == "byte"


@dataclass
class Figures:
    """One tokenizer's figures."""

    languages: dict[str, Cost] = field(default_factory=dict)
    policy: str | None = None
    #: The tokens that no text was found to give, in quotation marks.
    unreachable: list[str] = field(default_factory=list)
    #: By id. Empty where the audit did not record them.
    tokens: dict[int, Token] = field(default_factory=dict)
    #: Rows of lint's table.
    findings: list[Mapping[str, str]] = field(default_factory=list)


class Measured(NamedTuple):
    run: Recorded
    #: Those of `OF_BASELINE` that it ran.
    analyses: list[str]
    tokenizers: dict[str, Figures]


def of_report(report: Report) -> Measured:
    tables = {}
    for name in _tables(list(report.sections)):
        frame = report.tables[name]
        tables[name] = frame.astype(object).where(frame.notna(), "").to_dict("records")
    return _measured(Recorded(**report.run), tables)


def of_folder(given: str) -> Measured:
    """An earlier audit, given by its folder or its `run.json`."""
    path = files.user_path(given)
    run, folder = read_run(path), path if path.is_dir() else path.parent
    try:
        chosen = [name for name in OF_BASELINE if name in run.settings["analyses"]]
        specs = {own.shown_as or spec: spec for spec, own in run.tokenizers.items()}
        tables = {name: _read_csv(folder / f"{name}.csv", specs) for name in _tables(chosen)}
        return _measured(run, tables)
    except (KeyError, TypeError, ValueError, csv.Error) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise AuditError(
            f"the baseline {path} is damaged: {cause}.\nMake it again with `tokaudit audit`."
        ) from None


def _tables(analyses: list[str]) -> list[str]:
    return [*analyses, "ids_summary"] if "ids" in analyses else analyses


def _read_csv(path: Path, specs: Mapping[str, str]) -> Rows:
    """The rows, with each tokenizer under its SPEC and not the name that the report shows."""
    columns, rows = csvs.decode(files.decode(files.read_bytes(path), str(path)), path.name)
    if "tokenizer" not in columns:
        raise ValueError(f"{path.name} has no column tokenizer")
    return [row | {"tokenizer": specs[row["tokenizer"]]} for row in rows]


def _flag(cell: object) -> bool:
    return ("false", "true").index(str(cell).lower()) == 1


def _measured(run: Recorded, tables: Mapping[str, Rows]) -> Measured:
    found = {name: Figures() for name in run.tokenizers}
    for row in tables.get("fertility", ()):
        segments, tokens = (int(row[column] or 0) for column in ("segments", "tokens"))
        premium = None if row["premium"] == "" else float(row["premium"])
        cost = Cost(segments, tokens, premium, _flag(row["lossy"]), row["reason"])
        found[row["tokenizer"]].languages[row["language"]] = cost
    for row in tables.get("digits", ()):
        found[row["tokenizer"]].policy = row["policy"] or None
    for row in tables.get("glitch", ()):
        is_unreachable = (row["evidence"], row["kind"]) == ("structure", "unreachable")
        if is_unreachable and not _flag(row["reachable_in_context"]):
            found[row["tokenizer"]].unreachable.append(f'"{row["token"]}"')
    for row in tables.get("lint", ()):
        found[row["tokenizer"]].findings.append(row)
    for row in tables.get("ids", ()):
        token = Token(row["kind"], bytes.fromhex(row["token_hex"]))
        found[row["tokenizer"]].tokens[int(row["token_id"])] = token
    if "ids" in tables:
        # The ids that a cut file has lost would pass as new ones.
        counts = {row["tokenizer"]: int(row["ids"]) for row in tables["ids_summary"]}
        if counts != {name: len(own.tokens) for name, own in found.items()}:
            raise ValueError("ids.csv does not hold the ids that ids_summary.csv counts")
    return Measured(run, [name for name in tables if name in OF_BASELINE], found)
