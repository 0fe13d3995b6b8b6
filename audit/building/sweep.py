"""`tokaudit sweep`: one training, the tokenizer of each size, and the report."""

import math
import shlex
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from audit import corpora
from audit.adapters.model import Model
from audit.building import balance, extension, held_out, mending, train, waste
from audit.building.editable import Mended
from audit.building.extend import Extending
from audit.building.held_out import Corpora, Cost, Divided, HeldOut
from audit.building.texts import plain
from audit.building.train import Training
from audit.core import files, versions
from audit.core.display import listing, plural
from audit.core.errors import AuditError
from audit.core.progress import Progress, Recorder
from audit.core.tally import ratio
from audit.core.tokenizer import Tokenizer
from audit.core.version import __version__
from audit.report import folder, paths
from audit.report.report import RUN_FORMAT, RUN_VERSION
from audit.report.result import Result
from audit.report.sections.sweep import ENOUGH_USES, FLAT, Sweep, sections


class Commands(NamedTuple):
    """The sweep's own command line, and the one that makes the tokenizer of a size."""

    own: Sequence[str]
    making: Callable[[int], Sequence[str]]
    output: Path


class Candidate(NamedTuple):
    """The tokenizer of one size."""

    tokenizer: Tokenizer
    #: The ids that were learned, and how often the training had seen each when it made it.
    learned: slice
    counts: Sequence[int]
    #: The model, if weights or parity made its `counts` differ from those of the text.
    weighted: Model | None = None


class _Trained(NamedTuple):
    divided: Divided
    #: The languages of the training text that it did not learn from: protected, or of weight 0.
    skipped: Collection[str]
    #: The largest size that the text was enough for, and the tokenizer of any size up to it.
    reached: int
    at: Callable[[int], Candidate]
    #: The tokenizer that was extended, with the split that the new tokens are bound by.
    base: Mended | None = None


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
    record = Recorder(progress, may_quote=examples or corpora.is_public(specs))
    if isinstance(how, Training):
        trained = _train(given, sizes, how, jobs, record)
    else:
        trained = _extend(given, sizes, how, jobs, record)
    sweep = _measure(trained, sizes, jobs, record)
    described = _run_record(sweep, trained.divided, commands, record.messages)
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
    _check_curves(divided, divided.names, progress)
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
    base = mending.open_base(how.spec, how.pattern)
    base.contents()  # refuses a base that `extend` could not write
    divided = held_out.divide(given, progress)
    protected = extension.read_protected(how.protect, given, progress)
    _check_curves(divided, divided.names - protected.names, progress)
    learned = extension.learn(
        base, divided.training, sizes[-1], protected, how.mend_split, jobs, progress
    )
    first, new = base.vocab_size, learned.new

    def at(size: int) -> Candidate:
        counts = [addition.count for addition in new[:size]]
        return Candidate(learned.at(size) if size else base, slice(first, first + size), counts)

    return _Trained(divided, protected.names, len(new), at, learned.base)


def _check_curves(divided: Divided, trained: Collection[str], progress: Progress) -> None:
    """Two files of one language may have any names, so no name need be in common."""
    unseen = divided.held_out
    lacking = [name for name in sorted(trained) if not unseen.names_for([name])]
    if len(lacking) < len(trained):
        if lacking:
            progress.warn(f"There is no curve for {listing(lacking, 8)}: none of it is held out.")
    elif unseen.languages.keys() < unseen.described.keys():
        raise AuditError(
            "nothing is left to measure on: the held-out text is in the training or steering text "
            "too.\nGive other text with --held-out CORPUS, or another split with --held-out-split."
        )


def _refuse_too_small(size: int, least: int) -> None:
    if size < least:
        raise AuditError(
            f"a vocabulary of {size:,} cannot hold the {least:,} tokens that training starts with."
            f"\nGive --sizes of at least {least:,}, or --from SPEC to add tokens to a vocabulary."
        )


def _measure(trained: _Trained, asked: Sequence[int], jobs: int, progress: Progress) -> Sweep:
    divided, unseen, base = trained.divided, trained.divided.held_out, trained.base
    if not any(0 < size <= trained.reached for size in asked):
        raise AuditError(
            f"the training text is enough for a size of {trained.reached:,}, not for "
            f"{asked[-1]:,}.\nGive more text, or smaller --sizes."
        )
    if asked[-1] > trained.reached:
        progress.warn(f"The sweep ends at {trained.reached:,}, as the text is too little for more.")
    sizes = sorted({min(size, trained.reached) for size in asked})
    candidates = {size: trained.at(size) for size in (sorted({0, *sizes}) if base else sizes)}
    with progress.stage("Measuring each size"):
        costs = {size: unseen.costs(own.tokenizer, jobs) for size, own in candidates.items()}
        curves = _curves(costs, unseen.floors(base, jobs) if base else {}, unseen)
        special = candidates[sizes[-1]].tokenizer.vocabulary.special
        training = plain(divided.training(), special, without=trained.skipped)
        rare = _rare_tokens(candidates, training, unseen, jobs)
    first = unseen.names_for(divided.names.difference(trained.skipped))
    languages = _at_chosen_size(curves, rare, first)
    chosen = int(languages["size"].iloc[0])
    base_name = base.name if base else None
    parts = (own for shard in unseen.shards for own in shard.parts)
    has_reference = any(own.reference and own.reference.language in first for own in parts)
    return Sweep(curves, rare, languages, sizes, chosen, base_name, unseen.title, has_reference)


def _curves(
    costs: Mapping[int, Mapping[str, Cost]], floors: Mapping[str, Cost], unseen: HeldOut
) -> pd.DataFrame:
    """A row for each size and language. `costs` are by ascending size."""
    rows: list[dict[str, Any]] = []
    for name, language in unseen.languages.items():
        length = sum(len(text.encode()) for text in unseen.by_language[name])
        tokens = {size: costs[size][name].tokens for size in costs}
        saved, floor = saved_per_doubling(tokens), floors.get(name)
        for size in costs:
            cost = costs[size][name]
            rows.append(
                {
                    "size": size,
                    "language": name,
                    "language_name": language.name,
                    "tokens": cost.tokens,
                    "premium": cost.premium,
                    "bytes_per_token": ratio(length, cost.tokens),
                    "relative_tokens": ratio(cost.tokens, tokens[min(costs)]),
                    "saved_per_doubling": saved.get(size, math.nan),
                    "floor_tokens": floor.tokens if floor else None,
                    "floor_premium": ratio(floor.aligned, cost.reference) if floor else math.nan,
                }
            )
    rows.sort(key=lambda row: row["size"])
    return pd.DataFrame(rows).astype({"floor_tokens": "Int64"})


def _rare_tokens(
    candidates: Mapping[int, Candidate], training: Iterable[str], unseen: HeldOut, jobs: int
) -> pd.DataFrame:
    """A row for each size."""
    tokenizers = {size: candidate.tokenizer for size, candidate in candidates.items()}
    in_training = waste.uses(tokenizers, training, jobs)
    in_held_out = waste.uses(tokenizers, unseen.texts, jobs)
    rows = []
    for size, own in candidates.items():
        uses = in_training[size][own.learned].tolist()
        too_rare = sum(count < ENOUGH_USES for count in uses)
        counts = own.weighted.times_merged(uses) if own.weighted else own.counts
        rows.append(
            {
                "size": size,
                "vocab_size": own.tokenizer.vocab_size,
                "learned": len(uses),
                "too_rare": too_rare,
                "too_rare_share": ratio(too_rare, len(uses)),
                "seen_once": sum(count == 1 for count in counts),
                "unused": int((in_held_out[size][own.learned] == 0).sum()),
            }
        )
    return pd.DataFrame(rows)


def _at_chosen_size(curves: pd.DataFrame, rare: pd.DataFrame, trained: list[str]) -> pd.DataFrame:
    """A row for each language, at the least size where all have flattened. `trained` come first."""
    sound, flattens = _largest_sound_size(rare), {}
    for name, own in curves[curves["size"] <= sound].groupby("language"):
        flattens[name] = flattens_at(dict(zip(own["size"], own.tokens, strict=True)))
    chosen = max(size or sound for size in flattens.values())
    rows = curves[curves["size"] == chosen].set_index("language").drop(columns="saved_per_doubling")
    rows["flattens_at"] = pd.Series(flattens, dtype="Int64")
    rows["saved"] = 1 - rows.pop("relative_tokens")
    rows["is_other"] = ~rows.index.isin(trained)
    rows = rows.sort_values(["is_other", "saved"], ascending=[True, False], kind="stable")
    return rows.drop(columns="is_other").reset_index()


def _largest_sound_size(rare: pd.DataFrame) -> int:
    """The last size before the first that memorises the training text, or else the smallest.

    Pairs that were seen once are merged in the order of the tie rule, which makes no curve.
    """
    last, *larger = rare[rare["size"] > 0].to_dict("records")
    for row in larger:
        if row["seen_once"] > waste.MOST_SEEN_ONCE * row["learned"]:
            break
        last = row
    return int(last["size"])


def saved_per_doubling(tokens: Mapping[int, int]) -> dict[int, float]:
    """For each size, the share saved on the way to it from the one before, as if that were half."""
    return {
        large: 1 - ratio(tokens[large], tokens[small]) ** (1 / math.log2(large / small))
        for small, large in pairwise(filter(None, tokens))
    }


def flattens_at(tokens: Mapping[int, int]) -> int | None:
    """The least size after which every step is flat, if these sizes show one."""
    sizes = list(filter(None, tokens))
    steep = [size for size, saved in saved_per_doubling(tokens).items() if saved >= FLAT]
    last = max([sizes[0], *steep])
    return last if last < sizes[-1] else None


def _run_record(
    sweep: Sweep, divided: Divided, commands: Commands, read: list[str]
) -> dict[str, Any]:
    """The content of `run.json`."""
    texts = [text.encode() for text in divided.held_out.texts]
    checksums = {"training": divided.checksum, "held_out": files.sha256(b"\xff".join(texts))}
    command = shlex.join(commands.own)
    signature = {"tokaudit": __version__, **{key: value[:8] for key, value in checksums.items()}}
    signature["command"] = files.sha256(ascii(command).encode())[:8]
    return {
        "format": RUN_FORMAT,
        "version": RUN_VERSION,
        "task": f"measured {plural(len(sweep.sizes), 'vocabulary size')}",
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "command": command,
        "signature": "|".join(f"{key}:{value}" for key, value in signature.items()),
        "libraries": dict(versions.libraries()),
        "checksums": checksums,
        "next": {"size": sweep.chosen, "command": shlex.join(commands.making(sweep.chosen))},
        "corpus": {
            "title": sweep.measured_on,
            "languages": len(divided.held_out.languages),
            "segments": len(texts),
            "bytes": sum(map(len, texts)),
            "citation": divided.held_out.citation,
            "read": {"taken": read},
        },
    }
