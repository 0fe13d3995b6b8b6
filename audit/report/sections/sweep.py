"""What a sweep's report says: the size to take, the curves, and the tokens that are too rare."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import pandas as pd

from audit.core.display import listing, plural
from audit.report.section import Chart, Column, Section, Table, chart_of

#: As many as the charts have clear colours for.
_DRAWN = 9
_NAMED = 6
#: Gowda and May want this share of the tokens to have enough uses.
_ENOUGH_SHARE = 0.95
_GOWDA_MAY = (
    "Gowda, T. and May, J. (2020). Finding the Optimal Vocabulary Size for Neural Machine "
    "Translation. Findings of EMNLP 2020, 3955–3964."
)


class Rules(NamedTuple):
    """The thresholds that a sweep is judged by, which its report states."""

    #: A curve is flat where doubling the size saves less than this share of the tokens.
    flat: float
    #: A token that occurs less often in the training text is too rare to learn.
    enough_uses: int
    #: A size is passed over if a larger share of its learned tokens come from a pair seen once.
    most_seen_once: float
    #: A language is near its floor if it has at most this many tokens for each piece.
    near: float


@dataclass(frozen=True, eq=False)
class Sweep:
    """The measurements, and what they were made on."""

    #: A row for each size and language, and a row for each size.
    curves: pd.DataFrame
    rare: pd.DataFrame
    #: The sizes of `sweep.csv`. With a base, the other tables also have it, as size 0.
    sizes: Sequence[int]
    #: Where each language's curve flattens, if it does, and the size to take.
    flattens: Mapping[str, int | None]
    chosen: int
    rules: Rules
    #: The name of the tokenizer that was extended, if any.
    base: str | None
    #: The held-out languages that the training text is known to have, and the reference language.
    trained: Sequence[str]
    reference: str | None
    #: Where the held-out text came from, as a phrase.
    measured_on: str

    @property
    def smallest(self) -> int:
        return int(self.curves["size"].min())

    @property
    def unit(self) -> str:
        return "Tokens added" if self.base else "Vocabulary size"

    @property
    def has_floor(self) -> bool:
        """A base over characters has no split that could set one."""
        return bool(self.curves.floor_tokens.notna().any())

    def name(self, size: int) -> str:
        return plural(size, "added token" if self.base else "token")

    def at(self, size: int) -> pd.DataFrame:
        return self.curves[self.curves["size"] == size].set_index("language")

    @cached_property
    def languages(self) -> pd.DataFrame:
        """A row for each language, at the chosen size. Those that were trained on come first."""
        rows = self.at(self.chosen).drop(columns="saved_per_doubling")
        rows["flattens_at"] = pd.Series(self.flattens, dtype="Int64")
        rows["saved"] = 1 - rows.pop("relative_tokens")
        rows["is_other"] = ~rows.index.isin(self.trained)
        rows = rows.sort_values(["is_other", "saved"], ascending=[True, False], kind="stable")
        return rows.drop(columns="is_other").reset_index()

    @property
    def featured(self) -> list[str]:
        return list(self.languages.language[:_DRAWN])


def sections(sweep: Sweep) -> dict[str, Section]:
    return {"cost": _cost(sweep), "flattening": _flattening(sweep), "rare": _rare(sweep)}


def _cost(sweep: Sweep) -> Section:
    curves = sweep.curves
    asked = curves.loc[curves["size"].isin(sweep.sizes), ["size", "language", "tokens", "premium"]]
    shown = {
        "language_name": Column("Language"),
        "size": Column(sweep.unit, ",d"),
        "tokens": Column("Tokens", ",d"),
        "premium": Column("Premium", ".2f"),
        "bytes_per_token": Column("Bytes per token", ".2f"),
        "saved_per_doubling": Column("Saved per doubling", ".1%"),
    }
    meaning = "A size is the whole vocabulary: the base symbols, the merges and any special tokens."
    if sweep.base:
        meaning = f"A size is the number of tokens added to {sweep.base}, which is itself size 0."
    findings = [_cost_finding(sweep), *_premium_findings(sweep), *_floor_findings(sweep)]
    notes = []
    if alone := list(sweep.languages.language_name[sweep.languages.premium.isna()]):
        notes.append(f"Text that translates nothing has no premium: {listing(alone)}.")
    if len(sweep.languages) > _DRAWN:
        notes.append(f"The charts show {_DRAWN} of the languages. The tables have them all.")
    made = f"{sweep.base} was extended by continued BPE" if sweep.base else "BPE was trained"
    in_order = curves.set_index("language", drop=False).loc[sweep.languages.language]
    return Section(
        "Held-out cost",
        f"Tokens of text that the training did not see: {sweep.measured_on}. {meaning}",
        findings,
        headlines=len(findings),
        charts=_cost_charts(sweep),
        tables=[
            Table("sweep_curves", in_order, "Each language at each size", _filled(shown, curves)),
            Table("sweep", asked, "Held-out tokens and premium, by size and language"),
        ],
        notes=notes,
        methods=f"{made} once, and cut back to each smaller size. Tokens were counted on "
        f"{sweep.measured_on}.",
    )


def _filled(columns: dict[str, Column], frame: pd.DataFrame) -> dict[str, Column]:
    return {name: column for name, column in columns.items() if frame[name].notna().any()}


def _cost_finding(sweep: Sweep) -> str:
    rows, chosen, first = sweep.languages, sweep.chosen, sweep.smallest
    if first == chosen:
        each = [f"{r.language_name} {r.bytes_per_token:.2f}" for r in rows.itertuples()]
        return f"Bytes per token, with {sweep.name(chosen)}: {listing(each, _NAMED)}."
    changed, same = rows[rows.saved != 0], list(rows.language_name[rows.saved == 0])
    each = [f"{_percent(r['saved'])} in {r['language_name']}" for r in changed.to_dict("records")]
    step = f"Going from {first:,} to {sweep.name(chosen)}"
    if sweep.base:
        step = f"Adding {plural(chosen, 'token')} to {sweep.base}"
    finding = f"{step} saves {listing(each, _NAMED) or 'no tokens'}."
    if each and same:
        finding += f" The count stays the same in {listing(same, _NAMED)}."
    return finding


def _percent(share: float) -> str:
    return f"{share:.0%}" if abs(share) >= 0.01 else f"{share:.2%}"


def _premium_findings(sweep: Sweep) -> Iterator[str]:
    reference, rows = sweep.reference, sweep.languages.set_index("language")
    others = rows[(rows.index != reference) & rows.premium.notna()]
    if sweep.base:
        others = others[others.saved >= sweep.rules.flat]
    if reference not in rows.index or others.empty:
        return
    name, before, each = rows.language_name[str(reference)], sweep.at(0).premium, []
    for language, row in others.sort_values("premium", ascending=False).iterrows():
        was = f" (from {before[str(language)]:.2f})" if sweep.base else ""
        each.append(f"{row['language_name']} {row['premium']:.2f}{was}")
    finding = f"Premiums over {name}, with {sweep.name(sweep.chosen)}: {listing(each, _NAMED)}."
    if sweep.trained and reference not in sweep.trained and not sweep.base:
        finding += f" They are low if the training lacks {name}: none of its text has that label."
    yield finding


def _floor_findings(sweep: Sweep) -> Iterator[str]:
    if not sweep.has_floor:
        return
    last, each = sweep.at(sweep.sizes[-1]), []
    gained = last[last.relative_tokens <= 1 - sweep.rules.flat]
    for row in gained[gained.tokens <= sweep.rules.near * gained.floor_tokens].to_dict("records"):
        above, premium = row["tokens"] / row["floor_tokens"] - 1, row["floor_premium"]
        floor = "its floor" if pd.isna(premium) else f"its floor (a premium of {premium:.2f})"
        each.append(f"{row['language_name']} is within {above:.1%} of {floor}")
    if each:
        yield (
            f"With {sweep.name(sweep.sizes[-1])}, {listing(each)}. The split sets that floor, so "
            "more tokens cannot lower it. Where it cuts words at their marks, --mend-split can."
        )


def _cost_charts(sweep: Sweep) -> list[Chart]:
    rows = sweep.curves.set_index("language", drop=False).loc[sweep.featured]
    first = sweep.at(sweep.smallest).tokens
    rows = rows.assign(
        floor=rows.floor_tokens.to_numpy(float, na_value=math.nan) / first[rows.index].to_numpy()
    )
    against = sweep.base or f"size {sweep.smallest:,}"
    caption = f"The upright line marks {sweep.name(sweep.chosen)}."
    if sweep.has_floor:
        caption += " Each dashed line is a language's floor: one token for each piece of the split."

    def chart(name: str, title: str, data: pd.DataFrame, y: dict[str, str], format: str) -> Chart:
        return chart_of(
            name,
            title,
            "lines",
            data.reset_index(drop=True),
            {"size": sweep.unit, **y, "language_name": "Language"},
            floor="floor" if sweep.has_floor else None,
            log_x=not sweep.base,
            format=format,
            rule=sweep.chosen,
            caption=caption,
        )

    relative = {"relative_tokens": f"Tokens, relative to {against}"}
    charts = [chart("sweep_tokens", "Held-out tokens at each size", rows, relative, ".0%")]
    if (aligned := rows[rows.premium.notna()]).language.nunique() > 1:
        aligned = aligned.assign(floor=aligned.floor_premium)
        title = "Premium at each size"
        charts.append(chart("sweep_premium", title, aligned, {"premium": "Premium"}, ".2f"))
    return charts


def _flattening(sweep: Sweep) -> Section:
    rows, chosen, first = sweep.languages, sweep.chosen, sweep.smallest
    shown = {
        "language_name": Column("Language"),
        "flattens_at": Column("Flattens at", ",d"),
        "tokens": Column("Tokens", ",d"),
        "saved": Column(f"Saved against {sweep.base or f'size {first:,}'}", ".1%"),
        "premium": Column("Premium", ".2f"),
        "floor_tokens": Column("Floor, in tokens", ",d"),
        "floor_premium": Column("Floor, as a premium", ".2f"),
    }
    title = f"Each language with {sweep.name(chosen)}"
    caption = "A curve that has not flattened within these sizes has a dash."
    table = Table("sweep_languages", rows, title, _filled(shown, rows), caption, for_paper=True)
    rule = f"doubling the size saves less than {sweep.rules.flat:.0%} of the held-out tokens"
    return Section(
        "Where gains flatten",
        f"A curve flattens at the least size beyond which {rule}. The size to take is the least "
        "at which every curve has flattened, or else the largest. Sizes at which over "
        f"{sweep.rules.most_seen_once:.0%} of the learned tokens come from a pair seen once are "
        "passed over.",
        _flattening_findings(sweep),
        headlines=2,
        tables=[table],
        methods=f"A curve was called flat where {rule}.",
    )


def _flattening_findings(sweep: Sweep) -> list[str]:
    rows, chosen = sweep.languages, sweep.chosen
    sizes = list(filter(None, sweep.sizes))
    if len(sizes) < 2:
        return ["One size cannot show where the gains flatten. Give several to --sizes."]
    steep = rows[rows.flattens_at.isna()]
    if steep.empty:
        flat = (
            f"The gains flatten at {sweep.name(chosen)}: beyond that, doubling the size saves less "
            f"than {sweep.rules.flat:.0%} in every language."
        )
        if chosen == sizes[0]:
            flat += " It is the smallest size tried, so sweep smaller ones too."
        return [flat]
    saved = sweep.at(chosen).saved_per_doubling[steep.language]
    each = [f"{s:.0%} in {name}" for s, name in zip(saved, steep.language_name, strict=True)]
    falling = (
        f"The gains have not flattened by {sweep.name(chosen)}: on the way there, doubling the "
        f"size still saved {listing(each, _NAMED)}."
    )
    if chosen == sizes[-1]:
        return [f"{falling} Sweep larger sizes too."]
    following = sizes[sizes.index(chosen) + 1]
    once = sweep.rare.set_index("size").seen_once[following]
    thin = (
        f"A size over {chosen:,} needs more training text: of {sweep.name(following)}, {once:,} "
        "come from a pair that was seen once."
    )
    return [falling, thin] if chosen > sizes[0] else [thin]


def _rare(sweep: Sweep) -> Section:
    sizes, enough = sweep.rare, sweep.rules.enough_uses
    shown = {
        "size": Column(sweep.unit, ",d"),
        "learned": Column("Learned tokens", ",d"),
        "too_rare": Column("Too rare to learn", ",d"),
        "too_rare_share": Column("Share", ".1%"),
        "seen_once": Column("From a pair seen once", ",d"),
        "unused": Column("Not in the held-out text", ",d"),
    }
    learning = sizes[sizes.learned > 0]
    [row] = sizes[sizes["size"] == sweep.chosen].to_dict("records")
    rare = (
        f"With {sweep.name(row['size'])}, {row['too_rare']:,} of the {row['learned']:,} learned "
        f"ones occur fewer than {enough} times in the training text."
    )
    if row["seen_once"]:
        rare += f" {row['seen_once']:,} come from a pair that was seen once."
    sound = learning["size"][learning.too_rare_share <= 1 - _ENOUGH_SHARE]
    verdict = f"holds up to size {sound.max():,}" if len(sound) else "fails at each of these sizes"
    rule = (
        f"As a rule of thumb, {_ENOUGH_SHARE:.0%} of the tokens should occur that often. For a "
        f"model that trains on this text alone, that {verdict}."
    )
    kinds = {column: shown[column].label for column in ("too_rare", "seen_once", "unused")}
    counts = learning.rename(columns=kinds).melt("size", list(kinds.values()), "kind", "count")
    axes = {"size": sweep.unit, "count": "Tokens", "kind": "Learned tokens"}
    title = "Learned tokens with little behind them"
    return Section(
        "Tokens too rare to learn",
        "A model learns a token's embedding from its uses. A token counts as too rare if the "
        f"encoded training text has it fewer than {enough} times.",
        [rare, rule],
        headlines=2,
        charts=[chart_of("sweep_rare", title, "lines", counts, axes, log_x=True, format=",d")],
        tables=[Table("sweep_sizes", sizes, "Each size", shown, for_paper=True)],
        notes=[
            "A model that trains on more text than the tokenizer did will see each token more "
            "often. Uses are counted on the text as it is, without weights.",
            "A small held-out text lacks many tokens that are of use.",
        ],
        methods=f"A learned token was called too rare if it occurs fewer than {enough} times "
        "in the encoded training text, after Gowda and May (2020).",
        citations=[_GOWDA_MAY],
    )
