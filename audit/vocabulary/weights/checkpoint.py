"""A model's files, in a folder or on the hub, and the audited tokenizers that are its own."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from audit import adapters
from audit.adapters import spec
from audit.catalog import hub
from audit.core import files
from audit.core.errors import AuditError
from audit.core.tokenizer import Tokenizer
from audit.vocabulary.weights.embeddings import PADDING, Embeddings, Stated
from audit.vocabulary.weights.tensors import opened

_ENTRY_FILES = (
    *("model.safetensors", "model.safetensors.index.json"),
    *("consolidated.safetensors", "consolidated.safetensors.index.json"),
)


class Checkpoint:
    """Only safetensors files and JSON are read, so no code from a model is ever run."""

    def __init__(self, name: str) -> None:
        self._spec, self._path = name, files.user_path(name)
        self._on_hub = not self._path.exists()
        self._folder = self._path if self._path.is_dir() else self._path.parent
        self.name = hub.without_commit(name) if self._on_hub else name
        if not name or (self._on_hub and not hub.is_hub_id(name)):
            raise AuditError(
                f"there is no model {name!r}.\n"
                "Give a hub id (owner/name), a model's folder or a safetensors file."
            )

    @property
    def pinned(self) -> str:
        """Its path, or its hub id with the commit that the id stands for now."""
        return hub.at_commit(self._spec, hub.commit_of(self._entry)) if self._on_hub else self._spec

    def file(self, *names: str) -> Path:
        """The first of these files that the model has."""
        if self._on_hub:
            return hub.first_file(self._spec, names)
        if found := next(filter(Path.is_file, map(self._folder.joinpath, names)), None):
            return found
        raise AuditError(
            f"{self._folder} has no {names[0]}.\n"
            "Give the folder of a whole model, saved as safetensors."
        )

    @cached_property
    def _entry(self) -> Path:
        """The one file of weights, or the index of its shards."""
        if self._path.is_file():
            return self._path
        present = [path.name for path in self._path.glob("*.safetensors")]
        return self.file(*_ENTRY_FILES, *present) if len(present) == 1 else self.file(*_ENTRY_FILES)

    @cached_property
    def _shards(self) -> dict[str, str]:
        """The name of the file that holds each tensor."""
        if self._entry.suffix != ".json":
            with opened(self._entry) as file:
                return dict.fromkeys(file.offset_keys(), self._entry.name)
        index = files.read_json(self._entry)
        shards = index.get("weight_map") if isinstance(index, dict) else None
        if not isinstance(shards, dict) or not all(
            isinstance(shard, str) and shard == Path(shard).name for shard in shards.values()
        ):
            raise AuditError(
                f"{self._entry} is not an index of safetensors files beside it.\nGet a fresh copy."
            )
        return shards

    def _stated(self) -> Stated:
        """Mistral's own folders have params.json in the place of config.json."""
        try:
            path = self.file("config.json", "params.json")
        except AuditError:
            return Stated()
        if not isinstance(config := files.read_json(path), dict):
            raise AuditError(f"{path} is not a model's config.\nGet a fresh copy.")
        return Stated.by(config)

    @cached_property
    def embeddings(self) -> Embeddings:
        return Embeddings(self.name, self._shards, self.file, self._stated())

    def folder(self) -> Path:
        """The folder with the whole model, downloaded if need be."""
        for shard in sorted(set(self._shards.values())):
            self.file(shard)
        return self.file("config.json").parent

    @cached_property
    def tokenizer(self) -> Tokenizer | None:
        """The tokenizer that comes with the weights, if one does."""
        try:
            source = spec.resolve(self._spec if self._on_hub else self._folder)
        except AuditError:
            return None
        return adapters.build(replace(source, name=self.name) if self._on_hub else source)

    def owners(self, tokenizers: Mapping[str, Tokenizer]) -> list[str]:
        """The names of the tokenizers whose ids are this model's, added and special tokens aside.

        If the model comes with no tokenizer, the number of its rows decides.
        """
        rows = self.embeddings.input.rows
        if self.tokenizer is not None:
            own = _learned(self.tokenizer)
            found = [name for name, tokenizer in tokenizers.items() if _learned(tokenizer) == own]
        else:
            fitting = {n: t for n, t in tokenizers.items() if max(_learned(t), default=rows) < rows}
            found = [name for name, t in fitting.items() if rows - t.vocab_size <= PADDING]
            if any(_learned(fitting[name]) != _learned(fitting[found[0]]) for name in found):
                raise AuditError(
                    f"{self.name} comes with no tokenizer, and its {rows:,} rows of embeddings "
                    f"could belong to any of {', '.join(found)}.\n"
                    "Audit only the model's tokenizer, or put its tokenizer.json with the weights."
                )
        if not found:
            raise AuditError(
                f"the weights of {self.name}, with {rows:,} rows of embeddings, are for another "
                f"vocabulary than that of {', '.join(tokenizers)}.\n"
                "Give the model's own tokenizer"
                + (f", which is {self.tokenizer.name}." if self.tokenizer else ".")
            )
        return found


def pinned(weights: str | None) -> str | None:
    return None if weights is None else Checkpoint(weights).pinned


def by_owner(weights: str | None, tokenizers: Mapping[str, Tokenizer]) -> dict[str, Checkpoint]:
    """The model, if one is named, under the name of each tokenizer that is its own."""
    if weights is None:
        return {}
    checkpoint = Checkpoint(weights)
    return dict.fromkeys(checkpoint.owners(tokenizers), checkpoint)


def _learned(tokenizer: Tokenizer) -> dict[int, bytes]:
    """The tokens that training made. Models with one tokenizer may differ in the added ones."""
    vocabulary = tokenizer.vocabulary
    return {id: token for id, token in vocabulary.ordinary.items() if id not in vocabulary.added}
