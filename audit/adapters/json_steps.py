"""The normalizer and pre-tokenizer of a `tokenizer.json`, as steps of our pipeline."""

from collections.abc import Iterator

from audit.adapters.tokenizer_json import Json
from audit.bpe.encode import pipeline, steps
from audit.bpe.encode.pipeline import AtStart, Cut
from audit.bpe.encode.steps import Prepend, Replace, ReplaceMatches, Split
from audit.bpe.encode.vocabulary import UnsupportedError
from audit.bpe.split import dialects, patterns, splitter
from audit.bpe.split.dialects import Oniguruma, Tiktoken

# tokenizers takes ASCII's symbols, and the punctuation of Unicode 8.0, which had two more.
_PUNCTUATION = Tiktoken(r"[[\p{P}&&\p{Age=8.0}][:punct:]\x{166D}\x{111C9}]")
_AT_SPACES = Split(Tiktoken(r"\s"), "Removed")


def _pattern(step: Json) -> str:
    if (pattern := step["pattern"].get("Regex")) is None:
        return Oniguruma(dialects.literal(step["pattern"]["String"]))
    if pattern in patterns.RESPELLED:
        # To tokenizers, the last + of {1,3}+ repeats the group and does not make it possessive.
        repeats = "{1,3}+" in pattern
        return patterns.resolve("cl100k", "free") if repeats else patterns.RESPELLED[pattern]
    if reason := splitter.refusal(pattern := Oniguruma(pattern)):
        raise UnsupportedError(f"a {step['type']} pattern with {reason}")
    return pattern


def normalizers(listed: list[Json]) -> Iterator[Cut]:
    for step in listed:
        match step["type"]:
            case "NFC":
                yield pipeline.nfc
            case "Prepend":
                yield Prepend(step["prepend"])
            case "Replace" if old := step["pattern"].get("String"):
                yield Replace(old, step["content"])
            case "Replace":
                yield ReplaceMatches(_pattern(step), step["content"])
            case "Strip":
                yield pipeline.Strip(step["strip_left"], step["strip_right"])
            case other:
                raise UnsupportedError(f"the normalizer {other}")


def _split(pattern: str, behavior: str, invert: bool = False) -> Split:
    if behavior not in steps.BEHAVIORS:
        raise UnsupportedError(f"a Split with the behavior {behavior}")
    # Our own patterns leave no text between their matches.
    if behavior == "Isolated" or (behavior == "Removed" and invert and pattern in patterns.KNOWN):
        return Split(pattern)
    return Split(pattern, behavior, invert)


def at_mark(mark: str) -> Split:
    return Split(Tiktoken(dialects.literal(mark)), "MergedWithNext")


def _metaspace(step: Json) -> Iterator[Cut]:
    mark, scheme = step["replacement"], step.get("prepend_scheme", "always")
    yield Replace(" ", mark)
    if scheme != "never" and step.get("add_prefix_space") is not False:
        prepend = Prepend(mark, always=False)
        yield AtStart(prepend) if scheme == "first" else prepend
    if step.get("split") is not False:
        yield at_mark(mark)


def pre_tokenizers(listed: list[Json]) -> Iterator[Cut]:
    """`ByteLevel` ends in `pipeline.spell_bytes`."""
    for step in listed:
        match step["type"]:
            case "ByteLevel":
                if step["add_prefix_space"]:
                    yield pipeline.prefix_space
                if step.get("use_regex", True):
                    yield Split(patterns.NAMED["gpt2"])
                yield pipeline.spell_bytes
            case "Split":
                yield _split(_pattern(step), step["behavior"], bool(step.get("invert")))
            case "Metaspace":
                yield from _metaspace(step)
            case "Digits":
                yield pipeline.digits(bool(step["individual_digits"]))
            case "Punctuation":
                yield _split(_PUNCTUATION, step.get("behavior", "Isolated"))
            case "Whitespace":
                yield Split(Tiktoken(r"\w+|[^\w\s]+"), "Removed", invert=True)
            case "WhitespaceSplit":
                yield _AT_SPACES
            case "BertPreTokenizer":
                yield from (_AT_SPACES, Split(_PUNCTUATION))
            case "CharDelimiterSplit":
                yield Split(Tiktoken(dialects.literal(step["delimiter"])), "Removed")
            case other:
                raise UnsupportedError(f"the pre-tokenizer {other}")


def check_start(every: list[Cut]) -> None:
    """Refuse `prepend_scheme: first` where the first part may not be the one at offset 0."""
    last = max((at for at, step in enumerate(every) if isinstance(step, AtStart)), default=0)
    for step in every[:last]:
        keeps_offsets = isinstance(step, Replace) and len(step.old) == len(step.new) == 1
        keeps_offsets |= isinstance(step, Split) and step.behavior != "Removed"
        if not keeps_offsets and step not in (pipeline.nfc, *map(pipeline.digits, (False, True))):
            raise UnsupportedError("the prepend_scheme first after a step that adds or drops text")
