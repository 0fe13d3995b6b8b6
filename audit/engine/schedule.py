"""Sharing out tasks and adding up what comes back, and the tasks of an audit."""

import gc
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from operator import methodcaller
from typing import Any

from audit.core import limits
from audit.core.display import plural
from audit.core.errors import AuditError
from audit.core.progress import Advance, Progress
from audit.core.segments import Corpus, Shard
from audit.core.tally import in_order, total
from audit.engine import pools
from audit.engine.job import PROBE_SIZE, Collect, Counter, Done, Job, Status, T, Tokenizers, tally
from audit.engine.subject import Subject
from audit.engine.survey import Sampling, Survey

SHARD_BYTES = limits.MIB
# A worker holds only this many tokenizers, so memory does not grow with their number.
_TOKENIZERS_PER_PASS = 4
# With many tokenizers and up to this much text, building them costs more than counting.
_HELD_WHOLE_BYTES = 8 * limits.MIB
# Results wait in groups of this size, as one large merge is cheaper than many small ones.
_MERGED_AT_ONCE = 8
# For less text than this, starting processes takes longer than the work.
_WORTH_PROCESSES_BYTES = 500_000
# Each process loads the vocabularies anew, which takes as long as about this many tasks.
_WORTH_PROCESSES_TASKS = 3


@dataclass(frozen=True)
class Workers:
    """Who does the work. No choice here changes a result."""

    jobs: int = 1
    scheduler: str | None = None
    shard_bytes: int = SHARD_BYTES

    def run(
        self,
        shared: Any,
        tasks: Iterable[pools.Task],
        advance: Advance,
        is_small: bool = False,
        on_sum: Callable[[Done], None] = lambda _so_far: None,
    ) -> Done:
        """The sum of the tasks' results. Every pass over a corpus goes through here.

        Each task is called with `shared`. Work that `is_small` is not worth starting processes.
        """
        if self.scheduler:
            from audit.engine import cluster

            results = cluster.on_cluster(self.scheduler, shared, tasks)
        elif self.jobs == 1 or is_small:
            results = (task(shared) for task in tasks)
        else:
            results = pools.on_cores(self.jobs, shared, tasks)
        finished = [Done(None)]
        with closing(results):
            for done in results:
                advance(done.status.size)
                finished.append(done)
                if len(finished) > _MERGED_AT_ONCE:
                    finished = [total(finished)]
                    on_sum(finished[0])
        return total(finished)

    def stream(self, shared: Any, tasks: Iterator[pools.Task], advance: Advance) -> Any:
        """The sums of tasks whose number is not known beforehand."""
        first = list(islice(tasks, _WORTH_PROCESSES_TASKS + 1))
        is_small = len(first) <= _WORTH_PROCESSES_TASKS
        return self.run(shared, chain(first, tasks), advance, is_small).sums or {}


def count(
    tokenizers: Tokenizers,
    shards: Iterable[Shard],
    collect: Collect[T],
    jobs: int,
    advance: Advance = lambda _units: None,
) -> dict[str, T]:
    """The tallies of each language, in one pass with no cache and no survey."""
    # Our encoder runs in threads, which spares each core the loading of every vocabulary.
    needs_processes = any(isinstance(t, Subject) and t.engine != "own" for t in tokenizers.values())
    processes, threads = (jobs, 1) if needs_processes else (1, jobs)
    tasks = (partial(_count, shard, collect, threads) for shard in shards)
    sums: dict[str, T] = Workers(processes).stream(tokenizers, tasks, advance)
    return sums


def _count(shard: Shard, collect: Collect[Any], threads: int, tokenizers: Tokenizers) -> Done:
    return Done(tally(tokenizers, shard.parts, collect, threads), Status(size=shard.size))


def execute(
    corpus: Corpus,
    subjects: Sequence[Subject],
    collectors: Mapping[str, Counter],
    probers: Mapping[str, Counter],
    samplings: Mapping[str, Sampling],
    workers: Workers,
    progress: Progress,
) -> Done:
    """Pass over the corpus once for each group of tokenizers.

    The sums are by analysis, tokenizer and language.
    """

    def jobs(size: int) -> Iterator[Job]:
        # Fresh subjects, so that each tokenizer is freed when its pass is over.
        for at in range(0, len(subjects), size):
            fresh = [
                Subject(subject.source, subject.engine) for subject in subjects[at : at + size]
            ]
            yield Job(fresh, collectors, probers)

    is_short = corpus.size is not None and corpus.size <= _HELD_WHOLE_BYTES
    if is_short and len(subjects) > _TOKENIZERS_PER_PASS and not workers.scheduler:
        # Each worker keeps the corpus and all that it derives, and takes one tokenizer at a time.
        tasks = (
            partial(_whole_pass, job, None if number else dict(samplings))
            for number, job in enumerate(jobs(1))
        )
        shards = list(corpus.shards(workers.shard_bytes))
        with progress.stage(f"Measuring {len(subjects):,} tokenizers", len(subjects)) as advance:
            whole = workers.run(shards, tasks, advance)
    else:
        # Only the first pass takes the samples, and its survey is the one that is kept.
        passes = [
            _one_pass(job, corpus, {} if number else dict(samplings), workers, progress)
            for number, job in enumerate(jobs(_TOKENIZERS_PER_PASS))
        ]
        if len({done.status.surveyed.checksum for done in passes}) > 1:
            raise AuditError(f"{corpus.title} changed during the audit.\nRun it again.")
        whole = total([passes[0], *map(_without_survey, passes[1:])])
    status = replace(whole.status, surveyed=in_order(whole.status.surveyed))
    return Done(in_order(whole.sums or {}), status)


def _without_survey(done: Done) -> Done:
    return Done(done.sums, replace(done.status, surveyed=Survey()))


def _whole_pass(job: Job, samplings: dict[str, Sampling] | None, shards: list[Shard]) -> Done:
    """All the work on one tokenizer. Only the pass that has `samplings` gives its survey."""
    gc.collect()  # the last pass's tokenizer
    counted = [job.count(shard, samplings or {}) for shard in shards]
    done = total([Done(None), *counted, *(job.probe(0, name) for name in job.probers)])
    done = Done(done.sums, replace(done.status, size=1))
    return _without_survey(done) if samplings is None else done


def _one_pass(
    job: Job, corpus: Corpus, samplings: dict[str, Sampling], workers: Workers, progress: Progress
) -> Done:
    probes = [(number, name) for name in job.probers for number in range(len(job.subjects))]

    def tasks() -> Iterator[pools.Task]:
        for shard in corpus.shards(workers.shard_bytes):
            yield methodcaller("count", shard, dict(samplings))
        for probe in probes:
            yield methodcaller("probe", *probe)

    def narrow(so_far: Done) -> None:
        for name, sample in so_far.status.surveyed.samples.items():
            samplings[name] = samplings[name].narrowed(sample)

    size, is_small = None, False
    if corpus.size:
        size = corpus.size + PROBE_SIZE * len(probes)
        is_small = len(probes) < 3 and corpus.size * len(job.subjects) < _WORTH_PROCESSES_BYTES
    names = ", ".join(subject.source.name for subject in job.subjects)
    title = f"Measuring {names if len(names) < 50 else plural(len(job.subjects), 'tokenizer')}"
    with progress.stage(title, size) as advance:
        return workers.run(job, tasks(), advance, is_small, narrow)
