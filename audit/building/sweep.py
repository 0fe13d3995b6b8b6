"""`tokaudit sweep`: one training, the tokenizer of each size, and the report."""

import shlex
from collections.abc import Callable, Collection, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from audit import corpora
from audit.bpe.encode.encoder import OwnTokenizer
from audit.building import balance, extension, held_out, mending, protection, sweep_tables, train
from audit.building.extend import Extending
from audit.building.held_out import Corpora, Divided, HeldOut
from audit.building.sweep_tables import Candidate
from audit.building.texts import plain
from audit.building.train import Training
from audit.core import files, versions
from audit.core.display import listing, plural
from audit.core.errors import AuditError
from audit.core.progress import Noting, Progress
from audit.core.version import __version__
from audit.report import folder, paths
from audit.report.report import RUN_FORMAT, RUN_VERSION
from audit.report.result import Result
from audit.report.sections.sweep import Sweep, sections


class Commands(NamedTuple):
    """The sweep's own command line, and the one that makes the tokenizer of a size."""

    own: Sequence[str]
    making: Callable[[int], Sequence[str]]
    output: Path


class _Trained(NamedTuple):
    divided: Divided
    #: The languages of the training text that it did not learn from: protected, or of weight 0.
    skipped: Collection[str]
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
    given: Corpora,
    sizes: Sequence[int],
    how: Training | Extending,
    commands: Commands,
    examples: bool,
    jobs: int,
    progress: Progress,
) -> tuple[Sweep, Result]:
    """Train once to the last of `sizes`, which ascend, and measure each."""
    specs = [*given.training, *given.held_out]
    if isinstance(how, Training) and how.steer:
        specs.append(how.steer)
    record = Noting(progress, may_quote=examples or corpora.is_public(specs))
    if isinstance(how, Training):
        trained = _train(given, sizes, how, jobs, record)
    else:
        trained = _extend(given, sizes, how, jobs, record)
    sweep = _measure(trained, _within_reach(sizes, trained, record), jobs, record)
    described = _run_record(sweep, trained.divided, commands, record.told, bool(given.held_out))
    names = paths.short_names([*paths.existing(commands.own), str(commands.output)])
    languages = trained.divided.held_out.languages
    return sweep, Result(
        sections(sweep), described, record.warnings, languages, "sweep.html", names
    )


def _train(
    given: Corpora, sizes: Sequence[int], how: Training, jobs: int, progress: Progress
) -> _Trained:
    recipe, special = how.recipe, len(how.recipe.special_tokens)
    if recipe.over_bytes:
        _refuse_too_small(sizes[0], 256 + special)
    steering, steered = how.read_steering(progress), list[str]()
    if steering:
        steered = [text for own in steering.texts.values() for text in own.values()]
    divided = held_out.divide(given, progress, steered)
    _refuse_all_seen(divided, divided.names)
    model = train.learn(divided.training(), recipe, steering, jobs, how.scheduler, progress)
    first = len(model.learned.alphabet)
    _refuse_too_small(sizes[0], first + special)

    def at(size: int) -> Candidate:
        own = model.after(size - first - special)
        counts = [step.frequency for step in own.learned.steps]
        weighted = own if recipe.weights or recipe.balance else None
        return Candidate(own, slice(first, size - special), counts, weighted)

    weights = balance.weights_of(recipe, divided.names) if recipe.weights else {}
    return _Trained(divided, [name for name in weights if not weights[name]], model.vocab_size, at)


def _extend(
    given: Corpora, sizes: Sequence[int], how: Extending, jobs: int, progress: Progress
) -> _Trained:
    base = mending.open_base(how.spec, "extended", how.pattern)
    base.contents()  # refuses a base that `extend` could not write
    divided = held_out.divide(given, progress)
    protected = protection.read(how.protect, given, progress)
    learned = extension.learn(
        base, divided.training, sizes[-1], protected, how.mend_split, jobs, progress
    )
    _refuse_all_seen(divided, divided.names - protected.names)
    first, new = base.vocab_size, learned.new

    def at(size: int) -> Candidate:
        counts = [addition.count for addition in new[:size]]
        return Candidate(learned.at(size) if size else base, slice(first, first + size), counts)

    split_of = None if base.bpe.fallback else learned.base
    return _Trained(divided, protected.names, len(new), at, how.spec, split_of)


def _refuse_all_seen(divided: Divided, trained: Collection[str]) -> None:
    if divided.emptied and not divided.held_out.names_for(trained):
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


def _within_reach(sizes: Sequence[int], trained: _Trained, progress: Progress) -> list[int]:
    """Clamp the sizes to the number of tokens learned."""
    if beyond := [f"{size:,}" for size in sizes if size > trained.reached]:
        enough = plural(trained.reached, "added token" if trained.base else "token")
        if not any(0 < size <= trained.reached for size in sizes):
            raise AuditError(
                f"the training text is enough for {enough}, and not for {listing(beyond)}.\n"
                "Give more text, or smaller --sizes."
            )
        progress.warn(
            f"The sweep ends at {enough}, as the text is too little for {listing(beyond)}."
        )
    return sorted({min(size, trained.reached) for size in sizes})


def _measure(trained: _Trained, sizes: Sequence[int], jobs: int, progress: Progress) -> Sweep:
    divided, unseen = trained.divided, trained.divided.held_out
    measured = sorted({0, *sizes}) if trained.base else sizes
    candidates, costs = {size: trained.at(size) for size in measured}, {}
    with progress.stage("Measuring on the held-out text", len(candidates)) as advance:
        floors = unseen.floors(trained.split_of) if trained.split_of else {}
        for size, candidate in candidates.items():
            costs[size] = unseen.costs(candidate.tokenizer, jobs)
            advance(1)
    with progress.stage("Counting each token's uses in the training text"):
        special = candidates[sizes[-1]].tokenizer.vocabulary.special
        training = plain(divided.training(), special, without=trained.skipped)
        rare = sweep_tables.rare_tokens(candidates, training, unseen, jobs)
    sound, flattens = sweep_tables.largest_sound_size(rare), {}
    for name in unseen.languages:
        tokens = {size: costs[size][name].tokens for size in costs if size <= sound}
        flattens[name] = sweep_tables.flattens_at(tokens)
    return Sweep(
        curves=sweep_tables.curves(costs, floors, unseen),
        rare=rare,
        sizes=sizes,
        flattens=flattens,
        chosen=max(size or sound for size in flattens.values()),
        rules=sweep_tables.RULES,
        base=trained.base,
        trained=_trained_languages(divided.names.difference(trained.skipped), unseen, progress),
        reference=unseen.reference,
        measured_on=unseen.title,
    )


def _trained_languages(names: Collection[str], unseen: HeldOut, progress: Progress) -> list[str]:
    found = unseen.names_for(names)
    lacking = [name for name in sorted(names) if not unseen.names_for([name])]
    if found and lacking:
        progress.warn(
            f"There is no curve for {listing(lacking, 8)}, for want of held-out text.\n"
            f"Add some, as in --held-out {lacking[0].lstrip('.')}=PATH."
        )
    return found


def _run_record(
    sweep: Sweep, divided: Divided, commands: Commands, read: list[str], has_held_out: bool
) -> dict[str, Any]:
    """The content of `run.json`."""
    texts = [text.encode() for text in divided.held_out.texts()]
    checksums = {"training": divided.checksum, "held_out": files.sha256(b"\xff".join(texts))}
    command = shlex.join(commands.own)
    signature = {"tokaudit": __version__, **{key: value[:8] for key, value in checksums.items()}}
    signature["command"] = files.sha256(ascii(command).encode())[:8]
    subject, note = plural(len(sweep.sizes), "size"), "For another size, change the number."
    if sweep.base:
        subject += f" of extension to {sweep.base}"
    else:
        if not has_held_out:
            note += " It also learns from the documents that the sweep set aside."
        note += " For a folder that AutoTokenizer loads, give --bos, --eos and -o FOLDER/."
    return {
        "format": RUN_FORMAT,
        "version": RUN_VERSION,
        "task": f"measured {plural(len(sweep.sizes), 'vocabulary size')}",
        "subject": f"{subject}, measured",
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "command": command,
        "signature": "|".join(f"{key}:{value}" for key, value in signature.items()),
        "libraries": dict(versions.libraries()),
        "checksums": checksums,
        "next": {
            "size": sweep.chosen,
            "title": f"To make the tokenizer with {sweep.name(sweep.chosen)}",
            "command": shlex.join(commands.making(sweep.chosen)),
            "note": note,
        },
        "corpus": {
            "title": sweep.measured_on,
            "languages": len(divided.held_out.languages),
            "segments": len(texts),
            "bytes": sum(map(len, texts)),
            "citation": divided.held_out.citation,
            "read": {"taken": read},
        },
    }
