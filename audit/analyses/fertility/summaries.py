"""Each tokenizer over many languages. Those that are compared are compared on the same ones."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from audit.analyses.base import Row, Study
from audit.analyses.fertility.counts import Counts
from audit.core import statistics
from audit.core.statistics import Floats, ratio
from audit.corpora import languages

Chosen = NDArray[np.bool_]

_SUMMARY = ["languages_kept", "languages_lost", "median_premium", "worst_premium"]
_SUMMARY += ["worst_language", "worst_language_name", "gini", "median_tokens_per_word", "reason"]
_SUMMARY += ["languages_compared", "median_premium_low", "median_premium_high"]
_SUMMARY += ["gini_low", "gini_high"]


class Summaries:
    """The arrays have a row for each tokenizer and a column for each language."""

    def __init__(self, study: Study[Counts], frame: pd.DataFrame, seed: int) -> None:
        self._study, self._frame, self._names = study, frame, np.array([*study.languages], object)
        self._is_lost = self._column("lossy") > 0
        self._is_measured = self._column("segments")[0] > 0
        self._premiums, self._fertility = self._column("premium"), self._column("tokens_per_word")
        self._is_extra = np.isin(self._names, list(study.corpus.extras))
        self._is_other = self._names != study.corpus.reference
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
            blocks = np.zeros((len(keys), len(self._names), 2))
            for at, counted in own.items():
                blocks[keys.searchsorted(counted.keys), at] = counted.values
            sizes = blocks[:, :, 1] if blocks[:, :, 1].sum() > sizes.sum() else sizes
            sums = [statistics.resampled_sums(blocks[:, :, side], seed) for side in (0, 1)]
            with np.errstate(divide="ignore", invalid="ignore"):
                found.append(sums[0] / sums[1])
        return found, sizes

    def _members(self, is_member: Chosen) -> Chosen:
        """Extras count only in a group that has nothing else."""
        aligned = is_member & ~self._is_extra
        found: Chosen = (aligned if aligned.any() else is_member) & self._is_measured
        return found

    def _compared(self, members: Chosen) -> tuple[Chosen, Chosen]:
        """Which tokenizers and languages. One that loses most would leave the others none."""
        others = members & self._is_other if (members & self._is_other).any() else members
        is_in = 2 * self._is_lost[:, others].sum(axis=1) <= others.sum()
        is_in |= len(is_in) == 1
        return is_in, members & ~self._is_lost[is_in].any(axis=0) & is_in.any()

    @property
    def left_out(self) -> list[str]:
        members = self._members(np.ones(len(self._names), bool))
        is_in, shared = self._compared(members)
        return list(self._names[members & ~shared]) if is_in.any() else []

    def _rows(self, is_member: Chosen) -> list[Row]:
        members = self._members(is_member)
        is_in, shared = self._compared(members)
        return [
            {
                "tokenizer": name,
                "languages_kept": int((members & ~self._is_lost[at]).sum()),
                "languages_lost": int((members & self._is_lost[at]).sum()),
                "languages_compared": int(shared.sum() * is_in[at]),
            }
            | (self._figures(at, shared) if is_in[at] else {"reason": "it loses most languages"})
            for at, name in enumerate(self._study.tokenizers)
        ]

    def _figures(self, tokenizer: int, shared: Chosen) -> Row:
        fertility, premiums = self._fertility[tokenizer, shared], self._premiums[tokenizer]
        fertility = fertility[~np.isnan(fertility)]
        found: Row = {"median_tokens_per_word": np.median(fertility) if len(fertility) else np.nan}
        # The reference's own premium of 1 says nothing, and would pull the median of a few down.
        priced = shared & ~np.isnan(premiums)
        if not (others := priced & self._is_other).any():
            but = " but the reference" * bool(priced.any())
            return found | {"reason": f"no compared language{but} has a premium"}
        worst = self._names[np.flatnonzero(others)[premiums[others].argmax()]]
        resampled, sizes = self._resampled[tokenizer], self._block_sizes[:, priced].sum(axis=1)
        for name, values in {
            "median_premium": np.median(resampled[:, others], axis=1),
            "gini": statistics.gini(resampled[:, priced]),
        }.items():
            value, low, high, _ = statistics.estimate(values, sizes[sizes > 0])
            found |= {name: value, f"{name}_low": np.maximum(low, 0), f"{name}_high": high}
        return found | {
            "worst_premium": premiums[others].max(),
            "worst_language": worst,
            "worst_language_name": self._study.languages[worst].name,
            "reason": "no interval: too few blocks to resample" if np.isnan(high) else "",
        }

    def by_tokenizer(self) -> pd.DataFrame:
        rows = self._rows(np.ones(len(self._names), bool))
        return pd.DataFrame(rows, columns=["tokenizer", *_SUMMARY])

    def by_group(self, groups: Mapping[str, Sequence[str]]) -> pd.DataFrame:
        scripts = np.array([language.script for language in self._study.languages.values()])
        parts = [
            ("script", script, languages.script_name(script), scripts == script)
            for script in sorted({*scripts.tolist()} - {""})
        ]
        parts += [("user", name, name, np.isin(self._names, own)) for name, own in groups.items()]
        by_part = [
            [
                {"grouping": grouping, "group": group, "group_name": title} | r
                for r in self._rows(own)
            ]
            for grouping, group, title, own in parts
        ]
        rows = [row for own in zip(*by_part, strict=True) for row in own]
        return pd.DataFrame(
            rows, columns=["tokenizer", "grouping", "group", "group_name", *_SUMMARY]
        )

    def compression(self) -> pd.DataFrame:
        """Over all of the languages, lost or not, as TokEval has it."""
        chosen = self._members(np.ones(len(self._names), bool))
        tokens, size, segments, characters, cut, split = (
            np.nan_to_num(self._column(name)[:, chosen])
            for name in (
                *("tokens", "bytes", "segments", "characters"),
                *("cut_character_rate", "split_character_rate"),
            )
        )
        rows = [
            {
                "tokenizer": name,
                "languages": int(chosen.sum()),
                "languages_lost": int(self._is_lost[at, chosen].sum()),
                "tokens": int(total := tokens[at].sum()),
                "bytes_per_token": ratio(size[at].sum(), total),
                "characters_per_token": ratio(characters[at].sum(), total),
                "tokens_per_segment": ratio(total, segments[at].sum()),
                "gini_per_byte": _gini(tokens[at] / size[at]),
                "gini_per_segment": _gini(self._premiums[at, chosen]),
                "cut_character_rate": ratio(cut[at] @ tokens[at], total),
                "split_character_rate": ratio(split[at] @ characters[at], characters[at].sum()),
            }
            for at, name in enumerate(self._study.tokenizers)
        ]
        return pd.DataFrame(rows)


def _gini(costs: Floats) -> float:
    return float(statistics.gini(costs)) if len(costs) > 1 and costs.sum() > 0 else np.nan
