"""The user's groups of languages, and fertility's tables of segments and words."""

from collections.abc import Mapping

import pandas as pd

from audit.adapters.model import Model
from audit.analyses.base import PLACE, Study, table_of
from audit.analyses.fertility.counts import SEGMENT_COLUMNS, Counts
from audit.analyses.fertility.measures import measured
from audit.analyses.waste import times_merged
from audit.core.display import listing, token_text
from audit.core.errors import AuditError
from audit.core.segments import Language
from audit.core.tally import Sums, total
from audit.corpora import languages, read_table

#: Some merges are made less often than counted, as `aaa` holds two pairs and takes one merge.
_LEAST_SAME, _LEAST_SHARE = 20, 0.8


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


def trained_on(study: Study[Counts]) -> dict[str, str]:
    """The models that were trained here on the corpus, or on one of its languages."""
    found = {}
    for name, model in study.tokenizers.items():
        if not isinstance(model, Model):
            continue
        used = {language: counts.used for language, counts in study.tallies[name].items()}
        parts = {"this corpus": total(used.values())}
        parts |= {f"the {study.languages[key].name} text here": own for key, own in used.items()}
        if trained := [part for part, own in parts.items() if _is_training_text(model, own)]:
            found[name] = trained[0]
    return found


def _is_training_text(model: Model, used: Sums) -> bool:
    """Only there is each merge made as often as the training counted its pair."""
    alphabet, steps = model.learned
    uses = dict(zip(used.keys.tolist(), used.values.tolist(), strict=True))
    times = times_merged(model, [uses.get(len(alphabet) + n, 0) for n in range(len(steps))])
    same = sum(made == step.frequency for made, step in zip(times, steps, strict=True))
    return same >= max(_LEAST_SAME, _LEAST_SHARE * len(steps))


def costliest(study: Study[Counts]) -> pd.DataFrame:
    """For each tokenizer and language, its costliest segments and words."""
    rows = []
    for language in study.languages:
        is_paired = study.reference_of(language) not in (None, language)
        for name, tally in measured(study, language).items():
            spell = study.tokenizers[name].token_bytes
            for _, number, tokens, baseline, ids, digest in tally.costliest_segments.items:
                text = token_text(b"".join(map(spell, ids))) + "…" * (len(ids) < tokens)
                paired = baseline if is_paired else None
                rows.append((name, language, "segment", number + 1, text, tokens, paired, digest))
            # One word can be here twice, cut in two ways. Its costlier form comes first.
            words = {word: cost for cost, word, _ in reversed(tally.costliest_words.items)}
            for cost, word in sorted((cost, word) for word, cost in words.items()):
                text = token_text(word.encode())
                rows.append((name, language, "word", None, text, -cost, None, word))
    columns = ["tokenizer", "language", "kind", "segment", "text", "tokens", "reference_tokens"]
    frame = table_of(rows, [*columns, PLACE], whole=["segment", "reference_tokens"])
    return study.withheld(frame, ["text"])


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
