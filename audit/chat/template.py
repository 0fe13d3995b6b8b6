"""Encoding what a chat template wrote."""

import itertools
import re
from collections.abc import Sequence

from audit.core.chat_template import ChatTemplate, FailedChatError, Message, RefusedChatError
from audit.core.tokenizer import Encoded, Tokenizer

__all__ = ["ChatTemplate", "FailedChatError", "Message", "RefusedChatError", "encode_rendered"]


def encode_rendered(tokenizer: Tokenizer, texts: Sequence[str]) -> Encoded:
    """The ids of a template's texts: special tokens are matched, and nothing is added."""
    special = tokenizer.vocabulary.special
    if (runtime := tokenizer.source.runtime) and runtime.settings["split_special_tokens"]:
        return tokenizer.encode_batch(texts)
    if tokenizer.source.format != "sentencepiece" or not special:
        return tokenizer.encode_batch(texts, allowed_special="all")
    # A bare SentencePiece file matches none, so the text between them is encoded on its own.
    marker = re.compile(f"({'|'.join(map(re.escape, sorted(special, key=len, reverse=True)))})")
    cut = [list(filter(None, marker.split(text))) for text in texts]
    plain = list({part: None for parts in cut for part in parts if part not in special})
    encoded = tokenizer.encode_batch(plain)
    ids = {part: encoded[at].tolist() for at, part in enumerate(plain)}
    ids |= {token: [id] for token, id in special.items()}
    return Encoded.from_lists([list(itertools.chain(*map(ids.__getitem__, row))) for row in cut])
