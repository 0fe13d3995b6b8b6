"""The story of a vocabulary: a tiny one is grown on the corpus, to show where tokens come from."""

from collections import Counter
from collections.abc import Sequence
from itertools import islice
from typing import ClassVar, NamedTuple

import pandas as pd
import regex

from audit.analyses.base import Analysis, Sampled, Study
from audit.bpe import reference, trainer
from audit.bpe.model import Model
from audit.bpe.recipe import Recipe
from audit.core.display import plural, token_text, visible
from audit.core.tally import mixed
from audit.core.tokenizer import Tokenizer
from audit.report.section import Chart, Column, Example, Section, Shown, Table

_TITLE = "Where tokens come from"
_INTRO = (
    "Byte-pair encoding starts from single symbols, joins the most frequent neighbouring pair into "
    "a new token, and repeats. A tiny vocabulary grown on this corpus shows why common words end "
    "up whole and rare ones stay in pieces."
)
_CITATION = (
    "Sennrich, R., Haddow, B. and Birch, A. (2016). Neural Machine Translation of Rare Words with "
    "Subword Units. Proceedings of ACL 2016, 1715–1725."
)

_TEXT_BYTES = 100_000
_LONGEST = 24
_MERGES_SHOWN = 12
# Characters can be read in any script, and o200k's split keeps marks with their letters.
_RECIPE = Recipe(300, min_frequency=2, base="chars", split="o200k", max_token_length=_LONGEST)
_WORD = regex.compile(r" ?[\p{L}\p{M}]{2,}")


class _Word(NamedTuple):
    text: str
    frequency: int
    #: How many tokens the tiny vocabulary cuts it into.
    tokens: int


class Story(Analysis):
    """The first merges, one word coming together, and words under a tiny and a real vocabulary."""

    samples: ClassVar[bool] = True

    def finish(self, study: Study) -> Section:
        sample = study.reference_sample or _largest_language(study.sample)
        texts = _bounded(sample)
        if not texts:
            return Section(_TITLE, _INTRO, notes=["The sample holds no text to learn from."])
        language = study.corpus.describe(sample[0].language).name
        source = f"{plural(sum(map(len, texts)), 'character')} of {language}"
        model = trainer.train(texts, _RECIPE)
        table = _merge_table(model)
        if not model.merges:
            finding = f"No pair of characters occurs twice in {source}, so nothing is merged."
            return Section(_TITLE, _INTRO, [finding], headlines=0, tables=[table])

        counts = Counter(piece for text in texts for piece in model.rules.pieces(text))
        pieces = [_Word(text, n, len(model.rules.encode_piece(text))) for text, n in counts.items()]
        words = _presentable(pieces, model)
        followed = max(words, key=lambda w: (w.tokens == 1, len(w.text) - w.tokens, w.frequency))
        # Parsing a vocabulary costs more than all the rest, so one tokenizer stands for them all.
        audited = {spec: study.tokenizers[spec] for spec in islice(study.tokenizers, 1)}
        return Section(
            _TITLE,
            _INTRO,
            _findings(model, pieces, source),
            headlines=0,
            charts=[_count_chart(table.frame)],
            tables=[table],
            examples=[
                _coming_together(followed.text, model),
                *(_side_by_side(word, model, audited) for word in _contrasting(words)),
            ],
            notes=[
                "The tiny vocabulary is an illustration, and no other figure in this report "
                "depends on it. Its words are runs of letters in the text that it was trained on, "
                "so in a script without spaces they can be whole phrases."
            ],
            methods=(
                f"For illustration, {plural(len(model.merges), 'BPE merge')} (Sennrich et al., "
                f"2016) were learned over {source}, with the {_RECIPE.split} split and "
                f"{_RECIPE.ties} ties."
            ),
            citations=[_CITATION],
        )


def _largest_language(sample: Sequence[Sampled]) -> list[Sampled]:
    sizes: Counter[str] = Counter()
    for segment in sample:
        sizes[segment.language] += len(segment.text)
    largest = max(sizes, key=sizes.__getitem__, default=None)
    return [segment for segment in sample if segment.language == largest]


def _bounded(sample: Sequence[Sampled]) -> list[str]:
    """At most `_TEXT_BYTES` from all over the sample, in its order. The last one taken is cut."""
    taken, room = {}, _TEXT_BYTES
    for position in mixed([segment.number for segment in sample]).argsort(kind="stable").tolist():
        if room <= 0:
            break
        content = sample[position].text.encode()
        taken[position] = content[:room].decode(errors="ignore")
        room -= len(content)
    return [text for _, text in sorted(taken.items()) if text]


def _presentable(pieces: Sequence[_Word], model: Model) -> list[_Word]:
    """The pieces that are words and fit a line; failing those, the start of every piece."""
    if words := [p for p in pieces if len(p.text) <= _LONGEST and _WORD.fullmatch(p.text)]:
        return words
    starts: Counter[str] = Counter()
    for piece in pieces:
        starts[piece.text[:_LONGEST]] += piece.frequency
    return [_Word(text, n, len(model.rules.encode(text))) for text, n in starts.items()]


def _contrasting(words: Sequence[_Word]) -> list[_Word]:
    """The commonest word, the commonest that stays in pieces, and a long one among the rarest."""
    chosen = [
        max(words, key=lambda word: word.frequency),
        max(words, key=lambda word: (min(word.tokens, 3), word.frequency)),
        max(words, key=lambda word: (-word.frequency, len(word.text))),
    ]
    return list(dict.fromkeys(chosen))


def _findings(model: Model, pieces: Sequence[_Word], source: str) -> list[str]:
    merges, first = model.merges, model.merges[0]
    left, right = (
        "a space" if side == b" " else _quoted(side.decode()) for side in (first.left, first.right)
    )
    tokens = sum(piece.frequency * piece.tokens for piece in pieces)
    return [
        f"In {source}, the first merge joins {left} and {right}, a pair that occurs "
        f"{first.count:,} times.",
        f"After {plural(len(merges), 'merge')} the vocabulary has grown from "
        f"{plural(len(model.learned.alphabet), 'character')} to {model.vocab_size:,} tokens, and "
        f"the text takes {plural(tokens, 'token')}.",
        f"A tie decided {sum(merge.tied > 0 for merge in merges):,} of those merges: where several "
        "pairs were the most frequent, the one that occurs first was taken.",
    ]


def _merge_table(model: Model) -> Table:
    start = len(model.learned.alphabet)
    columns: dict[str, Sequence[int | str]] = {"merge": range(1, len(model.merges) + 1)}
    for name, tokens in {
        "left": [merge.left for merge in model.merges],
        "right": [merge.right for merge in model.merges],
        "token": [merge.left + merge.right for merge in model.merges],
    }.items():
        columns[name] = [token_text(token) for token in tokens]
        columns[f"{name}_hex"] = [token.hex() for token in tokens]
    columns["count"] = [merge.count for merge in model.merges]
    columns["tied"] = [merge.tied for merge in model.merges]
    columns["vocab_size"] = range(start + 1, model.vocab_size + 1)
    return Table(
        "story",
        pd.DataFrame(columns),
        "The first merges",
        shown={
            "merge": Column("Merge", ",d"),
            "left": Column("Left", "token"),
            "right": Column("Right", "token"),
            "token": Column("Result", "token"),
            "count": Column("Count", ",d"),
            "tied": Column("Tied with", ",d"),
            "vocab_size": Column("Vocabulary size", ",d"),
        },
        caption="“Tied with” is how many other pairs had the same count.",
        rows=range(min(len(model.merges), _MERGES_SHOWN)),
    )


def _count_chart(merges: pd.DataFrame) -> Chart:
    x, y = "Merge", "Occurrences of the merged pair"
    data = pd.DataFrame({x: merges["merge"], y: merges["count"]})
    return Chart("story", "How often each merged pair occurs", "lines", data, x, y, log_y=True)


def _coming_together(word: str, model: Model) -> Example:
    symbols = model.rules.base_ids(word)
    ranks = sorted({merge.rank for merge in reference.merges_applied(symbols, model.rules.rule)})
    rows = []
    for merges in [0, *(rank + 1 for rank in ranks)]:
        ids = model.after(merges).rules.encode_piece(word)
        label = f"After merge {merges:,}" if merges else "At the start"
        rows.append(Shown(label, [model.token_bytes(id) for id in ids]))
    return Example(f"{_quoted(word)} comes together", rows, "Each row is a merge that changes it.")


def _side_by_side(word: _Word, model: Model, audited: dict[str, Tokenizer]) -> Example:
    tiny = [model.token_bytes(id) for id in model.rules.encode(word.text)]
    rows = [Shown(f"Tiny vocabulary of {model.vocab_size:,}", tiny)]
    for spec, tokenizer in audited.items():
        tokens = _in_running_text(word.text, tokenizer)
        kept = b"".join(tokens).strip() == word.text.encode().strip()
        note = None if kept else f"{plural(len(tokens), 'token')}, but the text is changed"
        rows.append(Shown(spec, tokens, note))
    seen = "once" if word.frequency == 1 else f"{word.frequency:,} times"
    return Example(f"{_quoted(word.text)}, seen {seen}", rows)


def _in_running_text(word: str, tokenizer: Tokenizer) -> list[bytes]:
    """A word's tokens. A tokenizer that puts a space before each text is not given a second."""

    def cut(text: str) -> list[bytes]:
        return [tokenizer.token_bytes(id) for id in tokenizer.encode(text)]

    bare = cut(word.removeprefix(" "))
    return bare if b"".join(bare) == word.encode() else cut(word)


def _quoted(word: str) -> str:
    return f"“{visible(word.strip(' ') or word)}”"
