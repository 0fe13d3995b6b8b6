"""Settings that texts are compared without, and that give other ids in use."""

import json
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from audit.adapters.folder import ModelFolder
from audit.adapters.tokenizer_json import Json
from audit.core.errors import library_errors
from audit.core.limits import TOKEN_ID
from audit.verifying.search import Difference
from audit.verifying.sides import Side
from audit.verifying.views import Stage, View

SETTINGS = "the settings"
_TEXT, _NONE, _NOTHING = "a", "has none", "adds none"
_NO_LIMIT = 1e20  # to transformers
_A, _B = TOKEN_ID, TOKEN_ID + 1


class Wrapping(NamedTuple):
    """The ids that are put before and after a text."""

    before: list[int]
    after: list[int]
    #: What a `tokenizer.json` makes of two texts, in words.
    pair: str | None = None


def differences(ours: Side, other: Side) -> Iterator[Difference]:
    """Those that both sides state. The ids that are shown are those of a text in use."""
    if ours.tokenizer is None or other.tokenizer is None:
        return
    sides, wrappings = (ours, other), (_wrapping(ours), _wrapping(other))
    views = []
    for side, wrapping in zip(sides, wrappings, strict=True):
        assert side.tokenizer
        before, after, _ = wrapping or Wrapping([], [])
        views.append(View(side, [*before, *side.tokenizer.encode(_TEXT), *after], side.tokenizer))
    for cause, (a, b) in [*_effects(ours, other).items(), *_of_the_configs(ours, other)]:
        if a != b and a is not None and b is not None:
            stage = Stage(cause, f"In use, {ours.name} {a}, and {other.name} {b}.")
            yield Difference(_TEXT, True, SETTINGS, (views[0], views[1]), stage)


def not_compared(ours: Side, other: Side) -> Iterator[str]:
    """Those that one side has, where the other cannot say or is the same file."""
    is_one_file = bool(ours.stated.document) and ours.stated.document == other.stated.document
    for cause, effects in _effects(ours, other).items():
        if is_one_file and cause != "post-processor":
            effects[1] = None
        for side, effect in zip((ours, other), effects, strict=True):
            if None in effects and effect not in (None, _NONE, _NOTHING):
                yield f"The {cause} was not compared. In use, {side.name} {effect}."


def _effects(*sides: Side) -> dict[str, list[str | None]]:
    """What each side does with each setting, in words, or `None` where that is not known."""
    documents = [side.stated.document for side in sides]
    wrappings = [_wrapping(side) for side in sides]
    found: dict[str, list[str | None]] = {}
    for cause, effect in ("truncation", _truncation), ("padding", _padding), ("dropout", _dropout):
        found[cause] = [effect(side.stated.document) if side.tokenizer else None for side in sides]
    for place, side in enumerate(sides):
        if side.tokenizer and side.tokenizer.source.runtime:  # transformers turns these two off
            for effects in (found["truncation"], found["padding"]):
                is_seen = all(documents) and effects[place] != _NONE
                effects[place] = f"has a tokenizer.json that {effects[place]}" if is_seen else _NONE
    if all(documents):
        return found | {"post-processor": [each and _processing(each) for each in wrappings]}
    found["BOS"] = [each and _adds(each.before, "before") for each in wrappings]
    found["EOS"] = [each and _adds(each.after, "after") for each in wrappings]
    return found


def _of_the_configs(*sides: Side) -> Iterator[tuple[str, list[str | None]]]:
    """What two models' configs state: the tokens that they name, and how a text is fitted."""
    sources = [side.tokenizer.source for side in sides if side.tokenizer]
    if not all(source.runtime or source.format == "gguf" for source in sources):
        return
    configs = [ModelFolder.of(source).settings for source in sources]
    for role in ("BOS", "EOS"):
        names = [config.get(f"{role.lower()}_token") for config in configs]
        yield role, [name and f"has {name} as its {role}" for name in names]
    if all(source.runtime for source in sources):
        yield "truncation", list(map(_asked_truncation, configs))
        yield "padding", [f"pads on the {config['padding_side']} if asked" for config in configs]


def _asked_truncation(config: Mapping[str, Any]) -> str:
    if (most := config["model_max_length"]) > _NO_LIMIT:
        return "has no model_max_length"
    return f"cuts a text to {most} ids on the {config['truncation_side']} if asked"


def _truncation(document: Json) -> str:
    if not (cut := document.get("truncation")):
        return _NONE
    kept = "last" if cut.get("direction") == "Left" else "first"
    effect = f"cuts every text at {cut.get('max_length')} ids, keeping the {kept}"
    if (how := (cut.get("strategy"), cut.get("stride") or 0)) != ("LongestFirst", 0):
        effect += f" (strategy {how[0]}, stride {how[1]})"
    return effect


def _padding(document: Json) -> str:
    if not (padding := document.get("padding")):
        return _NONE
    effect = "pads a batch to its longest text"
    if isinstance(strategy := padding.get("strategy"), dict):
        effect = f"pads every text to {strategy.get('Fixed')} ids"
    effect += f" with {padding.get('pad_id')} on the {str(padding.get('direction')).lower()}"
    if multiple := padding.get("pad_to_multiple_of"):
        effect += f", up to a multiple of {multiple}"
    return effect


def _dropout(document: Json) -> str:
    chance = document.get("model", {}).get("dropout")
    return f"skips each merge with a chance of {chance}" if chance else _NONE


def _adds(ids: list[int], where: str) -> str:
    return f"adds {ids} {where} every text" if ids else _NOTHING


def _processing(wrapping: Wrapping) -> str:
    single = _shown([*wrapping.before, _A, *wrapping.after])
    if (single, wrapping.pair) == ("[A]", "[A B] of a pair"):
        return _NONE
    return f"makes {single} of a text A and {wrapping.pair}"


def _shown(ids: list[int]) -> str:
    return "[" + " ".join({_A: "A", _B: "B"}.get(id, str(id)) for id in ids) + "]"


def _wrapping(side: Side) -> Wrapping | None:
    """A port, a rank file and a SentencePiece model leave this to the program that uses them."""
    if side.stated.document:
        return _post_processed(side.name, side.stated.document.get("post_processor"))
    if side.tokenizer is None or side.tokenizer.source.format != "gguf":
        return None
    settings, vocabulary = ModelFolder.of(side.tokenizer.source).settings, side.tokenizer.vocabulary

    def added(role: str) -> list[int]:
        if not settings.get(f"add_{role}_token") or not (text := settings.get(f"{role}_token")):
            return []
        ids = (id for id, token in enumerate(vocabulary.tokens) if token == text.encode())
        return [vocabulary.special[text]] if text in vocabulary.special else list(ids)[:1]

    return Wrapping(added("bos"), added("eos"))


def _post_processed(name: str, processor: Json | None) -> Wrapping:
    """Run the post-processor itself, on two texts that are one token each."""
    import tokenizers

    model = {"type": "WordLevel", "vocab": {"A": _A, "B": _B}, "unk_token": "A"}
    document = {"version": "1.0", "model": model, "post_processor": processor}
    with library_errors(f"tokenizers cannot run the post-processor of {name}"):
        library = tokenizers.Tokenizer.from_str(json.dumps(document))
        single, pair = library.encode("A").ids, library.encode("A", "B")
    text = single.index(_A) if _A in single else len(single)
    described = f"{_shown(pair.ids)} of a pair"
    if (pair.ids, pair.type_ids) != ([_A, _B], [0, 1]):
        described += f", with the type ids {_shown(pair.type_ids)}"
    return Wrapping(single[:text], single[text + 1 :], described)
