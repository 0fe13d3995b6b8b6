"""What a training text holds: its languages, its checksum, and how much of the held-out text."""

import hashlib
from collections.abc import Iterable, Iterator

from audit.core.segments import Entry
from audit.tools.held_out import HeldOut

#: An overlap of this share of a language's held-out text is worth a warning.
MUCH_OVERLAP = 0.05
#: A text was trained on if this much of it was. Unrelated files share some lines, such as imports.
_MOST_OF_A_TEXT = 0.8


class Seen:
    """The whole held-out text is at hand, so unlike a model's fingerprint this samples nothing."""

    def __init__(self, held_out: HeldOut) -> None:
        self._held_out = held_out
        self._unseen = {line for text in held_out.texts() for line in _lines(text)}
        self.names, self.digest = set[str](), hashlib.sha256()

    def texts(self, entries: Iterable[Entry]) -> Iterator[str]:
        """Take note of the training text as it passes."""
        for entry in entries:
            self._unseen.difference_update(_lines(entry.text))
            self.names.add(entry.language)
            self.digest.update(entry.text.encode() + b"\xff")
            yield entry.text

    def overlap(self) -> list[str]:
        """Phrases such as `40% of Polish`, by characters, for the languages that have much."""
        found = []
        for name, language in self._held_out.languages.items():
            texts = self._held_out.texts(name)
            share = sum(map(len, filter(self._was_seen, texts))) / sum(map(len, texts))
            found += [f"{share:.0%} of {language.name}"] * (share >= MUCH_OVERLAP)
        return found

    def _was_seen(self, text: str) -> bool:
        lines = list(_lines(text))
        seen = sum(len(line) for line in lines if line not in self._unseen)
        return seen >= _MOST_OF_A_TEXT * sum(map(len, lines))


def _lines(text: str) -> Iterator[str]:
    return map(str.strip, text.splitlines())
