"""What the training mix, the split and the unit each do to the cost of held-out text."""

import pandas as pd

from audit.analyses.base import Results, Study
from audit.analyses.experiments import ExperimentResults, Experiments, crossing_tokens
from audit.core.display import plural
from audit.report.section import Column, Example, Section, Shown, Table, chart_of

_EXAMPLE_TOKENS, _EXAMPLE_CHARACTERS = 16, 120
_COLUMNS = {
    "language_name": Column("Language"),
    "training": Column("Trained on"),
    "split": Column("Split"),
    "unit": Column("Unit"),
    "vocab_size": Column("Vocabulary", ",d"),
    "crossing_share": Column("Merges across words", ".1%"),
    "tokens": Column("Held-out tokens", ",d"),
    "premium": Column("Premium", ".2f"),
    "tokens_per_segment": Column("Tokens per segment", ".1f"),
    "oov_rate": Column("Out of vocabulary", ".1%"),
}


def section(results: Results, study: Study, options: Experiments) -> Section:
    def table(name: str, title: str) -> Table:
        frame = results.tables[name]
        shown = {key: column for key, column in _COLUMNS.items() if key in frame}
        return Table(name, frame, title, {} if frame.empty else shown)

    tables = [
        table("experiments_training", "One language against a balanced mix"),
        table("experiments_split", "With and without a pre-tokenizer"),
        table("experiments_units", "BPE against words and characters"),
    ]
    mix, splits, _ = (made.frame for made in tables)
    findings, charts, examples = [], [], []
    notes = ["The experiments need at least two segments of one language, and not just repeats."]
    if isinstance(results, ExperimentResults):
        others = mix[mix.language != study.corpus.reference].dropna(subset="premium")
        if not others.empty:
            findings = [_mix_finding(mix, others, results.language)]
            title = "Premiums follow the training data"
            axes = {"premium": "Premium", "language_name": "Language", "training": "Trained on"}
            charts = [chart_of("training_mix", title, "dots", others, axes, rule=1)]
        findings.append(_split_finding(splits))
        examples = [_split_example(results)]
        notes = [
            f"The split and unit experiments train on {plural(len(results.training), 'segment')} "
            f"of {results.language} and test on {len(results.held_out):,} others. The models are "
            "small: they show the direction of each effect, not its size in production."
        ]
        if mix.empty:
            notes.insert(0, "The training mix needs an aligned corpus of two languages or more.")
    return Section(
        "Why: three experiments",
        "Our own trainer changes one thing at a time, at equal vocabulary size, and is tested on "
        "segments that it never saw.",
        findings,
        headlines=0,
        charts=charts,
        tables=tables,
        examples=examples,
        notes=notes,
        methods="For the experiments, byte-level BPE models of equal vocabulary size (at most "
        f"{options.vocab_size:,}, minimum frequency 2, split: {options.split}) were trained on "
        "four fifths of a sample of segments and tested on the rest.",
    )


def _mix_finding(mix: pd.DataFrame, others: pd.DataFrame, reference: str) -> str:
    alone, balanced = others.groupby("training", sort=False).premium.median()
    before, after = mix.tokens[mix.language_name == reference]
    return (
        f"Trained on {reference} alone, a model gives the other languages a median premium of "
        f"{alone:.2f}. Trained on all {mix.language.nunique()} it gives {balanced:.2f}, while the "
        f"tokens for {reference} change by {after / before - 1:+.0%}."
    )


def _split_finding(splits: pd.DataFrame) -> str:
    split, none = splits.to_dict("records")
    return (
        f"With no pre-tokenizer, {none['crossing_merges']:,} of {plural(none['merges'], 'merge')} "
        f"cross a word boundary, and held-out text takes {none['tokens']:,} tokens against "
        f"{split['tokens']:,} with the split {split['split']}."
    )


def _split_example(results: ExperimentResults) -> Example:
    text, models = results.held_out[0][:_EXAMPLE_CHARACTERS], results.by_split
    rows = [Shown(f"Split: {name}", model.show(text).tokens) for name, model in models.items()]
    if found := crossing_tokens(models["none"]):
        rows.append(
            Shown("First merges across words", found[:_EXAMPLE_TOKENS], f"of {len(found):,}")
        )
    return Example("What a pre-tokenizer prevents", rows)
