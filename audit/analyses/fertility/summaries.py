"""Fertility's other tables: by tokenizer, by group of languages, and by segment."""

from collections.abc import Mapping, Sequence

import pandas as pd

from audit.analyses.base import Row, Study, table_of
from audit.analyses.fertility.counts import SEGMENT_COLUMNS, Counts
from audit.analyses.fertility.measures import measured
from audit.core import statistics
from audit.core.display import listing, token_text
from audit.core.errors import AuditError
from audit.core.segments import Corpus, Language
from audit.corpora import languages, read_table

_SUMMARY = ["languages_kept", "languages_lost", "median_premium", "worst_premium"]
_SUMMARY += ["worst_language", "worst_language_name", "gini", "median_tokens_per_word", "reason"]


def _summary(rows: pd.DataFrame, corpus: Corpus) -> Row:
    # Extras count only in a group that has nothing else.
    if not (is_extra := rows.language.isin(corpus.extras)).all():
        rows = rows[~is_extra]
    kept = rows[~rows.lossy & (rows.segments > 0)]
    premiums = kept.premium.dropna()
    found: Row = {
        "languages_kept": len(kept),
        "languages_lost": int(rows.lossy.sum()),
        "median_tokens_per_word": kept.tokens_per_word.dropna().median(),
    }
    # The reference's own premium of 1 says nothing, and would pull the median of a few down.
    others = kept[(kept.language != corpus.reference) & kept.premium.notna()]
    if others.empty:
        but = "" if premiums.empty else " but the reference"
        return found | {"reason": f"no kept language{but} has a premium"}
    worst = others[others.premium == others.premium.max()].iloc[0]
    return found | {
        "median_premium": others.premium.median(),
        "worst_premium": worst.premium,
        "worst_language": worst.language,
        "worst_language_name": worst.language_name,
        "gini": statistics.gini(premiums.to_numpy()),
        "reason": "",
    }


def by_tokenizer(frame: pd.DataFrame, corpus: Corpus) -> pd.DataFrame:
    """Each tokenizer over all the languages that it keeps, whatever the others lose."""
    rows = [
        {"tokenizer": name, **_summary(own, corpus)}
        for name, own in frame.groupby("tokenizer", sort=False)
    ]
    return pd.DataFrame(rows, columns=["tokenizer", *_SUMMARY])


def user_groups(
    path: str | None, known: Mapping[str, Language]
) -> tuple[dict[str, list[str]], list[str]]:
    """The corpus's languages in each of the user's groups, and a warning of names that fit none."""
    if path is None:
        return {}, []
    groups: dict[str, list[str]] = {}
    unmatched = []
    for row in read_table(path, ["language", "group"]):
        name, group = row["language"].strip(), row["group"].strip()
        if not group:
            raise AuditError(f"{path} gives no group for {name!r}.\nFill it in, or remove the row.")
        fitting = languages.matching(name, known)
        groups.setdefault(group, []).extend(fitting)
        unmatched += [] if fitting else [name]
    warning = f"In {path}, these fit no language measured: {listing(unmatched, 20)}."
    return groups, [warning] if unmatched else []


def by_group(
    frame: pd.DataFrame, groups: Mapping[str, Sequence[str]], corpus: Corpus
) -> pd.DataFrame:
    rows = []
    for name, own in frame.groupby("tokenizer", sort=False):
        parts = [
            ("script", str(script), languages.script_name(str(script)), part)
            for script, part in own[own.script != ""].groupby("script")
        ]
        parts += [
            ("user", group, group, own[own.language.isin(members)])
            for group, members in groups.items()
        ]
        rows += [
            {"tokenizer": name, "grouping": grouping, "group": group, "group_name": title}
            | _summary(part, corpus)
            for grouping, group, title, part in parts
        ]
    return pd.DataFrame(rows, columns=["tokenizer", "grouping", "group", "group_name", *_SUMMARY])


def costliest(study: Study[Counts]) -> pd.DataFrame:
    """For each tokenizer and language, its costliest segments and words."""
    rows = []
    for language in study.languages:
        is_paired = study.reference_of(language) not in (None, language)
        for name, tally in measured(study, language).items():
            spell = study.tokenizers[name].token_bytes
            for _, number, tokens, baseline, ids in tally.costliest_segments.items:
                text = token_text(b"".join(map(spell, ids))) + "…" * (len(ids) < tokens)
                paired = baseline if is_paired else None
                rows.append((name, language, "segment", number + 1, text, tokens, paired))
            # One word can be here twice, cut in two ways. Its costlier form comes first.
            words = {word: cost for cost, word, _ in reversed(tally.costliest_words.items)}
            for cost, word in sorted((cost, word) for word, cost in words.items()):
                rows.append((name, language, "word", None, token_text(word.encode()), -cost, None))
    columns = ["tokenizer", "language", "kind", "segment", "text", "tokens", "reference_tokens"]
    return table_of(rows, columns, whole=["segment", "reference_tokens"])


def per_segment(study: Study[Counts]) -> pd.DataFrame:
    parts = {
        (name, language): pd.DataFrame(sums.values, sums.keys + 1, list(SEGMENT_COLUMNS))
        for name, tallies in study.tallies.items()
        for language, counts in tallies.items()
        if (sums := counts.per_segment)
    }
    frame = pd.concat(parts, names=["tokenizer", "language", "segment"]).reset_index()
    if unpaired := [name for name in study.languages if study.reference_of(name) is None]:
        paired = frame.reference_tokens.astype("Int64")
        frame["reference_tokens"] = paired.mask(frame.language.isin(unpaired))
    return frame
