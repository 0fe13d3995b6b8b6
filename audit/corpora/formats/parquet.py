"""Parquet files, and the batches that `datasets` gives."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from audit.core import limits
from audit.core.errors import library_errors
from audit.corpora.file import File
from audit.corpora.table import Record, Table

BATCH_ROWS = 256


def _columns(fields: Any) -> Iterator[str]:
    import pyarrow

    for field in fields:
        inside = list(_columns(field.type)) if pyarrow.types.is_struct(field.type) else []
        yield from [f"{field.name}.{column}" for column in inside] or [field.name]


def table(origin: str, format: str, schema: Any, batches: Callable[..., Iterable[Any]]) -> Table:
    """`batches` takes the fields of the top level that are needed."""

    def records(columns: Sequence[str]) -> Iterator[Record]:
        fields = [f for f in schema.names if any(f"{c}.".startswith(f"{f}.") for c in columns)]
        return enumerate((row for batch in batches(fields) for row in batch.to_pylist()), 1)

    return Table(origin, format, "row", list(_columns(schema)), records)


def read(file: File) -> Table:
    from pyarrow.parquet import ParquetFile

    @contextmanager
    def opened() -> Iterator[Any]:
        damage = library_errors(f"cannot read {file.name} as Parquet", "Get a fresh copy.")
        with file.opened(unpack=False) as stored, damage:
            yield ParquetFile(stored, buffer_size=limits.MIB, pre_buffer=False)

    def batches(fields: list[str]) -> Iterator[Any]:
        with opened() as content:
            yield from content.iter_batches(BATCH_ROWS, columns=fields, use_threads=False)

    with opened() as content:
        return table(file.name, "Parquet", content.schema_arrow, batches)
