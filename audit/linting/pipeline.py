"""Settings of a `tokenizer.json` that do not fit its vocabulary, or were left in by accident."""

from collections.abc import Iterator

from audit.core import spelling
from audit.core.display import listing, plural
from audit.linting.findings import WARNING, Finding, finding, quoted
from audit.linting.linted import Linted

# A way of spelling is the vocabulary's own if this share of its tokens shows it.
_TYPICAL = 0.02
_BYTE_SPACE = spelling.spell(b" ")
_EXAMPLE = "a b"
_USE_BYTE_LEVEL = (
    "Use the ByteLevel pre-tokenizer and decoder, with the split that it was trained with."
)


def findings(linted: Linted) -> Iterator[Finding]:
    if linted.file:
        yield from _misfits(linted)
        yield from _left_in(linted)


def _typical(linted: Linted, start: str = "", end: str = "") -> list[int]:
    """The tokens with this mark, if they are enough to be the vocabulary's way of spelling."""
    tokens = linted.spellings
    ids = [id for id, token in tokens.items() if token.startswith(start) and token.endswith(end)]
    return ids if len(ids) >= max(2, _TYPICAL * len(tokens)) else []


def _misfits(linted: Linted) -> Iterator[Finding]:
    model, kinds = linted.file["model"], linted.step_types("normalizer", "pre_tokenizer")
    pipeline = f"its pipeline is {listing(kinds)}" if kinds else "it has no pre-tokenizer"

    def misfit(ids: list[int], style: str, cause: str, fix: str, text: str = _EXAMPLE) -> Finding:
        longest = max(ids[:50], key=lambda id: len(linted.spellings[id]))
        message = (
            f"The vocabulary {style}, as in {quoted(linted.spellings[longest])}, but {cause}. "
            f"{linted.becomes(text)}."
        )
        return finding("pipeline-mismatch", message, ids, text, fix=fix)

    in_bytes, marked = _typical(linted, _BYTE_SPACE), _typical(linted, "▁")
    if in_bytes and "ByteLevel" not in kinds:
        yield misfit(in_bytes, "is spelled in bytes", pipeline, _USE_BYTE_LEVEL)
    elif marked and (linted.space_mark != "▁" or "ByteLevel" in kinds):
        fix = "Use the Metaspace pre-tokenizer and decoder."
        yield misfit(marked, "writes a space as ▁", pipeline, fix)
    elif in_bytes and (linted.space_mark or linted.drops_spaces):
        fix = "Remove the step that takes the spaces away before ByteLevel."
        yield misfit(in_bytes, "starts words with a space", pipeline, fix)
    for option, start, end in (
        ("continuing_subword_prefix", "##", ""),
        ("end_of_word_suffix", "", "</w>"),
    ):
        if (ids := _typical(linted, start, end)) and model.get(option) != (mark := start + end):
            cause = f"its {option} is {quoted(model.get(option) or '')}"
            text = "a" + linted.spellings[ids[-1]].replace(mark, "")
            fix = f'Set the model\'s "{option}" to "{mark}".'
            yield misfit(ids, f"marks parts of words with {mark}", cause, fix, text)
    fallback = [linted.ids.get(f"<0x{byte:02X}>") for byte in range(256)]
    if None not in fallback and not model.get("byte_fallback"):
        ids, fix = [id or 0 for id in fallback], 'Set the model\'s "byte_fallback" to true.'
        yield misfit(ids, "has a token for each byte", "byte_fallback is off", fix, "\U00013000")


def _left_in(linted: Linted) -> Iterator[Finding]:
    if truncation := linted.file.get("truncation"):
        most = truncation["max_length"]
        yield finding(
            "truncation",
            f"The file has truncation on, so tokenizers cuts every text at {plural(most, 'id')} "
            "without a word.",
            example=" ".join("a" * (most + 1)) if most < 64 else "",
        )
    if padding := linted.file.get("padding"):
        strategy, token = padding["strategy"], quoted(padding["pad_token"])
        fixed = strategy.get("Fixed") if isinstance(strategy, dict) else None
        length = plural(fixed, "id") if fixed else "the length of the longest in its batch"
        yield finding(
            "padding",
            f"The file has padding on, so tokenizers fills every text with {token} to {length}.",
            [padding["pad_id"]],
            "a",
            level=None if fixed or padding.get("pad_to_multiple_of") else WARNING,
        )
    if dropout := linted.file["model"].get("dropout"):
        message = f"The file has a dropout of {dropout}, so a text gets other ids each time."
        merged = [text for text in linted.texts.values() if len(text) == 2 and text.isalpha()]
        yield finding("unstable-ids", message, example="".join(merged[:1]))
