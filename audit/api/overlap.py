"""Warning when a model is measured on the text that it was trained on."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Self

from audit.bpe.fingerprint import Fingerprint
from audit.bpe.model import Model
from audit.core.batches import in_batches
from audit.core.display import listing
from audit.core.segments import Corpus, Entry, Shard
from audit.core.tokenizer import Tokenizer
from audit.corpora.records.conversation import Chat

#: Of one language's lines. Unrelated texts share a few, such as licences and imports.
_LEAST_SHARE = 0.05


class Watch:
    """Looks at the text as it passes to be measured, so that nothing is read twice."""

    def __init__(self, fingerprints: Mapping[str, Fingerprint]) -> None:
        self._fingerprints = fingerprints
        self._known, self._sampled = Counter[tuple[str, str]](), Counter[tuple[str, str]]()

    @classmethod
    def of(cls, tokenizers: Mapping[str, Tokenizer]) -> Self:
        models = {name: t for name, t in tokenizers.items() if isinstance(t, Model)}
        return cls({name: m.fingerprint for name, m in models.items() if m.fingerprint})

    def see(self, language: str, texts: Sequence[str]) -> None:
        for name, fingerprint in self._fingerprints.items():
            known, sampled = fingerprint.shared(texts)
            self._known[name, language] += known
            self._sampled[name, language] += sampled

    def corpus(self, corpus: Corpus) -> Corpus:
        def shards(size: int) -> Iterator[Shard]:
            for shard in corpus.shards(size):
                for part in shard.parts:
                    self.see(part.language, part.texts)
                yield shard

        return replace(corpus, shards=shards)

    def entries(self, entries: Iterable[Entry]) -> Iterator[Entry]:
        for batch in in_batches(entries, lambda entry: len(entry.text)):
            texts = defaultdict(list)
            for entry in batch if self._fingerprints else ():
                texts[entry.language].append(entry.text)
            for language, own in texts.items():
                self.see(language, own)
            yield from batch

    def chats(self, chats: Iterable[Chat]) -> Iterator[Chat]:
        for chat in chats:
            for role, text in chat.texts if self._fingerprints else ():
                self.see(role, [text])
            yield chat

    def warnings(self) -> list[str]:
        return [warning for name in self._fingerprints for warning in self._warning(name)]

    def _warning(self, name: str) -> Iterator[str]:
        parts = sorted(key for key, count in self._sampled.items() if key[0] == name and count)
        if over := [key for key in parts if self._known[key] >= _LEAST_SHARE * self._sampled[key]]:
            known, sampled = (sum(n[key] for key in over) for n in (self._known, self._sampled))
            yield (
                f"This text overlaps the training text of {name}, which was trained on "
                f"{known / sampled:.0%} of the lines of {listing([key[1] for key in over])} "
                f"({known:,} of {sampled:,} sampled). It will need more tokens on new text.\n"
                "Measure on held-out text."
            )
