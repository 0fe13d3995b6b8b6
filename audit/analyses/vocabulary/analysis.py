"""Vocabularies: how far they overlap, and what each is made of."""

from typing import Any

import pandas as pd

from audit.analyses.base import Analysis, Study
from audit.analyses.vocabulary import makeup, tables
from audit.core.display import plural
from audit.core.tokenizer import Tokenizer
from audit.report.section import Chart, Column, Section, Table

_SIZES_SHOWN = {
    "tokenizer": Column("Tokenizer"),
    "vocab_size": Column("Ids", ",d"),
    "tokens": Column("Ordinary tokens", ",d"),
    "special_tokens": Column("Special tokens", ",d"),
}
_OVERLAP_SHOWN = {
    "tokenizer_a": Column("A"),
    "tokenizer_b": Column("B"),
    "shared": Column("Shared", ",d"),
    "jaccard": Column("Jaccard", ".3f"),
    "only_a": Column("Only in A", ",d"),
    "only_b": Column("Only in B", ",d"),
    "ids_changed": Column("Shared, under another id", ",d"),
}


class Vocabularies(Analysis):
    """docs/tools.md describes the tables, which `tokaudit compare` prints too."""

    def probe(self, tokenizer: Tokenizer) -> Any:
        return tables.profile(tokenizer)

    def finish(self, study: Study) -> Section:
        profiles = {name: study.probes[name] for name in study.tokenizers}
        sizes, overlap = tables.sizes(profiles), tables.overlap(profiles)
        composition = tables.composition(profiles)
        return Section(
            title="Vocabularies",
            intro="A vocabulary is a budget, and its make-up shows what it was spent on. Tokens "
            "are compared as bytes, whatever spelling each file uses, without the special tokens.",
            findings=[*_relations(overlap), *_leading_scripts(composition)],
            scorecard={
                "Vocabulary": {name: f"{p['vocab_size']:,}" for name, p in profiles.items()}
            },
            charts=[*_makeup_charts(composition), *_overlap_chart(overlap)],
            tables=[
                Table("vocabulary", sizes, "Sizes", _SIZES_SHOWN),
                Table(
                    "overlap",
                    overlap,
                    "Overlap of each pair",
                    _OVERLAP_SHOWN if len(overlap) else {},
                    "Jaccard is the tokens in both over the tokens in either.",
                    for_paper=len(overlap) > 0,
                ),
                Table("makeup", composition, "Tokens by script, length and kind"),
            ],
            notes=[] if len(overlap) else ["Overlap needs at least two tokenizers."],
            methods="Vocabularies were compared as sets of token bytes, without special tokens.",
        )


def _relations(overlap: pd.DataFrame) -> list[str]:
    """Every pair of which one holds the other, and then the closest of the rest."""
    ranked = overlap.sort_values("jaccard", ascending=False, kind="stable").to_dict("records")
    related = [pair for pair in ranked if pair["relation"] != "different"]
    others = [pair for pair in ranked if pair["relation"] == "different"]
    return [tables.sentence(pair) for pair in related + others[:1]]


def _leading_scripts(composition: pd.DataFrame) -> list[str]:
    scripts = composition[composition["facet"] == "script"]
    scripts = scripts[~scripts["class"].isin([makeup.NO_SCRIPT, makeup.OTHER_SCRIPT])]
    if scripts.empty:
        return []
    leading = scripts.groupby("class")["share"].sum().idxmax()
    rows = scripts[scripts["class"] == leading].sort_values("share", kind="stable")
    low, high = rows.iloc[0], rows.iloc[-1]
    if len(rows) == 1:
        return [
            f"{leading} script takes {plural(high['tokens'], 'token')} of {high['tokenizer']}, "
            f"which is {high['share']:.0%}."
        ]
    return [
        f"{leading} script takes from {low['share']:.0%} of the tokens ({low['tokenizer']}) to "
        f"{high['share']:.0%} ({high['tokenizer']})."
    ]


def _makeup_charts(composition: pd.DataFrame) -> list[Chart]:
    facets = {
        "script": ("Script", "A token counts under the script of its first letter."),
        "kind": ("Kind", "A word start is a space and then letters. Mixed tokens join kinds."),
        "length": ("Bytes", "In UTF-8, most letters outside ASCII take two or three bytes."),
    }
    charts = []
    for facet, (legend, caption) in facets.items():
        shares = tables.folded(composition, facet)
        rows = [(name, label, shares.at[label, name]) for label in shares.index for name in shares]
        data = pd.DataFrame(rows, columns=["Tokenizer", legend, "Share of tokens"])
        charts.append(
            Chart(
                f"makeup_{facet}",
                f"Make-up of each vocabulary, by {facet}",
                "bars",
                data,
                x="Share of tokens",
                y="Tokenizer",
                color=legend,
                format=".0%",
                caption=caption,
            )
        )
    return charts


def _overlap_chart(overlap: pd.DataFrame) -> list[Chart]:
    if len(overlap) < 2:
        return []
    names = {"tokenizer_a": "A", "tokenizer_b": "B", "jaccard": "Jaccard"}
    data = overlap[list(names)].rename(columns=names)
    title = "Overlap of each pair of vocabularies"
    return [Chart("overlap", title, "heatmap", data, x="A", y="B", color="Jaccard", format=".2f")]
