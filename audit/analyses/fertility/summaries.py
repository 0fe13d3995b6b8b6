"""Each tokenizer over many languages. Tokenizers are compared only on languages that all keep."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from audit.analyses import statistics
from audit.analyses.base import Study
from audit.analyses.fertility.counts import Counts
from audit.analyses.statistics import Floats
from audit.analyses.tables import Row, table_of
from audit.core.tally import ratio
from audit.corpora.languages import script_name

Mask = NDArray[np.bool_]

_SUMMARY = """median_premium median_premium_low median_premium_high gini gini_low gini_high
    worst_premium worst_language worst_language_name median_tokens_per_word
    languages_compared languages_kept languages_lost reason"""
_COMPRESSION = """tokenizer tokens bytes_per_token characters_per_token tokens_per_segment
    gini_per_byte gini_per_segment cut_character_rate split_character_rate
    languages languages_lost"""


class Summaries:
    """The arrays have a row for each tokenizer and a column for each language."""

    def __init__(self, study: Study[Counts], frame: pd.DataFrame, seed: int) -> None:
        self._study, self._frame, self._names = study, frame, np.array([*study.languages], object)
        self._is_lost = self._column("lossy") > 0
        self._is_measured = self._column("segments")[0] > 0
        self._premiums, self._fertility = self._column("premium"), self._column("tokens_per_word")
        self._is_extra = np.isin(self._names, list(study.corpus.extras))
        self._is_other = self._names != study.corpus.reference
        self._everything = self._members(np.ones(len(self._names), bool))
        self._resampled, self._block_sizes = self._resample(seed)

    def _column(self, name: str) -> Floats:
        values = self._frame[name].to_numpy(float, na_value=np.nan)
        return values.reshape(len(self._study.tokenizers), len(self._names))

    def _resample(self, seed: int) -> tuple[list[Floats], Floats]:
        """Each tokenizer's premiums in each resample; and each block's size in each language."""
        found, sizes = [], np.zeros((0, len(self._names)))
        paired = np.flatnonzero(~np.isnan(self._premiums).all(axis=0))
        for tallies in self._study.tallies.values() if len(paired) else ():
            own = {at: tallies[self._names[at]].blocks for at in paired}
            keys = np.unique(np.concatenate([sums.keys for sums in own.values()]))
            tokens, reference = np.zeros((2, len(keys), len(self._names)))
            for at, sums in own.items():
                rows = keys.searchsorted(sums.keys)
                tokens[rows, at], reference[rows, at] = sums.values.T
            sizes = max(sizes, reference, key=np.sum)
            above, below = (statistics.resampled_sums(side, seed) for side in (tokens, reference))
            with np.errstate(divide="ignore", invalid="ignore"):
                found.append(above / below)
        return found, sizes

    def _members(self, is_member: Mask) -> Mask:
        """The languages of a group that count. Extras do only in a group that has nothing else."""
        aligned = is_member & ~self._is_extra
        members: Mask = (aligned if aligned.any() else is_member) & self._is_measured
        return members

    def _compared(self, members: Mask) -> tuple[Mask, Mask]:
        """The tokenizers to compare, and the languages that they all keep.

        One that loses most of the languages is left out, or it would leave the others none.
        """
        others = members & self._is_other if (members & self._is_other).any() else members
        is_compared = 2 * self._is_lost[:, others].sum(axis=1) <= others.sum()
        is_compared |= len(is_compared) == 1
        return is_compared, members & ~self._is_lost[is_compared].any(axis=0) & is_compared.any()

    def uncompared(self) -> list[str]:
        """The languages that the summary leaves out."""
        is_compared, shared = self._compared(self._everything)
        return list(self._names[self._everything & ~shared]) if is_compared.any() else []

    def _row(self, at: int, members: Mask) -> Row:
        """Tokenizer number `at`, over one group of languages."""
        is_compared, shared = self._compared(members)
        row: Row = {
            "tokenizer": list(self._study.tokenizers)[at],
            "languages_kept": (members & ~self._is_lost[at]).sum(),
            "languages_lost": (members & self._is_lost[at]).sum(),
            "languages_compared": shared.sum() if is_compared[at] else 0,
        }
        if not is_compared[at]:
            return row | {"reason": "it loses most languages"}
        fertility, premiums = self._fertility[at], self._premiums[at]
        if (has_words := shared & ~np.isnan(fertility)).any():
            row["median_tokens_per_word"] = np.median(fertility[has_words])
        # The reference's own premium of 1 says nothing, and would pull the median of a few down.
        paired = shared & ~np.isnan(premiums)
        if not (others := paired & self._is_other).any():
            but = " but the reference" if paired.any() else ""
            return row | {"reason": f"no compared language{but} has a premium"}
        worst = self._names[others][premiums[others].argmax()]
        resampled, sizes = self._resampled[at], self._block_sizes[:, paired].sum(axis=1)
        median = statistics.estimate(np.median(resampled[:, others], axis=1), sizes[sizes > 0])
        gini = statistics.estimate(statistics.gini(resampled[:, paired]), sizes[sizes > 0])
        return row | {
            **median.columns("median_premium", least=0),
            **gini.columns("gini", least=0),
            "worst_premium": premiums[others].max(),
            "worst_language": worst,
            "worst_language_name": self._study.languages[worst].name,
            "reason": "no interval: too few blocks to resample" if np.isnan(gini.high) else "",
        }

    def by_tokenizer(self) -> pd.DataFrame:
        rows = [self._row(at, self._everything) for at in range(len(self._study.tokenizers))]
        return table_of(rows, f"tokenizer {_SUMMARY}")

    def by_group(self, groups: Mapping[str, Sequence[str]]) -> pd.DataFrame:
        """For each script, and for each of the user's groups."""
        scripts = np.array([language.script for language in self._study.languages.values()])
        parts = [
            ("script", script, script_name(script), scripts == script)
            for script in sorted({*scripts.tolist()} - {""})
        ]
        parts += [("user", name, name, np.isin(self._names, own)) for name, own in groups.items()]
        rows = [
            {"grouping": grouping, "group": group, "group_name": title}
            | self._row(at, self._members(is_member))
            for at in range(len(self._study.tokenizers))
            for grouping, group, title, is_member in parts
        ]
        return table_of(rows, f"tokenizer grouping group group_name {_SUMMARY}")

    def compression(self) -> pd.DataFrame:
        """Over all of the languages, lost or not, as TokEval has it."""
        chosen = self._everything
        columns = "tokens bytes segments characters cut_character_rate split_character_rate"
        tokens, size, segments, characters, cut, split = (
            np.nan_to_num(self._column(name)[:, chosen]) for name in columns.split()
        )
        rows = [
            {
                "tokenizer": name,
                "tokens": int(total := tokens[at].sum()),
                "bytes_per_token": ratio(size[at].sum(), total),
                "characters_per_token": ratio(characters[at].sum(), total),
                "tokens_per_segment": ratio(total, segments[at].sum()),
                "gini_per_byte": _gini(tokens[at] / size[at]),
                "gini_per_segment": _gini(self._premiums[at, chosen]),
                "cut_character_rate": ratio(cut[at] @ tokens[at], total),
                "split_character_rate": ratio(split[at] @ characters[at], characters[at].sum()),
                "languages": chosen.sum(),
                "languages_lost": self._is_lost[at, chosen].sum(),
            }
            for at, name in enumerate(self._study.tokenizers)
        ]
        return table_of(rows, _COMPRESSION)


def _gini(costs: Floats) -> float:
    return float(statistics.gini(costs)) if len(costs) > 1 and costs.sum() > 0 else np.nan
