"""What a GGUF file says of its tokenizer, with the defaults and corrections of llama.cpp."""

import tomllib
from enum import IntEnum
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any, TypeVar

from audit.adapters.gguf import header
from audit.adapters.loaded import damaged
from audit.core import spelling
from audit.core.errors import AuditError
from audit.core.tokenizer import Source, Vocabulary

T = TypeVar("T")

#: The values of `tokenizer.ggml.model`. The last two are BPE over characters and over bytes.
SENTENCEPIECE, UNIGRAM, WORDPIECE, GEMMA4, BYTE_LEVEL = "llama", "t5", "bert", "gemma4", "gpt2"
#: The split names under which the byte-level style is BPE over characters after all.
_OVER_CHARACTERS = ("gemma4", "sarvam-moe")
_DEFAULT_IDS = {
    SENTENCEPIECE: {"unknown": 0, "bos": 1, "eos": 2},
    UNIGRAM: {"padding": 0, "eos": 1, "unknown": 2},
    WORDPIECE: {"padding": 0, "unknown": 100, "bos": 101, "seperator": 102, "mask": 103},
    GEMMA4: {},
    BYTE_LEVEL: {"bos": 11, "eos": 11},
}
#: Options of later builds of llama.cpp: the styles that each affects, and the value that we follow.
_LATER_OPTIONS = {
    "normalizer.lowercase": ([WORDPIECE], True),
    "normalizer.strip_accents": ([WORDPIECE], True),
    "normalizer.nfc": ([UNIGRAM], False),
    "metaspace.prepend_scheme": ([SENTENCEPIECE, GEMMA4, BYTE_LEVEL], b"never"),
}


class Kind(IntEnum):
    NORMAL, UNKNOWN, CONTROL, USER_DEFINED, UNUSED, BYTE = range(1, 7)


@cache
def table(name: str) -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name(f"{name}.toml").read_text("utf-8"))


class Model:
    def __init__(self, content: bytes, name: str) -> None:
        self.name, self.values = name, header.values(content, name)
        if not self.values.get("tokenizer.ggml.tokens"):
            raise AuditError(
                f"{name} holds no vocabulary.\n"
                "Give the model's own GGUF file or, if it is in several parts, the first."
            )
        self.style, self.split = self.text("tokenizer.ggml.model"), self.text("tokenizer.ggml.pre")
        if self.style not in _DEFAULT_IDS:
            raise AuditError(
                f"{name} spells its tokens in the style {self.style[:60]!r}, which tokaudit does "
                "not know.\nGive the model's tokenizer.json."
            )
        self.is_byte_level = self.style == BYTE_LEVEL and self.split not in _OVER_CHARACTERS
        #: Each token as the file spells it.
        self.spelled = self.array("tokens", bytes)
        self.ids = {token: id for id, token in enumerate(self.spelled) if token}
        self.kinds = self.for_each_token("token_type", int, Kind.NORMAL)
        #: The ids at which generation stops.
        self.stops = {id for role in ("eos", "eot", "eom") if (id := self.id_of(role)) is not None}
        self._recognise_markers()

    def _checked(self, key: str, value: Any, kind: type[T]) -> T:
        if not isinstance(value, kind):
            raise damaged(self.name, f"{key} has the wrong type")
        return value

    def text(self, key: str) -> str:
        return self._checked(key, self.values.get(key, b""), bytes).decode(errors="replace")

    def flag(self, field: str, default: bool) -> bool:
        key = f"tokenizer.ggml.{field}"
        return self._checked(key, self.values.get(key, default), bool)

    def array(self, field: str, kind: Any) -> list[Any]:
        key = f"tokenizer.ggml.{field}"
        items = self._checked(key, self.values.get(key, []), list)
        if items:
            self._checked(key, items[0], kind)
        return items

    def for_each_token(self, field: str, kind: Any, default: Any) -> list[Any]:
        count = len(self.spelled)
        if len(items := self.array(field, kind) or [default] * count) < count:
            raise damaged(self.name, f"tokenizer.ggml.{field} is shorter than its list of tokens")
        return items[:count]

    def stated_id(self, role: str) -> int | None:
        key = f"tokenizer.ggml.{role}_token_id"
        id = self._checked(key, self.values.get(key, -1), int)
        return id if 0 <= id < len(self.spelled) else None

    def id_of(self, role: str) -> int | None:
        """The id that the file states for a role such as `bos`, or else llama.cpp's default."""
        stated, default = self.stated_id(role), _DEFAULT_IDS[self.style].get(role)
        return default if stated is None and default in range(len(self.spelled)) else stated

    def _present(self, texts: list[str]) -> list[int]:
        return [self.ids[token] for token in map(str.encode, texts) if token in self.ids]

    def _recognise_markers(self) -> None:
        markers = table("markers")
        control = self._present(markers["stops"])
        self.stops.update(control)
        for role in markers["roles"]:
            ids = [id for key in role["keys"] if (id := self.stated_id(key)) is not None]
            if not ids:
                control += (ids := self._present(role["texts"])[:1])
            if role.get("stops"):
                self.stops.update(ids)
        for id in control:
            self.kinds[id] = Kind.CONTROL
        for id in self._present(markers["user_defined"]):
            self.kinds[id] = Kind.USER_DEFINED
        for rule in markers["exceptions"]:
            id, *others = (self.ids.get(t.encode()) for t in (rule["token"], *rule["beside"]))
            if id is not None and self.stops.issuperset(others):
                self.stops.discard(id)
                self.kinds[id] = Kind[rule["kind"]]

    def by_text(self) -> dict[str, int]:
        """The id of each token that is whole characters."""
        texts = ((token.decode(errors="ignore"), token, id) for token, id in self.ids.items())
        return {text: id for text, token, id in texts if text.encode() == token}

    def of_kind(self, *kinds: Kind) -> list[int]:
        return [id for id, kind in enumerate(self.kinds) if kind in kinds]

    @property
    def adds_space(self) -> bool:
        return self.flag("add_space_prefix", self.style == SENTENCEPIECE)

    def refuse_later_options(self) -> None:
        for field, (styles, usual) in _LATER_OPTIONS.items():
            key = f"tokenizer.ggml.{field}"
            if self.style in styles and self.values.get(key, usual) != usual:
                raise AuditError(
                    f"{self.name} sets {key}, an option of llama.cpp's that tokaudit does not "
                    "follow.\nTo encode text, give the model's tokenizer.json."
                )

    @cached_property
    def matched_padding(self) -> frozenset[int]:
        """Older files mark their padding user-defined, so llama.cpp finds its names in text."""
        ids = self.of_kind(Kind.USER_DEFINED)
        return frozenset(id for id in ids if self.spelled[id] == b"[PAD%d]" % id)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        try:
            tokens = list(map(self._bytes, self.spelled, self.kinds))
        except ValueError:
            raise damaged(self.name, "a token is misspelled for its type") from None
        for id in self.matched_padding:
            tokens[id] = None
        special = self.of_kind(Kind.CONTROL, Kind.UNKNOWN)
        unknown = next(iter(self.of_kind(Kind.UNKNOWN)), None)
        return Vocabulary(
            tokens,
            {self.spelled[id].decode(errors="replace"): id for id in special},
            frozenset(self.of_kind(Kind.USER_DEFINED)) - self.matched_padding,
            self.id_of("unknown") if self.style in (WORDPIECE, UNIGRAM) else unknown,
            frozenset(self.of_kind(Kind.BYTE)),
        )

    def _bytes(self, token: bytes, kind: int) -> bytes | None:
        if kind == Kind.UNUSED:
            return None  # padding up to the size of the embedding matrix
        if kind in (Kind.CONTROL, Kind.UNKNOWN, Kind.USER_DEFINED):
            return token
        if kind == Kind.BYTE and token.startswith(b"<0x"):
            return bytes.fromhex(token[3:5].decode())
        if self.is_byte_level:
            return spelling.unspell(token.decode()) or token
        # WordPiece vocabularies too are rewritten with this mark when they are converted.
        return token.replace("▁".encode(), b" ")


# A tokenizer, its engine's twin and its configs all ask for the same file in turn.
_parsed = lru_cache(maxsize=2)(Model)


def read(source: Source) -> Model:
    return _parsed(source.content, source.name)
