"""The figures that a check looks at, from a fresh audit or from a report's folder."""

import csv
import io
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from audit.core import files
from audit.core.errors import AuditError
from audit.core.segments import Language
from audit.report.report import Report

#: What a baseline is checked on. Each of these has a table of the same name.
OF_BASELINE = ("fertility", "digits", "glitch", "ids")
ANALYSES = (*OF_BASELINE, "lint")
_PROTECTED = tuple("'" + start for start in "=+-@\t\r")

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


class Finding(NamedTuple):
    code: str
    level: str
    message: str


@dataclass
class Figures:
    """One tokenizer's figures."""

    languages: dict[str, Cost] = field(default_factory=dict)
    policy: str | None = None
    #: The tokens that no text was found to give.
    unreachable: list[str] = field(default_factory=list)
    #: By id. Empty where the audit did not record them.
    tokens: dict[int, Token] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)


@dataclass(frozen=True)
class Measured:
    #: As in `run.json`.
    run: Mapping[str, Any]
    analyses: list[str]
    tokenizers: dict[str, Figures]
    #: Of a fresh audit: what each name of its corpus means.
    languages: Mapping[str, Language] = field(default_factory=dict)


def of_report(report: Report) -> Measured:
    read = _tables(ANALYSES)
    frames = {name: frame for name, frame in report.tables.items() if name in read}
    plain = {name: f.astype(object).where(f.notna(), "") for name, f in frames.items()}
    rows = {name: frame.to_dict("records") for name, frame in plain.items()}
    return replace(_measured(report.run, rows), languages=report.languages)


def of_folder(path: Path, run: Mapping[str, Any], for_ids: bool) -> Measured:
    """An earlier audit, given by its folder or its `run.json`, and what that file holds.

    `for_ids` says that its tokenizers are of use even if none of its tables is.
    """
    folder = path if path.is_dir() else path.parent
    try:
        chosen = [name for name in OF_BASELINE if name in run["settings"]["analyses"]]
        if not chosen and not for_ids:
            raise AuditError(
                f"the baseline {path} has nothing to regress against.\n"
                f"Make it with at least one of the analyses {', '.join(OF_BASELINE)}."
            )
        tables = {name: _read_csv(folder / f"{name}.csv") for name in _tables(chosen)}
        specs = {own.get("shown_as", spec): spec for spec, own in run["tokenizers"].items()}
        for row in (row for rows in tables.values() for row in rows):
            row["tokenizer"] = specs[row["tokenizer"]]
        return _measured(run, tables)
    except (AttributeError, KeyError, TypeError, ValueError, csv.Error) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise AuditError(
            f"the baseline {path} is damaged: {cause}.\nMake it again with `tokaudit audit`."
        ) from None


def _tables(analyses: Collection[str]) -> list[str]:
    return [*analyses, *["ids_summary"] * ("ids" in analyses)]


def _read_csv(path: Path) -> list[dict[str, str]]:
    """Every cell as text, as one language is called `nan`."""
    text = files.decode(files.read_bytes(path), str(path))
    reader = csv.DictReader(io.StringIO(text, newline=""), strict=True)
    if "tokenizer" not in (reader.fieldnames or ()):
        raise ValueError(f"{path.name} has no column tokenizer")
    rows = list(reader)
    if any(None in row or None in row.values() for row in rows):
        raise ValueError(f"a row of {path.name} does not fit its header")
    return [{k: v[1:] if v.startswith(_PROTECTED) else v for k, v in row.items()} for row in rows]


def _flag(cell: object) -> bool:
    return ("false", "true").index(str(cell).lower()) == 1


def _measured(run: Mapping[str, Any], tables: Mapping[str, Rows]) -> Measured:
    found = {name: Figures() for name in run["tokenizers"]}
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
            found[row["tokenizer"]].unreachable.append(row["token"])
    for row in tables.get("lint", ()):
        found[row["tokenizer"]].findings.append(Finding(*(row[key] for key in Finding._fields)))
    for row in tables.get("ids", ()):
        token = Token(row["kind"], bytes.fromhex(row["token_hex"]))
        found[row["tokenizer"]].tokens[int(row["token_id"])] = token
    if "ids" in tables:
        # The ids that a cut file has lost would pass as new ones.
        counts = {row["tokenizer"]: int(row["ids"]) for row in tables["ids_summary"]}
        if counts != {name: len(own.tokens) for name, own in found.items()}:
            raise ValueError("ids.csv does not hold the ids that ids_summary.csv counts")
    return Measured(run, [name for name in tables if name in ANALYSES], found)
