"""Training under each tie rule, and the tables that compare each pair of runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise

import pandas as pd
from pydantic import Field

from audit.adapters.model import Model
from audit.analyses.base import Analysis, Results, Sampled, Study, split_held_out, table_of
from audit.analyses.ties import harm
from audit.bpe.train import ties, trainer
from audit.bpe.train.recipe import Recipe
from audit.core.errors import choose
from audit.core.segments import Corpus
from audit.core.statistics import ratio
from audit.core.tally import mixed
from audit.core.tokenizer import Tokenizer

_SHUFFLED = "first-seen-shuffled"
#: The runs that can be compared, and the tie rule of each. The first is what the charts measure
#: the others against, so it is the rule of the trainer that readers are likeliest to use.
_RUNS = {rule: rule for rule in ("huggingface", *ties.RULES)} | {_SHUFFLED: "first-seen"}
_CURVE_POINTS, _WINDOWS = 7, 32
_COUNTS = (
    *("merges", "first_divergent_merge", "tokens_shared", "ids_changed", "words_resegmented"),
    *("tokens_only_a", "tokens_only_b", "held_out_words", "tokens_a", "tokens_b"),
    *("segments_garbled", "held_out_segments"),
)
_PAIRS = ("rule_a", "rule_b", *_COUNTS, "token_change", "garbled_share", "reason")
_RIVALS = (
    *("rule_a", "rule_b", "first_divergent_merge"),
    *("left_a", "right_a", "left_b", "right_b", "rival_count", "rivals"),
)
_INTEGERS = (*_COUNTS, "rival_count", "rivals")


@dataclass(frozen=True, eq=False)
class TieResults(Results):
    #: Each rule's model of the whole sample.
    models: Mapping[str, Model]
    held_out_segments: int
    examples: Sequence[harm.Case]


class Ties(Analysis):
    """Each rule is trained twice: on the whole sample, and for longer with a fifth held out."""

    samples = True

    rules: tuple[str, ...] = Field(tuple(_RUNS), min_length=2)
    merges: int = Field(1000, ge=1)
    #: Where the curve over vocabulary size ends, unless `merges` is greater.
    curve_merges: int = Field(8000, ge=1)
    split: str = Recipe.split
    seed: int = Field(0, ge=0)

    def check(self, tokenizers: Mapping[str, Tokenizer], corpus: Corpus) -> None:
        for rule in self.rules:
            self._recipe(rule, self.merges)

    def finish(self, study: Study) -> TieResults:
        training, held_out = split_held_out(study.sample)
        furthest = max(self.merges, self.curve_merges)
        whole, longer = [], []
        with study.progress.stage("Training under each tie rule", len(self.rules)) as advance:
            for rule in self.rules:
                whole.append(self._train(rule, study.sample, self.merges, study.jobs))
                longer.append(self._train(rule, training, furthest, study.jobs))
                advance(1)
        texts = harm.HeldOut([segment.text for segment in held_out], whole[0].recipe.pattern)
        reached = max(len(model.merges) for model in longer)
        stated = min(self.merges, reached)
        halvings = {furthest >> step for step in range(_CURVE_POINTS)} - {0}
        pairs, by_size, examples = [], [], []
        for size in sorted({stated, *(min(size, reached) for size in halvings)}):
            cuts = [texts.cut(model, size) for model in longer]
            for (whole_a, a), (whole_b, b) in combinations(zip(whole, cuts, strict=True), 2):
                on_text, text_examples = texts.compare(a, b)
                by_size.append(harm.compare_vocabularies(a.model, b.model) | on_text)
                if size == stated:
                    pairs.append(harm.compare_vocabularies(whole_a, whole_b) | on_text)
                    examples += harm.token_examples(whole_a, whole_b) + text_examples
        by_rule = _ties_between([(model, 0, len(model.merges)) for model in whole])
        by_rule = by_rule.drop(columns="first_merge").rename(columns={"last_merge": "merges"})
        rivals = table_of([row for row in pairs if "rivals" in row], _RIVALS, _INTEGERS)
        examples = examples if study.may_quote else []
        tables = {
            "ties": table_of(pairs, _PAIRS, _INTEGERS),
            "ties_rivals": study.withheld(rivals, ["left_a", "right_a", "left_b", "right_b"]),
            "ties_by_rule": by_rule,
            "ties_along_run": _along_run(longer),
            "ties_by_size": table_of(by_size, _PAIRS, _INTEGERS),
            "ties_examples": pd.DataFrame(map(harm.Case.row, examples), columns=harm.Case._fields),
        }
        return TieResults(tables, {model.name: model for model in whole}, len(held_out), examples)

    def _recipe(self, rule: str, merges: int) -> Recipe:
        known = choose("tie rule", rule, _RUNS)
        return Recipe(merges, split=self.split, ties=known, seed=self.seed)

    def _train(self, rule: str, sample: Sequence[Sampled], merges: int, jobs: int) -> Model:
        texts = [segment.text for segment in sample]
        if rule == _SHUFFLED:
            texts = [texts[index] for index in mixed(range(len(texts)), self.seed).argsort()]
        recipe = self._recipe(rule, merges)
        return Model(recipe, trainer.train(texts, recipe, jobs), name=rule)


def _ties_between(windows: Sequence[tuple[Model, int, int]]) -> pd.DataFrame:
    """How many merges were ties in each window, which is a model and a slice of its merges."""
    rows = []
    for model, start, stop in windows:
        tied = sum(merge.tied > 0 for merge in model.merges[start:stop])
        rows.append((model.name, start + 1, stop, tied, ratio(tied, stop - start)))
    return pd.DataFrame(rows, columns=["rule", "first_merge", "last_merge", "ties", "tie_share"])


def _along_run(models: Sequence[Model]) -> pd.DataFrame:
    width = max(-(-max(len(model.merges) for model in models) // _WINDOWS), 10)
    windows = [
        (model, start, stop)
        for model in models
        for start, stop in pairwise([*range(0, len(model.merges), width), len(model.merges)])
    ]
    return _ties_between(windows)
