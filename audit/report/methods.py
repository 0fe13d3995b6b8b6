"""A methods paragraph and its references, made from the record of a run."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from rich.filesize import decimal

from audit.core.display import listing, plural
from audit.core.version import __version__
from audit.report.paper import markdown_text
from audit.report.report import Report


def paragraph(report: Report) -> str:
    """What was measured, on what and how, in one paragraph."""
    run, corpus = report.run, report.corpus
    task = run.get("task") or "audited " + plural(len(run.get("tokenizers", {})), "tokenizer")
    opening = f"We {task} with tokaudit {run.get('libraries', {}).get('tokaudit', __version__)}"
    if corpus.get("title"):
        opening += f" on {corpus['title']}"
    if corpus.get("split"):
        opening += f", split {corpus['split']}"
    if size := corpus_size(report):
        opening += f" ({size})"
    of_analyses = [section.methods for section in report.sections.values() if section.methods]
    return " ".join([f"{opening}.", *_who_encoded(run), *of_analyses])


def _who_encoded(run: Mapping[str, Any]) -> Iterator[str]:
    def with_version(library: str) -> str:
        return f"{library} {run['libraries'].get(library, '')}".strip()

    by_library, checks = defaultdict(list), []
    for name, tokenizer in run.get("tokenizers", {}).items():
        by_library[with_version(tokenizer["implementation"])].append(name)
        if tokenizer.get("checked"):
            checks.append(tokenizer["checked"])
    if by_library:
        each = [f"{library} ({', '.join(names)})" for library, names in by_library.items()]
        yield f"Text was encoded by {listing(each)}."
    if checks:
        checkers = list(dict.fromkeys(with_version(check["by"]) for check in checks))
        yield (
            f"Where tokaudit encoded it, one segment in {checks[0]['one_in']} was encoded again by "
            f"{listing(checkers)}, with the same ids."
        )


def references(report: Report) -> list[str]:
    cited = [citation for section in report.sections.values() for citation in section.citations]
    return list(dict.fromkeys(filter(None, [report.corpus.get("citation"), *cited])))


def bibtex(report: Report) -> str:
    """The entries of `assets/references.bib` whose titles the references name, and our own."""
    cited = " ".join(references(report))
    known = (Path(__file__).parent / "assets/references.bib").read_text("ascii").split("\n\n")
    titles = (re.findall(r"\btitle = \{\{(.*)\}\}", entry)[0] for entry in known)
    entries = [entry.strip() for entry, title in zip(known, titles, strict=True) if title in cited]
    ours = f"@misc{{tokaudit,\n  key = {{tokaudit}},\n  title = {{{{tokaudit {__version__}}}}},\n}}"
    return "\n\n".join([*entries, ours]) + "\n"


def markdown(report: Report) -> str:
    blocks = ["## Methods", markdown_text(paragraph(report))]
    if cited := references(report):
        blocks += ["## References", "\n".join(f"- {markdown_text(line)}" for line in cited)]
    return "\n\n".join(blocks) + "\n"


def corpus_size(report: Report) -> str:
    corpus, parts = report.corpus, []
    if corpus.get("languages", 0) > 1:
        parts.append(plural(corpus["languages"], corpus.get("noun", "language")))
    if corpus.get("segments"):
        parts.append(plural(corpus["segments"], "segment"))
    if corpus.get("bytes"):
        parts.append(decimal(corpus["bytes"]))
    return ", ".join(parts)
