"""Counting tokens: from SPECs and corpora to rows."""

from collections.abc import Mapping, Sequence
from itertools import chain, islice
from typing import NamedTuple

from audit import corpora
from audit.adapters import spec as specs
from audit.core.batches import in_batches
from audit.core.errors import AuditError, UnavailableError, choose
from audit.core.files import PathLike
from audit.core.limits import job_count
from audit.core.progress import Noting, Progress
from audit.core.tokenizer import Source
from audit.counting import chats, groups
from audit.counting.prompts import Templates
from audit.engine.subject import ENGINES, Subject

#: Few, as each takes a moment to load, and from two publishers, as one may be out of reach.
USUAL_TOKENIZERS = ("o200k_base", "llama3")
# Below this much text, about 8 MB, loading our encoder takes longer than it saves.
_WORTH_OUR_ENCODER_BATCHES = 5


class Prices(NamedTuple):
    """Of a million tokens: for every tokenizer that has none of its own, and by SPEC."""

    for_all: float | None
    by_spec: Mapping[str, float]

    def of(self, spec: str) -> float | None:
        return self.by_spec.get(spec, self.for_all)


def count_tokens(
    sources: Sequence[PathLike],
    reading: corpora.Reading,
    tokenizers: Sequence[str],
    prices: Prices,
    output_prices: Prices,
    *,
    template: bool,
    replay: bool,
    engine: str,
    pattern: str | None,
    jobs: int | None,
    progress: Progress,
) -> tuple[list[groups.Row], list[str]]:
    """The rows, and every warning, which `progress` has been given too.

    Without `tokenizers`, those that have a price of their own are counted, or else the usual ones.
    """
    choose("engine", engine, ENGINES)
    progress, cores = Noting(progress), job_count(jobs)
    named = list(dict.fromkeys(tokenizers or prices.by_spec))
    _check_prices(named or USUAL_TOKENIZERS, prices, output_prices, replay)
    if template and not named:
        raise AuditError(
            "--template needs a model whose chat template to use.\n"
            "Name its folder, hub id or GGUF file with -t."
        )
    if named:
        resolved = [specs.resolve(name, pattern, alone=len(named) == 1) for name in named]
    else:
        resolved = _usual_tokenizers(pattern, progress)
    subjects = [Subject(source, "official" if engine == "auto" else engine) for source in resolved]
    if template or replay:
        templates = {source.name: Templates.of(source) for source in resolved if template}
        logged = corpora.chats_of(sources, reading, progress)
        rows = chats.count(subjects, logged, templates, replay, cores, progress)
    else:
        entries = corpora.entries_of(sources, reading, progress, for_total=True)
        batches = in_batches(entries, lambda entry: len(entry.text))
        first = list(islice(batches, _WORTH_OUR_ENCODER_BATCHES))
        if len(first) == _WORTH_OUR_ENCODER_BATCHES:
            subjects = [Subject.of(source, engine) for source in resolved]
        rows = groups.count(subjects, chain(first, batches), cores, progress)
    for warning in groups.losses(rows):
        progress.warn(warning)
    rows = [row.at_price(prices.of(row.tokenizer)) for row in rows]
    rows = [
        r.at_price(output_prices.of(r.tokenizer)) if r.group == chats.OUTPUT else r for r in rows
    ]
    return rows, progress.warnings


def _check_prices(
    counted: Sequence[str], prices: Prices, output_prices: Prices, replay: bool
) -> None:
    for name in counted:
        if output_prices.of(name) is not None and (not replay or prices.of(name) is None):
            raise AuditError(
                f"--output-price needs --replay, and a --price for the input of {name}.\n"
                "Give all three, as in --replay --price 2.5 --output-price 10."
            )
    for flag, own in (("--price", prices), ("--output-price", output_prices)):
        if stray := [name for name in own.by_spec if name not in counted]:
            raise AuditError(
                f"{flag} names {stray[0]}, which is not counted.\nAdd -t {stray[0]}, or give the "
                f"price of one of: {', '.join(counted)}."
            )


def _usual_tokenizers(pattern: str | None, progress: Progress) -> list[Source]:
    """Those that can be had."""
    resolved, missing = [], []
    for name in USUAL_TOKENIZERS:
        try:
            resolved.append(specs.resolve(name, pattern, alone=False))
        except UnavailableError as error:
            missing.append(f"{name} is left out: {error}")
    if not resolved:
        raise AuditError("\n".join(["there is no tokenizer to count with.", *missing]))
    for warning in missing:
        progress.warn(warning)
    return resolved
