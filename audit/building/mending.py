"""Extending and pruning a tokenizer with texts that are at hand."""

from collections.abc import Iterable, Mapping
from numbers import Integral

from audit.adapters.load import load
from audit.bpe.encode.pipeline import between
from audit.building import extend as extension
from audit.building import prune as shortening
from audit.building.editable import Mended, as_it_is
from audit.building.extend import Extension, Protected
from audit.building.train import all_texts
from audit.core.display import plural
from audit.core.errors import AuditError
from audit.core.files import PathLike
from audit.core.limits import job_count
from audit.core.progress import QUIET
from audit.core.tokenizer import Tokenizer

Texts = Iterable[str] | Mapping[str, Iterable[str]]


def extend(
    spec: PathLike | Tokenizer,
    texts: Texts,
    *,
    add: int,
    protect: Texts | None = None,
    mend_split: bool = False,
    jobs: int | None = None,
) -> Mended:
    """A BPE tokenizer with `add` more tokens, learned from `texts` by continued BPE.

    The texts in `protect` keep their tokens, and so does more text in their languages. With
    `mend_split`, the split no longer cuts the new scripts at their marks. `save(folder)` writes the
    result for transformers, with `embedding_map.csv`.
    """
    check_number("add", add)
    base = base_of(spec, "extended")
    given = between(base.vocabulary.special, all_texts(texts, "texts"))
    kept = [] if protect is None else list(all_texts(protect, "protect"))
    if protect is not None and not any(kept):
        raise AuditError("protect holds no text.\nGive some in each language to keep, or None.")
    given = list(given) if kept or mend_split else given
    how = add, Protected.of(kept), mend_split, job_count(jobs), QUIET
    return in_full(extension.learn(base, lambda: given, *how), add)


def prune(
    spec: PathLike | Tokenizer, texts: Texts, *, remove: int, jobs: int | None = None
) -> Mended:
    """A BPE tokenizer without the `remove` leaves that `texts` use least. The ids close up.

    `save(folder)` writes it for transformers, with `embedding_map.csv`.
    """
    check_number("remove", remove)
    base = base_of(spec, "pruned")
    given = between(base.vocabulary.special, all_texts(texts, "texts"))
    return shortening.prune(base, given, remove, job_count(jobs), QUIET)


def base_of(spec: PathLike | Tokenizer, done: str) -> Mended:
    return as_it_is(spec if isinstance(spec, Tokenizer) else load(spec), done)


def check_number(name: str, number: object) -> None:
    if not isinstance(number, Integral) or isinstance(number, bool) or int(number) < 1:
        raise AuditError(f"{name} must be a whole number of at least 1, not {number!r:.40}.")


def in_full(learned: Extension, add: int) -> Mended:
    if (reached := len(learned.new)) < add:
        which = " that leave the protected languages alone" * bool(learned.novelty)
        raise AuditError(
            f"the text is enough for {plural(reached, 'new token')}{which}, not for {add:,}.\n"
            "Give more text, or add fewer."
        )
    return learned.at(add)
