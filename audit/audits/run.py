"""Running an audit: settings to shards to tallies to a result."""

import dataclasses
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from audit import adapters, corpora
from audit.adapters import spec as specs
from audit.analyses.base import Sampled, Study
from audit.audits import places, record
from audit.audits import settings as configuration
from audit.audits.finishing import Finishing
from audit.audits.repeat import Repeat
from audit.audits.settings import Settings, Steps, encode_the_corpus
from audit.bpe import warming
from audit.core.display import flag_of, listing, plural
from audit.core.errors import AuditError, UnavailableError, choose, first_line
from audit.core.files import PathLike
from audit.core.limits import job_count
from audit.core.progress import QUIET, Noting, Progress
from audit.core.segments import Corpus, Size
from audit.core.tokenizer import Source, Tokenizer
from audit.corpora.options import Reading, each_of
from audit.engine import schedule
from audit.engine.job import Counter, Done, Status
from audit.engine.subject import ENGINES, DisagreementError, Subject
from audit.engine.survey import Sampling, Survey
from audit.report import paths
from audit.report.result import Result

Named = PathLike | Tokenizer
Corpora = PathLike | Sequence[PathLike] | Mapping[str, Sequence[str]]


def run(
    tokenizers: Iterable[Named] | Named | None = None,
    corpus: Corpora | None = None,
    analyses: Iterable[str] | None = None,
    *,
    config: PathLike | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    shard_bytes: int | None = None,
    progress: Progress = QUIET,
    **settings: Any,
) -> Result:
    """Audit tokenizers on a corpus, or on a list of them.

    `config` is a preset, a TOML file or a `run.json`. Every other setting of docs/audits.md
    (`reference`, `languages`, `engine`, ...) is a keyword, and an analysis's options are a dict
    under its name, as in `ties={"merges": 500}`. Results do not depend on `jobs`, `scheduler` or
    `shard_bytes`.
    """
    if shard_bytes is not None and (not isinstance(shard_bytes, int) or shard_bytes < 1):
        raise AuditError(f"shard_bytes must be a whole number of at least 1, not {shard_bytes!r}.")
    workers = schedule.Workers(job_count(jobs), scheduler, shard_bytes or schedule.SHARD_BYTES)
    named = _by_name(tokenizers)
    given = settings | {"analyses": analyses, "corpus": None if corpus is None else _spec(corpus)}
    if named is not None:
        given = {"skip_unavailable": False} | given | {"tokenizers": list(named)}
    chosen, steps, repeat = _settle(config, given)
    trains = any(analysis.samples for analysis in steps.values())
    with warming.ahead(workers.jobs, trains, progress) as compiled:
        rest = steps, repeat, named or {}, corpus, workers, compiled, progress
        try:
            return _audit(chosen, *rest)
        except DisagreementError as error:
            if chosen.engine != "auto" or "parity" not in steps:
                raise
            progress.warn(f"{first_line(error)}.\nStarting again with --engine official.")
        return _audit(chosen.model_copy(update={"engine": "official"}), *rest)


def _audit(
    chosen: Settings,
    steps: Steps,
    repeat: Repeat | None,
    named: Mapping[str, Named],
    corpus: Corpora | None,
    workers: schedule.Workers,
    compiled: Callable[[], None],
    progress: Progress,
) -> Result:
    sources, missing = _gather(chosen, named, repeat, progress)
    audited = [source.name for source in sources]
    steps = {name: analysis.settled(audited, missing) for name, analysis in steps.items()}
    warnings = [f"{name} is missing from this audit: {why}" for name, why in missing.items()]
    would_go_unchecked = chosen.engine == "auto" and not encode_the_corpus(steps)
    engine = "official" if would_go_unchecked else chosen.engine
    subjects = [_subject(source, engine, warnings) for source in sources]
    if repeat:
        warnings += repeat.check_tokenizers(sources)
    for warning in warnings:
        progress.warn(warning)
    reading = Reading(**chosen.model_dump(include=set(Reading.model_fields)))
    steps = {name: analysis.prepared(reading, progress) for name, analysis in steps.items()}
    spec = chosen.corpus if corpus is None else corpus
    each: list[Any] = list(spec) if isinstance(spec, list | tuple) else [spec]
    is_public = corpora.is_public(each)
    with progress.stage("Opening the corpus"):
        opened = corpora.open_corpus(
            spec,
            reading,
            Noting(progress, may_quote=chosen.examples or is_public),
            any(analysis.needs_reference for analysis in steps.values()),
        )
    warnings += opened.account.left  # opening the corpus has printed them
    loaded = {s.source.name: s.tokenizer for s in subjects}
    for analysis in steps.values():
        analysis.check(loaded, opened)

    def begin(surveyed: Survey) -> Finishing:
        study = _study(loaded, opened, surveyed, workers.jobs, progress)
        study = dataclasses.replace(study, corpus_flags=_flags(chosen.corpus, reading))
        study = dataclasses.replace(study, examples=chosen.examples, is_public=is_public)
        return Finishing(steps, study, surveyed, chosen.model_dump_json(exclude={"analyses"}))

    samplings = _samplings(chosen, steps, opened)
    held, surveyed = schedule.held(opened, samplings, workers)
    compiled()
    if surveyed is None:
        done = schedule.execute(held, subjects, *_counters(steps), samplings, workers, progress)
        finishing = begin(done.status.surveyed)
    else:
        finishing = begin(surveyed)
        done = _count_held(held, subjects, finishing, workers, progress)
        done = Done(done.sums, dataclasses.replace(done.status, surveyed=surveyed))
    study = finishing.study
    for warning in _empty_texts(opened, study.sizes):
        progress.warn(warning)
        warnings.append(warning)
    described = record.of_run(chosen, steps, study, done.status, missing)
    described["shards"]["analyses_reused"] = finishing.reused
    match = None
    if repeat:
        match = repeat.check_corpus(described["corpus"])
        described["repeats"] = repeat.recorded(match)

    has_files = not is_public and chosen.corpus != record.IN_MEMORY
    texts = places.entries_again(each, reading, opened.reference) if has_files else ()
    sections = places.with_places(finishing.sections(done), texts)
    names = places.short_names(described, repeat.earlier["tokenizers"] if repeat else ())
    for name, own in described["tokenizers"].items():
        own["shown_as"] = paths.shortener(names)(name)
    # Said last, so that no progress scrolls it away, and first on the page.
    if match and match.is_whole:
        progress.tell(match.statement)
    elif match:
        progress.warn(match.statement)
        warnings.insert(0, match.statement)
    return Result(sections, described, warnings, study.languages, short_names=names)


def _spec(corpus: Corpora) -> str | list[str]:
    """How the settings state a corpus, or several."""
    each = corpus if isinstance(corpus, list | tuple) else [corpus]
    specs = [os.fspath(spec) for spec in each if isinstance(spec, str | os.PathLike)]
    if len(specs) < len(each) or not specs:
        return record.IN_MEMORY
    return specs if len(specs) > 1 else specs[0]


def _by_name(tokenizers: Iterable[Named] | Named | None) -> dict[str, Named] | None:
    """Each SPEC once. Tokenizer objects that share a name are numbered."""
    if tokenizers is None:
        return None
    is_one = isinstance(tokenizers, str) or not isinstance(tokenizers, Iterable)
    named: dict[str, Named] = {}
    for item in [tokenizers] if is_one else tokenizers:  # type: ignore[union-attr]
        if isinstance(item, Tokenizer):
            names = (item.name if n == 1 else f"{item.name}-{n}" for n in range(1, len(named) + 2))
            named[next(name for name in names if name not in named)] = item
        elif isinstance(item, str | os.PathLike):
            named[os.fspath(item)] = item
        else:
            raise AuditError(f"a tokenizer is a name, a path or a loaded one, not {item!r}.")
    return named


def _settle(
    config: PathLike | None, given: dict[str, Any]
) -> tuple[Settings, Steps, Repeat | None]:
    """The settings, the analyses, and the earlier run if one is being repeated."""
    stored, earlier = configuration.read_config(config) if config is not None else ({}, {})
    if config is not None and not stored:
        raise AuditError(f"{config} holds no settings.\nRestore it, or leave out --config.")
    if given.get("tokenizers") is None and "tokenizers" not in stored:
        default, _ = configuration.read_config("default")
        # The preset's slower analyses are for a bare audit, not for a config of the user's.
        kept = ["tokenizers", "skip_unavailable", *(["analyses"] if config is None else [])]
        stored = {key: default[key] for key in kept} | stored
    if given.get("tokenizers") is not None:
        stored = configuration.narrowed_to(stored, given["tokenizers"])
    values = configuration.laid_over(stored, given)
    chosen, steps = configuration.parse(values, "settings" if config is None else str(config))
    choose("engine", chosen.engine, ENGINES)
    for name, options in given.items():
        if isinstance(options, Mapping) and options and name not in steps:
            raise AuditError(
                f"{next(iter(options))} is an option of the {name} analysis, which is not chosen.\n"
                f"Add {name} to the analyses."
            )
    if chosen.corpus == record.IN_MEMORY and given["corpus"] is None:
        raise AuditError(f"{config} ran on texts given in Python.\nGive the corpus again.")
    if not earlier:
        return chosen, steps, None
    now = chosen.model_dump(mode="json")
    then = Reading().model_dump(mode="json") | stored
    is_named_anew = any(now[key] != then.get(key) for key in ("corpus", *Reading.model_fields))
    return chosen, steps, Repeat(earlier, is_named_anew)


def _gather(
    chosen: Settings, named: Mapping[str, Named], repeat: Repeat | None, progress: Progress
) -> tuple[list[Source], dict[str, str]]:
    """The tokenizers that can be had, and why the others cannot."""
    sources, missing = [], {}
    names = list(dict.fromkeys(chosen.tokenizers))
    with progress.stage("Getting the vocabularies", len(names)) as advance:
        for name in names:
            item = named.get(name, name)
            try:
                if isinstance(item, Tokenizer):
                    sources.append(dataclasses.replace(item.source, name=name))
                elif repeat:
                    sources.append(repeat.source(name, item, chosen.pattern, len(names) == 1))
                else:
                    sources.append(specs.resolve(item, chosen.pattern, alone=len(names) == 1))
            except UnavailableError as error:
                if not chosen.skip_unavailable:
                    raise
                missing[name] = str(error)
            advance(1)
    if not sources:
        causes = missing.values() or ["Name one with -t, or under `tokenizers` in the config."]
        raise AuditError("\n".join(["there is no tokenizer to audit.", *causes]))
    return sources, missing


def _subject(source: Source, engine: str, warnings: list[str]) -> Subject:
    subject = Subject.of(source, engine)
    try:
        if engine == "own":
            adapters.own_engine(subject.tokenizer)
    except AuditError as error:
        subject = Subject(source, "official")
        subject.tokenizer.encode("")  # damage is an error under either engine
        warnings.append(f"{str(error).splitlines()[0]} The official library encodes it.")
    return subject


def _counters(steps: Steps) -> tuple[dict[str, Counter], dict[str, Counter]]:
    """Each analysis's `collect`, and each one's `probe`."""

    def counters(step: str) -> dict[str, Counter]:
        counting = {name: own.for_counting() for name, own in steps.items() if own.defines(step)}
        return {name: Counter(getattr(own, step), key) for name, (own, key) in counting.items()}

    return counters("collect"), counters("probe")


def _count_held(
    corpus: Corpus,
    subjects: Sequence[Subject],
    finishing: Finishing,
    workers: schedule.Workers,
    progress: Progress,
) -> Done:
    """Count a corpus that is in memory, for the analyses whose sections are not cached."""
    if any(counters := _counters(finishing.lacking)):
        meanwhile = finishing.finish_uncounted
        return schedule.execute(corpus, subjects, *counters, {}, workers, progress, meanwhile)
    shards = sum(1 for _ in corpus.shards(workers.shard_bytes)) if finishing.reused else 0
    return Done({}, Status(reused=shards * len(subjects)))


def _samplings(chosen: Settings, steps: Steps, corpus: Corpus) -> dict[str, Sampling]:
    if not any(analysis.samples for analysis in steps.values()):
        return {}
    samplings = {"all": Sampling(chosen.sample_bytes)}
    if corpus.reference is not None:
        samplings["reference"] = Sampling(chosen.sample_bytes, corpus.reference)
    if corpus.extras:
        samplings["aligned"] = Sampling(chosen.sample_bytes, without=corpus.extras)
    return samplings


def _study(
    loaded: Mapping[str, Tokenizer], corpus: Corpus, survey: Survey, jobs: int, progress: Progress
) -> Study:
    sizes = survey.sizes
    if not any(size.segments for size in sizes.values()):
        advice = "Check the path, and the language and column options."
        raise AuditError(f"{corpus.title} holds no text to measure.\n{advice}")
    samples = {
        name: sorted(
            Sampled(language, number, text.decode()) for _, language, number, text in top.items
        )
        for name, top in survey.samples.items()
    }
    return Study(
        loaded,
        corpus,
        {name: corpus.describe(name) for name in sizes},
        sizes,
        tallies={},
        probes={},
        sample=samples.get("all", ()),
        reference_sample=samples.get("reference", ()),
        aligned_sample=samples.get("aligned", samples.get("all", ())),
        jobs=jobs,
        progress=progress,
    )


def _flags(corpus: str | tuple[str, ...], reading: Reading) -> list[str]:
    words = []
    for spec in each_of(corpus):
        words += ["-c", "YOUR_TEXT" if spec == record.IN_MEMORY else spec]
    for field, value in reading.model_dump(exclude_defaults=True, exclude={"languages"}).items():
        if value is True:
            words.append(flag_of(field))
        else:
            words += (word for item in each_of(value) for word in (flag_of(field), item))
    return words


def _empty_texts(corpus: Corpus, sizes: Mapping[str, Size]) -> list[str]:
    empty = {name: size.empty for name, size in sizes.items() if size.empty}
    if not (corpus.account.unit and empty):
        return []
    each = [f"{empty[name]:,} in {name}" for name in sorted(empty, key=lambda name: -empty[name])]
    where = f" ({listing(each)})" if len(sizes) > 1 else ""
    texts = plural(sum(empty.values()), corpus.account.unit)
    also = f" So are the translations of those in {corpus.reference}." * (corpus.reference in empty)
    return [f"Left out as empty or missing: {texts}{where}.{also}"]
