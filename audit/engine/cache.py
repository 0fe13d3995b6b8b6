"""Finished work on disk, by a key of everything that it depends on.

An entry is a SHA-256 and then compressed MessagePack: damage is noticed, and nothing is unpickled.
"""

import hashlib
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgpack
import numpy as np

from audit.core import files, versions
from audit.core.errors import AuditError
from audit.core.tally import Sums, Tally

_ARRAY, _SUMS, _LARGE_INTEGER, _TALLY = range(4)
_CHECKSUM_BYTES = 32


def key(*parts: object) -> str:
    return files.sha256(ascii((versions.counting(), parts)).encode())


def _path(key: str) -> Path:
    return files.cache_folder() / "results" / key[:2] / key


def _checksum(key: str, packed: bytes) -> bytes:
    return hashlib.sha256(key.encode() + packed).digest()


def get(key: str) -> Any:
    """The stored tally, or `None` if there is no sound one."""
    try:
        content = _path(key).read_bytes()
    except OSError:
        return None
    checksum, packed = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
    return _unpack(zlib.decompress(packed)) if checksum == _checksum(key, packed) else None


def put(key: str, tally: object) -> None:
    packed = zlib.compress(_pack(tally), 1)
    # A full or read-only cache costs only the chance to resume.
    with suppress(AuditError):
        files.write_bytes(_path(key), _checksum(key, packed) + packed)


def _pack(value: Any) -> bytes:
    packed: bytes = msgpack.packb(
        value, default=_extension, strict_types=True, unicode_errors="surrogatepass"
    )
    return packed


def _extension(value: Any) -> Any:
    if isinstance(value, np.ndarray) and value.dtype.kind != "O":
        stored = value
        if value.dtype.kind == "i" and value.size and value.min() >= 0:
            stored = value.astype(np.min_scalar_type(value.max()))
        fields = [value.dtype.str, stored.dtype.str, list(value.shape), stored.tobytes()]
        return msgpack.ExtType(_ARRAY, _pack(fields))
    if isinstance(value, Sums):
        return msgpack.ExtType(_SUMS, _pack([np.diff(value.keys, prepend=0), value.values]))
    if isinstance(value, Tally):
        name = f"{type(value).__module__}.{type(value).__qualname__}"
        return msgpack.ExtType(_TALLY, _pack([name, vars(value)]))
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, int):
        return msgpack.ExtType(_LARGE_INTEGER, b"%d" % value)
    if isinstance(value, tuple):
        return list(value)
    if isinstance(value, dict):
        return dict(value)
    raise TypeError(f"a tally cannot hold {type(value).__name__}")


def _unpack(packed: bytes) -> Any:
    return msgpack.unpackb(
        packed,
        ext_hook=_restore,
        use_list=False,
        strict_map_key=False,
        unicode_errors="surrogatepass",
    )


def _restore(code: int, packed: bytes) -> Any:
    if code == _LARGE_INTEGER:
        return int(packed)
    fields = _unpack(packed)
    if code == _TALLY:
        return Tally.kinds[fields[0]](**fields[1])
    if code == _ARRAY:
        dtype, stored, shape, content = fields
        return np.frombuffer(content, stored).astype(dtype).reshape(shape)
    return Sums(np.cumsum(fields[0]), fields[1])
