"""Finding special and user-defined tokens in a text, as llama.cpp does before anything else."""

import re
from collections.abc import Callable
from functools import partial
from itertools import groupby

from audit.adapters.gguf.model import Model
from audit.bpe.encode.pipeline import Added, AddedToken, Parts, any_of

# C's `isspace`, which knows only ASCII.
_SPACES = " \t\n\v\f\r"
_SPACE_RUN = re.compile(f"[{_SPACES}]*")
_JINA_SPLITS = ("jina-v2-de", "jina-v2-es", "jina-v2-code", "mmbert")
_JINA_ARCHITECTURES = ("nomic-bert-moe", "jina-bert-v3")


def _tokens(model: Model) -> Added:
    """The format has no flags for the spaces beside a token, so llama.cpp goes by model names."""
    name, architecture = model.text("general.name").lower(), model.text("general.architecture")
    is_jina = (
        model.text("tokenizer.ggml.pre") in _JINA_SPLITS or architecture in _JINA_ARCHITECTURES
    )
    is_phi3 = not is_jina and ("phi-3" in name or "phi3" in name)
    mask = "<mask>" if is_jina else "[MASK]" if "modern-bert" in name and not is_phi3 else None
    found, added = {}, model.vocabulary.added | model.matched_padding
    for id in (*model.vocabulary.special.values(), *added):
        if text := model.spelled[id].decode(errors="surrogateescape"):
            rstrip = is_phi3 and text not in ("<unk>", "<s>", "<|endoftext|>")
            found[text] = AddedToken(id, text, id not in added, text == mask, rstrip)
    return found


class Markers:
    def __init__(self, model: Model) -> None:
        self.tokens = _tokens(model)
        self._usual = self._cutter(frozenset())

    def cutter(self, allowed: frozenset[str]) -> Callable[[str], Parts]:
        """Cuts out the longer tokens first, where tokenizers would take the leftmost."""
        return self._cutter(allowed) if allowed else self._usual

    def _cutter(self, allowed: frozenset[str]) -> Callable[[str], Parts]:
        active = [text for text, t in self.tokens.items() if not t.special or text in allowed]
        by_size = groupby(sorted(active, key=_size, reverse=True), _size)
        finders = [any_of(frozenset(same_size)) for _, same_size in by_size]
        return partial(_cut, self.tokens, any_of(frozenset(active)), finders)


def _size(text: str) -> int:
    return len(text.encode(errors="surrogateescape"))


def _cut(
    tokens: Added, any_token: re.Pattern[str], finders: list[re.Pattern[str]], text: str
) -> Parts:
    parts: Parts = [text]
    if finders and any_token.search(text):
        for finder in (finder for finder in finders if finder.search(text)):
            parts = [new for part in parts for new in _cut_part(tokens, finder, part)]
    return [part for part in parts if part != ""]


def _cut_part(tokens: Added, finder: re.Pattern[str], text: str | int) -> Parts:
    if isinstance(text, int):
        return [text]
    parts: Parts = []
    done = 0
    while match := finder.search(text, done):
        token, before, done = tokens[match[0]], text[done : match.start()], match.end()
        parts += [before.rstrip(_SPACES) if token.lstrip else before, token.id]
        if token.rstrip and (spaces := _SPACE_RUN.match(text, done)):
            done = spaces.end()
    return [*parts, text[done:]]
