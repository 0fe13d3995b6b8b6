"""Read a corpus as the engine does, holding its shards to their contract on the way."""

import pickle

import pytest

from audit.core.errors import AuditError
from audit.core.segments import BLOCKS
from audit.corpora import Reading, entries_of, open_corpus
from tests.support import tokenizer


def totals(found):
    encode, sums = tokenizer("cl100k_base").encode, {}
    for entry in found:
        sums[entry.language] = sums.get(entry.language, 0) + len(encode(entry.text))
    return sums


class Content:
    """All of a corpus, by language."""

    def __init__(self, corpus, shard_bytes):
        self.corpus = corpus
        self.numbered, self.blocks, self.empty = {}, {}, {}
        shards = [pickle.loads(pickle.dumps(shard)) for shard in corpus.shards(shard_bytes)]
        riders = []
        for shard in shards:
            parts = shard.parts
            assert len({part.language for part in parts}) == len(parts)
            for part in parts:
                self._add(part)
            assert all(part.reference is None for part in parts if part.language in corpus.extras)
            parts = [part for part in parts if part.language not in corpus.extras]
            if corpus.reference and parts:
                twins = [p if p.language == corpus.reference else p.reference for p in parts]
                assert all(twin is twins[0] for twin in twins)
                assert (twins[0].language, twins[0].reference) == (corpus.reference, None)
                riders.append((twins[0], parts))
            else:
                assert all(part.reference is None for part in parts)
        for twin, parts in riders:
            whole = self.numbered[corpus.reference]
            riding = dict(zip(twin.numbers.tolist(), twin.texts, strict=True))
            assert riding.items() <= whole.items()
            assert all(n in riding for part in parts for n in part.numbers.tolist() if n in whole)

    def _add(self, part):
        name, numbers = part.language, part.numbers.tolist()
        known = self.numbered.setdefault(name, {})
        assert numbers == sorted(set(numbers))
        assert not known or not numbers or next(reversed(known)) < numbers[0]
        assert all(text.encode() for text in part.texts)
        assert all(0 <= block < BLOCKS for block in part.blocks)
        known |= zip(numbers, part.texts, strict=True)
        self.blocks.setdefault(name, []).extend(part.blocks.tolist())
        self.empty[name] = self.empty.get(name, 0) + part.empty

    @property
    def texts(self):
        return {name: list(texts.values()) for name, texts in self.numbered.items()}

    @property
    def taken(self):
        return " ".join(self.corpus.account.taken)

    @property
    def left(self):
        return " ".join(self.corpus.account.left)

    @property
    def everything(self):
        return self.numbered, self.blocks, self.empty


def read(spec, sizes=(1 << 22, 50), **options):
    """A corpus's content, which must be the same at each shard size."""
    corpus = open_corpus(spec, Reading(**options))
    first, *others = (Content(corpus, size) for size in sizes)
    for other in others:
        assert other.everything == first.everything
    return first


def entries(*specs, for_total=False, **options):
    return list(entries_of(specs, Reading(**options), for_total=for_total))


def refusal(spec, **options):
    with pytest.raises(AuditError) as caught:
        read(spec, **options)
    return str(caught.value)


def tokens(content):
    """Each name's total under r50k_base."""
    encode = tokenizer("r50k_base").encode_batch
    return {name: len(encode(texts).ids) for name, texts in content.texts.items()}


def write(folder, files):
    """Write these files exactly, and return the path of a single one or else the folder."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name if len(files) == 1 else folder
