"""What each tokenizer does to numbers, from measurement and never from its name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from audit.analyses.base import Analysis, Results, Study
from audit.analyses.digits import cause, corpus, probes, tables
from audit.core.segments import Batch
from audit.core.tally import total
from audit.core.tokenizer import Tokenizer


@dataclass(frozen=True, eq=False)
class Policies(Results):
    #: The tokens of `cause.EXAMPLE` under a model trained with each way of splitting digits.
    trained: Mapping[str, Sequence[bytes]]


class Digits(Analysis[corpus.CorpusNumbers, probes.Probed]):
    """Number policies, from probes and from the numbers in the corpus."""

    def collect(self, batch: Batch) -> corpus.CorpusNumbers:
        return corpus.collect(batch)

    def probe(self, tokenizer: Tokenizer) -> probes.Probed:
        return probes.examine(tokenizer)

    def finish(self, study: Study[corpus.CorpusNumbers, probes.Probed]) -> Policies:
        with study.progress.stage("Training with each way of splitting digits"):
            models = cause.models()
            causes = tables.causes(models)
        probed = study.probes
        collected = {name: total(study.tallies[name].values()) for name in probed}
        frames = {
            "digits": tables.summary(probed),
            "digit_one_token": tables.one_token(probed),
            "digit_corpus": tables.in_corpus(collected),
            "digit_unscored": study.withheld(tables.unscored(study.tallies), ["examples"]),
            "digit_causes": causes,
            "digit_lengths": tables.lengths(probed, collected),
            "digit_contexts": tables.contexts(probed),
            "digit_scripts": tables.scripts(probed),
            "digit_examples": tables.examples(probed),
        }
        return Policies(
            frames, {k: model.show(cause.EXAMPLE).tokens for k, model in models.items()}
        )
