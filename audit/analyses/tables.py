"""How an analysis makes its tables.

Columns go by meaning: what identifies the row, the main figures with their intervals, the details,
and last the `reason` for any empty cell. What cannot be measured is empty, never 0.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd

from audit.core.display import token_text

#: One row of a table, by column.
Row = dict[Any, Any]
#: A table's last column, which the audit turns into `file` and `line`. Each cell is the `digest` of
#: a segment in the row's language, or a word to look for.
PLACE = "place"

_WITH_GAPS = {"integer": "Int64", "boolean": "boolean"}


def table_of(rows: Iterable[Row | Sequence[Any]], columns: str) -> pd.DataFrame:
    """A table with these `columns`, which are names between spaces.

    A row is a tuple in that order, or a dict, which may leave cells out. Integers and booleans keep
    their type where some are missing.
    """
    frame = pd.DataFrame(list(rows), columns=columns.split(), dtype=object)
    kinds = {name: pd.api.types.infer_dtype(frame[name]) for name in frame if frame[name].hasnans}
    types = {name: _WITH_GAPS[kind] for name, kind in kinds.items() if kind in _WITH_GAPS}
    return frame.astype(types).infer_objects()


def reasons(*each: str) -> str:
    """A row's `reason`, from those of these that are not empty."""
    return "; ".join(filter(None, each))


def token_columns(name: str, tokens: Sequence[bytes]) -> dict[str, Any]:
    """The column `name` with each token's text, and `name_hex` with its exact bytes."""
    forms = {name: map(token_text, tokens), f"{name}_hex": map(bytes.hex, tokens)}
    return {column: pd.array(list(texts), "str") for column, texts in forms.items()}
