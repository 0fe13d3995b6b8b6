"""The files around a vocabulary, read as transformers reads them. None of a model's code is run."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from audit.adapters import classes, gguf
from audit.adapters.tokenizer_json import Json
from audit.catalog import hub
from audit.core import files, limits
from audit.core.errors import AuditError
from audit.core.tokenizer import Source, StatedToken, well_formed

CONFIG = "tokenizer_config.json"
_TEMPLATES = "additional_chat_templates"
_LISTS_OF_SPECIAL = ("extra_special_tokens", "additional_special_tokens")


class ModelFolder:
    """A folder on disk or on the hub. Each file is fetched and read when it is first asked for."""

    def __init__(self, location: str | None, configs: Mapping[str, Json] | None = None) -> None:
        """`location` is as in `Source.folder`. `configs` stand in for all of the JSON files."""
        self.location, self._configs = location, configs
        self._on_hub = hub.place(location or "")
        self._read: dict[str, Json] = {}

    @classmethod
    def of(cls, source: Source) -> Self:
        """The folder that a tokenizer came from. It is empty if there is none."""
        return cls(source.folder, gguf.configs(source) if source.format == "gguf" else None)

    @property
    def may_be_partial(self) -> bool:
        """Offline, a hub model's file that was never fetched looks like one that it lacks."""
        return bool(self._on_hub) and not hub.is_reachable()

    def file(self, name: str) -> Path | None:
        if self._on_hub:
            return hub.file_at_commit(self._on_hub.hub_id, self._on_hub.path(name))
        if self.location is None:
            return None
        path = files.user_path(Path(self.location, name))
        return path if path.is_file() else None

    def names(self, inside: str = "") -> list[str]:
        """The names of the files in the folder, or in one of its subfolders."""
        if self._on_hub:
            listed = hub.listing_at_commit(self._on_hub.hub_id) or ()
            parts = (path.rpartition("/") for path in listed)
            return sorted(name for parent, _, name in parts if parent == self._on_hub.path(inside))
        if self.location is None:
            return []
        with files.os_errors("read", self.location):
            return sorted(p.name for p in Path(self.location, inside).glob("*") if p.is_file())

    def text(self, name: str) -> str | None:
        """A file's text, with its line ends as Python's `open` gives them."""
        if (path := self.file(name)) is None:
            return None
        text = files.decode(files.read_bytes(path), self._shown(name))
        return text.replace("\r\n", "\n").replace("\r", "\n")

    def json(self, name: str) -> Json:
        """A config's content, which is empty if there is no such file."""
        if self._configs is not None:
            return self._configs.get(name, {})
        if name not in self._read:
            text = self.text(name)
            document = {} if text is None else files.parse_json(text, self._shown(name))
            if not isinstance(document, dict):
                raise self._malformed(name, "it is not a JSON object")
            self._read[name] = document
        return self._read[name]

    @cached_property
    def tokenizer_class(self) -> classes.TokenizerClass:
        if stated := self.json(CONFIG).get("tokenizer_class"):
            return classes.chosen(stated, None)
        model = self.json("config.json")
        return classes.chosen(model.get("tokenizer_class"), model.get("model_type"))

    @cached_property
    def settings(self) -> Json:
        """What the class is given. `special_tokens_map.json` counts only beside an older config."""
        config = self.json(CONFIG)
        if "added_tokens_decoder" in config:
            return config
        return config | self.json("special_tokens_map.json")

    @cached_property
    def chat_templates(self) -> dict[str, str]:
        """Each template by its name. The usual one is `default`."""
        if self._configs is None:
            named = [name for name in self.names(_TEMPLATES) if name.endswith(".jinja")]
            paths = {"default": "chat_template.jinja"}
            paths |= {name.removesuffix(".jinja"): f"{_TEMPLATES}/{name}" for name in named}
            texts = {name: self.text(path) for name, path in paths.items()}
            if found := {name: text for name, text in texts.items() if text is not None}:
                return found
        # Only a processor reads chat_template.json, so the tokenizer's own template comes first.
        return self._templates_in(CONFIG) or self._templates_in("chat_template.json")

    def _templates_in(self, file: str) -> dict[str, str]:
        stated = self.json(file).get("chat_template") or {}
        if isinstance(stated, list) and all(isinstance(item, dict) for item in stated):
            stated = {str(item.get("name")): item.get("template") for item in stated}
        templates = stated if isinstance(stated, dict) else {"default": stated}
        if not all(isinstance(template, str) for template in templates.values()):
            raise self._malformed(file, "chat_template is not a text or a list of named texts")
        return templates

    @cached_property
    def named_tokens(self) -> dict[str, str]:
        """The text of `bos_token`, `eos_token` and so on, whether or not the vocabulary has it."""
        defaults = self.tokenizer_class.named_tokens
        unstated = {role: text for role, text in defaults.items() if role not in self.settings}
        return unstated | {role: token.content for role, token in self._named.items()}

    @cached_property
    def _named(self) -> dict[str, StatedToken]:
        stated = {key: value for key, value in self.settings.items() if key.endswith("_token")}
        if isinstance(extra := self.settings.get("extra_special_tokens"), dict):
            stated |= extra
        return {
            role: self._token(-1, token, CONFIG, special=True)
            for role, token in stated.items()
            if token and isinstance(token, str | dict)
        }

    @cached_property
    def special_tokens(self) -> list[StatedToken]:
        """Those that the configs name or list as special. They state no id, so each has -1."""
        lists = [value for key in _LISTS_OF_SPECIAL if (value := self.settings.get(key))]
        listed = [token for tokens in lists if isinstance(tokens, list) for token in tokens]
        return [*self._named.values(), *(self._token(-1, t, CONFIG, special=True) for t in listed)]

    @cached_property
    def added_tokens(self) -> list[StatedToken]:
        """The added tokens of the configs, in the order of the ids that they state."""
        file, stated = CONFIG, self.json(CONFIG).get("added_tokens_decoder")
        if stated is None:
            file = "added_tokens.json"
            listed = [(id, text) for text, id in self.json(file).items()]
        elif isinstance(stated, dict):
            listed = [
                (int(id) if id.isdecimal() and len(id) < 20 else id, t) for id, t in stated.items()
            ]
        else:
            raise self._malformed(file, "added_tokens_decoder is not a JSON object")
        if not listed:
            return []
        special = set(self.named_tokens.values())
        if stated is None:
            special |= {token.content for token in self.special_tokens}
        tokens = []
        for id, token in listed:
            if type(id) is not int or not 0 <= id < limits.TOKEN_ID:
                raise self._malformed(file, f"{id!r:.40} is not a token id")
            read = self._token(id, token, file, special=isinstance(token, str) and token in special)
            tokens.append(read._replace(special=read.special or read.content in special))
        return sorted(token for token in tokens if token.content)

    def _token(self, id: int, stated: Any, file: str, special: bool) -> StatedToken:
        fields = stated if isinstance(stated, dict) else {"content": stated}
        content, special = fields.get("content"), special or bool(fields.get("special"))
        if not isinstance(content, str) or content != well_formed(content):
            raise self._malformed(file, f"the token {stated!a:.60} has no valid text")
        flags = [bool(fields.get(flag)) for flag in ("single_word", "lstrip", "rstrip")]
        return StatedToken._make(
            (id, content, *flags, bool(fields.get("normalized", not special)), special)
        )

    def _shown(self, name: str) -> str:
        return f"{name} of {hub.without_commit(self.location)}" if self.location else name

    def _malformed(self, name: str, cause: str) -> AuditError:
        return AuditError(
            f"{self._shown(name)} is damaged: {cause}.\nMend it, or get a fresh copy."
        )
