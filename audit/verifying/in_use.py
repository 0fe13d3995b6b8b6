"""Settings that texts are compared without, and that give other ids in use."""

import json
from typing import NamedTuple

from audit.adapters.folder import ModelFolder
from audit.adapters.tokenizer_json import Json
from audit.core.errors import library_errors
from audit.core.limits import TOKEN_ID
from audit.verifying.causes import Cause
from audit.verifying.search import Difference
from audit.verifying.sides import Side, Trace

SETTINGS = "the settings"
_TEXT, _NONE, _NOTHING = "a", "has none", "adds none"
_NO_LIMIT = 1e20  # to transformers
_A, _B = TOKEN_ID, TOKEN_ID + 1
#: What a side does with each setting that it states, in words.
Effects = dict[str, str]


class Wrapping(NamedTuple):
    """The ids that are put before and after a text."""

    before: list[int]
    after: list[int]
    #: What a `tokenizer.json` makes of two texts, in words.
    pair: str | None = None


def compare(a: Side, b: Side) -> tuple[list[Difference], list[str]]:
    """The settings in which the two differ, and a note on each that only one of them shows."""
    are_files, effects, traces = bool(a.document and b.document), [], []
    for side in (a, b):
        wrapping = _wrapping(side)
        effects.append({} if side.port else _effects(side, wrapping, are_files))
        before, after, _ = wrapping or Wrapping([], [])
        traces.append(Trace(side, _TEXT, [*before, *side.reader.encode(_TEXT), *after]))
    differences = []
    for ours, theirs in (effects, map(_of_the_configs, (a, b))):
        for name in ours:
            if theirs.get(name, ours[name]) != ours[name]:
                cause = Cause(name, f"In use, {a.name} {ours[name]}, and {b.name} {theirs[name]}.")
                differences.append(Difference((traces[0], traces[1]), cause, SETTINGS))
    compared = effects[0].keys() & effects[1].keys()
    if are_files and a.document == b.document:  # a file cannot differ from itself
        compared, effects[1] = {"post-processor"}, {}
    notes = [
        f"The {name} was not compared. In use, {side.name} {effect}."
        for side, stated in zip((a, b), effects, strict=True)
        for name, effect in stated.items()
        if name not in compared and effect not in (_NONE, _NOTHING)
    ]
    return differences, notes


def _effects(side: Side, wrapping: Wrapping | None, are_files: bool) -> Effects:
    effects = {"truncation": _truncation(side.document), "padding": _padding(side.document)}
    if side.reader.source.runtime:  # transformers turns these two off
        for name, effect in effects.items():
            is_seen = are_files and effect != _NONE
            effects[name] = f"has a tokenizer.json that {effect}" if is_seen else _NONE
    chance = side.document.get("model", {}).get("dropout")
    effects["dropout"] = f"skips each merge with a chance of {chance}" if chance else _NONE
    if wrapping and are_files:
        effects["post-processor"] = _processing(wrapping)
    elif wrapping:
        for role, where, ids in (
            ("BOS", "before", wrapping.before),
            ("EOS", "after", wrapping.after),
        ):
            effects[role] = f"adds {ids} {where} every text" if ids else _NOTHING
    return effects


def _of_the_configs(side: Side) -> Effects:
    """What a model's configs state: the tokens that they name, and how a text is fitted."""
    source = side.reader.source
    if side.port or not (source.runtime or source.format == "gguf"):
        return {}
    config, effects = ModelFolder.of(source).settings, {}
    for role in ("BOS", "EOS"):
        if name := config.get(f"{role.lower()}_token"):
            effects[role] = f"has {name} as its {role}"
    if source.runtime:
        most = config["model_max_length"]
        cuts = f"cuts a text to {most} ids on the {config['truncation_side']} if asked"
        effects["truncation"] = "has no model_max_length" if most > _NO_LIMIT else cuts
        effects["padding"] = f"pads on the {config['padding_side']} if asked"
    return effects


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


def _processing(wrapping: Wrapping) -> str:
    single = _shown([*wrapping.before, _A, *wrapping.after])
    if (single, wrapping.pair) == ("[A]", "[A B] of a pair"):
        return _NONE
    return f"makes {single} of a text A and {wrapping.pair}"


def _shown(ids: list[int]) -> str:
    return "[" + " ".join({_A: "A", _B: "B"}.get(id, str(id)) for id in ids) + "]"


def _wrapping(side: Side) -> Wrapping | None:
    """A port, a rank file and a SentencePiece model leave this to the program that uses them."""
    if side.document:
        return _post_processed(side.name, side.document.get("post_processor"))
    if side.format != "gguf":
        return None
    settings, vocabulary = ModelFolder.of(side.reader.source).settings, side.reader.vocabulary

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
