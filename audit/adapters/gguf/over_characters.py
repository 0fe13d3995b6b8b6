"""The two styles of a GGUF file that are BPE over characters: by scores, and by a merge list."""

import math
import re

from audit.adapters.gguf import byte_level
from audit.adapters.gguf.model import GEMMA4, SENTENCEPIECE, Model
from audit.adapters.loaded import damaged
from audit.bpe import scored
from audit.bpe.characters import MARK, Fallback, word_pattern
from audit.bpe.normalizer import Normalizer
from audit.bpe.pipeline import Added, Pipeline
from audit.bpe.vocabulary import BpeVocabulary

_LINE_FEEDS = re.compile("(\n+)")


def _fallback(model: Model) -> Fallback:
    named = ((byte, model.ids.get(b"<0x%02X>" % byte)) for byte in range(256))
    byte_ids = {byte: id for byte, id in named if id is not None}
    if not byte_ids and model.style == SENTENCEPIECE:
        # llama.cpp fails on an unseen character, so SentencePiece's own rule stands in.
        return Fallback(unknown=model.id_of("unknown"), fuses=True)
    for byte in byte_level.IN_UTF8:
        if byte not in byte_ids and not (byte < 0x80 and bytes([byte]) in model.ids):
            raise damaged(model.name, f"it has byte tokens, but none for 0x{byte:02X}")
    return Fallback(byte_ids)


def read(model: Model, added: Added) -> BpeVocabulary:
    """Unlike SentencePiece, llama.cpp merges into a token of any type, and normalizes nothing."""
    ids, fallback = model.by_text(), _fallback(model)
    if MARK not in ids:
        raise damaged(model.name, f"it has no token for the space mark {MARK}")
    if model.style == SENTENCEPIECE:
        scores = model.for_each_token("scores", int | float, 0)
        if any(map(math.isnan, scores)):
            raise damaged(model.name, "a token's score is not a number")
        pieces = {text: (id, scores[id]) for text, id in ids.items()}
        steps = Pipeline(added, [Normalizer(model.adds_space)], {}, [])
        return scored.of_scores(model.vocabulary, pieces, fallback, steps)
    usable = {text.replace(MARK, " "): id for text, id in ids.items() if " " not in text}
    runs = usable.items() if GEMMA4 in (model.style, model.split) else ()
    return BpeVocabulary(
        model.vocabulary,
        word_pattern(usable),
        symbols={text.encode(): id for text, id in usable.items() if len(text) == 1},
        listed_merges=byte_level.merges(model),
        whole={text.encode(): id for text, id in runs if _LINE_FEEDS.fullmatch(text)},
        unseen_from=len(model.spelled),
        pipeline=Pipeline(added, [Normalizer(adds_space=False)], {}, [_LINE_FEEDS.split]),
        fallback=fallback,
    )
