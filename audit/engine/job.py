"""The work on one shard, which is the same in this process, on another core and on a cluster."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np

from audit import adapters
from audit.core.errors import AuditError
from audit.core.segments import Batch, Segments, Shard
from audit.core.tally import Tally, mixed, total
from audit.core.tokenizer import Source, Tokenizer
from audit.engine import cache, survey

# Under our own engine, the official one checks this share of segments, up to this length.
_CHECKED_ONE_IN = 50
_CHECKED_CHARACTERS = 100_000
#: On the progress bar, a probe counts for about as much text as takes the same time.
PROBE_SIZE = 1 << 19


T = TypeVar("T")
#: By analysis, and then by tokenizer.
ByAnalysis = dict[str, dict[str, T]]


class Counter(NamedTuple):
    """An analysis's `collect` or `probe`, and all that its result depends on beside its input."""

    run: Callable[[Any], Any]
    dependencies: str


class Status(Tally):
    """What a task reports beside its sums."""

    surveyed: survey.Survey = survey.Survey()
    probes: ByAnalysis[Any] = field(default_factory=dict)
    #: How much work it was, for the progress bar.
    size: int = 0
    #: How many pairs of a shard and a tokenizer came from the cache, and how many did not.
    reused: int = 0
    computed: int = 0


class Done(Tally):
    """A task's result. A cluster adds up `sums` on its workers, and sends the rest at once."""

    sums: Any
    status: Status = Status()


class DisagreementError(AuditError):
    """Our encoder and the official one gave different ids."""


@dataclass(frozen=True, eq=False)
class Subject:
    """One tokenizer under audit. Only its data is pickled; each worker builds it once."""

    source: Source
    engine: str

    @cached_property
    def tokenizer(self) -> Tokenizer:
        return adapters.build(self.source, self.engine)

    @cached_property
    def _official(self) -> Tokenizer:
        return adapters.build(self.source)

    @property
    def identity(self) -> tuple[str, str, str]:
        return (self.source.name, self.source.fingerprint, self.engine)

    def batch(self, segments: Segments, reference: Batch | None = None) -> Batch:
        batch = Batch(
            segments, self.tokenizer, self.tokenizer.encode_batch(segments.texts), reference
        )
        if self.engine == "own" and segments.texts:
            self._spot_check(batch)
        return batch

    def _spot_check(self, batch: Batch) -> None:
        segments = batch.segments
        chosen = np.argsort(mixed(segments.numbers))[: len(segments.texts) // _CHECKED_ONE_IN + 1]
        for row in chosen:
            text = segments.texts[row][:_CHECKED_CHARACTERS]
            is_whole = text == segments.texts[row]
            ours = batch.tokens[row].tolist() if is_whole else self.tokenizer.encode(text)
            if ours != self._official.encode(text):
                raise DisagreementError(
                    f"{_place(segments, row)}: our encoder and {self._official.implementation} "
                    f"give different ids under {self.source.name}, so the audit stopped.\n"
                    "Use --engine official. `tokaudit verify` finds the cause."
                )


def _place(segments: Segments, row: int) -> str:
    return f"segment {segments.numbers[row] + 1:,} of {segments.language}"


@dataclass(frozen=True, eq=False)
class Job:
    """A few tokenizers, and what to count for them. Each worker is sent this once."""

    subjects: Sequence[Subject]
    collectors: Mapping[str, Counter] = field(default_factory=dict)
    probers: Mapping[str, Counter] = field(default_factory=dict)

    def probe(self, subject_number: int, name: str) -> Done:
        subject, prober = self.subjects[subject_number], self.probers[name]
        key = cache.key("probe", name, prober.dependencies, subject.identity)
        if (found := cache.get(key)) is None:
            cache.put(key, found := prober.run(subject.tokenizer))
        return Done(None, Status(probes={name: {subject.source.name: found}}, size=PROBE_SIZE))

    def count(self, shard: Shard, samplings: dict[str, survey.Sampling]) -> Done:
        """Tallies by analysis, tokenizer and language, for one shard."""
        surveyed = total(survey.of(segments, samplings) for segments in shard.parts)
        parts = [segments for segments in shard.parts if segments.texts]
        content = [
            [side.derived(survey.content) for side in (segments, segments.reference) if side]
            for segments in parts
        ]
        sums: ByAnalysis[dict[str, Any]] = {name: {} for name in self.collectors}
        reused = computed = 0
        for subject in self.subjects if self.collectors else ():
            keys = {
                name: cache.key("shard", name, collector.dependencies, subject.identity, content)
                for name, collector in self.collectors.items()
            }
            found = {name: cache.get(key) for name, key in keys.items()}
            lacking = [name for name in keys if found[name] is None]
            reused, computed = reused + (not lacking), computed + bool(lacking)
            for name, tallies in self._collect(subject, parts, lacking).items():
                cache.put(keys[name], tallies)
                found[name] = tallies
            for name, tallies in found.items():
                sums[name][subject.source.name] = tallies
        return Done(sums, Status(surveyed, {}, shard.size, reused, computed))

    def _collect(
        self, subject: Subject, parts: list[Segments], names: list[str]
    ) -> ByAnalysis[Any]:
        """These analyses' tallies, by language."""
        if not names:
            return {}
        subject.tokenizer.encode("")  # so that a damaged file is not blamed on a segment
        references = {s.reference for s in parts if s.reference is not None}
        encoded = {side: _naming_the_segment(subject.batch, side) for side in references}

        def collect(segments: Segments) -> dict[str, Any]:
            reference = encoded.get(segments.reference) if segments.reference else None
            batch = encoded.get(segments) or subject.batch(segments, reference)
            return {name: self.collectors[name].run(batch) for name in names}

        found = {segments.language: _naming_the_segment(collect, segments) for segments in parts}
        return {name: {language: found[language][name] for language in found} for name in names}


def _naming_the_segment(work: Callable[[Segments], T], segments: Segments) -> T:
    """`work(segments)`. If a library fails, find the one segment that it fails on."""
    try:
        return work(segments)
    except DisagreementError:
        raise
    except AuditError:
        for row in range(len(segments.texts)):
            one = slice(row, row + 1)
            alone = Segments(
                segments.language, segments.numbers[one], segments.texts[one], segments.blocks[one]
            )
            try:
                work(alone)
            except AuditError as error:
                raise AuditError(f"{_place(segments, row)}: {error}") from None
        raise
