"""What a comparison found."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from audit.core.display import listing, plural
from audit.verifying.causes import quoted
from audit.verifying.in_use import SETTINGS
from audit.verifying.search import Difference


@dataclass
class Verdict:
    """What was tried, and what differs."""

    names: tuple[str, str]
    #: The texts on whose ids both agree, by kind of input.
    agreed: dict[str, int] = field(default_factory=dict)
    tokens: int = 0
    #: How many texts they give other ids, and on how many their decoding was compared.
    differing: int = 0
    decoded: int = 0
    #: One for each cause, in the order in which they were found.
    differences: list[Difference] = field(default_factory=list)
    #: How many texts an implementation failed on, and the first of them in words.
    failures: int = 0
    first_failure: str | None = None
    notes: list[str] = field(default_factory=list)
    #: The causes that the user accepts.
    allowed: Collection[str] = ()

    @property
    def refused(self) -> list[Difference]:
        return [found for found in self.differences if not found.cause.is_among(self.allowed)]

    def add(self, differences: Iterable[Difference]) -> None:
        for new in differences:
            if all(new.cause.key != old.cause.key for old in self.differences):
                self.differences.append(new)

    @property
    def passed(self) -> bool:
        return not self.refused and not self.failures

    @property
    def summary(self) -> str:
        both = " and ".join(self.names)
        agreed = f"{plural(sum(self.agreed.values()), 'text')} ({plural(self.tokens, 'token')})"
        if self.refused:
            found, *others = self.refused
            how = f"on {quoted(found.text)}"
            if found.found_in == SETTINGS:
                how = f"in use, in the {found.cause.name}"
            if others:
                how += f", and in {plural(len(others), 'other way')}"
            return f"{both} differ {how}."
        if self.failures:
            return (
                f"Not verified: {plural(self.failures, 'text')} could not be compared. "
                f"{self.first_failure}. {both} agree on the other {agreed}."
            )
        if self.differences:
            causes = listing(list(dict.fromkeys(found.cause.name for found in self.differences)))
            return f"{both} differ only in what is allowed: {causes}. They agree on {agreed}."
        return f"{both} agree on all {agreed}."
