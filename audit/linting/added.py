"""Whether each added token of a `tokenizer.json` is found in text, and comes back from it."""

from collections.abc import Iterator

from audit.linting.findings import ERROR, Finding, finding, quoted, some
from audit.linting.linted import Linted


def findings(linted: Linted) -> Iterator[Finding]:
    if not (names := {id: token["content"] for id, token in linted.added.items()}):
        return
    if unmatched := _unmatched(linted, names, ""):
        message = f"Their own text does not give the added tokens {some(unmatched.values())}."
        yield finding("added-token-unmatched", message, unmatched, _least(unmatched), ERROR)
    anywhere = {
        id: name
        for id, name in names.items()
        if id not in unmatched and not linted.added[id].get("single_word") and name.strip()
    }
    if hidden := _unmatched(linted, anywhere, "a"):
        message = (
            f"Straight after a word, these added tokens are not found: {some(hidden.values())}."
        )
        yield finding("added-token-unmatched", message, hidden, "a" + _least(hidden))
    yield from _misdecoded(linted, names)
    # A mask stands for a word with its space, so taking that space is its purpose.
    greedy = {
        id: name
        for id, name in names.items()
        if (linted.added[id].get("lstrip") and "mask" not in name.lower())
        or linted.added[id].get("rstrip")
    }
    if greedy:
        text = f"a {_least(greedy)} b"
        back = linted.tokenizer.decode(linted.tokenizer.encode(text, allowed_special="all"))
        message = (
            f"These added tokens take the white space beside them: {some(greedy.values())}. "
            f"{quoted(text)} comes back as {quoted(back)}."
        )
        yield finding("added-token-strips", message, greedy, text)


def _least(names: dict[int, str]) -> str:
    return min(names.values(), key=len)


def _unmatched(linted: Linted, names: dict[int, str], before: str) -> dict[int, str]:
    texts = [before + name for name in names.values()]
    encoded = linted.tokenizer.encode_batch(texts, allowed_special="all")
    return {id: name for row, (id, name) in enumerate(names.items()) if id not in encoded[row]}


def _misdecoded(linted: Linted, names: dict[int, str]) -> Iterator[Finding]:
    mark, wrong = linted.space_mark or " ", {}
    for (id, name), normal in zip(names.items(), linted.normalized([*names.values()]), strict=True):
        back = linted.tokenizer.decode([id])
        if back.strip() not in (name.replace(mark, " ").strip(), name.strip(), normal.strip()):
            wrong[id] = name
    if wrong:
        back = linted.tokenizer.decode([linted.matched[name := _least(wrong)]])
        message = (
            f"The decoder changes the added tokens {some(wrong.values())}: "
            f"{quoted(name)} comes back as {quoted(back)}."
        )
        yield finding("added-token-decoding", message, wrong, name)
