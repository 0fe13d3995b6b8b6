"""FLORES-200, FLORES+ and NTREX-128, as their archives unpack."""

import re
from pathlib import Path

from audit.core import files
from audit.core.errors import choose
from audit.corpora.file import File
from audit.corpora.options import Request
from audit.corpora.sources.source import Member, Source
from audit.corpora.sources.tree import contents, not_read

_NTREX = re.compile(r"newstest2019-(?:src|ref)(?P<second>-\d+)?\.(?P<name>[\w-]+)\.txt(\.gz)?")
_FLORES = r"(?:({name})\.{split}|{split}\.({name}))(?:\.(?:gz|bz2|xz|zst))?"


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
