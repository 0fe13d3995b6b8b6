"""FLORES-200, FLORES+, NTREX-128 and HumanEval-X, as their archives unpack."""

import re
from pathlib import Path

from audit.core import files
from audit.core.errors import AuditError, choose
from audit.core.segments import Language
from audit.core.tokenizer import well_formed
from audit.corpora.file import File, TextFile
from audit.corpora.options import Request
from audit.corpora.selection import select
from audit.corpora.sources.source import Member, Source
from audit.corpora.sources.tree import contents, not_read

_NTREX = re.compile(r"newstest2019-(?:src|ref)(?P<second>-\d+)?\.(?P<name>[\w-]+)\.txt(\.gz)?")
_FLORES = r"(?:({name})\.{split}|{split}\.({name}))(?:\.(?:gz|bz2|xz|zst))?"
_HUMANEVAL = re.compile(r"humaneval_(python|js|java|go|cpp|rust)\.jsonl(\.gz)?")
_PROGRAMMING = {"js": "JavaScript", "cpp": "C++"}
_MOST_PROBLEMS = 10_000


def _source(named: dict[str, Path], listing: str, header: int) -> Source:
    """`listing` names each line's document, in the texts' folder or the one above."""
    folder, ordinals = next(iter(named.values())).parent, dict[str, int]()
    others = [p for p in contents(folder) if p not in named.values() and p.name != listing]
    members = [Member(name, File.at(path)) for name, path in named.items()]
    source = Source(members, left=not_read(others, folder), is_plain=True, listing=listing)
    for path in filter(Path.is_file, (folder / listing, folder.resolve().parent / listing)):
        lines = files.decode(files.read_bytes(path), str(path)).splitlines()
        names = [line.split("\t")[0] for line in lines if line.strip()][header:]
        return source._replace(documents=[ordinals.setdefault(n, len(ordinals)) for n in names])
    return source


def flores(path: Path, request: Request) -> Source | None:
    """FLORES-200 has `devtest/eng_Latn.devtest`, and FLORES+ has `devtest/devtest.eng_Latn`."""
    splits: dict[str, dict[str, Path]] = {}
    for split in ("devtest", "dev"):
        pattern = _FLORES.format(name=r"[a-z]{3}_[A-Z][a-z]{3}\w*", split=split)
        for folder in filter(Path.is_dir, (path / split, path)):
            matches = ((re.fullmatch(pattern, file.name), file) for file in contents(folder))
            if named := {match[1] or match[2]: file for match, file in matches if match}:
                splits[split] = named
    if not splits:
        return None
    named = choose("FLORES split", split := request.reading.split or next(iter(splits)), splits)
    source = _source(named, f"metadata_{split}.tsv", 1)._replace(provenance={"split": split})
    if next(iter(named.values())).name.startswith(f"{split}."):
        return source._replace(title="FLORES+", citation="Open Language Data Initiative, FLORES+")
    return source


def ntrex(path: Path, _request: Request) -> Source | None:
    folder = path / "NTREX-128" if (path / "NTREX-128").is_dir() else path
    matches = ((_NTREX.fullmatch(file.name), file) for file in contents(folder))
    # A second translation, `ref-2.spa`, is `spa-2`.
    named = sorted((m["name"] + (m["second"] or ""), file) for m, file in matches if m)
    return _source(dict(named), "DOCUMENT_IDS.tsv", 0) if named else None


def _programs(path: Path, language: str) -> list[str]:
    """Each problem's prompt and solution, by its number. Rust has its signature apart."""
    fields = ("prompt", *["declaration"] * (language == "rust"), "canonical_solution")
    found: dict[int, str] = {}
    for number, line in enumerate(TextFile(File.at(path), "utf_8").lines(), 1):
        if line.strip():
            record = files.parse_json(line, place := f"{path}, line {number:,},")
            try:
                problem = range(_MOST_PROBLEMS)[int(record["task_id"].rpartition("/")[2])]
                found[problem] = well_formed("".join(record[field] for field in fields))
            except (AttributeError, LookupError, TypeError, ValueError):
                raise AuditError(
                    f"{place} is not a problem of HumanEval-X, with task_id, {', '.join(fields)}.\n"
                    "Get a fresh copy, or give the file alone with --text-column."
                ) from None
    return [found.get(problem, "") for problem in range(max(found, default=-1) + 1)]


def humaneval(path: Path, request: Request) -> Source | None:
    """The repository has `js/data/humaneval_js.jsonl.gz`. Premiums are relative to Python."""
    found = sorted([*path.glob("humaneval_*"), *path.glob("*/data/humaneval_*")])
    named = {match[1]: file for file in found if (match := _HUMANEVAL.fullmatch(file.name))}
    if not named:
        return None
    described = {name: Language(_PROGRAMMING.get(name, name.title())) for name in named}
    reference = request.reading.reference or ("python" if "python" in named else None)
    reading = request.reading.model_copy(update={"reference": reference})
    selection = select(named, request._replace(reading=reading), not reading.unaligned, described)
    others = [file for file in contents(path) if file.is_file() and file not in named.values()]
    return Source(
        [Member(name, _programs(named[name], name)) for name in selection.names],
        ("Each text is a problem's prompt and its canonical solution.",),
        not_read(others, path),
        described,
        selection,
    )
