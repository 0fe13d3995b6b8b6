"""Whether a model's files agree with its vocabulary, and with each other."""

from collections.abc import Iterator
from typing import Any

from audit.adapters import tokenizer_json
from audit.adapters.runtime import CONFIG, GENERATION_CONFIG
from audit.core.display import listing, plural
from audit.linting.findings import ERROR, WARNING, Finding, finding, quoted, some
from audit.linting.model import Model, as_list, post_processed

_SPECIAL_MAP = "special_tokens_map.json"
_FLAGS = ("single_word", "lstrip", "rstrip", "normalized")
#: A model is given these to start or to end its output, so each must be a marker.
_MARKERS = ("decoder_start", "forced_bos", "forced_eos")


def findings(model: Model) -> Iterator[Finding]:
    yield from _missing_tokens(model)
    yield from _stated_ids(model)
    yield from _added_tokens(model)
    yield from _settings_with_ids(model)
    yield from _roles(model)
    yield from _settings(model)


def _text_of(token: Any) -> str | None:
    text = token.get("content") if isinstance(token, dict) else token
    return text if isinstance(text, str) and text else None


def named_tokens(model: Model, file: str) -> Iterator[tuple[str, str]]:
    """Each setting of one file that names a token, with that token."""
    for key, value in model.folder.json(file).items():
        if key.endswith("_special_tokens"):
            listed = value.values() if isinstance(value, dict) else as_list(value)
            yield from ((key, text) for text in map(_text_of, listed) if text)
        elif key.endswith("_token") and (text := _text_of(value)):
            yield key, text


def _missing_tokens(model: Model) -> Iterator[Finding]:
    linted, stored = model.linted, model.stored_file
    added = {token["content"] for token in stored.get("added_tokens") or ()}
    # What transformers has added to these stands in no file.
    held = {*linted.spellings.values(), *added, *_listed(model)} if linted.file else linted.ids
    named = {
        text: f"Its class takes {{}} as {key}" for key, text in model.folder.named_tokens.items()
    }
    for file in (_SPECIAL_MAP, CONFIG):
        named |= {text: f"{file} names {{}} as {key}" for key, text in named_tokens(model, file)}
    for naming in dict.fromkeys(named.values()):
        if texts := [text for text in named if named[text] == naming and text not in held]:
            message = (
                f"{naming.replace('{}', some(texts), 1)}, and the vocabulary has no such token. "
                "transformers adds it under a new id, which the model has not learned."
            )
            yield finding("missing-special-token", message, example=texts[0])
    # A deleted special token is often still in the model's own vocabulary, as plain text.
    for key, text in model.folder.named_tokens.items():
        if stored and text in held and text not in added and text not in _listed(model):
            message = (
                f"The {key} {quoted(text)} is no added token of tokenizer.json, so a program "
                "that reads only that file cuts it up like other text."
            )
            fix = 'List it under "added_tokens", as special.'
            yield finding("missing-special-token", message, [linted.ids[text]], text, WARNING, fix)


def _listed(model: Model) -> list[str]:
    """The added tokens that transformers takes from the configs."""
    texts = [token["content"] for token in model.listed_tokens.values()]
    return texts or list(model.folder.json("added_tokens.json"))


def _claims(model: Model) -> Iterator[tuple[str, str, Any]]:
    """Every place that gives a token an id: the place, the token and the id."""
    for token in model.stored_file.get("added_tokens") or ():
        yield "added_tokens in tokenizer.json", token["content"], token["id"]
    for linted in filter(None, (model.linted, model.linted.stored)):
        yield from (("The post-processor", name, id) for name, id, _ in post_processed(linted))
    if padding := model.stored_file.get("padding"):
        yield "padding in tokenizer.json", padding["pad_token"], padding["pad_id"]
    yield from ((CONFIG, token["content"], id) for id, token in model.listed_tokens.items())
    for name, id in model.folder.json("added_tokens.json").items():
        yield "added_tokens.json", name, id
    for name, id in (model.folder.json(GENERATION_CONFIG).get("lang_to_id") or {}).items():
        yield f"lang_to_id in {GENERATION_CONFIG}", name, id


def _stated_ids(model: Model) -> Iterator[Finding]:
    linted, wrong = model.linted, dict[tuple[str, bool], list[tuple[str, int]]]()
    for place, name, stated in dict.fromkeys(_claims(model)):
        if name and linted.ids.get(name) != (id := int(stated)) and linted.name_of(id) != name:
            wrong.setdefault((place, linted.name_of(id) is not None), []).append((name, id))
    for (place, is_taken), claims in wrong.items():
        (name, id), real = claims[0], linted.ids.get(claims[0][0])
        facts = [f"the library gives it {real}" if real is not None else "the vocabulary lacks it"]
        facts += [f"{id} is the id of {quoted(linted.name_of(id) or '')}"] * is_taken
        more = f" The same holds for {plural(len(claims) - 1, 'more token')}." * (len(claims) > 1)
        ids = [i for text, id in claims for i in (id, *as_list(linted.ids.get(text)))]
        message = f"{place} gives {quoted(name)} the id {id}, but {listing(facts)}.{more}"
        yield finding("id-clash" if is_taken else "id-mismatch", message, ids, name)


def _added_tokens(model: Model) -> Iterator[Finding]:
    """transformers goes by the config's added tokens, and other programs by `tokenizer.json`."""
    if not model.stored_file:
        return
    in_file = {token["content"]: token for token in model.stored_file.get("added_tokens") or ()}
    absent = [text for text in _listed(model) if text not in in_file]
    flagged = [
        token["content"]
        for token in model.listed_tokens.values()
        if (own := in_file.get(token["content"]))
        and any(token.get(flag, own[flag]) != own[flag] for flag in _FLAGS)
    ]
    for code, texts, fault in (
        ("missing-special-token", absent, "stand in the configs, but not in tokenizer.json"),
        (
            "config-mismatch",
            flagged,
            f"have other flags in {CONFIG} than in tokenizer.json",
        ),
    ):
        if texts:
            message = f"These added tokens {fault}: {some(texts)}. Only transformers reads both."
            ids = [model.linted.ids[text] for text in texts if text in model.linted.ids]
            fix = "Load the folder with transformers, and save it again."
            yield finding(code, message, ids, texts[0], WARNING, fix)


def _settings_with_ids(model: Model) -> Iterator[Finding]:
    linted, special = model.linted, set(model.linted.matched.values())
    for file, setting in dict.fromkeys(stated[:2] for stated in model.stated_ids):
        ids = [stated.id for stated in model.stated_ids if stated[:2] == (file, setting)]
        role, said = setting.removesuffix("_token_id"), f"{file} sets {setting} to"
        named_role = "eos" if role == "forced_eos" else role
        named, stated = model.named_id(named_role), quoted(linted.name_of(ids[0]) or "")
        markers = {*special, named}
        if absent := [id for id in ids if linted.name_of(id) is None]:
            message = f"{said} {absent[0]}, and no token has that id."
            yield finding("id-mismatch", message, absent, level=WARNING if role == "pad" else ERROR)
        elif named is not None and named not in ids:
            own = quoted(linted.name_of(named) or "")
            message = f"{said} {ids[0]}, {stated}, but the {named_role}_token is {named}, {own}."
            level = ERROR if role != "pad" and not special.issuperset(ids) else WARNING
            yield finding("id-mismatch", message, [*ids, named], level=level)
        elif role not in (setting, "pad") and (plain := [i for i in ids if i not in markers]):
            stated = quoted(linted.name_of(plain[0]) or "")
            message = f"{said} {plain[0]}, {stated}, which is an ordinary token."
            level = ERROR if role in _MARKERS else WARNING
            yield finding("id-mismatch", message, plain, level=level)


def _roles(model: Model) -> Iterator[Finding]:
    linted = model.linted
    pad, eos = model.named_id("pad"), model.named_id("eos")
    # llama.cpp stops at a padding token of its own accord, which says nothing of training.
    ends = () if linted.source.format == "gguf" else model.stops[1]
    if pad is not None and (pad == eos or pad in ends):
        name = linted.name_of(pad) or ""
        message = (
            f"{quoted(name)} both pads and ends a text. A collator that masks padding by its id "
            "also masks every end, so a fine-tuned model does not learn to stop."
        )
        yield finding("pad-is-eos", message, [pad], name)
    older = dict(named_tokens(model, _SPECIAL_MAP))
    for key, text in named_tokens(model, CONFIG):
        if key.endswith("_token") and older.get(key, text) != text:
            message = (
                f"The {key} is {quoted(text)} in {CONFIG}, and {quoted(older[key])} in "
                f"{_SPECIAL_MAP}."
            )
            ids = [linted.ids[name] for name in (text, older[key]) if name in linted.ids]
            yield finding("config-mismatch", message, ids, text)


def _settings(model: Model) -> Iterator[Finding]:
    linted, config = model.linted, model.folder.json(CONFIG)
    if type(rows := model.config.get("vocab_size")) is int:
        yield from without_rows(model, rows, "config.json sets vocab_size to")
    if not linted.file:
        return
    added = [id for _, id, _ in post_processed(linted)]
    for role, ids in (("bos", model.prefix), ("eos", added[len(model.prefix) :])):
        asked, id = config.get(f"add_{role}_token"), model.named_id(role)
        if isinstance(asked, bool) and id is not None and asked != (id in ids):
            message = (
                f"{CONFIG} sets add_{role}_token to {str(asked).lower()}, but the "
                f"post-processor {'does not add' if asked else 'adds'} "
                f"{quoted(linted.name_of(id) or '')}. transformers 5 obeys the post-processor."
            )
            yield finding("config-mismatch", message, [id], "a")
    is_bytes = tokenizer_json.is_byte_level(linted.file)
    if config.get("clean_up_tokenization_spaces") is True and is_bytes:
        message = 'With clean_up_tokenization_spaces, transformers 4 decodes "a ." as "a.".'
        yield finding("decode-cleanup", message, example="a .")


def without_rows(model: Model, rows: int, said: str) -> Iterator[Finding]:
    tokens = model.linted.vocabulary.tokens
    if ids := [id for id in range(max(rows, 0), len(tokens)) if tokens[id] is not None]:
        name = model.linted.name_of(ids[0]) or ""
        which = f"id {ids[0]}" if len(ids) == 1 else f"{len(ids):,} ids from {ids[0]}"
        message = f"{said} {rows:,}, which leaves no embedding row for {which}, {quoted(name)}."
        yield finding("no-embedding-row", message, ids, model.linted.texts.get(ids[0], name))
