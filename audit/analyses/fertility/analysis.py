"""Fertility: how much more a language costs under a tokenizer, how sure that is, and why."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Self

import pandas as pd
from pydantic import Field

from audit.analyses.base import Analysis, Results, Row, Spec, Study
from audit.analyses.fertility import counts, details, measures
from audit.analyses.fertility.summaries import Summaries
from audit.core.errors import AuditError, nearest
from audit.core.segments import Batch, Corpus
from audit.core.tokenizer import Tokenizer

_Price = Annotated[float, Field(ge=0, allow_inf_nan=False)]

_MILLION = 1e6
#: Up to this many languages are also compared as one text, and get a finding each.
FEW = 4


@dataclass(frozen=True, eq=False)
class Costs(Results):
    #: The languages beside the reference, if there are at most `FEW`.
    few_languages: Sequence[str]
    #: The `tokens` and `rank` over those languages of each tokenizer that keeps them all.
    together: Mapping[str, Row]
    #: The languages that the summary is without, as some tokenizer loses them.
    uncompared: Sequence[str]
    warnings: Sequence[str]


class Fertility(Analysis[counts.Counts]):
    needs_reference = True
    finishing_options = ("seed", "context_window", "price", "prices", "groups")

    #: Of the bootstrap.
    seed: int = Field(0, ge=0, lt=2**32)
    context_window: int = Field(128_000, ge=1)
    #: Of a million tokens, in any currency.
    price: _Price | None = None
    #: The same for single tokenizers, in place of `price`.
    prices: dict[Spec, _Price] = Field(default_factory=dict)
    #: The path of a table with the columns `language` and `group`.
    groups: str | None = None
    per_segment: bool = False

    def settled(self, audited: Collection[str], missing: Collection[str]) -> Self:
        prices = {name: price for name, price in self.prices.items() if name not in missing}
        if strays := [name for name in prices if name not in audited]:
            raise AuditError(
                f"there is a price for {strays[0]!r}, which is not audited."
                f"{nearest(strays[0], audited)}\n"
                f"Audit it too, or give prices only for: {', '.join(audited)}."
            )
        return self.model_copy(update={"prices": prices})

    def check(self, tokenizers: Mapping[str, Tokenizer], corpus: Corpus) -> None:
        details.user_groups(self.groups, {})

    def collect(self, batch: Batch) -> counts.Counts:
        return counts.collect(batch, self.per_segment)

    def finish(self, study: Study[counts.Counts]) -> Costs:
        frame, pairs = measures.tables(study, self.seed)
        frame["effective_context"] = self.context_window / frame.premium.where(frame.premium > 0)
        if self.prices or self.price is not None:
            self._add_prices(frame)
        groups, warnings = details.user_groups(self.groups, study.languages)
        for warning in warnings:
            study.progress.warn(warning)
        summaries = Summaries(study, frame, self.seed)
        tables = {
            "fertility_summary": summaries.by_tokenizer(),
            "fertility": frame,
            "fertility_overall": measures.overall(study, pairs, self.seed),
            "fertility_groups": summaries.by_group(groups),
            "fertility_pairs": pairs,
            "fertility_costliest": details.costliest(study),
            "fertility_compression": summaries.compression(),
        }
        if self.per_segment:
            tables["fertility_segments"] = details.per_segment(study)

        aligned = list(study.without_extras().languages)
        others = [name for name in aligned if name != study.corpus.reference] or aligned
        few = others if len(others) <= FEW else []
        kept = Counter(frame.tokenizer[frame.language.isin(few) & frame["rank"].notna()])
        keepers = [name for name in kept if kept[name] == len(few)]
        together = measures.compare(study, keepers, few, self.seed)[1]
        return Costs(tables, few, together, summaries.left_out, warnings)

    def _add_prices(self, frame: pd.DataFrame) -> None:
        price = frame.tokenizer.map(lambda name: self.prices.get(name, self.price)).astype(float)
        frame["price"] = price * frame.premium
        frame["corpus_price"] = price * frame.tokens.astype(float) / _MILLION
        reasons = frame.reason[price.isna()] + "; no price: none was given for this tokenizer"
        frame.loc[price.isna(), "reason"] = reasons.str.removeprefix("; ")
