"""A tokenizer under lint, with each stage of its pipeline run on its own."""

import json
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

from audit import adapters
from audit.adapters import tokenizer_json, vocabulary_files
from audit.adapters.folder import ModelFolder
from audit.adapters.loaded import reading
from audit.adapters.tokenizer_json import Json
from audit.bpe.split import splitter
from audit.core import files, spelling
from audit.core.display import in_quotes
from audit.core.tokenizer import AllowedSpecial, Source, Tokenizer

_SHOWN_TOKENS = 8
_BYTES = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": False}


class Linted:
    def __init__(self, tokenizer: Tokenizer) -> None:
        # The faults of a file show under the library that its users run.
        self.tokenizer = adapters.official_engine(tokenizer)
        self.source, self.vocabulary = tokenizer.source, self.tokenizer.vocabulary

    @cached_property
    def file(self) -> Json:
        """The whole `tokenizer.json`. Other formats have no such document."""
        if self.source.format != "huggingface":
            return {}
        name = self.source.name
        stored: Json = files.parse_json(files.decode(self.source.content, name), name)
        return stored | tokenizer_json.in_older_format(stored, name)

    @cached_property
    def stored(self) -> "Linted | None":
        """The folder's vocabulary file on its own, where transformers made this tokenizer of it."""
        source, folder = self.source, ModelFolder(self.source.folder)
        if source.runtime is None or not (path := folder.file(source.runtime.file)):
            return None
        content = vocabulary_files.content_of(path)
        for format in ("tekken", "huggingface", "sentencepiece"):  # the others hold no pipeline
            if adapters.FORMATS[format].recognise(content):
                return Linted(adapters.build(Source(source.name, format, content)))
        return None

    def steps(self, *components: str) -> list[Json]:
        with reading(self.source.name):
            return [s for part in components for s in tokenizer_json.steps(self.file.get(part))]

    @cached_property
    def space_mark(self) -> str | None:
        """What the pipeline writes for a space, such as `▁`."""
        for step in self.steps("normalizer", "pre_tokenizer"):
            if step["type"] == "Metaspace":
                return str(step["replacement"])
            if step["type"] == "Replace" and step["pattern"] == {"String": " "}:
                return str(step["content"]) or None
        return None

    @cached_property
    def texts(self) -> dict[int, str]:
        """Each ordinary token that is whole characters."""
        texts = {}
        for id, token in self.vocabulary.ordinary.items():
            with suppress(UnicodeDecodeError):
                texts[id] = token.decode()
        return texts

    @cached_property
    def matched(self) -> dict[str, int]:
        """The special and added tokens, by the text that stands for each."""
        if not self.file:
            added = {self.texts[id]: id for id in self.vocabulary.added if id in self.texts}
            return added | dict(self.vocabulary.special)
        return {token["content"]: id for id, token in self.added.items()}

    @cached_property
    def spellings(self) -> dict[int, str]:
        """The tokens of a `tokenizer.json`'s model, as the file spells them."""
        vocab = self.file["model"]["vocab"] if self.file else {}
        if isinstance(vocab, list):
            return {id: row[0] for id, row in enumerate(vocab)}
        return {id: token for token, id in vocab.items()}

    @cached_property
    def added(self) -> dict[int, Json]:
        return tokenizer_json.added_tokens(self.file, self.spellings) if self.file else {}

    @cached_property
    def ids(self) -> dict[str, int]:
        """The id of each token, by the name that a config would give it."""
        return {name: id for id, name in (self.spellings or self.texts).items()} | self.matched

    def name_of(self, id: int) -> str | None:
        """The token with this id, as a config would name it."""
        return self._names.get(id)

    @cached_property
    def _names(self) -> dict[int, str]:
        tokens = enumerate(self.vocabulary.tokens)
        names = {id: token.decode(errors="replace") for id, token in tokens if token is not None}
        return names | self.spellings | {id: name for name, id in self.matched.items()}

    def encode(self, texts: Sequence[str], matches_special: bool = False) -> list[list[int]]:
        allowed: AllowedSpecial = "all" if matches_special else ()
        encoded = self.tokenizer.encode_batch(texts, allowed_special=allowed)
        ids, offsets = encoded.ids.tolist(), encoded.offsets.tolist()
        return [ids[offsets[row] : offsets[row + 1]] for row in range(len(texts))]

    def spelled(self, ids: Sequence[int]) -> str:
        """What the tokens hold, whatever the decoder makes of it."""
        return b"".join(map(self.tokenizer.token_bytes, ids)).decode(errors="replace")

    def shown(self, ids: Sequence[int]) -> str:
        """Tokens for a message."""
        tokens = [in_quotes(self.tokenizer.token_bytes(id)) for id in ids[:_SHOWN_TOKENS]]
        if len(ids) == 1:
            return f"token {ids[0]}, {tokens[0]}"
        return " ".join(tokens) + " ..." * (len(ids) > _SHOWN_TOKENS) or "nothing"

    def normalized(self, texts: Sequence[str]) -> list[str]:
        """The texts after a `tokenizer.json`'s normalizer, with its mark for a space undone."""
        if not self.steps("normalizer"):
            return list(texts)
        encoded, mark = self._normalizer.encode_batch(texts), self.space_mark or " "
        rows = (bytes(encoded[row].tolist()) for row in range(len(texts)))
        return [row.decode().replace(mark, " ") for row in rows]

    def piece_counts(self, texts: Sequence[str]) -> list[int]:
        """Into how many pieces the split cuts each text; one, where the split is not known."""
        if self.file:
            model = {"type": "WordLevel", "vocab": {"piece": 0}, "unk_token": "piece"}
            parts = {part: self.file.get(part) for part in ("normalizer", "pre_tokenizer")}
            counts: list[int] = self._variant(model, **parts).encode_batch(texts).counts.tolist()
            return counts
        pattern = self.tokenizer.pattern
        return [len(splitter.pieces(pattern, text)) if pattern else 1 for text in texts]

    @cached_property
    def _normalizer(self) -> Tokenizer:
        """Gives the normalized text's bytes as ids, a whole batch at a time."""
        vocab = {chr(code): byte for byte, code in spelling.STAND_IN.items()}
        steps = [step for step in self.steps("normalizer") if step["type"] != "ByteLevel"]
        return self._variant(
            {"type": "BPE", "vocab": vocab, "merges": []},
            normalizer={"type": "Sequence", "normalizers": steps},
            pre_tokenizer=_BYTES,
        )

    def _variant(self, model: Json, **parts: Json | None) -> Tokenizer:
        document: Json = {"version": "1.0", "added_tokens": [], "model": model, **parts}
        content = json.dumps(document).encode()
        return adapters.build(Source(self.source.name, "huggingface", content))
