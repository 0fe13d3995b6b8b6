"""Whether a model's files agree with its vocabulary, and with each other."""

from collections.abc import Iterator
from typing import Any

from audit.adapters import tokenizer_json
from audit.analyses.lint.findings import ERROR, WARNING, Finding, finding, quoted, some
from audit.analyses.lint.model import TOKENIZER_CONFIG, Model, as_list, post_processed
from audit.core.display import listing, plural

_SPECIAL_MAP = "special_tokens_map.json"
_FLAGS = ("single_word", "lstrip", "rstrip", "normalized")
# transformers 5 builds these classes' pipelines itself, whatever tokenizer.json says.
_METASPACE_CLASSES = ("Llama", "CodeLlama", "Gemma", "T5", "XLMRoberta")
_BYTE_LEVEL_CLASSES = ("GPT2", "GPTNeoX", "Qwen2", "Roberta")


def findings(model: Model) -> Iterator[Finding]:
    yield from _missing_tokens(model)
    yield from _stated_ids(model)
    yield from _added_tokens(model)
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
    linted, missing = model.linted, dict[str, tuple[str, str]]()
    for file in (_SPECIAL_MAP, TOKENIZER_CONFIG):
        missing |= {t: (key, file) for key, t in named_tokens(model, file) if t not in linted.ids}
    for key, file in dict.fromkeys(missing.values()):
        texts = [text for text, place in missing.items() if place == (key, file)]
        message = (
            f"{file} names {some(texts)} as {key}, and the vocabulary has no such token. "
            "transformers adds it under a new id, which the model has not learned."
        )
        yield finding("missing-special-token", message, example=texts[0])
    # A deleted special token is often still in the model's own vocabulary, as plain text.
    for key, text in model.folder.named_tokens.items():
        if linted.file and text in linted.ids and text not in linted.matched:
            message = (
                f"The {key} {quoted(text)} is no added token of tokenizer.json, so a program "
                "that reads only that file cuts it up like other text."
            )
            fix = 'List it under "added_tokens", as special.'
            yield finding("missing-special-token", message, [linted.ids[text]], text, WARNING, fix)


def _claims(model: Model) -> Iterator[tuple[str, str, Any]]:
    """Every place that gives a token an id: the place, the token and the id."""
    file = model.linted.file
    for token in file.get("added_tokens") or ():
        yield "added_tokens in tokenizer.json", token["content"], token["id"]
    for name, id, _ in post_processed(model.linted):
        yield "The post-processor", name, id
    if padding := file.get("padding"):
        yield "padding in tokenizer.json", padding["pad_token"], padding["pad_id"]
    if "added_tokens_decoder" in model.folder.json(TOKENIZER_CONFIG):
        yield from ((TOKENIZER_CONFIG, t.content, t.id) for t in model.folder.added_tokens)
    for name, id in model.folder.json("added_tokens.json").items():
        yield "added_tokens.json", name, id


def _stated_ids(model: Model) -> Iterator[Finding]:
    linted, wrong = model.linted, dict[tuple[str, bool], list[tuple[str, int]]]()
    for place, name, stated in _claims(model):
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
    listed = model.folder.added_tokens
    if not listed or not (stored := model.folder.json("tokenizer.json")):
        return
    in_file = {token["content"]: token for token in stored.get("added_tokens") or ()}
    absent = [token.content for token in listed if token.content not in in_file]
    flagged = [
        token.content
        for token in listed
        if "added_tokens_decoder" in model.folder.settings
        and any(getattr(token, f) != in_file.get(token.content, token._asdict())[f] for f in _FLAGS)
    ]
    for code, texts, fault in (
        ("missing-special-token", absent, "stand in the configs, but not in tokenizer.json"),
        (
            "config-mismatch",
            flagged,
            f"have other flags in {TOKENIZER_CONFIG} than in tokenizer.json",
        ),
    ):
        if texts:
            message = f"These added tokens {fault}: {some(texts)}. Only transformers reads both."
            ids = [model.linted.ids[text] for text in texts if text in model.linted.ids]
            fix = "Load the folder with transformers, and save it again."
            yield finding(code, message, ids, texts[0], WARNING, fix)


def _roles(model: Model) -> Iterator[Finding]:
    linted, special = model.linted, set(model.linted.matched.values())
    for file, role in dict.fromkeys((file, role) for file, role, _ in model.stated_ids):
        ids = [s.id for s in model.stated_ids if (s.file, s.role) == (file, role)]
        setting, named = f"{file} sets {role}_token_id to", model.named_id(role)
        if absent := [id for id in ids if linted.name_of(id) is None]:
            message = f"{setting} {absent[0]}, and no token has that id."
            yield finding("id-mismatch", message, absent, level=WARNING if role == "pad" else ERROR)
        elif named is not None and named not in ids:
            stated, own = (quoted(linted.name_of(id) or "") for id in (ids[0], named))
            message = f"{setting} {ids[0]}, {stated}, but the {role}_token is {named}, {own}."
            is_grave = role != "pad" and not special.issuperset(ids)
            yield finding(
                "id-mismatch", message, [*ids, named], level=ERROR if is_grave else WARNING
            )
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
    for key, text in named_tokens(model, TOKENIZER_CONFIG):
        if key.endswith("_token") and older.get(key, text) != text:
            message = (
                f"The {key} is {quoted(text)} in {TOKENIZER_CONFIG}, and {quoted(older[key])} in "
                f"{_SPECIAL_MAP}."
            )
            ids = [linted.ids[name] for name in (text, older[key]) if name in linted.ids]
            yield finding("config-mismatch", message, ids, text)


def _settings(model: Model) -> Iterator[Finding]:
    linted, config = model.linted, model.folder.json(TOKENIZER_CONFIG)
    if type(rows := model.config.get("vocab_size")) is int:
        yield from without_rows(model, rows, "config.json sets vocab_size to")
    if not linted.file:
        return
    added = [id for _, id, _ in post_processed(linted)]
    for role, ids in (("bos", model.prefix), ("eos", added[len(model.prefix) :])):
        asked, id = config.get(f"add_{role}_token"), model.named_id(role)
        if isinstance(asked, bool) and id is not None and asked != (id in ids):
            message = (
                f"{TOKENIZER_CONFIG} sets add_{role}_token to {str(asked).lower()}, but the "
                f"post-processor {'does not add' if asked else 'adds'} "
                f"{quoted(linted.name_of(id) or '')}. transformers 5 obeys the post-processor."
            )
            yield finding("config-mismatch", message, [id], "a")
    is_bytes = tokenizer_json.is_byte_level(linted.file)
    name = str(config.get("tokenizer_class"))
    if name.removesuffix("Fast").removesuffix("Tokenizer") in (
        _METASPACE_CLASSES if is_bytes else _BYTE_LEVEL_CLASSES
    ):
        built = "Metaspace" if is_bytes else "ByteLevel"
        message = (
            f"The tokenizer_class is {name}, for which transformers 5 builds a {built} pipeline of "
            "its own. That does not fit this vocabulary, and loses spaces."
        )
        # Recent releases notice this one case themselves.
        is_known = is_bytes and name.startswith("Llama")
        yield finding("tokenizer-class", message, example="a b", level=None if is_known else ERROR)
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
