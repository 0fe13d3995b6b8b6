"""The tables, charts and sentences of the ties analysis."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import pandas as pd

from audit.analyses.base import Study
from audit.analyses.ties.harm import Case, Row
from audit.bpe.model import Model
from audit.core.display import plural, token_text
from audit.report.section import Chart, Column, Example, Section, Shown, Table

_WHOLE = (
    *("merges", "first_divergent_merge", "tokens_shared", "ids_changed", "words_resegmented"),
    *("tokens_only_a", "tokens_only_b", "held_out_words", "tokens_a", "tokens_b"),
    *("segments_garbled", "held_out_segments"),
)
_PAIR_COLUMNS = (
    dict.fromkeys(("rule_a", "rule_b"), "object")
    | dict.fromkeys(_WHOLE, "Int64")
    | dict.fromkeys(("token_change", "garbled_share"), "float64")
    | {"reason": "object"}
)
_RULES = {"rule_a": Column("Rule A"), "rule_b": Column("Rule B")}
_HARM_SHOWN = _RULES | {
    "first_divergent_merge": Column("Part at merge", ",d"),
    "tokens_only_a": Column("Tokens that B lacks", ",d"),
    "ids_changed": Column("Same token, other id", ",d"),
    "words_resegmented": Column("Words split differently", ",d"),
    "token_change": Column("Change in tokens", "+.3%"),
    "garbled_share": Column("Segments garbled", ".0%"),
}
_RIVALS_SHOWN = _RULES | {
    "first_divergent_merge": Column("Merge", ",d"),
    "left_a": Column("A joins", "token"),
    "right_a": Column("with", "token"),
    "left_b": Column("B joins", "token"),
    "right_b": Column("with", "token"),
    "rival_count": Column("Count of each", ",d"),
    "rivals": Column("Pairs with that count", ",d"),
}
_RIVAL_COLUMNS = {n: "Int64" if c.format == ",d" else "object" for n, c in _RIVALS_SHOWN.items()}
_HARM_TITLES = {
    "token_missing": "A token that one vocabulary lacks",
    "id_changed": "The same token under two ids",
    "word_resegmented": "A held-out word that splits differently",
    "garbled": "The ids of one, decoded by the other",
}
_WINDOWS = 32
_SHOWN_TOKENS = 80


@dataclass(eq=False)
class Measured:
    """The models, and the rows that comparing them gives."""

    split: str
    seed: int
    #: One model for each rule on the whole sample, and one with more merges on the training side.
    whole: Sequence[Model]
    longer: Sequence[Model]
    pairs: list[Row] = field(default_factory=list)
    by_size: list[Row] = field(default_factory=list)
    examples: list[Case] = field(default_factory=list)


def section(measured: Measured, study: Study, held_out: int) -> Section:
    rules = pd.DataFrame([_tie_count(model, 0, len(model.merges)) for model in measured.whole])
    rules = rules.rename(columns={"last_merge": "merges"}).drop(columns="first_merge")
    pairs = _frame(measured.pairs, _PAIR_COLUMNS)
    by_size, along = _frame(measured.by_size, _PAIR_COLUMNS), _along(measured.longer)
    parted = [row for row in measured.pairs if row["first_divergent_merge"]]
    rivals = _frame(parted, _RIVAL_COLUMNS)
    featured = parted[0] if parted else None
    sample = _sample(study)
    return Section(
        title="Tie-breaking",
        intro="BPE merges the most frequent pair, but often several pairs are equally frequent, "
        "and each library picks by a rule of its own. Here one trainer learns from one corpus "
        "under each rule. The audited tokenizers play no part.",
        findings=_findings(measured, featured),
        charts=_charts(along, by_size, measured.whole[0].name),
        tables=[
            Table(
                "ties",
                pairs,
                "Each pair of rules",
                _HARM_SHOWN,
                "The last three columns are measured on held-out text, so they come from a second "
                "training on four fifths of the corpus. Garbled: B decodes the ids of A, and the "
                "text does not come back.",
                for_paper=True,
            ),
            Table("ties_rivals", rivals, "The rival pairs where two rules part", _RIVALS_SHOWN),
            Table(
                "ties_by_rule",
                rules,
                "Merges that were ties",
                {
                    "rule": Column("Rule"),
                    "merges": Column("Merges", ",d"),
                    "ties": Column("Ties", ",d"),
                    "tie_share": Column("Share", ".1%"),
                },
            ),
            Table("ties_along_run", along, "Ties along the run"),
            Table("ties_by_size", by_size, "Each pair of rules at each vocabulary size"),
            Table("ties_examples", _example_frame(measured.examples), "The shortest examples"),
        ],
        examples=_examples(measured, featured) if featured else [],
        notes=[
            f"Merges, tokens and ids compare models trained on {sample}.",
            f"Held-out figures and the charts come from a second training, which leaves out "
            f"{held_out:,} of those segments. A word is a piece of the split, counted once."
            if held_out
            else "Nothing is measured on held-out text: one segment is too few to hold any out.",
        ],
        methods=f"Byte-level BPE (split: {measured.split}) was trained for "
        f"{plural(int(rules['merges'].max()), 'merge')} on {sample}, once under each tie rule "
        f"({', '.join(rules['rule'])}; seed {measured.seed}). Effects on text were measured on "
        f"{plural(held_out, 'segment')} held out from a second training.",
    )


def _frame(rows: Sequence[Row], columns: dict[str, str]) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=list(columns)).astype(columns)


def _sample(study: Study) -> str:
    size = sum(len(segment.text.encode()) for segment in study.sample)
    everything = sum(sizes.segments for sizes in study.sizes.values())
    amount = f"{plural(len(study.sample), 'segment')}, {plural(size, 'byte')}"
    if len(study.sample) >= everything:
        return f"the whole corpus ({amount})"
    return f"a sample ({amount}) of {everything:,} segments, chosen by a hash of their numbers"


def _tie_count(model: Model, start: int, stop: int) -> Row:
    ties = sum(step.tied > 0 for step in model.learned.steps[start:stop])
    share = ties / (stop - start) if stop > start else float("nan")
    span = {"first_merge": start + 1, "last_merge": stop}
    return {"rule": model.name, **span, "ties": ties, "tie_share": share}


def _along(models: Sequence[Model]) -> pd.DataFrame:
    width = max(-(-max(len(model.merges) for model in models) // _WINDOWS), 10)
    rows = [
        _tie_count(model, start, stop)
        for model in models
        for start, stop in pairwise([*range(0, len(model.merges), width), len(model.merges)])
    ]
    return pd.DataFrame(rows, columns=["rule", "first_merge", "last_merge", "ties", "tie_share"])


def _findings(measured: Measured, pair: Row | None) -> list[str]:
    first = measured.whole[0]
    if not first.merges:
        return ["The corpus holds no pair to merge, so no tie rule had anything to decide."]
    ties = _tie_count(first, 0, len(first.merges))["ties"]
    opening = (
        f"When BPE is trained on this corpus under the {first.name} tie rule, {ties:,} of "
        f"{plural(len(first.merges), 'merge')} are ties"
    )
    if pair is None:
        return [f"{opening}, and every rule learns the same merges in the same order."]
    a, b = pair["rule_a"], pair["rule_b"]
    findings = [
        f"{opening}. The rules {a} and {b} part at merge {pair['first_divergent_merge']:,} "
        f"and end with {plural(pair['tokens_shared'], 'token')} in common, "
        f"{pair['ids_changed']:,} of them under different ids."
    ]
    if "reason" not in pair:
        totals = [row[side] for row in measured.pairs for side in ("tokens_a", "tokens_b")]
        segments = plural(pair["held_out_segments"], "held-out segment")
        findings += [
            f"Decoding the ids of {a} with the vocabulary of {b} garbles "
            f"{pair['segments_garbled']:,} of {segments}, while {pair['words_resegmented']:,} of "
            f"{plural(pair['held_out_words'], 'distinct word')} split differently.",
            f"Whichever the rule, the held-out text takes from {min(totals):,} to "
            f"{plural(max(totals), 'token')}.",
        ]
    return findings


def _charts(along: pd.DataFrame, by_size: pd.DataFrame, baseline: str) -> list[Chart]:
    if along.empty:
        return []
    names = {"last_merge": "Merge", "tie_share": "Share that were ties", "rule": "Rule"}
    rows = by_size[by_size["rule_a"] == baseline]
    # Two charts, as ids differ far more than tokens do and panels share their scale.
    ids = {
        "Learned tokens under another id": rows["ids_changed"] / rows["merges"],
        "Held-out segments garbled": rows["garbled_share"],
    }
    tokens = {
        "Learned tokens that it lacks": rows["tokens_only_a"] / rows["merges"],
        "Held-out words split differently": rows["words_resegmented"] / rows["held_out_words"],
        "Change in held-out tokens": rows["token_change"],
    }
    return [
        Chart(
            "ties_along_run",
            "Share of merges that were ties, along the run",
            "lines",
            along.rename(columns=names)[list(names.values())],
            x="Merge",
            y="Share that were ties",
            color="Rule",
            format=".0%",
            caption="Each point covers the merges since the point before it.",
        ),
        _by_size_chart("ids", baseline, rows, ids),
        _by_size_chart("tokens", baseline, rows, tokens),
    ]


def _by_size_chart(
    what: str, baseline: str, rows: pd.DataFrame, shares: Mapping[str, "pd.Series[float]"]
) -> Chart:
    place = {"Merges": rows["merges"].astype(int), "Rule": rows["rule_b"]}
    harms = pd.concat(
        pd.DataFrame(place | {"Harm": harm, "Share": share.astype("float64")})
        for harm, share in shares.items()
    )
    return Chart(
        f"ties_{what}_by_size",
        f"How each rule's {what} differ from those of {baseline} as the vocabulary grows",
        "lines",
        harms.dropna().reset_index(drop=True),
        x="Merges",
        y="Share",
        color="Rule",
        panel="Harm",
        log_x=True,
        format=".1%",
        caption="Trained on four fifths of the corpus, so ties fall otherwise than in the table.",
    )


def _example_frame(cases: Sequence[Case]) -> pd.DataFrame:
    rows = [
        (
            *(case.rule_a, case.rule_b, case.harm, token_text(case.text)),
            *("|".join(map(token_text, tokens)) for tokens in (case.tokens_a, case.tokens_b)),
            *(" ".join(map(str, ids)) for ids in (case.ids_a, case.ids_b)),
        )
        for case in cases
    ]
    return pd.DataFrame(rows, columns=list(Case._fields))


def _examples(measured: Measured, pair: Row) -> list[Example]:
    a, b, number = pair["rule_a"], pair["rule_b"], pair["first_divergent_merge"]
    models = {model.name: model for model in measured.whole}
    chosen = {rule: models[rule].merges[number - 1] for rule in (a, b)}
    examples = [
        Example(
            f"Merge {number:,}, where {a} and {b} part",
            [Shown(rule, [m.left, m.right], f"count {m.count:,}") for rule, m in chosen.items()],
            f"{pair['rivals']:,} pairs had this count.",
        )
    ]
    cases = {case.harm: case for case in measured.examples if (case.rule_a, case.rule_b) == (a, b)}
    return examples + [_example(case) for case in cases.values()]


def _example(case: Case) -> Example:
    rows = []
    for rule, tokens, ids, verb in (
        (case.rule_a, case.tokens_a, case.ids_a, "encoded"),
        (case.rule_b, case.tokens_b, case.ids_b, "decoded"),
    ):
        if case.harm == "garbled":
            more = f"and {len(ids) - _SHOWN_TOKENS:,} more" if len(ids) > _SHOWN_TOKENS else None
            rows.append(Shown(f"{verb} by {rule}", tokens[:_SHOWN_TOKENS], more))
        elif case.harm == "word_resegmented":
            rows.append(Shown(rule, tokens))
        else:
            rows.append(Shown(rule, tokens, f"id {ids[0]:,}" if ids else "no such token"))
    return Example(_HARM_TITLES[case.harm], rows)
