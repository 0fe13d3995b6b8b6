"""`verify`: from SPECs, a port and corpora to a verdict."""

from collections.abc import Sequence

from audit import corpora
from audit.adapters.load import load_each
from audit.analyses.parity import other_engine
from audit.core.display import listing
from audit.core.errors import AuditError, first_line
from audit.core.progress import Progress
from audit.corpora import Reading
from audit.verifying import verdict as verifying
from audit.verifying.command import Command
from audit.verifying.sides import Loaded, Side


def verify(
    specs: Sequence[str],
    port: Command | None,
    corpus: Sequence[str],
    reading: Reading,
    pattern: str | None,
    seed: int,
    allow: Sequence[str],
    progress: Progress,
) -> verifying.Verdict:
    """The first SPEC against the second, or the `port`, or else its own other engine."""
    tokenizer, *second = load_each(specs, pattern=pattern)
    try:
        other: Side = port or Loaded(second[0] if second else other_engine(tokenizer))
    except AuditError as error:
        advice = "Name a second implementation with --against or --against-command."
        raise AuditError(f"{first_line(error)}.\n{advice}") from None
    entries = corpora.entries_of(corpus, reading, progress) if corpus else ()
    texts = (entry.text for entry in entries)
    verdict = verifying.verify(tokenizer, other, texts, seed, progress, allow)
    if corpus and verdict.passed and "the corpus" not in verdict.agreed:
        raise AuditError(f"{listing(corpus)} holds no text.\nCheck that it is the one you meant.")
    return verdict
