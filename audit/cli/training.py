"""The flags that shape a training, which `train` and `sweep` share."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated, Any

from audit.cli.arguments import option, with_options
from audit.core.errors import AuditError

if TYPE_CHECKING:
    from audit.building.train import Training

#: The values that the user gave, by their names in `_FLAGS`.
Shape = dict[str, Any]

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


def flag(field: str) -> str:
    return "--" + field.replace("_", "-")


with_flags = with_options(
    "shape",
    {
        field: Annotated[kind | None, option(metavar, help, flag(field))]
        for field, (kind, metavar, help) in _FLAGS.items()
    },
)


def training(
    shape: Shape,
    scheduler: str | None,
    vocab_size: int | None,
    merges: int | None = None,
    special: Iterable[str] = (),
) -> "Training":
    """`special` are special tokens too, after those that --special-token lists."""
    from audit.bpe.train.recipe import Recipe
    from audit.building.train import Training

    if "steer_split" in shape and "steer" not in shape:
        raise AuditError("--steer-split needs --steer.\nAdd --steer CORPUS.")
    if "steer" in shape and "balance" not in shape:
        raise AuditError("--steer needs --balance.\nAdd --balance parity.")
    options = dict(shape)
    steer, steer_split = options.pop("steer", None), options.pop("steer_split", None)
    listed = options.pop("special_token", [])
    options["special_tokens"] = (*listed, *(t for t in dict.fromkeys(special) if t not in listed))
    options["weights"] = tuple(map(_weight, options.pop("weight", ())))
    recipe = Recipe(merges=merges, vocab_size=vocab_size, **options)
    return Training(recipe, steer, steer_split, scheduler)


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
