"""Continued BPE, against published merges, its plain twin and our encoder."""

import hashlib
import json
import random
from dataclasses import replace

import pytest
import tokenizers
from hypothesis import given, settings
from hypothesis import strategies as st

import audit
from audit.bpe.encode import reference
from audit.bpe.encode.compiled import CompiledEncoder
from audit.bpe.encode.vocabulary import BpeVocabulary, Fallback
from audit.bpe.train import continued, words
from audit.bpe.train.reference import train_continued
from audit.core import limits
from audit.core.errors import AuditError
from audit.core.spelling import spell
from tests.bpe.hard import cramped
from tests.support import GPT2, flores, shared, tokenizer

BYTES = {bytes([byte]): byte for byte in range(256)}


def learn(bpe, texts, add, protected=None, **options):
    kept = None if protected is None else continued.count_pieces(bpe, protected)
    return continued.learn(bpe, continued.count_pieces(bpe, texts), add, protected=kept, **options)


def parts(bpe, added):
    longer = continued.extended(bpe, added)
    return [tuple(map(longer.token, new.pair)) if new.pair else new.token for new in added]


def encode(bpe, texts):
    if bpe.pipeline and (cut := bpe.pipeline.cutter(frozenset())):
        texts = [part for text in texts for part in cut(text)]
    return CompiledEncoder(bpe).encode(texts).ids.tolist()


def assert_reachable(bpe, added):
    longer = continued.extended(bpe, added)
    for token, id, *_ in added:
        over_bytes = longer.unseen_from is None
        symbols = [longer.symbols[bytes([byte])] for byte in token] if over_bytes else None
        assert reference.merge(symbols or longer.base_ids(token.decode()), longer.rule) == [id]


@pytest.mark.parametrize("language", ["est_Latn", "pol_Latn", "tam_Taml"])
def test_the_published_merges_and_totals(language):
    case = json.loads(shared("cases/training/continued-bpe.json").read_text())["languages"][
        language
    ]
    bpe = tokenizer(GPT2, "own").bpe
    added = learn(bpe, flores(language, "dev"), 1000)
    assert [[a.hex(), b.hex()] for a, b in parts(bpe, added)[:300]] == case["merges"]
    assert [new.id for new in added] == list(range(50257, 51257))
    listed = "\n".join(sorted(new.token.hex() for new in added))
    assert hashlib.sha256(listed.encode()).hexdigest() == case["sha256"]
    for add, total in ((300, "after_300"), (None, "after")):
        assert len(encode(continued.extended(bpe, added, add), flores(language))) == case[total]


def small_vocabulary(kind, texts, seed):
    """A vocabulary that has learned a little of `texts`, and that lacks some characters."""
    over_bytes = kind in ("listed", "ranks", "lacking")
    split = ("gpt2", "none")[seed % 2]
    base = "bytes" if over_bytes else "chars"
    bpe = audit.train(["ab 1", *texts[:2]], merges=seed % 7, base=base, split=split, jobs=1).bpe
    tokens, rng = list(bpe.vocabulary.tokens), random.Random(seed)
    if kind == "ranks":
        strays = ["".join(rng.choices("ab", k=rng.randint(3, 5))).encode() for _ in range(9)]
        ranks = {token: id for id, token in enumerate(dict.fromkeys(tokens + strays))}
        return BpeVocabulary.of_ranks(ranks, bpe.pattern, {"bb": len(ranks)})
    if kind == "listed":
        return with_dead_merges(bpe, rng)
    if kind == "lacking":
        return replace(bpe, symbols={s: id for s, id in bpe.symbols.items() if s != b"\xa9"})
    byte_ids = {byte: len(tokens) + byte for byte in range(256)} if kind == "bytes" else {}
    tokens += [*(bytes([byte]) for byte in byte_ids), b"<unk>"]
    unknown = len(tokens) - 1
    return replace(
        bpe,
        vocabulary=replace(
            bpe.vocabulary, tokens=tokens, unknown=unknown, byte_fallback={*byte_ids.values()}
        ),
        unseen_from=len(tokens),
        fallback=Fallback(byte_ids, None if kind == "drops" else unknown),
    )


def with_dead_merges(bpe, rng):
    """Adds tokens that no merge makes, and merges of those."""
    tokens, merges = list(bpe.vocabulary.tokens), dict(bpe.merges)
    for _ in range(4):
        stem, end = "".join(rng.choices("ab", k=rng.randint(2, 3))).encode(), rng.choice(b"ab")
        if stem not in tokens and stem + bytes([end]) not in tokens:
            merges[len(tokens), end] = len(merges), len(tokens) + 1
            tokens += [stem, stem + bytes([end])]
    return replace(bpe, vocabulary=replace(bpe.vocabulary, tokens=tokens), listed_merges=merges)


_letters = st.sampled_from(["ab", "ab", "abc ", "a\0 ~\x7f", "aé中😀 ", "ab12, \n\u0301"])
_corpora = _letters.flatmap(lambda letters: st.lists(st.text(letters, max_size=30), max_size=9))


@pytest.mark.parametrize("kind", ["listed", "ranks", "lacking", "bytes", "unknown", "drops"])
@settings(max_examples=25)
@given(
    texts=_corpora,
    seed=st.integers(0, 999),
    add=st.sampled_from([100, 100, 0, 1, 7]),
    protects=st.booleans(),
    allowed=st.sampled_from([None, None, lambda token: sum(token) % 3 > 0]),
    floor=st.sampled_from([0, 3, 100]),
)
def test_random_corpora_give_the_twins_additions(kind, texts, seed, add, protects, allowed, floor):
    bpe, protected = small_vocabulary(kind, texts, seed), [text[:4] for text in texts[-1:]]
    protected *= protects
    with cramped(floor):
        added = learn(bpe, texts, add, protected, allowed=allowed)
    pieces, kept = (continued.count_pieces(bpe, own).counts() for own in (texts, protected))
    assert added == train_continued(bpe, pieces, add, list(kept), allowed)
    assert_reachable(bpe, added)
    longer = continued.extended(bpe, added)
    assert len(longer.vocabulary.tokens) - len(bpe.vocabulary.tokens) <= add
    assert list(map(longer.encode, protected)) == list(map(bpe.encode, protected))


def test_a_result_that_is_a_token_already_gets_no_new_id():
    bpe = BpeVocabulary.of_ranks(BYTES | {b"abc": 256}, r"\S+|\s", {"<s>": 257})
    added = learn(bpe, ["abcd abcd abc"], 2)
    assert [(new.token, new.id) for new in added] == [(b"ab", 258), (b"abc", 256), (b"abcd", 259)]
    assert continued.extended(bpe, added).encode("abcd abcx") == [259, 32, 256, 120]
    assert len(continued.extended(bpe, added, 1).merges) == 1


def test_no_token_is_added_that_a_revived_merge_makes_unreachable():
    bpe = BpeVocabulary.of_ranks(BYTES | {b"ab": 256, b"abc": 257}, r"\S+|\s")
    bpe = replace(bpe, listed_merges={(256, ord("c")): (0, 257)}, whole={})
    # Once "ab" forms, the old merge takes the "c" before "cd" can.
    added = learn(bpe, ["ab ab ab cd cd abcd"], 9)
    assert [new.token for new in added] == [b"ab", b"cd"]


def test_no_merge_spells_a_special_token():
    bpe = BpeVocabulary.of_ranks(BYTES, r"\S+|\s", {"<s>": 256})
    assert [new.token for new in learn(bpe, ["<s> <s> <s>! xy"], 9)] == [b"<s", b"xy"]


def test_a_vocabulary_that_splits_after_it_spells_bytes(tmp_path):
    theirs = tokenizers.Tokenizer(tokenizers.models.BPE(ignore_merges=True))
    steps = tokenizers.pre_tokenizers
    theirs.pre_tokenizer = steps.Sequence([steps.ByteLevel(False), steps.Digits(True)])
    theirs.decoder = tokenizers.decoders.ByteLevel()
    options = {"initial_alphabet": steps.ByteLevel.alphabet(), "show_progress": False}
    theirs.train_from_iterator(["a"], tokenizers.trainers.BpeTrainer(**options))
    theirs.save(str(tmp_path / "tokenizer.json"))
    bpe = audit.load(tmp_path / "tokenizer.json", engine="own").bpe
    added = learn(bpe, ["x 中 中 12 12"], 9)
    assert added[-1].token == " 中".encode()
    longer = continued.extended(bpe, added)
    assert encode(longer, [" 中"]) == [258] == [longer.whole[spell(" 中".encode()).encode()]]


def test_weights_count():
    bpe = BpeVocabulary.of_ranks(BYTES, r"\S+|\s")
    added = continued.learn(bpe, words.of_counts([(b"ab", 2), (b"xy", 10**12)]), 9)
    assert [(new.token, new.count) for new in added] == [(b"xy", 10**12), (b"ab", 2)]


def test_past_the_limits(monkeypatch):
    bpe = BpeVocabulary.of_ranks(BYTES, r"\S+|\s")
    with pytest.raises(AuditError, match="can hold up to 16,777,216 tokens"):
        learn(bpe, ["ab"], limits.TOKEN_ID)
    monkeypatch.setattr(limits, "SPELLED_BYTES", 20)
    with pytest.raises(AuditError, match="the new tokens would take over"):
        learn(bpe, ["abcdefghij"], 9)


def test_sentencepiece_gains_characters_and_keeps_its_habits():
    bpe, english = tokenizer("mistral-v1", "own").bpe, flores("eng_Latn")[:100]
    amharic = flores("amh_Ethi", "dev")[:300]
    added = learn(bpe, [*amharic, *["2024 2024\n\n", "ሰላም, ሰላም,"] * 99], 600, english)
    longer, tokens = continued.extended(bpe, added), [new.token.decode() for new in added]
    assert [new.id for new in added] == list(range(32000, 32600))
    assert {len(t) for t, new in zip(tokens, added, strict=True) if new.pair is None} == {1}
    assert " ሰላም" in tokens
    assert not [token for token in tokens if set(token) & set("0123456789\n") or "ም," in token]
    assert_reachable(bpe, added)
    assert encode(longer, english) == encode(bpe, english)
    held_out = flores("amh_Ethi")[:100]
    assert len(encode(longer, held_out)) < len(encode(bpe, held_out)) / 2.5


@pytest.mark.slow
@pytest.mark.parametrize("spec", ["llama3", "tekken", "mistral-v3"])
def test_real_vocabularies_give_the_twins_additions(spec):
    bpe = tokenizer(spec, "own").bpe
    texts = [line for name in ("vie_Latn", "tam_Taml", "zho_Hans") for line in flores(name)[:20]]
    pieces = continued.count_pieces(bpe, [*texts, "ሰ" * 1500])
    added = continued.learn(bpe, pieces, 300, jobs=2)
    assert added == train_continued(bpe, pieces.counts(), 300)
    assert continued.learn(bpe, pieces, 120) == added[: len(continued.learn(bpe, pieces, 120))]
    assert_reachable(bpe, added)
