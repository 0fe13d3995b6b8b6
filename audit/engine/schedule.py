"""Sharing out an audit's tasks, and adding up what comes back."""

import gc
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from operator import methodcaller

from audit.core import limits
from audit.core.display import plural
from audit.core.errors import AuditError
from audit.core.progress import Progress
from audit.core.segments import Corpus, Shard
from audit.core.tally import in_order, total
from audit.engine import pools, survey
from audit.engine.job import PROBE_SIZE, Counter, Done, Job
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


@dataclass(frozen=True)
class Workers:
    """Who does the work. No choice here changes a result."""

    jobs: int = 1
    scheduler: str | None = None
    shard_bytes: int = SHARD_BYTES

    def pool(self, is_small: bool = False) -> pools.Pool:
        if self.scheduler:
            from audit.engine import cluster

            return partial(cluster.on_cluster, self.scheduler)
        is_alone = self.jobs == 1 or is_small
        return pools.in_process if is_alone else partial(pools.on_cores, self.jobs)


def held(
    corpus: Corpus, samplings: dict[str, Sampling], workers: Workers
) -> tuple[Corpus, Survey | None]:
    """A short corpus is read into memory and surveyed at once. A longer one is left as it is."""
    if corpus.size is None or corpus.size > _HELD_WHOLE_BYTES:
        return corpus, None
    shards = list(corpus.shards(workers.shard_bytes))
    parts = [survey.of(segments, samplings) for shard in shards for segments in shard.parts]
    return replace(corpus, shards=lambda _size: iter(shards)), in_order(total([Survey(), *parts]))


def execute(
    corpus: Corpus,
    subjects: Sequence[Subject],
    collectors: Mapping[str, Counter],
    probers: Mapping[str, Counter],
    samplings: Mapping[str, Sampling],
    workers: Workers,
    progress: Progress,
    meanwhile: Callable[[], None] = lambda: None,
) -> Done:
    """Pass over the corpus once for each group of tokenizers.

    The sums are by analysis, tokenizer and language. `meanwhile` may be called while workers count.
    """
    is_short = corpus.size is not None and corpus.size <= _HELD_WHOLE_BYTES
    one_by_one = is_short and len(subjects) > _TOKENIZERS_PER_PASS and not workers.scheduler
    group = 1 if one_by_one else _TOKENIZERS_PER_PASS
    # Fresh subjects, so that each tokenizer is freed when its pass is over.
    jobs = (
        Job([Subject(s.source, s.engine) for s in subjects[at : at + group]], collectors, probers)
        for at in range(0, len(subjects), group)
    )
    # Only the first pass takes the samples.
    planned = ((job, {} if n else dict(samplings)) for n, job in enumerate(jobs))
    if one_by_one:
        passes = _side_by_side(planned, len(subjects), corpus, workers, progress, meanwhile)
    else:
        passes = [_one_pass(job, corpus, wanted, workers, progress) for job, wanted in planned]
    surveys = [done.status.surveyed for done in passes]
    if len({surveyed.checksum for surveyed in surveys}) > 1:
        raise AuditError(f"{corpus.title} changed during the audit.\nRun it again.")
    whole, sampled = total(passes), max(surveys, key=lambda surveyed: len(surveyed.samples))
    return Done(in_order(whole.sums), replace(whole.status, surveyed=in_order(sampled)))


def _whole_pass(job: Job, samplings: dict[str, Sampling], shards: list[Shard]) -> Done:
    gc.collect()  # the last pass's tokenizer
    done = [job.count(shard, samplings) for shard in shards]
    done += [job.probe(0, name) for name in job.probers]
    return total(done)


def _side_by_side(
    passes: Iterable[tuple[Job, dict[str, Sampling]]],
    count: int,
    corpus: Corpus,
    workers: Workers,
    progress: Progress,
    meanwhile: Callable[[], None],
) -> list[Done]:
    """Each worker keeps the corpus and all that it derives, and takes one tokenizer at a time."""
    shards = list(corpus.shards(workers.shard_bytes))

    def tasks() -> Iterator[pools.Task]:
        yield from (partial(_whole_pass, *one) for one in passes)
        meanwhile()

    finished = []
    with (
        progress.stage(f"Measuring {plural(count, 'tokenizer')}", count) as advance,
        closing(workers.pool()(shards, tasks())) as results,
    ):
        for done in results:
            advance(1)
            finished.append(done)
    return finished


def _one_pass(
    job: Job, corpus: Corpus, samplings: dict[str, Sampling], workers: Workers, progress: Progress
) -> Done:
    probes = [(number, name) for name in job.probers for number in range(len(job.subjects))]

    def tasks() -> Iterator[pools.Task]:
        for shard in corpus.shards(workers.shard_bytes):
            yield methodcaller("count", shard, dict(samplings))
        for probe in probes:
            yield methodcaller("probe", *probe)

    work = corpus.size and corpus.size * len(job.subjects)
    pool = workers.pool(is_small=len(probes) < 3 and (work or 10**12) < _WORTH_PROCESSES_BYTES)
    names = ", ".join(subject.source.name for subject in job.subjects)
    title = f"Measuring {names if len(names) < 50 else plural(len(job.subjects), 'tokenizer')}"
    finished = [Done({})]
    with (
        progress.stage(title, corpus.size and corpus.size + PROBE_SIZE * len(probes)) as advance,
        closing(pool(job, tasks())) as results,
    ):
        for done in results:
            advance(done.status.size)
            finished.append(done)
            if len(finished) > _MERGED_AT_ONCE:
                finished = [total(finished)]
                for name, so_far in finished[0].status.surveyed.samples.items():
                    samplings[name] = samplings[name].narrowed(so_far)
    return total(finished)
