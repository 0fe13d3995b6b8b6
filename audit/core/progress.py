"""How long jobs say what they are doing, without knowing who listens."""

import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

COMPILING = "Compiling for this machine, which is done once"
Advance = Callable[[int], None]


class Progress:
    """The listener for library use: no bars, and warnings through `warnings`."""

    def stage(self, title: str, total: int | None = None) -> AbstractContextManager[Advance]:
        """One step of a job. It gives a function that takes the units of work just done."""
        return nullcontext(lambda _units: None)

    def tell(self, message: str) -> None:
        """Say something that is no warning, such as what was read."""

    def quote(self, message: str) -> None:
        """Show some of the user's text, which no other message may hold."""

    def warn(self, message: str) -> None:
        warnings.warn(message, stacklevel=2)


QUIET = Progress()


class Silent(Progress):
    def warn(self, message: str) -> None:
        """For files that are read again: the first reading has said it."""


class Recorder(Progress):
    """Passes everything on, and keeps what is said. Quotes are dropped unless `may_quote`."""

    def __init__(self, listener: Progress, may_quote: bool = True) -> None:
        self._listener, self._may_quote = listener, may_quote
        self.messages: list[str] = []
        self.warnings: list[str] = []

    def stage(self, title: str, total: int | None = None) -> AbstractContextManager[Advance]:
        return self._listener.stage(title, total)

    def quote(self, message: str) -> None:
        if self._may_quote:
            self.messages.append(message.strip())
            self._listener.quote(message)

    def tell(self, message: str) -> None:
        self.messages.append(message.strip())
        self._listener.tell(message)

    def warn(self, message: str) -> None:
        self.warnings.append(message)
        self._listener.warn(message)
