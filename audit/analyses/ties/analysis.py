"""Tie-breaking divergence: one corpus, one algorithm, and a vocabulary for each tie rule."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import ClassVar

from pydantic import Field

from audit.analyses.base import Analysis, Sampled, Study, split_held_out
from audit.analyses.ties import harm, presentation
from audit.bpe import ties, trainer
from audit.bpe.model import Model
from audit.bpe.recipe import Recipe
from audit.core.errors import choose
from audit.core.segments import Corpus
from audit.core.tally import mixed
from audit.core.tokenizer import Tokenizer
from audit.report.section import Section

_SHUFFLED = "first-seen-shuffled"
#: The runs that can be compared, and the tie rule of each. The first is what the charts measure
#: the others against, so it is the rule of the trainer that readers are likeliest to use.
_RUNS = {rule: rule for rule in ("huggingface", *ties.RULES)} | {_SHUFFLED: "first-seen"}
_CURVE_POINTS = 7


class Ties(Analysis):
    """docs/ties.md describes the options and every column."""

    samples: ClassVar[bool] = True

    rules: tuple[str, ...] = Field(tuple(_RUNS), min_length=2)
    merges: int = Field(1000, ge=1)
    #: Where the curve over vocabulary size ends, unless `merges` is greater.
    curve_merges: int = Field(8000, ge=1)
    split: str = "gpt2"
    seed: int = Field(0, ge=0)

    def check(self, tokenizers: Mapping[str, Tokenizer], corpus: Corpus) -> None:
        for rule in self.rules:
            self._recipe(rule, self.merges)

    def finish(self, study: Study) -> Section:
        training, held_out = split_held_out(study.sample)
        furthest = max(self.merges, self.curve_merges)
        whole, longer = [], []
        with study.progress.stage("Training under each tie rule", len(self.rules)) as advance:
            for rule in self.rules:
                whole.append(self._train(rule, study.sample, self.merges, study.jobs))
                longer.append(self._train(rule, training, furthest, study.jobs))
                advance(1)
        texts = harm.HeldOut([segment.text for segment in held_out], whole[0].recipe.pattern)
        measured = presentation.Measured(self.split, self.seed, whole, longer)
        reached = max(len(model.merges) for model in longer)
        stated = min(self.merges, reached)
        halvings = {furthest >> step for step in range(_CURVE_POINTS)} - {0}
        for size in sorted({stated, *(min(size, reached) for size in halvings)}):
            cuts = [texts.cut(model.after(size)) for model in longer]
            for (whole_a, a), (whole_b, b) in combinations(zip(whole, cuts, strict=True), 2):
                effect = texts.compare(a, b)
                measured.by_size.append(harm.to_vocabulary(a.model, b.model) | effect.figures)
                if size == stated:
                    measured.pairs.append(
                        harm.to_vocabulary(whole_a, whole_b)
                        | effect.figures
                        | harm.rivals(whole_a, whole_b)
                    )
                    measured.examples += harm.token_examples(whole_a, whole_b)
                    measured.examples += texts.examples(a, b, effect)
        return presentation.section(measured, study, len(held_out))

    def _recipe(self, rule: str, merges: int) -> Recipe:
        known = choose("tie rule", rule, _RUNS)
        return Recipe(merges, split=self.split, ties=known, seed=self.seed)

    def _train(self, rule: str, sample: Sequence[Sampled], merges: int, jobs: int) -> Model:
        texts = [segment.text for segment in sample]
        if rule == _SHUFFLED:
            texts = [texts[index] for index in mixed(range(len(texts)), self.seed).argsort()]
        model = trainer.train(texts, self._recipe(rule, merges), jobs)
        return Model(model.recipe, model.learned, name=rule)
