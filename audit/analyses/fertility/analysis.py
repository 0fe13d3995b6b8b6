"""Fertility: how much more a language costs under a tokenizer, how sure that is, and why."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Self

import pandas as pd
from pydantic import Field, PrivateAttr

from audit.analyses.base import Analysis, Results, Spec, Study
from audit.analyses.fertility import choice, counts, details, measures
from audit.analyses.fertility.summaries import Summaries
from audit.analyses.fertility.traits import Traits
from audit.core.errors import AuditError, nearest
from audit.core.progress import Progress
from audit.core.segments import Batch, Corpus
from audit.core.tokenizer import Tokenizer
from audit.corpora import Reading

_Price = Annotated[float, Field(ge=0, allow_inf_nan=False)]

_MILLION = 1e6


@dataclass(frozen=True, eq=False)
class Costs(Results):
    #: For each language that the user named, the other translations that the name fits.
    passed_over: Mapping[str, Sequence[str]]
    #: The languages that the summary is without, as some tokenizer loses them.
    uncompared: Sequence[str]
    warnings: Sequence[str]
    #: For each model that was trained here on this very text: on which part, as a phrase.
    trained_on: Mapping[str, str]

    @property
    def asked(self) -> list[str]:
        return list(self.passed_over)


class Fertility(Analysis[counts.Counts, Traits]):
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
    _asked: Sequence[str] = PrivateAttr(())

    def settled(self, audited: Collection[str], missing: Collection[str]) -> Self:
        prices = {name: price for name, price in self.prices.items() if name not in missing}
        if strays := [name for name in prices if name not in audited]:
            raise AuditError(
                f"there is a price for {strays[0]!r}, which is not audited."
                f"{nearest(strays[0], audited)}\n"
                f"Audit it too, or give prices only for: {', '.join(audited)}."
            )
        return self.model_copy(update={"prices": prices})

    def prepared(self, reading: Reading, progress: Progress) -> Self:
        ready = self.model_copy()
        ready._asked = reading.languages
        return ready

    def probe(self, tokenizer: Tokenizer) -> Traits:
        return Traits.of(tokenizer)

    def check(self, tokenizers: Mapping[str, Tokenizer], corpus: Corpus) -> None:
        details.user_groups(self.groups, {})

    def collect(self, batch: Batch) -> counts.Counts:
        return counts.collect(batch, self.per_segment)

    def finish(self, study: Study[counts.Counts, Traits]) -> Costs:
        frame, pairs = measures.tables(study, self.seed)
        frame["effective_context"] = self.context_window / frame.premium.where(frame.premium > 0)
        frame["context_characters"] = self.context_window * frame.characters_per_token
        frame["script_tokens"] = pd.array(
            [
                study.probes[t].tokens_in(s)
                for t, s in zip(frame.tokenizer, frame.script, strict=True)
            ],
            "Int64",
        )
        asked = choice.asked(self._asked, study.languages)
        prices = {name: self.price_of(name) for name in study.tokenizers}
        if self.prices or self.price is not None:
            self._add_prices(frame)
        groups, warnings = details.user_groups(self.groups, study.languages)
        for warning in warnings:
            study.progress.warn(warning)
        summaries = Summaries(study, frame, self.seed)
        tables = {
            "fertility_choice": choice.table(study, frame, list(asked), prices, self.seed),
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

        return Costs(tables, asked, summaries.left_out, warnings, details.trained_on(study))

    def price_of(self, tokenizer: str) -> float | None:
        return self.prices.get(tokenizer, self.price)

    def _add_prices(self, frame: pd.DataFrame) -> None:
        price = frame.tokenizer.map(self.price_of).astype(float)
        frame["price"] = price * frame.premium
        frame["corpus_price"] = price * frame.tokens.astype(float) / _MILLION
        reasons = frame.reason[price.isna()] + "; no price: none was given for this tokenizer"
        frame.loc[price.isna(), "reason"] = reasons.str.removeprefix("; ")
