"""Running a sweep: one training, the tokenizer of each size, and the report."""

import shlex
from collections.abc import Callable, Collection, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from audit import corpora
from audit.bpe.encode.encoder import OwnTokenizer
from audit.bpe.encode.pipeline import between
from audit.bpe.train.recipe import Recipe
from audit.building import held_out, mend_command, training
from audit.building.held_out import Divided, Text
from audit.building.mend_command import FromBase
from audit.building.sizes import Candidate, measure
from audit.building.sweep_sections import Sweep, sections
from audit.building.unseen import HeldOut
from audit.core import files, versions
from audit.core.display import listing, plural
from audit.core.errors import AuditError
from audit.core.progress import Noting, Progress
from audit.core.version import __version__
from audit.report import folder, paths
from audit.report.report import RUN_FORMAT, RUN_VERSION
from audit.report.result import Result


class FromNothing(NamedTuple):
    """A training as `train` does it. The recipe is that of the largest size."""

    recipe: Recipe
    steer: str | None
    steer_split: str | None
    scheduler: str | None


class Commands(NamedTuple):
    """The sweep's own command line, and the one that makes the tokenizer of a size."""

    own: Sequence[str]
    making: Callable[[int], Sequence[str]]
    output: Path


class _Trained(NamedTuple):
    divided: Divided
    #: The largest size that the text was enough for, and the tokenizer of any size up to it.
    reached: int
    at: Callable[[int], Candidate]
    #: With a base: its name, and a tokenizer with the split that the new tokens are bound by.
    base: str | None = None
    split_of: OwnTokenizer | None = None


def check_folder(output: Path) -> None:
    """Only an earlier sweep is replaced. An audit's report is somebody's result."""
    folder.check_writable(output)
    path = files.user_path(output)
    found = sorted(file.name for file in path.glob("[!.]*"))
    if found and "sweep.csv" not in folder.listed(path):
        raise AuditError(
            f"{output} holds something else than a sweep: {listing(found)}.\n"
            "Choose a new or empty folder."
        )


def run(
    text: Text,
    sizes: Sequence[int],
    how: FromNothing | FromBase,
    commands: Commands,
    examples: bool,
    jobs: int,
    progress: Progress,
) -> tuple[Sweep, Result]:
    """Train once to the last of `sizes`, which ascend, and measure each."""
    steer = [how.steer] if isinstance(how, FromNothing) and how.steer else []
    specs = [*text.sources, *text.held_out, *steer]
    record = Noting(progress, may_quote=examples or corpora.is_public(specs))
    if isinstance(how, FromBase):
        trained = _extend(text, sizes, how, jobs, record)
    else:
        trained = _train(text, sizes, how, jobs, record)
    sizes = _within_reach(sizes, trained, record)
    measured_on = trained.divided.held_out
    candidates = {size: trained.at(size) for size in sorted({*sizes, *[0] * bool(trained.base)})}
    special = candidates[sizes[-1]].tokenizer.vocabulary.special
    again = between(special, (entry.text for entry in trained.divided.training_again()))
    measured = measure(candidates, again, measured_on, trained.split_of, jobs, record)

    where = trained.divided.title(text)
    known = _trained_languages(trained.divided.names, measured_on, record)
    sweep = Sweep(measured, measured_on, sizes, trained.base, known, where)
    described = _described(sweep, trained.divided, commands, record.told, bool(text.held_out))
    parts, languages = sections(sweep), measured_on.languages
    names = paths.short_names([*paths.existing(commands.own), str(commands.output)])
    return sweep, Result(parts, described, record.warnings, languages, "sweep.html", names)


def _train(
    text: Text, sizes: Sequence[int], how: FromNothing, jobs: int, progress: Progress
) -> _Trained:
    special = len(how.recipe.special_tokens)
    if how.recipe.over_bytes:
        _refuse_too_small(sizes[0], 256 + special)
    steering = training.steering(how.steer, how.steer_split, progress)
    steered = (t for own in (steering.texts if steering else {}).values() for t in own.values())
    divided = held_out.divide(*text, progress, steered)
    _refuse_all_seen(divided)
    entries = divided.training
    model = training.on_entries(entries, how.recipe, steering, jobs, how.scheduler, progress)
    if is_weighted := how.recipe.weights or how.recipe.balance:
        weights = training.weights_of(how.recipe, divided.names)
        names = {name for name in divided.names if weights.get(name) != 0}
        again = divided.training_again
        divided = divided._replace(
            training_again=lambda: (e for e in again() if e.language in names), names=names
        )
    first = len(model.learned.alphabet)
    _refuse_too_small(sizes[0], first + special)

    def at(size: int) -> Candidate:
        merges = size - first - special
        own = model.after(merges)
        counts = [step.frequency for step in own.learned.steps]
        return Candidate(own, range(first, first + merges), counts, own if is_weighted else None)

    return _Trained(divided, model.vocab_size, at)


def _refuse_all_seen(divided: Divided) -> None:
    if divided.emptied and not held_out.named_alike(divided.names, divided.held_out):
        raise AuditError(
            f"nothing is left to measure on: all of the held-out text in {listing(divided.emptied)}"
            " is in the training or steering text too.\nGive other text with --held-out CORPUS, or "
            "another split with --held-out-split."
        )


def _refuse_too_small(size: int, least: int) -> None:
    if size < least:
        raise AuditError(
            f"a vocabulary of {size:,} cannot hold the {least:,} tokens that training starts with."
            f"\nGive --sizes of at least {least:,}, or --from SPEC to add tokens to a vocabulary."
        )


def _extend(
    text: Text, sizes: Sequence[int], how: FromBase, jobs: int, progress: Progress
) -> _Trained:
    base = mend_command.open_base(how.spec, how.pattern, "extended")
    divided, learned, *_ = mend_command.trial(base, text, how, sizes[-1], jobs, progress)
    _refuse_all_seen(divided)
    first, new = base.vocab_size, learned.new

    def at(size: int) -> Candidate:
        counts = [addition.count for addition in new[:size]]
        return Candidate(learned.at(size) if size else base, range(first, first + size), counts)

    split_of = None if base.bpe.fallback else learned.base
    return _Trained(divided, len(new), at, how.spec, split_of)


def _within_reach(sizes: Sequence[int], trained: _Trained, progress: Progress) -> list[int]:
    """The largest size that can be had stands in for those beyond it, under its own number."""
    beyond = [f"{size:,}" for size in sizes if size > trained.reached]
    if not beyond:
        return list(sizes)
    enough = plural(trained.reached, "added token" if trained.base else "token")
    if not any(0 < size <= trained.reached for size in sizes):
        raise AuditError(
            f"the training text is enough for {enough}, and not for {listing(beyond)}.\n"
            "Give more text, or smaller --sizes."
        )
    progress.warn(f"The sweep ends at {enough}, as the text is too little for {listing(beyond)}.")
    return sorted({min(size, trained.reached) for size in sizes})


def _trained_languages(names: Collection[str], measured: HeldOut, progress: Progress) -> list[str]:
    found = held_out.named_alike(names, measured)
    lacking = [name for name in sorted(names) if not held_out.named_alike([name], measured)]
    if found and lacking:
        progress.warn(
            f"There is no curve for {listing(lacking, 8)}, for want of held-out text.\n"
            f"Add some, as in --held-out {lacking[0].lstrip('.')}=PATH."
        )
    return found


def _described(
    sweep: Sweep, divided: Divided, commands: Commands, told: list[str], is_given: bool
) -> dict[str, Any]:
    """The content of `run.json`."""
    texts = [text.encode() for text in divided.held_out.texts()]
    checksums = {"training": divided.checksum, "held_out": files.sha256(b"\xff".join(texts))}
    own, chosen = shlex.join(commands.own), sweep.measured.chosen
    signature = {"tokaudit": __version__, **{key: value[:8] for key, value in checksums.items()}}
    signature["command"] = files.sha256(ascii(own).encode())[:8]
    note = "For another size, change the number."
    if not sweep.base:
        note += " It also learns from the documents that the sweep set aside." * (not is_given)
        note += " For a folder that AutoTokenizer loads, give --bos, --eos and -o FOLDER/."
    return {
        "format": RUN_FORMAT,
        "version": RUN_VERSION,
        "task": f"measured {plural(len(sweep.sizes), 'vocabulary size')}",
        "subject": plural(len(sweep.sizes), "size")
        + f" of extension to {sweep.base}" * bool(sweep.base)
        + ", measured",
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "command": own,
        "signature": "|".join(f"{key}:{value}" for key, value in signature.items()),
        "libraries": dict(versions.libraries()),
        "checksums": checksums,
        "next": {
            "size": chosen,
            "title": f"To make the tokenizer with {sweep.name(chosen)}",
            "command": shlex.join(commands.making(chosen)),
            "note": note,
        },
        "corpus": {
            "title": sweep.measured_on,
            "languages": len(divided.held_out.languages),
            "segments": len(texts),
            "bytes": sum(map(len, texts)),
            "citation": " ".join(dict.fromkeys(c.citation for c in divided.corpora if c.citation)),
            "read": {"taken": told},
        },
    }
