"""`extend` and `prune` on corpora: what is protected, what is measured, and the folder."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from audit.adapters.export.folder_check import KEEPS_THE_FILE
from audit.adapters.load import load
from audit.adapters.runtime import CONFIG
from audit.bpe.encode.pipeline import between
from audit.building import extend as extension
from audit.building import held_out, mending, summary
from audit.building import prune as shortening
from audit.building.editable import Mended
from audit.building.extend import Extension, Protected
from audit.building.held_out import Divided, Text
from audit.building.summary import Summary
from audit.core import files, output_folder
from audit.core.display import listing, plural
from audit.core.errors import AuditError
from audit.core.files import PathLike
from audit.core.progress import Progress, Silent
from audit.core.segments import Entry
from audit.core.tokenizer import FOLDER_FORMAT
from audit.corpora import Reading, entries_of, languages, named

#: Stands in for a protected language that the user's corpora lack.
_EVERY_LANGUAGE = "udhr"


class FromBase(NamedTuple):
    """A tokenizer to extend, and how."""

    spec: str
    pattern: str | None
    protect: Sequence[str]
    mend_split: bool


class Trial(NamedTuple):
    """An extension that has not seen the held-out text."""

    divided: Divided
    extension: Extension
    protected: Protected
    #: Reads the training text with the documents that were set aside.
    all_text: Callable[[], Iterator[str]]


def open_base(spec: str, pattern: str | None, done: str, output: Path | None = None) -> Mended:
    """Refuses before the work what could not be written after it."""
    loaded = load(spec, pattern=pattern)
    if output is not None:
        place = files.user_path(output).resolve()
        if place in (path := files.user_path(spec).resolve(), path.parent) and path.exists():
            raise AuditError(f"{output} holds the tokenizer to be {done}.\nChoose another folder.")
        output_folder.check(output)
    base = mending.base_of(loaded, done)
    base.contents()
    return base


def trial(
    base: Mended, text: Text, how: FromBase, add: int, jobs: int, progress: Progress
) -> Trial:
    divided = held_out.divide(*text, progress)
    names, protected = _protected(how.protect, text, progress)

    def unprotected(entries: Iterable[Entry]) -> Iterator[Entry]:
        return (entry for entry in entries if entry.language not in names)

    first, again = [divided.training], divided.training_again
    if names and divided.names <= names:
        raise AuditError(
            f"all of the text is in {listing(sorted(names))}, which is protected.\n"
            "Give text in the languages that need tokens."
        )

    def texts() -> Iterator[str]:
        return _plain(base, unprotected(first.pop() if first else again()))

    def all_text() -> Iterator[str]:
        return _plain(base, unprotected(_entries(text.sources, text.reading)))

    learned = extension.learn(base, texts, add, protected, how.mend_split, jobs, progress)
    divided = divided._replace(
        training_again=lambda: unprotected(again()), names=divided.names - names
    )
    return Trial(divided, learned, protected, all_text)


def extend(
    text: Text, how: FromBase, add: int, output: Path, jobs: int, progress: Progress
) -> Summary:
    mending.check_number("--add", add)
    base = open_base(how.spec, how.pattern, "extended", output)
    divided, tried, protected, all_text = trial(base, text, how, add, jobs, progress)
    final = tried
    if not text.held_out:
        final = extension.learn(
            base, all_text, add, protected, how.mend_split, jobs, _Once(progress)
        )
    longer = mending.in_full(final, add)
    measured = longer if final is tried else tried.at(len(tried.new))
    with progress.stage("Measuring on the held-out text"):
        found = _measured(base, measured, text, divided, jobs)
        found = summary.of_extension(found, final, all_text(), protected, how.protect, jobs)
    _save(longer, output, progress)
    return found


def prune(
    text: Text,
    spec: str,
    pattern: str | None,
    remove: int,
    output: Path,
    jobs: int,
    progress: Progress,
) -> Summary:
    mending.check_number("--remove", remove)
    base = open_base(spec, pattern, "pruned", output)
    divided = held_out.divide(*text, progress)

    def pruned(entries: Iterable[Entry]) -> Mended:
        return shortening.prune(base, _plain(base, entries), remove, jobs, progress)

    shorter = measured = pruned(divided.training)
    if not text.held_out:
        shorter = pruned(_entries(text.sources, text.reading))
    with progress.stage("Measuring on the held-out text"):
        found = _measured(base, measured, text, divided, jobs)
    _save(shorter, output, progress)
    return summary.of_pruning(found, shorter)


def _save(mended: Mended, output: Path, progress: Progress) -> None:
    with progress.stage("Writing the folder, and loading it with transformers"):
        mended.save(output, FOLDER_FORMAT)
    if KEEPS_THE_FILE.items() <= files.read_json(output / CONFIG).items():
        progress.tell(
            "Copy these files beside the model's weights as they are. save_pretrained would drop "
            f"the setting in {CONFIG} that keeps transformers from replacing their split."
        )


def _plain(base: Mended, entries: Iterable[Entry]) -> Iterator[str]:
    return iter(between(base.vocabulary.special, (entry.text for entry in entries)))


class _Once(Silent):
    """Shows the stages of a second training, whose warnings the first has given."""

    def __init__(self, progress: Progress) -> None:
        self.stage = progress.stage  # type: ignore[method-assign]


def _measured(base: Mended, mended: Mended, text: Text, divided: Divided, jobs: int) -> Summary:
    on = divided.held_out
    costs = on.costs(base, jobs), on.costs(mended, jobs)
    # Two files of one language may have any names, so with no name in common all of it counts.
    trained = held_out.named_alike(divided.names, on) or list(on.languages)
    return Summary(base, mended, on, divided.title(text), not text.held_out, trained, *costs)


def _protected(
    queries: Sequence[str], text: Text, progress: Progress
) -> tuple[set[str], Protected]:
    """The training text's names for these languages, and their text."""
    names, seen, unseen = set[str](), list[str](), list[str]()
    held_out_reading = text.reading.model_copy(update={"split": text.held_out_split})
    for query in queries:
        found = _entries_in(query, text.sources, text.reading)
        names |= {entry.language for entry in found}
        where = "the corpus" if found else "the UDHR, as the corpus has none"
        if not (found := found or _entries_in(query, [_EVERY_LANGUAGE], Reading())):
            raise AuditError(
                f"there is no text in {query!r} to protect, in the corpus or in the UDHR.\n"
                f"Check the name, or give some with -c {query}=PATH."
            )
        own = [entry.text for entry in found]
        known = set(own)
        others = _entries_in(query, text.held_out, held_out_reading)
        others_texts = [entry.text for entry in others if entry.text not in known]
        kept = Protected(own, others_texts) if others_texts else Protected.of(own)
        seen, unseen = [*seen, *kept.seen], [*unseen, *kept.unseen]
        progress.tell(f"Protecting {query} by {plural(len(kept.seen), 'text')} from {where}.")
    return names, Protected(seen, unseen)


def _entries(sources: Sequence[PathLike], reading: Reading) -> Iterator[Entry]:
    return entries_of(sources, reading, Silent(), for_training=True)


def _entries_in(query: str, sources: Sequence[PathLike], reading: Reading) -> list[Entry]:
    found: list[Entry] = []
    narrowed = reading.model_copy(update={"languages": (query,), "reference": None})
    for source in sources:
        if (name := named(source)[0]) is None:
            with suppress(AuditError):  # any fault but a lack of this language has been reported
                found += _entries([source], narrowed)
        elif languages.matching(query, {name: languages.describe(name)}):
            found += _entries([source], reading.model_copy(update={"languages": (), "split": None}))
    return found
