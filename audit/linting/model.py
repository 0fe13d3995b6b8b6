"""The model around a tokenizer: the tokens and ids that its configs name."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

from audit.adapters import config_ids
from audit.adapters.folder import ModelFolder
from audit.adapters.runtime import CONFIG, GENERATION_CONFIG, MODEL_CONFIG
from audit.adapters.tokenizer_json import Json
from audit.linting.linted import Linted

#: Parts of a model that may have a vocabulary of their own, such as codes for sound.
_OTHER_PARTS = re.compile(r"\w+_config|\w*(en|de)coder")


class StatedId(NamedTuple):
    file: str
    #: Such as `eos_token_id`.
    setting: str
    id: int


class Model:
    def __init__(self, linted: Linted) -> None:
        self.linted, self.folder = linted, ModelFolder.of(linted.source)

    @cached_property
    def config(self) -> Json:
        """`config.json`, with the settings of a multimodal model's language model in front."""
        config = self.folder.json(MODEL_CONFIG)
        inner = config.get("text_config")
        own = inner.items() if isinstance(inner, dict) else ()
        return config | {key: value for key, value in own if value is not None}

    @cached_property
    def stated_ids(self) -> list[StatedId]:
        configs = {
            GENERATION_CONFIG: self.folder.json(GENERATION_CONFIG),
            MODEL_CONFIG: self.config,
        }
        return [
            StatedId(file, setting, id)
            for file, config in configs.items()
            for setting, value in config.items()
            if not _OTHER_PARTS.fullmatch(setting)
            for id in config_ids.ids_in({setting: value})
            if id >= 0  # -1 is an old way to say that there is none
        ]

    @cached_property
    def listed_tokens(self) -> dict[int, Json]:
        """The added tokens of the tokenizer's config, by the ids that it states."""
        listed = self.folder.json(CONFIG).get("added_tokens_decoder") or {}
        return {int(id): token for id, token in listed.items()}

    @cached_property
    def stored_file(self) -> Json:
        """The `tokenizer.json` as it is on disk, if there is one."""
        if self.linted.source.runtime is None:
            return self.linted.file
        return self.linted.stored.file if self.linted.stored else {}

    def named_id(self, role: str) -> int | None:
        """The id of the token that the tokenizer's configs name for a role such as `eos`."""
        name = self.folder.named_tokens.get(f"{role}_token")
        return self.linted.ids.get(name) if name else None

    @cached_property
    def stops(self) -> tuple[str, list[int]]:
        """The ids at which generation stops, and the file that says so."""
        for file in (GENERATION_CONFIG, MODEL_CONFIG):
            if ids := [s.id for s in self.stated_ids if s[:2] == (file, "eos_token_id")]:
                return file, ids
        return CONFIG, as_list(self.named_id("eos"))

    @cached_property
    def prefix(self) -> list[int]:
        """The ids that the tokenizer puts before each text by default."""
        if self.linted.file:
            return [id for _, id, is_first in post_processed(self.linted) if is_first]
        config = self.folder.json(CONFIG)
        return as_list(self.named_id("bos")) if config.get("add_bos_token") else []


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def post_processed(linted: Linted) -> Iterator[tuple[str, int, bool]]:
    """Each token that the post-processor adds to a text, its id, and whether it goes before."""
    processor = linted.file.get("post_processor") or {}
    for step in processor.get("processors", [processor]):
        yield from ((step[k][0], step[k][1], k == "cls") for k in ("cls", "sep") if k in step)
        is_first = True
        for part in step.get("single", ()):
            if "SpecialToken" in part:
                added = step["special_tokens"][part["SpecialToken"]["id"]]
                pairs = zip(added["tokens"], added["ids"], strict=True)
                yield from ((name, id, is_first) for name, id in pairs)
            else:
                is_first = False
