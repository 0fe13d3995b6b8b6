"""The tables that a paper on tokenizers usually has."""

import pandas as pd

from audit.analyses.base import Row, Study
from audit.analyses.featured import labels
from audit.core.display import listing
from audit.report.section import Column, Table

_LOST = "† The tokenizer loses over 1% of that text, so it has no figure."
_COMPRESSION = {
    "tokenizer": Column("Tokenizer"),
    "tokens": Column("Tokens", ",d"),
    "bytes_per_token": Column("Bytes per token", ".3f"),
    "tokens_per_segment": Column("Tokens per segment", ".1f"),
    "gini_per_byte": Column("Gini per byte", ".4f"),
    "gini_per_segment": Column("Gini per segment", ".4f"),
    "split_character_rate": Column("Characters split", ".1%"),
}


def compression(frame: pd.DataFrame, noun: str) -> Table:
    caption = ""
    kept = [row for row, lost in enumerate(frame.languages_lost) if not lost]
    if lossy := list(frame.tokenizer[frame.languages_lost > 0]):
        caption = f"Not listed, for losing over 1% of some {noun}: {listing(lossy, 8)}."
    shown = {name: column for name, column in _COMPRESSION.items() if frame[name].notna().any()}
    title = f"Compression, over every {noun}"
    return Table("fertility_compression", frame, title, shown, caption, kept, for_paper=True)


def by_language(study: Study, frame: pd.DataFrame) -> list[Table]:
    """A row for each language, and a column for each tokenizer."""
    names, is_lossy = labels(study), bool(frame.lossy.any())

    def table(column: str, title: str, caption: str, format: str, first: str = "") -> Table:
        def cell(row: Row) -> str | None:
            if row["lossy"]:
                return "†"
            mark = first if row["rank"] == 1 else ""
            return None if pd.isna(row[column]) else f"{mark}{row[column]:{format}}"

        rows = frame.assign(rank=frame["rank"].fillna(0)).to_dict("records")
        cells = {(row["language"], row["tokenizer"]): cell(row) for row in rows}
        wide = [[names[key], *(cells[key, name] for name in study.tokenizers)] for key in names]
        headings = [Column(study.noun.title()), *(Column(n, format) for n in study.tokenizers)]
        shown = {str(at): heading for at, heading in enumerate(headings)}
        made = pd.DataFrame(sorted(wide, key=lambda row: str(row[0])), columns=list(shown))
        return Table(f"{column}_by_language", made, title, shown, caption + f" {_LOST}" * is_lossy)

    best = "* No other tokenizer is shown to need fewer."
    found = [table("tokens", f"Tokens, by {study.noun}", best, ",d", "*")]
    if frame.premium.notna().any() and len(names) > 1:
        over = f"Tokens over those of the same text in {names[str(study.corpus.reference)]}."
        found.append(table("premium", "Premium, by language", over, ".2f"))
    return found
