"""The flags that shape a training, which `train` and `sweep` share."""

import functools
import inspect
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from audit.cli.arguments import option
from audit.cli.reading import Command
from audit.core.errors import AuditError

if TYPE_CHECKING:
    from audit.bpe.train.recipe import Recipe

#: The type, metavar and help of each flag.
_FLAGS: dict[str, tuple[Any, str, str]] = {
    "min_frequency": (int, "N", "Stop when no pair is this frequent."),
    "base": (str, "NAME", "bytes (the default) or chars."),
    "split": (str, "SPLIT", "o200k (the default), gpt2, cl100k, llama3, tekken, words, none or a "
              "pattern."),
    "ties": (str, "RULE", "first-seen (the default), huggingface, rustbpe, sentencepiece, "
             "subword-nmt or random."),
    "seed": (int, "N", "For random ties."),
    "digits": (str, "POLICY", "free, single, left3 or right3; by default, as the split has."),
    "max_token_length": (int, "N", "The longest token, in base symbols."),
    "special_token": (list[str], "TEXT", "A special token, which is not learned from; repeatable."),
    "weight": (list[str], "LANG=W", "Count a language or a NAME W times; repeat for more."),
    "balance": (str, "parity", "Give each merge to the language that needs the most tokens."),
    "steer": (str, "CORPUS", "Aligned text to steer parity; by default, the training text."),
    "steer_split": (str, "NAME", "The split of that corpus."),
}  # fmt: skip


def _flag(field: str) -> str:
    return "--" + field.replace("_", "-")


class Shape(NamedTuple):
    """The values that the user gave."""

    values: Mapping[str, Any]

    @property
    def given(self) -> list[str]:
        return list(map(_flag, self.values))

    @property
    def steer(self) -> str | None:
        return self.values.get("steer")

    @property
    def steer_split(self) -> str | None:
        return self.values.get("steer_split")

    def recipe(
        self,
        *,
        vocab_size: int | None = None,
        merges: int | None = None,
        special: Iterable[str] = (),
    ) -> "Recipe":
        """`special` are special tokens too, after those that --special-token lists."""
        from audit.bpe.train.recipe import Recipe

        options = dict(self.values)
        for flag, needed in (("steer_split", "steer"), ("steer", "balance")):
            if options.pop(flag, None) is not None and needed not in options:
                usage = "--steer CORPUS" if needed == "steer" else "--balance parity"
                raise AuditError(f"{_flag(flag)} needs {_flag(needed)}.\nAdd {usage}.")
        listed = options.pop("special_token", [])
        return Recipe(
            merges,
            vocab_size,
            special_tokens=(*listed, *(t for t in dict.fromkeys(special) if t not in listed)),
            weights=tuple(map(_weight, options.pop("weight", ()))),
            **options,
        )


def _weight(stated: str) -> tuple[str, float]:
    name, _, weight = stated.rpartition("=")
    try:
        if name.strip() and "=" not in name:
            return name.strip(), float(weight)
    except ValueError:
        pass
    raise AuditError(
        f"--weight {stated} is not a language and a number.\n"
        "Give one for each language, as in --weight pl=2 --weight code=0.5."
    )


def _parameter(field: str) -> inspect.Parameter:
    kind, metavar, help = _FLAGS[field]
    return inspect.Parameter(
        f"shape_{field}",
        inspect.Parameter.KEYWORD_ONLY,
        default=False if kind is bool else None,
        annotation=Annotated[
            kind if kind is bool else kind | None, option(metavar, help, _flag(field))
        ],
    )


def with_flags(command: Command) -> Command:
    """Give a command these flags, after its own. It gets them as its parameter `shape`."""

    @functools.wraps(command)
    def gathering(**values: Any) -> None:
        given = {field: values.pop(f"shape_{field}") for field in _FLAGS}
        shape = Shape({k: v for k, v in given.items() if v is not None and v is not False})
        command(**values, shape=shape)

    own = [p for p in inspect.signature(command).parameters.values() if p.name != "shape"]
    parameters = [*own, *map(_parameter, _FLAGS)]
    # Typer reads a command's options from these two.
    gathering.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    gathering.__annotations__ = {p.name: p.annotation for p in parameters}
    return gathering
