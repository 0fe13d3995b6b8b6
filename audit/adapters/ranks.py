"""Vocabularies that are ranks and a pattern, encoded by tiktoken or by us."""

import binascii
import dataclasses
import re
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from audit.adapters.loaded import LoadedTokenizer, damaged
from audit.bpe import patterns, split
from audit.bpe.encoder import OwnTokenizer
from audit.bpe.export import SIDECAR_SUFFIX, SIDECAR_VERSION
from audit.bpe.vocabulary import BpeVocabulary
from audit.core import files, limits
from audit.core.errors import AuditError, library_errors
from audit.core.tokenizer import Encoded, Source, Vocabulary, well_formed

if TYPE_CHECKING:
    import tiktoken

_FIRST_LINE = re.compile(rb"\s*[A-Za-z0-9+/]+=*[ \t]+\d+\s")


def recognise(content: bytes) -> bool:
    return _FIRST_LINE.match(content) is not None


def parse(source: Source) -> BpeVocabulary:
    """Read lines of `base64 rank`."""
    ranks: dict[bytes, int] = {}
    for number, line in enumerate(source.content.splitlines(), 1):
        try:
            spelled, rank = line.split()
            token = binascii.a2b_base64(spelled, strict_mode=True)
            if token in ranks:
                raise damaged(source.name, f"line {number:,} repeats a token")
            ranks[token] = int(rank)
        except ValueError:
            if line.strip():
                cause = f"line {number:,} is not a base64 token and a rank"
                raise damaged(source.name, cause) from None
    return checked(source.name, ranks, source.pattern or "", source.special)


def checked(
    name: str, ranks: Mapping[bytes, int], pattern: str, special: Mapping[str, int]
) -> BpeVocabulary:
    """Refuse what would make tiktoken panic or give ids that cannot be decoded."""
    ids = {*ranks.values()}
    if len(ids) < len(ranks) or not ids.isdisjoint(special.values()):
        raise damaged(name, "two tokens share an id")
    if lacking := [byte for byte in range(256) if bytes([byte]) not in ranks]:
        raise damaged(name, f"it lacks {len(lacking)} of the 256 bytes, first 0x{lacking[0]:02X}")
    ids.update(special.values())
    if min(ids) < 0 or max(ids) >= limits.TOKEN_ID:
        raise damaged(name, f"an id is outside 0 to {limits.TOKEN_ID - 1:,}")
    return BpeVocabulary.of_ranks(ranks, pattern, special)


def with_sidecar(source: Source, path: Path) -> Source:
    """Add the pattern and special tokens that `FILE.json` states for the rank file `FILE`."""
    sidecar = path.with_name(path.name + SIDECAR_SUFFIX)
    if not sidecar.is_file():
        return source
    stated = files.read_json(sidecar)
    special = stated.get("special_tokens", {}) if isinstance(stated, dict) else None
    if (
        not isinstance(special, dict)
        or stated.get("version", SIDECAR_VERSION) != SIDECAR_VERSION
        or not all(type(id) is int and "" != t == well_formed(t) for t, id in special.items())
        or not isinstance(stated.get("pattern"), str)
    ):
        raise AuditError(
            f"{sidecar} does not describe a rank file in a form that this tokaudit reads.\n"
            'It should be like {"version": 1, "pattern": "cl100k", '
            '"special_tokens": {"<|end|>": 1000}}.'
        )
    if stated.get("sha256", source.sha256) != source.sha256:
        raise AuditError(
            f"{path} has changed since {sidecar.name} was written for it: the checksum differs.\n"
            f'Export it again, or remove "sha256" from {sidecar.name} if the change is yours.'
        )
    return dataclasses.replace(source, pattern=patterns.resolve(stated["pattern"]), special=special)


class _RankFile(LoadedTokenizer):
    def __init__(self, source: Source, read: Callable[[Source], BpeVocabulary] = parse) -> None:
        self.name, self.source, self._read = source.name, source, read

    def _read_bpe(self) -> BpeVocabulary:
        return self._read(self.source)

    @property
    def pattern(self) -> str | None:
        return self.source.pattern or self.bpe.pattern

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return self.bpe.vocabulary


class Tiktoken(_RankFile):
    """The official implementation."""

    implementation = "tiktoken"

    @cached_property
    def _encoding(self) -> "tiktoken.Encoding":
        import tiktoken

        ranks, pattern, special = self.bpe.whole, self.bpe.pattern, self.vocabulary.special
        split.compiled(pattern)  # the same message for a bad pattern under either engine
        with library_errors(f"tiktoken cannot load {self.name}", "Check its pattern."):
            return tiktoken.Encoding(
                self.name,
                pat_str=pattern,
                mergeable_ranks=dict(ranks),
                special_tokens=dict(special),
            )

    def _encode(self, texts: Sequence[str], allowed: frozenset[str], jobs: int) -> Encoded:
        # Unlike `encode_ordinary`, `encode` reports a failed split without a panic on stderr.
        encode = partial(self._encoding.encode, allowed_special=allowed, disallowed_special=())
        texts = [text if type(text) is str else well_formed(text) for text in texts]
        advice = "It fails on runs of about a million like characters; `--engine own` does not."
        with library_errors(f"tiktoken failed with {self.name}", advice):
            if jobs == 1:
                return Encoded.from_lists([encode(text) for text in texts])
            with ThreadPoolExecutor(jobs) as pool:
                return Encoded.from_lists(list(pool.map(encode, texts)))


class OwnRanks(_RankFile, OwnTokenizer):
    """Our encoder on the same ranks."""
