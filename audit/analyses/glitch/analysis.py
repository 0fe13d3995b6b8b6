"""The glitch analysis: its options, and the steps from a tokenizer to its evidence."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Self

from audit.analyses.base import Analysis, Results, Spec, Study
from audit.analyses.glitch.evidence import Evidence, tables
from audit.core.errors import AuditError
from audit.core.progress import Progress
from audit.core.segments import Batch, Corpus
from audit.core.spans import Integers
from audit.core.tally import Sums, total
from audit.core.tokenizer import Tokenizer
from audit.vocabulary.examined import Examined
from audit.vocabulary.weights import repetition
from audit.vocabulary.weights import untrained as weights
from audit.vocabulary.weights.checkpoint import Checkpoint


@dataclass(frozen=True, eq=False)
class GlitchResults(Results):
    evidence: list[Evidence]


class Glitch(Analysis[Sums, Examined]):
    """Evidence from structure and from the vocabulary; given a model, from that too."""

    finishing_options = ("weights", "confirm")

    #: The hub id, folder or safetensors file of a model that uses one of the tokenizers.
    weights: Spec | None = None
    #: Whether to ask that model to repeat the top candidates.
    confirm: bool = False
    #: Whether the score is halved for a common word of any language.
    words: bool = True

    def settled(self, audited: Collection[str], missing: Collection[str]) -> Self:
        if self.weights is None:
            return self
        return self.model_copy(update={"weights": Checkpoint(self.weights).pinned})

    def check(self, tokenizers: Mapping[str, Tokenizer], corpus: Corpus) -> None:
        self.checkpoints(tokenizers)

    def reads_files(self, tokenizers: Mapping[str, Tokenizer]) -> bool:
        return self.weights is not None

    def checkpoints(self, tokenizers: Mapping[str, Tokenizer]) -> dict[str, Checkpoint]:
        """The model, under the name of each tokenizer that is its own. Refuses unfit options."""
        if self.weights is None:
            if self.confirm:
                raise AuditError("--confirm needs a model to ask.\nName one with --weights.")
            return {}
        if self.confirm:
            repetition.check_installed()
        checkpoint = Checkpoint(self.weights)
        owners = checkpoint.owners(tokenizers)
        if self.confirm:
            checkpoint.file("config.json")
        return dict.fromkeys(owners, checkpoint)

    def collect(self, batch: Batch) -> Sums:
        return batch.id_counts

    def probe(self, tokenizer: Tokenizer) -> Examined:
        return Examined.of(tokenizer, self.words)

    def weigh(
        self,
        name: str,
        tokenizer: Tokenizer,
        examined: Examined,
        counts: Integers,
        checkpoint: Checkpoint | None,
        progress: Progress,
    ) -> Evidence:
        """Rank one tokenizer's tokens at each level that can be had."""
        rankings, trial, warning = {"vocabulary": examined.candidates(counts)}, None, ""
        if checkpoint is not None:
            with progress.stage(f"Reading the embeddings of {checkpoint.name}"):
                rankings["weights"] = weights.candidates(examined, checkpoint)
            if warning := weights.missing_rows(tokenizer, checkpoint):
                progress.warn(warning)
            if self.confirm:
                asked = list(rankings.values())
                trial = repetition.trial(checkpoint, tokenizer, examined, asked, progress)
                rankings["model"] = trial.confirmed()
        return Evidence(name, examined, counts, rankings, checkpoint, trial, warning)

    def finish(self, study: Study[Sums, Examined]) -> GlitchResults:
        checkpoints, found = self.checkpoints(study.tokenizers), []
        for name, examined in study.probes.items():
            seen = total([Sums.count([]), *study.tallies[name].values()])
            counts = seen.dense(len(examined.tokens))
            tokenizer, checkpoint = study.tokenizers[name], checkpoints.get(name)
            found.append(self.weigh(name, tokenizer, examined, counts, checkpoint, study.progress))
        return GlitchResults(tables(found), found)
