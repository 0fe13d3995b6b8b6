"""Checking that two implementations of a tokenizer agree, token for token."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from audit.adapters.hard_cases import shrink
from audit.core.batches import in_batches
from audit.core.display import in_quotes, listing, plural
from audit.core.errors import choose
from audit.core.progress import QUIET, Progress
from audit.core.tokenizer import Tokenizer
from audit.verifying import in_use, inputs, merges, notes
from audit.verifying.decoding import Decoders
from audit.verifying.search import Case, Difference, Search, cases, readable
from audit.verifying.settings import components
from audit.verifying.sides import Failed, Loaded, Side
from audit.verifying.views import CAUSES, Stage, as_cause

_QUOTED_CHARACTERS, _EASILY_COUNTED = 80, 12
_MERGES, _MATCHED = "merges in another order", "special tokens matched"
#: These hold no token that the other inputs lack.
_NOT_DECODED = ("tokens inside words", "character classes", _MERGES)


def quoted(text: str) -> str:
    shown = in_quotes(text[:_QUOTED_CHARACTERS].encode())
    shown += "..." * (len(text) > _QUOTED_CHARACTERS)
    return shown if len(text) <= _EASILY_COUNTED else f"{shown} ({len(text):,} characters)"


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
    def difference(self) -> Difference | None:
        """The first that is not allowed."""
        return next(iter(self.refused), None)

    @property
    def refused(self) -> list[Difference]:
        return [found for found in self.differences if not found.stage.is_among(self.allowed)]

    def add(self, differences: Iterable[Difference]) -> None:
        for new in differences:
            if all(new.stage.cause != old.stage.cause for old in self.differences):
                self.differences.append(new)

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
        if found := self.difference:
            how = f"on {quoted(found.text)}"
            if found.found_in == in_use.SETTINGS:
                how = f"in use, in the {found.stage.name}"
            if more := len(self.refused) - 1:
                how += f", and in {plural(more, 'other way')}"
            return f"{both} differ {how}."
        if self.failures:
            return (
                f"Not verified: {plural(self.failures, 'text')} could not be compared. "
                f"{self.first_failure}. {both} agree on the other {agreed}."
            )
        if self.differences:
            causes = listing(list(dict.fromkeys(found.stage.name for found in self.differences)))
            return f"{both} differ only in what is allowed: {causes}. They agree on {agreed}."
        return f"{both} agree on all {agreed}."


def verify(
    tokenizer: Tokenizer,
    other: Side,
    corpus: Iterable[str] = (),
    seed: int = 0,
    progress: Progress = QUIET,
    allow: Iterable[str] = (),
) -> Verdict:
    """Try both on each kind of input in turn, and trace what differs to its causes."""
    ours, allowed = Loaded(tokenizer), [as_cause(cause) for cause in allow]
    for cause in allowed:
        choose("cause", cause, dict.fromkeys(CAUSES))
    for side in filter(None, (tokenizer, other.tokenizer)):
        side.encode("a")  # one that cannot encode at all is bad input, not a difference
    limits = list(dict.fromkeys(notes.limits(ours, other)))
    verdict = Verdict((ours.name, other.name), notes=limits, allowed=allowed)
    verdict.add(in_use.differences(ours, other))
    decoders = other.tokenizer and Decoders(tokenizer, other.tokenizer)
    plain = Search((ours, other), allowed)
    for kind, texts in _trials(ours, other, corpus, seed):
        if not texts:
            continue
        search = plain.matching_special() if kind == _MATCHED else plain
        with progress.stage(f"Trying {kind}"):
            for batch in in_batches(texts):
                tried = _try(batch, kind, search.sides, verdict)
                verdict.add(search.trace(tried, kind))
                if any(found.stage.is_total for found in verdict.differences):
                    verdict.notes.append("With a cause this wide, no other was looked for.")
                    return verdict
                if decoders and kind not in _NOT_DECODED:
                    _decode(tried, kind, search, decoders, verdict)
    if other.tokenizer and not notes.matched_by_both(tokenizer, other.tokenizer):
        verdict.add(_renumbered_special(plain, other.tokenizer))
    if plain.untraced and verdict.refused:
        verdict.notes.append(
            f"Not every text that differs was traced: {plain.untraced:,} more may have these "
            "causes, or others. Mend or allow these, and verify again."
        )
    elif plain.untraced:
        verdict.notes.append(
            f"{plural(plain.untraced, 'more text')} were not traced, as each differs in the same "
            "way as texts whose cause is allowed."
        )
    if _MERGES in verdict.agreed and not verdict.differences:
        verdict.notes.append("The two list their merges differently, but no text tried shows it.")
    return verdict


def _renumbered_special(search: Search, other: Tokenizer) -> Iterator[Difference]:
    """Where no text gives a special token, as in SentencePiece, its ids are compared by name."""
    theirs = other.vocabulary.special
    for name, id in search.sides[0].tokenizer.vocabulary.special.items():
        if theirs.get(name, id) != id:
            a, b = views = search.views(Case(name, [id], [theirs[name]]))
            evidence = f"{quoted(name)} is {id} in {a.name} and {theirs[name]} in {b.name}."
            stage = Stage("special tokens", evidence, "renumbered")
            yield Difference(name, True, "the names of special tokens", views, stage)


def _trials(
    ours: Loaded, other: Side, corpus: Iterable[str], seed: int
) -> Iterator[tuple[str, Iterable[str]]]:
    theirs = other.tokenizer
    vocabularies = [tokenizer.vocabulary for tokenizer in (ours.tokenizer, theirs) if tokenizer]
    yield "hard cases", inputs.hard_cases()
    tokens = inputs.as_texts(token for each in vocabularies for token in each.ordinary.values())
    yield "tokens", tokens
    yield "tokens inside words", inputs.inside_words(tokens)
    names = [name for each in vocabularies for name in inputs.special_names(each)]
    # A long run of reserved tokens is tried only at its ends, but for those whose flags differ.
    flags = other.stated.added
    suspects = [name for name, own in ours.stated.added.items() if flags.get(name, own) != own]
    yield "special tokens as text", inputs.special_texts([*suspects, *names])
    if theirs and (matched := notes.matched_by_both(ours.tokenizer, theirs)):
        yield _MATCHED, inputs.special_texts([*filter(matched.__contains__, suspects), *matched])
    yield "character classes", inputs.character_classes()
    if theirs and theirs.source != ours.tokenizer.source and ours.bpe and other.bpe:
        yield _MERGES, inputs.as_texts(merges.contested(ours.bpe, other.bpe))
    yield "generated strings", inputs.generated(tokens, seed)
    yield "the corpus", corpus


def _try(texts: Sequence[str], kind: str, sides: Sequence[Side], verdict: Verdict) -> list[Case]:
    """Count each text, and return those that both sides encode."""
    tried = []
    for text, a, b in zip(texts, *(side.answers(texts) for side in sides), strict=True):
        if isinstance(a, Failed):
            verdict.add_failure(sides[0], text, a)
        elif isinstance(b, Failed):
            verdict.add_failure(sides[1], text, b)
        else:
            tried.append(Case(text, a, b))
            if a == b:
                verdict.agreed[kind] = verdict.agreed.get(kind, 0) + 1
                verdict.tokens += len(a)
            else:
                verdict.differing += 1
    return tried


def _decode(
    tried: Sequence[Case], kind: str, search: Search, decoders: Decoders, verdict: Verdict
) -> None:
    """Compare decoding where the tokens are the same, until it has differed once."""

    def misread(among: Sequence[Case]) -> list[Case]:
        return [case for case in among if search.agree(case) and decoders.differ(case[1:])]

    def differ(texts: Sequence[str]) -> list[bool]:
        differing = {case.text for case in misread(cases(search.sides, texts))}
        return [text in differing for text in texts]

    if any(found.decoded for found in verdict.differences):
        return
    verdict.decoded += sum(map(search.agree, tried))
    if not (wrong := misread(tried)):
        return
    case = min(wrong, key=readable)
    text, minimal = shrink(case.text, differ)
    case = next(iter(cases(search.sides, [text])), case)
    one, other = views = search.views(case)
    decoded = tuple(
        text if isinstance(text, str) else f"an error: {text.cause}"
        for text in decoders.decoded(case[1:])
    )
    evidence = (
        f"Both give the same tokens, but {one.name} decodes them to {quoted(decoded[0])}, and "
        f"{other.name} to {quoted(decoded[1])}.{components(one, other, 'decoder')}"
    )
    verdict.add([Difference(case.text, minimal, kind, views, Stage("decoder", evidence), decoded)])
