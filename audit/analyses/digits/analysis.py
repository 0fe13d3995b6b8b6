"""What each tokenizer does to numbers, from measurement and never from its name."""

from typing import Any

from audit.analyses.base import Analysis, Study
from audit.analyses.digits import cause, corpus, presentation, probes
from audit.core.segments import Batch
from audit.core.tokenizer import Tokenizer
from audit.report.section import Section


class Digits(Analysis):
    """Number policies, from probes and from the numbers in the corpus."""

    def collect(self, batch: Batch) -> Any:
        return corpus.collect(batch)

    def probe(self, tokenizer: Tokenizer) -> Any:
        examples = tuple(presentation.pieces(tokenizer, text) for text in presentation.EXAMPLES)
        return probes.examine(tokenizer) | {"examples": examples}

    def finish(self, study: Study) -> Section:
        with study.progress.stage("Training with each way of splitting digits"):
            return presentation.section(study, cause.models())
