"""Fertility: how much more a language costs under a tokenizer, how sure that is, and why."""

import os
from collections.abc import Collection, Mapping
from typing import Annotated, Any, Self

import pandas as pd
from pydantic import BeforeValidator, Field

from audit.analyses.base import Analysis, Study
from audit.analyses.featured import featured, labels
from audit.analyses.fertility import counts, figures, findings, measures, summaries
from audit.core import statistics
from audit.core.display import listing, plural
from audit.core.errors import AuditError, nearest
from audit.core.segments import Batch, Corpus
from audit.core.tokenizer import Tokenizer
from audit.report.section import Column, Ranking, Section, Table

_Price = Annotated[float, Field(ge=0, allow_inf_nan=False)]
_Spec = Annotated[str, BeforeValidator(lambda s: os.fspath(s) if isinstance(s, os.PathLike) else s)]

_MILLION = 1e6
_HEADLINE_WINNERS = 3
_INTRO = (
    "Fertility is tokens per word. A language's premium is its tokens over the reference "
    "language's for the same text: what its speakers pay in price, time and context."
)
_INTRO_UNALIGNED = (
    "Fertility is tokens per word. The more tokens a text takes, the more it costs in price, time "
    "and context."
)
_SUMMARY_COLUMNS = {
    "languages_lost": Column("Lost", ",d"),
    "median_premium": Column("Median premium", ".2f"),
    "worst_premium": Column("Worst", ".2f"),
    "worst_language_name": Column("Worst language"),
    "gini": Column("Gini", ".3f"),
    "median_tokens_per_word": Column("Tokens per word", ".2f"),
}
_CITATIONS = (
    "Petrov, La Malfa, Torr and Bibi (2023), Language Model Tokenizers Introduce Unfairness "
    "Between Languages",
    "Zouhar et al. (2023), Tokenization and the Noiseless Channel",
)


class Fertility(Analysis):
    needs_reference = True

    #: Of the bootstrap.
    seed: int = Field(0, ge=0, lt=2**32)
    context_window: int = Field(128_000, ge=1)
    #: Of a million tokens, in any currency.
    price: _Price | None = None
    #: The same for single tokenizers, in place of `price`.
    prices: dict[_Spec, _Price] = Field(default_factory=dict)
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
        summaries.user_groups(self.groups, {})

    def collect(self, batch: Batch) -> Any:
        return counts.collect(batch, self.per_segment)

    def finish(self, study: Study) -> Section:
        frame, pairs = measures.tables(study, self.seed)
        frame["effective_context"] = self.context_window / frame.premium.where(frame.premium > 0)
        if self.prices or self.price is not None:
            self._add_prices(frame)
        summary = summaries.by_tokenizer(frame, study.corpus)
        groups, unmatched = summaries.user_groups(self.groups, study.languages)
        by_group = summaries.by_group(frame, groups, study.corpus)
        notes = _notes(study, frame)
        if unmatched:
            notes.append(
                f"In {self.groups}, these fit no language measured: {listing(unmatched, 20)}."
            )
            study.progress.warn(notes[-1])

        few, winners = findings.few_languages(study), []
        if len(study.tokenizers) > 1:
            winners = (
                findings.choices(study, frame, self.seed) if few else findings.winners(study, frame)
            )
        leading = len(winners) if few else _HEADLINE_WINNERS
        headlines = [
            *findings.premiums(study, frame, summary),
            *findings.totals(study, frame),
            *winners[:leading],
            *findings.losses(study, frame),
        ]
        return Section(
            f"What each {study.noun} costs",
            _INTRO_UNALIGNED if study.corpus.reference is None else _INTRO,
            findings=[
                *headlines,
                *winners[leading:],
                *self._meaning(study, frame),
                *findings.extras(study, frame),
            ],
            headlines=len(headlines),
            scorecard=findings.scorecard(study, frame, summary),
            scorecard_note=findings.scorecard_note(summary),
            charts=figures.charts(study, frame),
            ranking=Ranking(
                frame.assign(language_name=frame.language.map(labels(study))),
                featured(study, figures.FEATURED),
                few if len(few) > 1 else (),
            ),
            tables=self._tables(study, frame, summary, pairs, by_group),
            examples=figures.examples(study, frame),
            notes=notes,
            methods=self._methods(study),
            citations=_CITATIONS,
        )

    def _price_of(self, tokenizer: str) -> float | None:
        return self.prices.get(tokenizer, self.price)

    def _add_prices(self, frame: pd.DataFrame) -> None:
        price = frame.tokenizer.map(self._price_of).astype(float)
        frame["price"] = price * frame.premium
        frame["corpus_price"] = price * frame.tokens.astype(float) / _MILLION
        reasons = frame.reason[price.isna()] + "; no price: none was given for this tokenizer"
        frame.loc[price.isna(), "reason"] = reasons.str.removeprefix("; ")

    def _meaning(self, study: Study, frame: pd.DataFrame) -> list[str]:
        study = study.without_extras()
        rows = frame[frame.language.isin(featured(study, figures.FEATURED)) & ~frame.lossy]
        rows = rows[rows.premium > 1].sort_values("premium")
        if rows.empty:
            return []
        row, names = rows.to_dict("records")[-1], labels(study)
        reference = names[str(study.corpus.reference)]
        sentence = (
            f"Under {row['tokenizer']}, a window of {self.context_window:,} tokens holds as much "
            f"{names[row['language']]} as {row['effective_context']:,.0f} tokens of {reference}"
        )
        if (price := self._price_of(row["tokenizer"])) is not None:
            sentence += f", and what costs {price:,.2f} in {reference} costs {row['price']:,.2f}"
        return [sentence + "."]

    def _tables(
        self,
        study: Study,
        frame: pd.DataFrame,
        summary: pd.DataFrame,
        pairs: pd.DataFrame,
        groups: pd.DataFrame,
    ) -> list[Table]:
        tokenizer = {"tokenizer": Column("Tokenizer")}
        kept = {"languages_kept": Column(f"{study.noun.title()}s kept", ",d")} | _SUMMARY_COLUMNS
        has_premiums = frame.premium.notna().any()
        overall = measures.overall(study, pairs, self.seed)
        tables = [
            Table(
                "fertility_summary",
                summary,
                f"Each tokenizer, over the {study.noun}s that it keeps",
                _filled(summary, tokenizer | kept),
                caption="A Gini coefficient of 0 means that every language costs the same."
                if has_premiums
                else "",
                for_paper=True,
            ),
            Table(
                "fertility",
                frame,
                f"Every {study.noun}",
                _filled(
                    frame,
                    {
                        "language_name": Column(study.noun.title()),
                        "script": Column("Script"),
                        **tokenizer,
                        "tokens": Column("Tokens", ",d"),
                        "tokens_per_word": Column("Per word", ".2f"),
                        "premium": Column("Premium", ".2f"),
                        "length_factor": Column("Length factor", ".2f"),
                        "density_factor": Column("Density factor", ".2f"),
                        "split_floor": Column("Split floor", ".2f"),
                        "effective_context": Column("Effective context", ",.0f"),
                        "price": Column("Price", ",.2f"),
                        "corpus_price": Column("Price of this text", ",.4f"),
                        "loss": Column("Loss", ".1%"),
                    },
                ),
                caption="The premium is the length factor (bytes) times the density factor "
                "(tokens per byte). No vocabulary can beat the floor that the split pattern sets. "
                f"The effective context is {self.context_window:,} tokens over the premium."
                if has_premiums
                else "",
                rows=_featured_first(study, frame),
            ),
            Table(
                "fertility_overall",
                overall,
                f"Tokenizers head to head, on the {study.noun}s that both keep",
                {
                    "tokenizer_a": Column("A"),
                    "tokenizer_b": Column("B"),
                    "languages": Column("Languages", ",d"),
                    "ratio": Column("Tokens, A over B", ".3f"),
                    "ratio_low": Column("Low", ".3f"),
                    "ratio_high": Column("High", ".3f"),
                    "wins_a": Column("A wins", ",d"),
                    "wins_b": Column("B wins", ",d"),
                }
                if len(overall)
                else {},
                for_paper=bool(len(overall)),
            ),
            Table(
                "fertility_groups",
                groups,
                "By script and by group",
                _filled(groups, tokenizer | {"group_name": Column("Group")} | kept),
                rows=groups.sort_values(
                    ["grouping", "languages_kept"], ascending=False, kind="stable"
                ).index.tolist(),
            ),
            Table("fertility_pairs", pairs, "Tokenizers head to head in each language"),
            Table(
                "fertility_costliest",
                summaries.costliest(study),
                "The costliest segments and words",
            ),
        ]
        if self.per_segment:
            tables.append(
                Table("fertility_segments", summaries.per_segment(study), "Every segment")
            )
        return tables

    def _methods(self, study: Study) -> str:
        premium = "The corpus is not aligned, so no premium was computed."
        if study.corpus.reference is not None:
            premium = (
                "A language's premium is its token count over that of the same segments in "
                f"{study.corpus.describe(study.corpus.reference).name} (Petrov et al., 2023)."
            )
        return (
            f"Each segment was encoded on its own, with no special tokens. {premium} Words follow "
            "ICU's boundaries. Intervals are 95% symmetric bootstrap-t intervals on the log scale, "
            f"from {statistics.RESAMPLES:,} paired resamples of {study.corpus.unit}s (seed "
            f"{self.seed}). A tokenizer that lost over 1% of a language's characters, after NFKC "
            "and case folding, was not ranked for it. Rényi efficiency is of order "
            f"{statistics.RENYI_ORDER} (Zouhar et al., 2023)."
        )


def _filled(frame: pd.DataFrame, columns: dict[str, Column]) -> dict[str, Column]:
    """The columns that hold something."""
    return {name: column for name, column in columns.items() if frame[name].notna().any()}


def _featured_first(study: Study, frame: pd.DataFrame) -> list[int]:
    names = dict.fromkeys([*featured(study, figures.FEATURED), *study.languages])
    places = frame.language.map({name: place for place, name in enumerate(names)})
    return [int(row) for row in places.sort_values(kind="stable").index]


def _notes(study: Study, frame: pd.DataFrame) -> list[str]:
    by_language, notes = frame.drop_duplicates("language"), []
    if study.corpus.reference is None:
        notes.append("The corpus is not aligned, so there are no premiums.")
    if extras := [name for key, name in labels(study).items() if key in study.corpus.extras]:
        notes.append(
            f"Measured without a premium, as no translation: {listing(extras, 8)}. The medians, "
            "the worst language and the Gini coefficient are those of the aligned languages."
        )
    if few := int((by_language.blocks < statistics.FEWEST_BLOCKS).sum()):
        notes.append(
            f"With under {statistics.FEWEST_BLOCKS} {study.corpus.unit}s to resample there is no "
            f"interval, and no tokenizer is called better. That holds for "
            f"{plural(few, study.noun)} here."
        )
    if left_out := int(by_language.segments_left_out.sum()):
        notes.append(
            f"Left out, on both sides of a comparison, as empty or unusable on one: "
            f"{plural(left_out, 'segment')} in "
            f"{plural(int((by_language.segments_left_out > 0).sum()), 'language')}."
        )
    return notes
