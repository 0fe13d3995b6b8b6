"""A trained model: base symbols and merges, which together are a tokenizer."""

import sys
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property

from audit.bpe import export, model_file
from audit.bpe.encoder import OwnTokenizer
from audit.bpe.recipe import Learned, Recipe
from audit.bpe.rules import Rules
from audit.core import files, limits
from audit.core.errors import AuditError, choose
from audit.core.tokenizer import Source, Vocabulary


@dataclass(frozen=True, eq=False)
class Merge:
    """One learned merge. Its bytes are spelled out only when asked for."""

    left_id: int
    right_id: int
    count: int
    #: How many other pairs had the same count.
    tied: int
    _model: "Model" = field(repr=False)

    @property
    def left(self) -> bytes:
        return self._model.token_bytes(self.left_id)

    @property
    def right(self) -> bytes:
        return self._model.token_bytes(self.right_id)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Merge) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def __repr__(self) -> str:
        return f"Merge({self.left!r}, {self.right!r}, count={self.count}, tied={self.tied})"

    def _key(self) -> tuple[bytes, bytes, int, int]:
        return (self.left, self.right, self.count, self.tied)


class Model(OwnTokenizer):
    """Ids run through the base symbols, then the merges in order, then the special tokens."""

    def __init__(self, recipe: Recipe, learned: Learned, name: str = "trained") -> None:
        self.name, self.recipe, self.learned = name, recipe, learned
        self._spelled = dict(enumerate(learned.alphabet))
        self._first_special = len(learned.alphabet) + len(learned.steps)

    @classmethod
    def from_source(cls, source: Source) -> "Model":
        model = cls(*model_file.parse(source.content, source.name), name=source.name)
        model.source = source
        return model

    @cached_property
    def source(self) -> Source:  # type: ignore[override]
        return Source(self.name, "tokaudit", model_file.dump(self.recipe, self.learned))

    @cached_property
    def merges(self) -> list[Merge]:
        return [Merge(*step, self) for step in self.learned.steps]

    @property
    def vocab_size(self) -> int:
        return self._first_special + len(self.recipe.special_tokens)

    @property
    def special(self) -> dict[str, int]:
        return {name: id for id, name in enumerate(self.recipe.special_tokens, self._first_special)}

    @cached_property
    def vocabulary(self) -> Vocabulary:
        self._check_size(sum(self._lengths), "the tokens of")
        tokens = list(self.learned.alphabet)
        for step in self.learned.steps:
            tokens.append(tokens[step.left_id] + tokens[step.right_id])
        tokens += [name.encode() for name in self.recipe.special_tokens]
        return Vocabulary(tokens, self.special)

    @cached_property
    def rules(self) -> Rules:
        alphabet, steps = self.learned
        return Rules(
            self.recipe.pattern,
            symbols={symbol: id for id, symbol in enumerate(alphabet)},
            merges={(s.left_id, s.right_id): (i, len(alphabet) + i) for i, s in enumerate(steps)},
            whole={},
            unseen_from=None if self.recipe.over_bytes else self.vocab_size,
        )

    def after(self, merges: int) -> "Model":
        """The model as it stood after its first `merges` merges."""
        alphabet, steps = self.learned
        return Model(self.recipe, Learned(alphabet, steps[:merges]), self.name)

    def save(self, path: files.PathLike, format: str = "tokaudit") -> None:
        """Write the model, whole or not at all. A rank file gets a `FILE.json` beside it."""
        write = choose("format", format, export.FORMATS)
        if (path := files.user_path(path)).is_dir():
            raise AuditError(f"cannot write {path}: it is a folder.\nGive the name of a file.")
        with ExitStack() as written:
            for target, content in write(self, path).items():
                written.enter_context(files.replacing(target)).write_bytes(content)

    @cached_property
    def _lengths(self) -> list[int]:
        """The size of each token in bytes, capped just past the limit."""
        lengths = [len(symbol) for symbol in self.learned.alphabet]
        for step in self.learned.steps:
            size = lengths[step.left_id] + lengths[step.right_id]
            lengths.append(min(size, limits.SPELLED_BYTES + 1))
        return lengths

    def _check_size(self, size: int, what: str) -> None:
        if size > limits.SPELLED_BYTES:
            raise AuditError(
                f"spelled out, {what} {self.name} would take over "
                f"{limits.SPELLED_BYTES // limits.MIB} MiB, which is the limit.\n"
                "Train with a longest token or a minimum frequency of 2."
            )

    def _token(self, id: int) -> bytes | None:
        if id >= self.vocab_size:
            code = id - self.vocab_size
            if self.recipe.over_bytes or code > sys.maxunicode or 0xD800 <= code <= 0xDFFF:
                return None
            return chr(code).encode()
        if id >= self._first_special:
            return self.recipe.special_tokens[id - self._first_special].encode()
        return self._spelled.get(id) or self._spell(id)

    def _spell(self, id: int) -> bytes:
        self._check_size(self._lengths[id], f"token {id} of")
        alphabet, steps = self.learned
        spelled, pending = bytearray(), [id]
        starts: dict[int, int] = {}  # a token met again is copied from where it was first spelled
        while pending:
            token = pending.pop()
            if token in self._spelled:
                spelled += self._spelled[token]
            elif token in starts:
                spelled += spelled[starts[token] : starts[token] + self._lengths[token]]
            else:
                starts[token] = len(spelled)
                step = steps[token - len(alphabet)]
                pending += [step.right_id, step.left_id]
        if len(spelled) <= _KEPT_TOKEN_BYTES:
            self._spelled[id] = bytes(spelled)
        return bytes(spelled)


# Keeping longer tokens once spelled would let memory grow with the square of the merges.
_KEPT_TOKEN_BYTES = 256
