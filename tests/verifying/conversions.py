"""Rank files converted to tokenizer.json as ports do it, faithfully or with a planted fault."""

import base64
import json
from functools import cache

from audit.bpe.split import patterns
from audit.core.spelling import spell
from tests.support import tokenizer


def document_of(ranks, pattern, special=None):
    """Every way to join two tokens into a third is a merge, in the order of the result."""
    merges = [
        [spell(token[:cut]), spell(token[cut:])]
        for token in sorted(ranks, key=ranks.get)
        for cut in range(1, len(token))
        if token[:cut] in ranks and token[cut:] in ranks
    ]
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False}
    cut = {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False}
    special = special or {}
    return {
        "version": "1.0",
        "added_tokens": [
            {"id": id, "content": name, "special": True, **flags} for name, id in special.items()
        ],
        "normalizer": None,
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": [cut, level | {"use_regex": False}]},
        "decoder": level | {"use_regex": False},
        "model": {
            "type": "BPE",
            "ignore_merges": True,
            "vocab": {spell(token): id for token, id in ranks.items()} | special,
            "merges": merges,
        },
    }


@cache
def ranks_of(spec, size=None):
    ordinary = tokenizer(spec).vocabulary.ordinary
    return {token: id for id, token in ordinary.items() if size is None or id < size}


def converted(spec, family, size=None):
    return document_of(ranks_of(spec, size), patterns.NAMED[family])


def write_ranks(path, ranks, pattern, special=None):
    path.write_bytes(b"".join(b"%s %d\n" % (base64.b64encode(t), id) for t, id in ranks.items()))
    sidecar = {"pattern": pattern, "special_tokens": special or {}}
    path.with_name(path.name + ".json").write_text(json.dumps(sidecar))
    return path


def write(path, document):
    path.write_text(json.dumps(document))
    return path


def with_pattern(document, pattern):
    document["pre_tokenizer"]["pretokenizers"][0]["pattern"]["Regex"] = pattern


def split_digits_first(document):
    step = {"type": "Digits", "individual_digits": True}
    document["pre_tokenizer"]["pretokenizers"].insert(0, step)


def without_lookup(document):
    document["model"]["ignore_merges"] = False


def swap_merges(document, one=("i", "n"), other=("n", "d")):
    merges = document["model"]["merges"]
    a, b = merges.index(list(one)), merges.index(list(other))
    merges[a], merges[b] = merges[b], merges[a]


def shift_ids(document):
    vocab = document["model"]["vocab"]
    document["model"]["vocab"] = {token: id + 1 for token, id in vocab.items()}


def add_nfc(document):
    document["normalizer"] = {"type": "NFC"}


def drop_token(document, token=b"\x04"):
    model, spelled = document["model"], spell(token)
    del model["vocab"][spelled]
    model["merges"] = [m for m in model["merges"] if spelled not in (*m, "".join(m))]
