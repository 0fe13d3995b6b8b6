"""What the tokenizer classes of transformers imply, read from `configs/tokenizer_classes.toml`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

from audit.core import files

#: These take everything from the folder's files.
_GENERIC = ("PreTrained", "TokenizersBackend", "MistralCommonBackend")


@dataclass(frozen=True)
class TokenizerClass:
    #: Without `Tokenizer` and `Fast`. Empty where a folder names no class, or a generic one.
    name: str = ""
    reads: str | None = None
    tokens: Mapping[str, str] = field(default_factory=dict)
    aliases: Sequence[str] = ()
    model_types: Sequence[str] = ()

    @property
    def named_tokens(self) -> dict[str, str]:
        return {f"{role}_token": text for role, text in self.tokens.items()}


@cache
def known() -> dict[str, TokenizerClass]:
    tables = files.read_toml(files.bundled("configs") / "tokenizer_classes.toml")
    kinds = [TokenizerClass(name, **table) for name, table in tables.items()]
    return {name: kind for kind in kinds for name in (kind.name, *kind.aliases)}


def chosen(stated: object, model_type: object) -> TokenizerClass:
    """The class that a config states, or else that of the model's type."""
    if not stated:
        fitting = (kind for kind in known().values() if model_type in kind.model_types)
        return next(fitting, TokenizerClass())
    name = str(stated).removesuffix("Fast").removesuffix("Tokenizer")
    return known().get(name) or TokenizerClass("" if name in _GENERIC else name)
