"""Adding tokens: `audit.extend` and `tokaudit extend`, which both call `extension.learn`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from audit.building import extension, held_out, mending, protection, scripts, waste
from audit.building.editable import Mended
from audit.building.extension import Extension
from audit.building.mending import Summary
from audit.building.protection import Protected
from audit.building.texts import Given, from_python, plain
from audit.core.display import listing, plural
from audit.core.errors import AuditError
from audit.core.files import PathLike
from audit.core.limits import job_count
from audit.core.progress import QUIET, Progress, Silent
from audit.core.tally import ratio
from audit.core.tokenizer import Tokenizer


class Extending(NamedTuple):
    """The tokenizer that a command is asked to extend, and how."""

    spec: str
    pattern: str | None
    protect: Sequence[str]
    mend_split: bool


def extend(
    spec: PathLike | Tokenizer,
    texts: Given,
    *,
    add: int,
    protect: Given | None = None,
    mend_split: bool = False,
    jobs: int | None = None,
) -> Mended:
    """A BPE tokenizer with `add` more tokens, learned from `texts` by continued BPE.

    The texts in `protect` keep their tokens, and so does more text in their languages. Both may be
    dicts by language, and a protected language is then not trained on. With `mend_split`, the split
    no longer cuts the new scripts at their marks. `save(folder)` writes the result for
    transformers, with `embedding_map.csv`.
    """
    mending.check_number("add", add)
    base = mending.open_base(spec, "extended")
    given, protected = from_python(texts, "texts"), Protected()
    if protect is not None:
        for language, own in from_python(protect, "protect").items():
            protected.add(own)
            if language and language in given:
                protected.names.add(language)
        if not any(protected.texts):
            raise AuditError("protect holds no text.\nGive some in each language to keep, or None.")
    if protect is not None or mend_split:  # the texts are then read twice
        given = {language: list(own) for language, own in given.items()}
    learned = extension.learn(base, given.items, add, protected, mend_split, job_count(jobs), QUIET)
    return learned.in_full(add)


def extend_to_folder(
    how: Extending, given: held_out.Corpora, add: int, output: Path, jobs: int, progress: Progress
) -> Summary:
    """With no held-out corpus, a trial is measured, and the folder is made from all of the text."""
    mending.check_number("--add", add)
    base = mending.open_base(how.spec, "extended", how.pattern)
    mending.check_output(output, how.spec, base, "extended")
    divided = held_out.divide(given, progress)
    protected = protection.read(how.protect, given, progress)
    trial = extension.learn(base, divided.training, add, protected, how.mend_split, jobs, progress)
    if given.held_out:
        final = trial
        longer = measured = final.in_full(add)
    else:
        stages = _StagesOnly(progress)
        final = extension.learn(base, given.texts, add, protected, how.mend_split, jobs, stages)
        longer, measured = final.in_full(add), trial.at(len(trial.new))

    with progress.stage("Measuring on the held-out text"):
        unseen = divided.held_out
        old, new = unseen.costs(base, jobs), unseen.costs(measured, jobs)
        floors = {} if longer.bpe.fallback else unseen.floors(longer)
        summary = Summary(base, longer, unseen, not given.held_out, old, new, floors)
        # Two files of one language may have any names, so with no name in common all of it counts.
        trained = unseen.names_for(divided.names - protected.names) or list(unseen.languages)
        training = plain(given.texts(), base.vocabulary.special, without=protected.names)
        [in_training] = waste.uses([longer], training, jobs)
        [in_unseen] = waste.uses([measured], unseen.texts(), jobs)
        notes = [
            *_split_notes(summary, final, trained),
            *_protection_notes(final, protected, how.protect),
            *_use_notes(summary, final, in_training.tolist(), in_unseen.tolist()),
        ]
    mending.save(longer, output, progress)
    return summary._replace(notes=notes)


class _StagesOnly(Silent):
    """Shows the stages of a second training, whose warnings the first has given."""

    def __init__(self, progress: Progress) -> None:
        self.stage = progress.stage  # type: ignore[method-assign]


def _split_notes(summary: Summary, final: Extension, trained: Sequence[str]) -> Iterator[str]:
    if final.mended_scripts:
        yield f"The split now keeps {listing(final.mended_scripts)} words whole, marks and all."
    near = []
    for name in trained:
        floor, cost = summary.floors.get(name), summary.new_costs[name]
        if floor and cost.tokens <= held_out.NEAR_FLOOR * floor.tokens:
            least = f"{floor.tokens:,} tokens"
            if cost.reference:
                least = f"a premium of {ratio(floor.aligned, cost.reference):.2f}"
            near.append(f"{summary.held_out.languages[name].name} ({least})")
    if near:
        yield f"The split itself is the floor for {listing(near)}: more tokens cannot go below it."
    written = scripts.Characters(summary.held_out.texts(*trained))
    protected = final.novelty.protected_scripts if final.novelty else ()
    if cut := [s for s in scripts.cut_at_marks(summary.after, written) if s not in protected]:
        yield (
            f"The split cuts {listing(cut)} words at each mark, which sets a high floor. "
            "--mend-split keeps them whole."
        )


def _protection_notes(
    final: Extension, protected: Protected, names: Sequence[str]
) -> Iterator[str]:
    if not final.novelty:
        return
    checked = "There was too little text to keep some back for a check."
    if protected.unseen:
        outcome = "none changed"
        if final.changed:
            outcome = f"{final.changed:,} changed, and are now protected too"
        unseen = plural(len(protected.unseen), "text")
        checked = f"Of {unseen} that the training did not see, {outcome}."
    held = list(final.novelty.scripts)
    if final.novelty.letters:
        held.append(f"one of the letters {listing(final.novelty.letters, 12)}")
    yield f"Protected: {listing(names)}. {checked} Every new token holds {' or '.join(held)}."


def _use_notes(
    summary: Summary, final: Extension, in_training: list[int], in_unseen: list[int]
) -> Iterator[str]:
    """The last two say how often each id is emitted."""
    first = summary.before.vocab_size
    idle, unmet = in_training[first:].count(0), in_unseen[first:].count(0)
    note = f"{idle:,} of the new tokens are never emitted on the training text"
    note += ", where they only build longer ones." if idle else "."
    if summary.held_out.pairs:
        whose = "the trial's" if summary.is_trial else "the"
        added = len(in_unseen) - first
        note += f" On the held-out text, {unmet:,} of {whose} {added:,} are never emitted."
    yield note
    once = sum(new.count == 1 for new in final.new)
    if once > waste.MOST_SEEN_ONCE * len(final.new):
        yield (
            f"{once:,} new tokens come from a pair that was seen once, so they memorise the text. "
            "Give more text, or add fewer."
        )
