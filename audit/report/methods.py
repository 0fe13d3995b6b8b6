"""A methods paragraph and its references, made from the record of a run."""

import re
from pathlib import Path

from rich.filesize import decimal

from audit.core.display import listing, plural
from audit.core.version import __version__
from audit.report.paper import markdown_text
from audit.report.report import Report


def paragraph(report: Report) -> str:
    """What was measured, on what and how, in one paragraph."""
    run = report.run
    corpus = report.corpus
    by_library: dict[str, list[str]] = {}
    for name, tokenizer in run.get("tokenizers", {}).items():
        by_library.setdefault(tokenizer.get("implementation", ""), []).append(name)
    versions = run.get("libraries", {})
    version = versions.get("tokaudit", __version__)
    audited = "audited " + plural(len(run.get("tokenizers", {})), "tokenizer")
    on = f" on {corpus['title']}" if corpus.get("title") else ""
    on += f", split {corpus['split']}" if corpus.get("split") else ""
    size = f" ({size})" if (size := corpus_size(report)) else ""
    sentences = [f"We {run.get('task', audited)} with tokaudit {version}{on}{size}."]
    if libraries := [
        " ".join(filter(None, [library, versions.get(library), f"({', '.join(names)})"]))
        for library, names in by_library.items()
        if library
    ]:
        sentences.append(f"Text was encoded by {listing(libraries)}.")
    checks = [own["checked"] for own in run.get("tokenizers", {}).values() if own.get("checked")]
    if checks:
        checkers = dict.fromkeys(f"{c['by']} {versions.get(c['by'], '')}".strip() for c in checks)
        sentences.append(
            f"Where tokaudit encoded it, one segment in {checks[0]['one_in']} was encoded again by "
            f"{listing(list(checkers))}, with the same ids."
        )
    return " ".join([*sentences, *(s.methods for s in report.sections.values() if s.methods)])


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
    corpus = report.corpus
    counts = {
        corpus.get("noun", "language"): corpus.get("languages") != 1 and corpus.get("languages"),
        "segment": corpus.get("segments"),
    }
    parts = [plural(count, noun) for noun, count in counts.items() if count]
    if corpus.get("bytes"):
        parts.append(decimal(corpus["bytes"]))
    return ", ".join(parts)
