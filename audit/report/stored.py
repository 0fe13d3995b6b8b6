"""Sections and drawings in the cache, as the plain values that it holds."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from audit.core import cache, versions
from audit.report import section

_CLASSES = {
    name: kind
    for name, kind in vars(section).items()
    if isinstance(kind, type) and kind.__module__ == section.__name__
}
_SEQUENCES = {"list": list, "tuple": tuple}
_MISSING = {"NA": pd.NA}
_SCALARS = (str, bytes, int, float, type(None), np.generic)


def key(*parts: object) -> str:
    return cache.key(versions.reporting(), parts)


def plain(value: Any) -> Any:
    """`value` with each container as a tuple that starts with the name of its kind."""
    if isinstance(value, _SCALARS):
        return value
    if value is pd.NA:
        return ("NA",)
    if isinstance(value, pd.DataFrame):
        columns = [_column(column) for _, column in value.items()]
        is_counted = value.index.equals(pd.RangeIndex(len(value)))
        index = len(value) if is_counted else _column(value.index.to_series())
        return "frame", tuple(value.columns), columns, index
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        return "array", value
    if isinstance(value, Mapping):
        return "dict", [plain(key) for key in value], [plain(item) for item in value.values()]
    if (name := type(value).__name__) in _CLASSES:
        fields = vars(value).values() if dataclasses.is_dataclass(value) else value
        return name, *map(plain, fields)
    if isinstance(value, list | tuple | range):
        return "list" if isinstance(value, list) else "tuple", *map(plain, value)
    raise TypeError(f"a section cannot hold {name}")


def _column(column: "pd.Series[Any]") -> tuple[Any, ...]:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return str(column.dtype), plain(column.to_numpy())
    if isinstance(column.dtype, pd.CategoricalDtype):
        return "category", plain(column.tolist()), plain(column.dtype.categories.tolist())
    return str(column.dtype), plain(column.tolist())


def restored(value: Any) -> Any:
    if not isinstance(value, tuple):
        return value
    kind, *parts = value
    if kind == "frame":
        names, columns, index = parts
        frame = pd.DataFrame(dict(enumerate(_series(*column) for column in columns)))
        frame = frame.set_axis(list(names), axis="columns")
        if isinstance(index, int):
            return frame.reindex(pd.RangeIndex(index))
        return frame.set_axis(pd.Index(_series(*index)))
    if kind == "array":
        return parts[0]
    if kind == "dict":
        return dict(zip(map(restored, parts[0]), map(restored, parts[1]), strict=True))
    if kind in _MISSING:
        return _MISSING[kind]
    fields = [restored(part) if type(part) is tuple else part for part in parts]
    return _SEQUENCES[kind](fields) if kind in _SEQUENCES else _CLASSES[kind](*fields)


def _series(dtype: Any, values: Any, categories: Any = None) -> "pd.Series[Any]":
    dtype = pd.CategoricalDtype(restored(categories)) if categories else dtype
    series: pd.Series[Any] = pd.Series(restored(values), dtype=dtype)
    return series
