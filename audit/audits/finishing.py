"""From tallies to the sections of a report, or from the cache where nothing has changed."""

import dataclasses
from collections.abc import Iterable

from audit.analyses.base import Study
from audit.audits.settings import Steps
from audit.core import cache
from audit.core.progress import Noting
from audit.engine.job import Done
from audit.engine.survey import Survey
from audit.report import stored
from audit.report.section import Section, section_of


class Finishing:
    """The sections of one audit, once its corpus has been surveyed."""

    def __init__(self, steps: Steps, study: Study, surveyed: Survey, settings: str) -> None:
        self.study, self._steps = study, steps
        corpus = {name: value for name, value in vars(study.corpus).items() if not callable(value)}
        shared = (
            *(settings, surveyed.checksum, study.sizes, study.languages, study.corpus_flags),
            corpus | {"extras": sorted(study.corpus.extras)},
            [
                (name, t.implementation, t.source.fingerprint, t.source.folder, t.source.commit)
                for name, t in study.tokenizers.items()
            ],
        )
        self._keys = {
            name: stored.key(name, analysis.model_dump_json(), shared)
            for name, analysis in steps.items()
            if not analysis.reads_files(study.tokenizers)
        }
        self._sections: dict[str, Section] = {}
        for name, key in self._keys.items():
            if found := cache.get(key):
                self._sections[name], warnings = stored.restored(found)
                for warning in warnings:
                    study.progress.warn(warning)
        #: The analyses whose sections came from the cache.
        self.reused = list(self._sections)

    @property
    def lacking(self) -> Steps:
        return {name: own for name, own in self._steps.items() if name not in self._sections}

    def finish_uncounted(self) -> None:
        """The analyses that need only the samples, and so need not wait for the workers."""
        steps = self.lacking.items()
        self._finish(
            Done({}), (n for n, a in steps if not any(map(a.defines, ("collect", "probe"))))
        )

    def sections(self, done: Done) -> dict[str, Section]:
        self._finish(done, self.lacking)
        return {name: self._sections[name] for name in self._steps}

    def _finish(self, done: Done, names: Iterable[str]) -> None:
        for name in names:
            tallies, probes = (
                {spec: found[name][spec] for spec in self.study.tokenizers} if name in found else {}
                for found in (done.sums, done.status.probes)
            )
            analysis, progress = self._steps[name], Noting(self.study.progress)
            with progress.stage(f"Analysing {name}"):
                own = dataclasses.replace(
                    self.study, tallies=tallies, probes=probes, progress=progress
                )
                made = self._sections[name] = section_of(name, analysis.finish(own), own, analysis)
                if name in self._keys:
                    cache.put(self._keys[name], stored.plain((made, progress.warnings)))
