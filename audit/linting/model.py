"""A tokenizer under lint with the folder around it: the tokens and ids that its configs name."""

import re
from functools import cached_property
from typing import Any

from audit import adapters
from audit.adapters import config_ids, vocabulary_files
from audit.adapters.folder import ModelFolder
from audit.adapters.runtime import CONFIG, GENERATION_CONFIG, LOADED_GENERIC_CLASS, MODEL_CONFIG
from audit.adapters.tokenizer_json import Json
from audit.core.tokenizer import Source
from audit.linting import disagreement
from audit.linting.disagreement import Disagreement
from audit.linting.linted import Linted

SAVE_AGAIN = "Load the folder with transformers, and save it again."
#: Parts of a model that may have a vocabulary of their own, such as codes for sound.
_OTHER_PARTS = re.compile(r"\w+_config|\w*(en|de)coder")


class LintedModel(Linted):
    @cached_property
    def folder(self) -> ModelFolder:
        return ModelFolder.of(self.source)

    @cached_property
    def stored(self) -> Linted | None:
        """The folder's vocabulary file on its own, where transformers made this tokenizer of it."""
        source = self.source
        if source.runtime is None or not (path := self.folder.file(source.runtime.file)):
            return None
        content = vocabulary_files.content_of(path)
        for format in ("tekken", "huggingface", "sentencepiece"):  # the others hold no pipeline
            if adapters.FORMATS[format].recognise(content):
                return Linted(adapters.build(Source(source.name, format, content)))
        return None

    @property
    def stored_file(self) -> Json:
        """The `tokenizer.json` as it is on disk, if there is one."""
        if self.source.runtime is None:
            return self.file
        return self.stored.file if self.stored else {}

    @cached_property
    def disagreement(self) -> Disagreement | None:
        """A text that transformers and the `stored` file give other ids."""
        if (stored := self.stored) is None:
            return None
        is_generic = self.folder.settings["tokenizer_class"] == LOADED_GENERIC_CLASS
        ours, theirs = ((x.added, x.steps("normalizer", "pre_tokenizer")) for x in (self, stored))
        if is_generic and stored.file and ours == theirs:  # it is the same file
            return None
        return disagreement.find(self, stored)

    @cached_property
    def config(self) -> Json:
        """`config.json`, with the settings of a multimodal model's language model in front."""
        config = self.folder.json(MODEL_CONFIG)
        inner = config.get("text_config")
        own = inner.items() if isinstance(inner, dict) else ()
        return config | {key: value for key, value in own if value is not None}

    @cached_property
    def stated_ids(self) -> dict[tuple[str, str], list[int]]:
        """The ids that the model's configs state, by file and setting, such as `eos_token_id`."""
        configs = {
            GENERATION_CONFIG: self.folder.json(GENERATION_CONFIG),
            MODEL_CONFIG: self.config,
        }
        stated = {}
        for file, config in configs.items():
            for setting, value in config.items():
                if _OTHER_PARTS.fullmatch(setting):
                    continue
                # -1 is an old way to say that there is none.
                if ids := [id for id in config_ids.ids_in({setting: value}) if id >= 0]:
                    stated[file, setting] = ids
        return stated

    @cached_property
    def listed_tokens(self) -> dict[int, Json]:
        """The added tokens of the tokenizer's config, by the ids that it states."""
        listed = self.folder.json(CONFIG).get("added_tokens_decoder") or {}
        return {int(id): token for id, token in listed.items()}

    def named_in(self, file: str) -> list[tuple[str, str]]:
        """Each setting of one file that names a token, with that token."""
        named = []
        for key, value in self.folder.json(file).items():
            if key.endswith("_special_tokens"):
                listed = value.values() if isinstance(value, dict) else as_list(value)
                named += [(key, token) for token in listed]
            elif key.endswith("_token"):
                named.append((key, value))
        texts = [(key, t.get("content") if isinstance(t, dict) else t) for key, t in named]
        return [(key, text) for key, text in texts if isinstance(text, str) and text]

    def named_id(self, role: str) -> int | None:
        """The id of the token that the tokenizer's configs name for a role such as `eos`."""
        name = self.folder.named_tokens.get(f"{role}_token")
        return self.ids.get(name) if name else None

    @cached_property
    def stops(self) -> tuple[str, list[int]]:
        """The ids at which generation stops, and the file that says so."""
        for file in (GENERATION_CONFIG, MODEL_CONFIG):
            if ids := self.stated_ids.get((file, "eos_token_id")):
                return file, ids
        return CONFIG, as_list(self.named_id("eos"))

    @cached_property
    def prefix(self) -> list[int]:
        """The ids that the tokenizer puts before each text by default."""
        if self.file:
            return [id for _, id, is_first in self.post_processed() if is_first]
        config = self.folder.json(CONFIG)
        return as_list(self.named_id("bos")) if config.get("add_bos_token") else []


def as_list(value: Any) -> list[Any]:
    if value is None:
        return []
    return value if isinstance(value, list) else [value]
