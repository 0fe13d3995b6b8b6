"""Which tensors of a model are its token embeddings, by their names and by its config."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

from audit.core.display import choices
from audit.core.errors import AuditError
from audit.vocabulary.weights.tensors import Matrix, shape_of

#: Embeddings are padded to a round number of rows, which never adds more than this.
PADDING = 1024

_INPUT = re.compile(
    r"(^|\.)(wte|embed_tokens|embed_in|word_embeddings?|tok(en)?_embeddings?|tokens_embed|shared|"
    r"embeddings?)\.weight$"
)
_OUTPUT = re.compile(
    r"(^|\.)(lm_head(\.decoder|\.linear)?|predictions\.decoder|decoder\.output_projection|"
    r"embed_out|unembed(ding)?|ff_out|proj_out|output_layer|output|head)\.weight$|^decoder\.weight$"
)
# Layers reuse those names, and some that predict further tokens hold a copy of the embeddings.
_OTHER = re.compile(r"\.\d+\.|norm|(^|\.)ln_|bias$")
# Where a model of several parts describes the one that reads text, from the outside in.
_NESTED = ("thinker_config", "text_config", "llm_config", "language_config")
_WIDTHS = ["hidden_size", "n_embd", "d_model", "dim", "emb_dim", "hidden_dim", "embedding_size"]
_WIDTHS += ["embedding_dim", "input_embedding_size", "word_embed_proj_dim"]
_TIES = ("tie_word_embeddings", "tied_embeddings", "weight_tying", "tie_embeddings")
_SHARD = re.compile(r"-of-0*([2-9]|[1-9]\d+)\.safetensors$")


class Stated(NamedTuple):
    """What a config says of the embeddings."""

    rows: int | None = None
    widths: Sequence[int] = ()
    is_tied: bool | None = None

    @classmethod
    def by(cls, config: Mapping[str, Any]) -> Self:
        levels = [config]
        for key in _NESTED:
            if isinstance(inner := levels[-1].get(key), dict):
                levels.append(inner)

        def innermost(*keys: str) -> list[int]:
            for level in reversed(levels):
                if found := [level[key] for key in keys if type(level.get(key)) is int]:
                    return found
            return []

        ties = {own[key] for own in levels for key in _TIES if isinstance(own.get(key), bool)}
        rows = next(iter(innermost("padded_vocab_size", "vocab_size")), None)
        return cls(rows, innermost(*_WIDTHS), ties.pop() if len(ties) == 1 else None)


def _is_near(rows: int, other: int) -> bool:
    return abs(rows - other) <= min(PADDING, max(rows, other) // 4)


class Embeddings:
    """A model's input and output matrices. Where several tensors could be one, it is refused.

    `shards` names the file of each tensor, and `file` gets it. Few files are asked for.
    """

    def __init__(
        self, model: str, shards: Mapping[str, str], file: Callable[[str], Path], stated: Stated
    ) -> None:
        self.model, self._shards, self._file, self._stated = model, shards, file, stated
        outer = sorted((n for n in shards if not _OTHER.search(n)), key=lambda n: (len(n), n))
        self._inputs = list(filter(_INPUT.search, outer)) or list(filter(_INPUT.search, shards))
        self._outputs = list(filter(_OUTPUT.search, outer))
        self._unnamed = [name for name in outer if name not in (*self._inputs, *self._outputs)]

    def _matrix(self, name: str) -> Matrix:
        return Matrix(self._file(self._shards[name]), name)

    def _shaped(self, names: Iterable[str], fits: Callable[[int, int], bool]) -> list[str]:
        shapes = {name: shape_of(self._file(self._shards[name]), name) for name in names}
        return [name for name, shape in shapes.items() if len(shape) == 2 and fits(*shape)]

    def _input_names(self) -> Sequence[str]:
        rows, widths, _ = self._stated
        if rows is None:
            return self._inputs

        def is_padded(height: int, width: int) -> bool:
            return _is_near(height, rows) and width in (widths or [width])

        def is_exact(height: int, width: int) -> bool:
            return height == rows and is_padded(height, width)

        found = self._shaped(self._inputs, is_exact) or self._shaped(self._inputs, is_padded)
        found = found or self._shaped(self._unnamed, is_exact)
        if self._inputs and not found:
            first = self._matrix(self._inputs[0])
            width = f" of width {widths[0]:,}" if widths else ""
            raise AuditError(
                f"the config of {self.model} states {rows:,} tokens{width}, and no table of "
                f"embeddings has that shape: {first.name} is {first.rows:,} by {first.columns:,}.\n"
                "Give the weights with their own config.json."
            )
        return found

    @cached_property
    def input(self) -> Matrix:
        """Found by its name and then the config's shape; under an unknown name, by the shape."""
        if not (names := self._input_names()):
            raise AuditError(
                f"{self.model} has no tensor that is named as token embeddings are, such as "
                "wte.weight or model.embed_tokens.weight.\n"
                "Give a language model, and for a sharded one its whole folder."
            )
        first, *others = map(self._matrix, names)
        if not all(map(first.equals, others)):
            way = "Give" if self._stated.rows else "Put its config.json beside it, or give"
            raise AuditError(
                f"the token embeddings of {self.model} could be any of {choices(names)}.\n"
                f"{way} a safetensors file with only the language model's tensors."
            )
        return first

    @cached_property
    def output(self) -> Matrix | None:
        own = self.input
        names = self._shaped(self._outputs, lambda *shape: _is_near(max(shape), own.rows))
        if not names and not self._stated.is_tied:
            shape = {own.rows, own.columns}
            others = (name for name in self._unnamed if name != own.name)
            names = self._shaped(others, lambda *other: set(other) == shape)
        return self._matrix(names[0]) if names else None

    @cached_property
    def is_tied(self) -> bool:
        """Whether one matrix serves for input and output. Some files store it twice."""
        stated, output = self._stated.is_tied, self.output
        if output is not None and output.equals(self.input):
            return True
        file, *others = set(self._shards.values())
        if output is None and stated is None and not others and _SHARD.search(file):
            raise AuditError(
                f"{self.model} is one shard, and another may hold an output matrix.\n"
                "Give the model's whole folder."
            )
        if output is not None and stated:
            raise AuditError(
                f"the config of {self.model} says that its embeddings are tied, but "
                f"{output.name} differs from {self.input.name}.\n"
                "Set tie_word_embeddings to false in config.json, or remove that tensor."
            )
        if output is not None and stated is None and output.name not in self._outputs:
            raise AuditError(
                f"{output.name} of {self.model} has the shape of an output matrix but not the "
                "name of one, so its embeddings may be tied or not.\n"
                "State tie_word_embeddings in a config.json beside the weights."
            )
        return output is None and stated is not False
