"""Checking that two implementations of a tokenizer agree, token for token."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

from audit.analyses.parity import first_difference
from audit.core.batches import in_batches
from audit.core.display import in_quotes, plural
from audit.core.errors import AuditError
from audit.core.progress import QUIET, Progress
from audit.core.shrink import shrink
from audit.core.tokenizer import Tokenizer
from audit.tools.verify import inputs, merges
from audit.tools.verify.sides import Failed, Loaded, Side
from audit.tools.verify.stages import Stage, View, likely_stage

_QUOTED_CHARACTERS, _EASILY_COUNTED, _SHOWN_TOKENS = 80, 12, 40
_MERGES = "merges in another order"


def quoted(text: str) -> str:
    shown = in_quotes(text[:_QUOTED_CHARACTERS].encode())
    shown += "..." * (len(text) > _QUOTED_CHARACTERS)
    return shown if len(text) <= _EASILY_COUNTED else f"{shown} ({len(text):,} characters)"


@dataclass(frozen=True)
class Difference:
    text: str
    #: Whether the difference goes when any one character is taken out.
    minimal: bool
    found_in: str
    views: tuple[View, View]
    stage: Stage

    @property
    def window(self) -> slice:
        """The tokens to show: all of a short text, or those around the first that differs."""
        start = max(first_difference(*(view.ids for view in self.views)) - _SHOWN_TOKENS // 2, 0)
        return slice(start, start + _SHOWN_TOKENS)


@dataclass
class Verdict:
    """What was tried, up to the first difference."""

    names: tuple[str, str]
    #: The texts on which both agree, by kind of input.
    agreed: dict[str, int] = field(default_factory=dict)
    tokens: int = 0
    difference: Difference | None = None
    #: How many texts an implementation failed on, and the first of them in words.
    failures: int = 0
    first_failure: str | None = None
    notes: list[str] = field(default_factory=list)

    def add_failure(self, side: Side, text: str, failed: Failed) -> None:
        self.failures += 1
        if self.first_failure is None:
            self.first_failure = f"{side.name} failed on {quoted(text)}: {failed.cause}"

    @property
    def passed(self) -> bool:
        return self.difference is None and not self.failures

    @property
    def summary(self) -> str:
        both = " and ".join(self.names)
        agreed = f"{plural(sum(self.agreed.values()), 'text')} ({plural(self.tokens, 'token')})"
        if self.difference:
            return f"{both} differ on {quoted(self.difference.text)}."
        if self.failures:
            return (
                f"Not verified: {plural(self.failures, 'text')} could not be compared. "
                f"{self.first_failure}. {both} agree on the other {agreed}."
            )
        return f"{both} agree on all {agreed}."


def verify(
    tokenizer: Tokenizer,
    other: Side,
    corpus: Iterable[str] = (),
    seed: int = 0,
    progress: Progress = QUIET,
) -> Verdict:
    """Try both on each kind of input in turn, and stop at the first difference."""
    ours = Loaded(tokenizer)
    for side in filter(None, (tokenizer, other.tokenizer)):
        side.encode("a")  # one that cannot encode at all is bad input, not a difference
    verdict = Verdict((ours.name, other.name), notes=list(_limits(tokenizer, other.tokenizer)))
    for kind, sides, texts in _trials(ours, other, corpus, seed):
        if not texts:
            continue
        with progress.stage(f"Trying {kind}"):
            for batch in in_batches(texts):
                _try(batch, kind, sides, verdict)
                if verdict.difference:
                    return verdict
    if _MERGES in verdict.agreed:
        verdict.notes.append("The two list their merges differently, but no text tried shows it.")
    return verdict


def _trials(
    ours: Loaded, other: Side, corpus: Iterable[str], seed: int
) -> Iterator[tuple[str, tuple[Loaded, Side], Iterable[str]]]:
    both, theirs = (ours, other), other.tokenizer
    vocabularies = [tokenizer.vocabulary for tokenizer in (ours.tokenizer, theirs) if tokenizer]
    yield "hard cases", both, inputs.hard_cases()
    tokens = inputs.as_texts(token for each in vocabularies for token in each.ordinary.values())
    yield "tokens", both, tokens
    yield "tokens inside words", both, inputs.inside_words(tokens)
    names = [name for each in vocabularies for name in inputs.special_names(each)]
    yield "special tokens as text", both, inputs.special_texts(names)
    if theirs and (matched := _matched_by_both(ours.tokenizer, theirs)):
        matching = Loaded(ours.tokenizer, "all"), Loaded(theirs, "all")
        yield "special tokens matched", matching, inputs.special_texts(matched)
    yield "character classes", both, inputs.character_classes()
    if theirs and theirs.source != ours.tokenizer.source and ours.bpe and other.bpe:
        yield _MERGES, both, inputs.as_texts(merges.contested(ours.bpe, other.bpe))
    yield "generated strings", both, inputs.generated(tokens, seed)
    yield "the corpus", both, corpus


def _matched_by_both(a: Tokenizer, b: Tokenizer) -> list[str]:
    try:
        for tokenizer in (a, b):
            tokenizer.encode("", allowed_special="all")
    except AuditError:
        return []  # SentencePiece never matches them
    return [name for name in a.vocabulary.special if name in b.vocabulary.special]


def _limits(a: Tokenizer, b: Tokenizer | None) -> Iterator[str]:
    """What a pass does not show."""
    if b is None:
        if a.vocabulary.special:
            yield "Special tokens were sent as plain text only, so their ids were not compared."
        return
    if (a.source.fingerprint, a.implementation) == (b.source.fingerprint, b.implementation):
        yield "Both sides are one vocabulary under one library, so they could hardly differ."
    matched = set(_matched_by_both(a, b))
    for side in (a, b):
        if alone := [name for name in side.vocabulary.special if name not in matched]:
            yield (
                f"{plural(len(alone), 'special token')} of {side.name}, such as {alone[0]}, "
                "cannot be matched by both sides. Their ids were not compared."
            )


def _differing(sides: Sequence[Side], texts: Sequence[str]) -> list[bool]:
    pairs = zip(*(side.answers(texts) for side in sides), strict=True)
    return [isinstance(a, list) and isinstance(b, list) and a != b for a, b in pairs]


def _try(texts: Sequence[str], kind: str, sides: tuple[Loaded, Side], verdict: Verdict) -> None:
    differing = []
    for text, a, b in zip(texts, *(side.answers(texts) for side in sides), strict=True):
        if isinstance(a, Failed):
            verdict.add_failure(sides[0], text, a)
        elif isinstance(b, Failed):
            verdict.add_failure(sides[1], text, b)
        elif a == b:
            verdict.agreed[kind] = verdict.agreed.get(kind, 0) + 1
            verdict.tokens += len(a)
        else:
            differing.append((text, a, b))
    if differing:
        verdict.difference = _explained(*min(differing, key=_readable), kind, sides)


def _readable(found: tuple[str, list[int], list[int]]) -> tuple[bool, int]:
    return not found[0].isprintable(), len(found[0])


def _explained(
    found: str, a: list[int], b: list[int], kind: str, sides: tuple[Loaded, Side]
) -> Difference:
    text, minimal = shrink(found, partial(_differing, sides))
    match [side.answers([text])[0] for side in sides]:
        case [list(ours), list(theirs)] if ours != theirs:
            a, b, repeats = ours, theirs, True
        case _:
            text, minimal, repeats = found, False, False
    reader = sides[0].tokenizer
    views = View(sides[0], a, reader), View(sides[1], b, sides[1].tokenizer or reader)
    if not repeats:
        stage = Stage("state", "Sent alone, the text does not differ: look for a cache or a race.")
    elif kind == "special tokens matched":
        stage = Stage("special tokens", "They differ only when special tokens are matched.")
    else:
        stage = likely_stage(text, *views)
    return Difference(text, minimal, kind, views, stage)
