"""A SentencePiece model as the model of its folder numbers it, with that folder's added tokens.

The pieces are reordered and added to in the file's own format, so both engines read the result.
"""

import copy
import json
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from audit.adapters import sentencepiece
from audit.adapters.folder import CONFIG, ModelFolder
from audit.adapters.loaded import pipeline_of
from audit.adapters.tokenizer_json import Json, steps
from audit.bpe.characters import MARK
from audit.bpe.encoder import OwnTokenizer
from audit.core import limits
from audit.core.errors import AuditError, AuditWarning
from audit.core.tokenizer import Encoded, Source, StatedToken, Tokenizer, Vocabulary, well_formed

#: fairseq, which gave files this name, puts four tokens of its own before the pieces.
_FAIRSEQ_FILE = "sentencepiece.bpe.model"
#: A file beside the model that holds a smaller share of its pieces is some other tokenizer.
_SAME_VOCABULARY = 0.9


def warn_if_renumbered(source: Source, file: str, folder: ModelFolder) -> None:
    """For a file that is read with its own ids."""
    kind = folder.tokenizer_class
    if kind.reads in ("xlm-roberta", "renumbered"):
        cause = f"the model's class, {kind.name}, numbers its pieces differently"
    elif file == _FAIRSEQ_FILE and not kind.name:
        cause = "models with a file of this name, such as XLM-R, number its pieces differently"
    elif not (cause := _moved_piece(source, folder)):
        return
    way_out = "folder" if kind.reads == "xlm-roberta" else "tokenizer.json"
    notice = f"{source.name} gives the ids of the SentencePiece file, not the model's: {cause}."
    warnings.warn(f"{notice} Give the model's {way_out}.", AuditWarning, stacklevel=2)


def _moved_piece(source: Source, folder: ModelFolder) -> str:
    """How the model's own list of ids, if it has one, first departs from the file's."""
    other = "tokenizer.json" if folder.file("tokenizer.json") else "vocab.json"
    if not (ids := _ids_in(folder.json(other))):
        return ""
    pieces = sentencepiece.SentencePiece(source).proto.pieces
    shared = {piece.piece: id for id, piece in enumerate(pieces) if piece.piece in ids}
    moved = [piece for piece, id in shared.items() if ids[piece] != id]
    if not moved or len(shared) < _SAME_VOCABULARY * len(pieces):
        return ""
    return f"{moved[0]!r:.40} is {shared[moved[0]]} there and {ids[moved[0]]!r:.20} in {other}"


def _ids_in(document: Json) -> Json:
    """Each token's id in a `tokenizer.json` or a `vocab.json`."""
    model = document.get("model")
    vocab = model.get("vocab") if isinstance(model, dict) else document
    if isinstance(vocab, list):
        return {str(row[0]): id for id, row in enumerate(vocab) if isinstance(row, list) and row}
    return vocab if isinstance(vocab, dict) else {}


def in_folder(source: Source, file: str, folder: ModelFolder) -> Source:
    """The source with the model's ids, or with the file's and a warning."""
    kind, settings = folder.tokenizer_class, folder.settings
    if kind.reads == "renumbered" or (file == _FAIRSEQ_FILE and not kind.name):
        warn_if_renumbered(source, file, folder)
        return source
    if not kind.name and not folder.file("tokenizer.json"):  # a vocab.json may hold its ids
        warn_if_renumbered(source, file, folder)
    if kind.name and kind.reads not in ("sentencepiece", "t5", "xlm-roberta"):
        notice = (
            f"{source.name} is read as SentencePiece reads it. The model's class, {kind.name}, may "
            "change the text or the ids. Give the model's tokenizer.json."
        )
        warnings.warn(notice, AuditWarning, stacklevel=2)
    if not (kind.name or settings or folder.added_tokens):
        return source
    bare = sentencepiece.SentencePiece(source)
    bare.encode("")  # reports damage
    model = bare.proto
    before = model.SerializeToString()
    if kind.reads == "xlm-roberta":
        _number_as_fairseq(model, source.name)
    elif kind.reads == "t5":
        _add_sentinels(model, settings.get("extra_ids", 100))
    added, is_llama = _add(model, folder), "Llama" in kind.name
    if is_llama and settings.get("add_prefix_space") is False:
        model.normalizer_spec.add_dummy_prefix = False
    content = source.content if (after := model.SerializeToString()) == before else after
    always = bool(settings.get("legacy")) or not is_llama
    return replace(source, content=content, added=added, prefix_after_added=always)


def _number_as_fairseq(model: Any, name: str) -> None:
    texts, control = [piece.piece for piece in model.pieces], model.SentencePiece.CONTROL
    if texts[:3] != ["<unk>", "<s>", "</s>"] or "<pad>" in texts or "<mask>" in texts:
        raise AuditError(
            f"the SentencePiece model of {name} does not have the special pieces that its class, "
            "XLMRoberta, expects.\nGive the model's tokenizer.json, or that file's own path."
        )
    unknown, start, end, *rest = list(model.pieces)
    pad, mask = (model.SentencePiece(piece=text, type=control) for text in ("<pad>", "<mask>"))
    pieces = type(model)(pieces=[start, pad, end, unknown, *rest, mask]).pieces
    del model.pieces[:]
    model.pieces.extend(pieces)
    trainer = model.trainer_spec
    trainer.bos_id, trainer.pad_id, trainer.eos_id, trainer.unk_id = range(4)


def _add_sentinels(model: Any, count: object) -> None:
    """T5's `<extra_id_0>` is the last token, and the others count down to it."""
    if type(count) is not int or not 0 <= count < limits.TOKEN_ID:
        raise AuditError(f"extra_ids in {CONFIG} is {count!r:.40}.\nMake it a number of tokens.")
    held = {piece.piece.lstrip("▁") for piece in model.pieces}
    for number in reversed(range(count)):
        if (text := f"<extra_id_{number}>") not in held:
            model.pieces.add(piece=text, type=model.SentencePiece.CONTROL)


def _add(model: Any, folder: ModelFolder) -> tuple[StatedToken, ...]:
    """Give each of the folder's tokens a piece, and return those to match in a text."""
    pieces, kinds = model.pieces, model.SentencePiece
    ids = {piece.piece: id for id, piece in enumerate(pieces)}
    size, reserved = len(pieces), (kinds.CONTROL, kinds.USER_DEFINED, kinds.UNUSED)
    defaults = [StatedToken(-1, text, special=True) for text in folder.named_tokens.values()]
    named = [token for token in (*folder.special_tokens, *defaults) if token.content in ids]
    added: dict[str, StatedToken] = {}
    for token in [*folder.added_tokens, *named]:
        if (id := ids.get(token.content)) is None:
            # A config may give a reserved piece its real name.
            renames = 0 <= token.id < size and pieces[token.id].type in reserved
            id = ids[token.content] = token.id if renames else len(pieces)
            piece = pieces[id] if renames else pieces.add()
            piece.piece = token.content
            piece.type = kinds.CONTROL if token.special else kinds.USER_DEFINED
        elif pieces[id].type == kinds.USER_DEFINED and not token.special:
            continue  # SentencePiece matches it
        added.setdefault(token.content, token._replace(id=id))
    return tuple(token for token in added.values() if pieces[token.id].piece == token.content)


class _WithAddedTokens(sentencepiece.SentencePiece):
    """Finds the added tokens first, and gives SentencePiece the stretches between them."""

    @cached_property
    def vocabulary(self) -> Vocabulary:
        bare = self._bare.vocabulary
        plain = frozenset(token.id for token in self.source.added if not token.special)
        special = dict(bare.special) | {t.content: t.id for t in self.source.added if t.special}
        special = {text: id for text, id in special.items() if id not in plain}
        return replace(bare, special=special, added=bare.added | plain)

    @cached_property
    def _bare(self) -> Tokenizer:
        return sentencepiece.official(replace(self.source, added=()))

    def decode(self, ids: Iterable[int]) -> str:
        return self._bare.decode(ids)

    @cached_property
    def _unprefixed(self) -> Tokenizer:
        model = copy.deepcopy(self.proto)
        model.normalizer_spec.add_dummy_prefix = False
        content = model.SerializeToString()
        return sentencepiece.official(replace(self.source, content=content, added=()))

    def _only_in_folder(self) -> list[str]:
        return [token.content for token in self.source.added if not token.special]

    def _as_tokenizer_json(self) -> bytes:
        """`Prepend` would put a space after each added token. `Metaspace` acts like the class."""
        document = json.loads(super()._as_tokenizer_json())
        tokens = {token["id"]: token for token in document["added_tokens"]}
        tokens |= {t.id: t._replace(normalized=False)._asdict() for t in self.source.added}
        document["added_tokens"] = [tokens[id] for id in sorted(tokens)]
        if [step["type"] for step in steps(document["normalizer"])] == ["Prepend", "Replace"]:
            scheme = "always" if self.source.prefix_after_added else "first"
            first = {"type": "Metaspace", "replacement": MARK, "prepend_scheme": scheme}
            splits = [first | {"split": False}, *steps(document["pre_tokenizer"])]
            document.update(
                normalizer=None, pre_tokenizer={"type": "Sequence", "pretokenizers": splits}
            )
        return json.dumps(document, ensure_ascii=False).encode()

    def _encode(self, texts: Sequence[str], allowed: frozenset[str], jobs: int) -> Encoded:
        if not allowed and not self._only_in_folder():
            return self._bare.encode_batch(texts, jobs=jobs)
        cut = pipeline_of(self.source, self.source.added, self.vocabulary.special).cutter(allowed)
        assert cut
        rows = []
        for text in texts:
            parts = [part for part in cut(well_formed(text)) if part != ""]
            rows.append([id for at, part in enumerate(parts) for id in self._ids(part, at == 0)])
        return Encoded.from_lists(rows)

    def _ids(self, part: str | int, is_first: bool) -> list[int]:
        if isinstance(part, int):
            return [part]
        # A space that the stretch has stands for the prefix, unless the model strips it.
        is_spaced = part.startswith(" ")
        if is_first or (self._strips if is_spaced else self.source.prefix_after_added):
            return self._bare.encode(part)
        return self._unprefixed.encode(part)

    @cached_property
    def _strips(self) -> bool:
        return not self._bare.encode(" ")


def official(source: Source) -> Tokenizer:
    return _WithAddedTokens(source) if source.added else sentencepiece.official(source)


def own(source: Source) -> OwnTokenizer:
    if plain := [token.content for token in source.added if not token.special]:
        raise AuditError(
            f"our encoder cannot reproduce {source.name}, whose config adds the token "
            f"{plain[0]!r} to a SentencePiece model.\nUse the official engine."
        )
    return sentencepiece.own(source)
