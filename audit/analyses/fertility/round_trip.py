"""Which segments come back exactly when their ids are decoded."""

import numpy as np

from audit import adapters
from audit.core.segments import Batch
from audit.core.spans import Integers
from audit.core.tokenizer import Tokenizer

_PROBE = " a boat , don't . é\n\t日本  1 "


def decoder_of(tokenizer: Tokenizer) -> Tokenizer:
    """Only its library runs the decoder that a tokenizer.json names."""
    is_json = tokenizer.source.format == "huggingface"
    return adapters.official_engine(tokenizer) if is_json else tokenizer


def exact_segments(batch: Batch, rows: Integers) -> int:
    """Decoding is slow, so it is left out where it only joins the tokens' bytes."""
    decoder, spans = decoder_of(batch.tokenizer), batch.spans
    ids = batch.tokenizer.encode(_PROBE)
    if decoder.source.format == "huggingface":  # its decoder may misread just some tokens
        ids += batch.id_counts.keys.tolist()
    if decoder.decode(ids) == Tokenizer.decode(batch.tokenizer, ids):
        return int(np.isin(rows, list(spans.changed), invert=True).sum())
    texts, possible = batch.segments.texts, rows[~spans.is_rewritten[rows]].tolist()
    return sum(decoder.decode(batch.tokens[row].tolist()) == texts[row] for row in possible)
