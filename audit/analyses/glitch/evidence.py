"""One tokenizer's evidence at every level, and its rows in the tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from audit.analyses.base import Row, token_columns
from audit.core.display import token_text
from audit.core.spans import Integers
from audit.vocabulary.columns import reach
from audit.vocabulary.examined import Examined, Ranked
from audit.vocabulary.weights.checkpoint import Checkpoint
from audit.vocabulary.weights.repetition import THRESHOLD, Trial

# A shorter token starts or ends too many others by chance.
_FAMILY_BYTES = 5
_FAMILY_SEARCHED_BYTES = 256
# The least count of each band of rarity.
_BANDS = {0: "never", 1: "1 to 9 times", 10: "10 to 99 times", 100: "100 times or more"}


def families(tokens: Mapping[int, bytes]) -> dict[int, int]:
    """Each id's family, named by the id of the longest token that it leads to.

    A token belongs with a longer one that starts or ends with it.
    """
    ids = {token: id for id, token in tokens.items()}
    heads: dict[int, int] = {}
    for id, token in sorted(tokens.items(), key=lambda item: -len(item[1])):
        head = heads.setdefault(id, id)
        for size in range(_FAMILY_BYTES, min(len(token), _FAMILY_SEARCHED_BYTES)):
            for part in (token[:size], token[-size:]):
                if part in ids:
                    heads.setdefault(ids[part], head)
    return heads


@dataclass(frozen=True, eq=False)
class Evidence:
    name: str
    examined: Examined
    #: How often each id occurs in the corpus.
    counts: Integers
    #: By level, from `vocabulary` up to the strongest that there is.
    rankings: Mapping[str, Ranked]
    checkpoint: Checkpoint | None
    trial: Trial | None
    #: Of the ids that the model has no row for, if there are any.
    warning: str = ""

    def _tokens(self, ids: Integers) -> Row:
        tokens = [self.examined.tokens[id] for id in ids]
        names = pd.array([self.name] * len(ids), "str")
        return {"tokenizer": names, "token_id": ids, **token_columns("token", tokens)}

    def _level(self, level: str, ranked: Ranked, **more: object) -> pd.DataFrame:
        columns = {
            "evidence": level,
            "kind": "confirmed" if level == "model" else "candidate",
            "rank": np.arange(1, len(ranked.ids) + 1),
            "score": ranked.scores,
            "corpus_count": self.counts[ranked.ids],
            "reachable_in_context": True,
            "family_id": None,
            "family": None,
            "reason": ranked.reasons,
        }
        frame = pd.DataFrame(self._tokens(ranked.ids) | columns | more)
        texts = dict.fromkeys(("evidence", "kind", "reason"), "str")
        return frame.astype(texts | {"reachable_in_context": "boolean", "family_id": "Int64"})

    def _structure(self) -> pd.DataFrame:
        flaws = [flaw.seen() if self.counts[flaw.id] else flaw for flaw in self.examined.flaws]
        ids = np.array([flaw.id for flaw in flaws], np.int64)
        return self._level(
            "structure",
            Ranked(ids, np.full(len(ids), np.nan), [flaw.reason for flaw in flaws]),
            kind=[flaw.kind for flaw in flaws],
            reachable_in_context=[flaw.in_context for flaw in flaws],
        )

    def rows(self) -> pd.DataFrame:
        """Its part of the `glitch` table."""
        levels = [self._structure()]
        for level, ranked in self.rankings.items():
            tokens = {id: self.examined.tokens[id] for id in ranked.ids.tolist()}
            heads = list(map(families(tokens).__getitem__, tokens))
            names = [token_text(tokens[head]) for head in heads]
            levels.append(self._level(level, ranked, family_id=heads, family=names))
        return pd.concat(levels, ignore_index=True)

    def summary(self) -> Row:
        """Its row of the `glitch_summary` table."""
        flaws = self.examined.flaws
        kinds = [flaw.kind for flaw in flaws]
        lost = [f.id for f in flaws if f.kind == reach.UNREACHABLE and not f.in_context]
        seen = np.count_nonzero(self.counts[self.examined.tokens.lengths > 0])
        candidates = self.rankings["vocabulary"].ids
        tried = self.trial if self.trial and self.trial.valid else None
        return {
            "tokenizer": self.name,
            "ordinary_tokens": self.examined.ordinary,
            "unreachable": kinds.count(reach.UNREACHABLE),
            "never_produced": int((self.counts[lost] == 0).sum()),
            "partial": kinds.count(reach.PARTIAL),
            "unused_bytes": kinds.count(reach.UNUSED_BYTE),
            "candidates": len(candidates),
            "candidates_absent": int((self.counts[candidates] == 0).sum()),
            "corpus_tokens": int(self.counts.sum()),
            "absent_share": 1 - seen / max(self.examined.ordinary, 1),
            "asked": self.trial.candidates if self.trial else None,
            "confirmed": len(tried.confirmed().ids) if tried else None,
        }

    def rarity(self) -> pd.DataFrame:
        """Its part of the `glitch_rarity` table."""
        counts = self.counts[self.examined.tokens.lengths > 0]
        tokens, _ = np.histogram(counts, [*_BANDS, np.inf])
        columns = {"tokenizer": self.name, "occurs": _BANDS.values(), "tokens": tokens}
        return pd.DataFrame(columns | {"share": tokens / max(self.examined.ordinary, 1)})

    def repeats(self, trial: Trial) -> pd.DataFrame:
        """Its part of the `glitch_repeats` table."""
        columns = {
            "role": np.where(np.arange(len(trial.ids)) < trial.candidates, "candidate", "control"),
            "probability": trial.probabilities,
            "repeated": trial.probabilities >= THRESHOLD,
        }
        return pd.DataFrame(self._tokens(trial.ids) | columns)


def tables(found: Sequence[Evidence]) -> dict[str, pd.DataFrame]:
    summary = pd.DataFrame([evidence.summary() for evidence in found])
    parts = {
        "glitch_summary": [summary.astype({"asked": "Int64", "confirmed": "Int64"})],
        "glitch": [evidence.rows() for evidence in found],
        "glitch_repeats": [e.repeats(e.trial) for e in found if e.trial],
        "glitch_rarity": [evidence.rarity() for evidence in found],
    }
    return {name: pd.concat(frames, ignore_index=True) for name, frames in parts.items() if frames}
