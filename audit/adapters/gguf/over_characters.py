"""The GGUF files that are BPE over characters: by scores, and by a merge list."""

import re
from functools import partial

from audit.adapters.gguf import byte_level, normalizers, splits
from audit.adapters.gguf.model import GEMMA_SPLITS, SENTENCEPIECE, Model
from audit.adapters.loaded import damaged
from audit.bpe.encode import scored
from audit.bpe.encode.characters import MARK, Fallback
from audit.bpe.encode.normalizer import Normalizer
from audit.bpe.encode.pipeline import Added, Cut, Pipeline, prefix_space
from audit.bpe.encode.vocabulary import BpeVocabulary
from audit.bpe.split.patterns import word_pattern

_LINE_FEEDS = re.compile("(\n+)")


def _fallback(model: Model) -> Fallback:
    names = {byte: b"<0x%02X>" % byte for byte in range(256)}
    byte_ids = {byte: model.ids[name] for byte, name in names.items() if name in model.ids}
    # Without byte tokens, llama.cpp fails on an unseen character in the SentencePiece style,
    # so SentencePiece's own rule stands in.
    if model.split == "soprano" or (not byte_ids and model.style == SENTENCEPIECE):
        return Fallback(unknown=model.id_of("unknown"), fuses=model.style == SENTENCEPIECE)
    for byte in byte_level.IN_UTF8:
        if byte_ids and byte not in byte_ids and not (byte < 0x80 and bytes([byte]) in model.ids):
            raise damaged(model.name, f"it has byte tokens, but none for 0x{byte:02X}")
    return Fallback(byte_ids)


def _words(line: str) -> list[str]:
    return [line] if line.startswith("\n") else re.split("(?= )", prefix_space(line)[0])


def _splits(name: str) -> list[Cut]:
    others: dict[str, list[Cut]] = {
        "mmbert": [_LINE_FEEDS.split, _words],
        "soprano": [partial(byte_level.pieces, splits.of_steps(["digit", "soprano"]).exact)],
        "whitespace": [partial(byte_level.pieces, (r"\S+",))],
    }
    return others.get(name, [_LINE_FEEDS.split])


def read(model: Model, added: Added) -> BpeVocabulary:
    """Unlike SentencePiece, llama.cpp merges into a token of any type, and normalizes nothing."""
    ids, fallback = model.by_text(), _fallback(model)
    if model.marks_spaces and MARK not in ids:
        raise damaged(model.name, f"it has no token for the space mark {MARK}")
    if model.style == SENTENCEPIECE:
        scores = model.scores()
        pieces = {text: (id, scores[id]) for text, id in ids.items()}
        steps = Pipeline(added, [Normalizer(model.adds_space)], {}, [])
        return scored.of_scores(model.vocabulary, pieces, fallback, steps)
    changes, cuts = normalizers.steps(model, model.split), _splits(model.split)
    if model.marks_spaces:
        ids = {text.replace(MARK, " "): id for text, id in ids.items() if " " not in text}
        changes.append(Normalizer(adds_space=False))
    symbols = {text: id for text, id in ids.items() if len(text) == 1}
    if fallback.drops and symbols:  # and no merge crosses the gap
        cuts.append(re.compile(f"[^{re.escape(''.join(symbols))}]+").split)
    runs = ids.items() if model.split in (*GEMMA_SPLITS, "mmbert") else ()
    return BpeVocabulary(
        model.vocabulary,
        word_pattern(ids),
        symbols={text.encode(): id for text, id in symbols.items()},
        listed_merges=byte_level.merges(model),
        whole={text.encode(): id for text, id in runs if _LINE_FEEDS.fullmatch(text)},
        unseen_from=len(model.spelled),
        pipeline=Pipeline(added, changes, {}, cuts),
        fallback=fallback,
    )
