"""The first merges, one word coming together, and words under a tiny and a real vocabulary."""

from collections.abc import Iterator, Sequence

from audit.adapters.model import Model
from audit.analyses.base import Study
from audit.analyses.story import Story, StoryResults, Word
from audit.bpe.encode import reference
from audit.core.display import plural, visible
from audit.report.section import Column, Example, Section, Shown, Table, chart_of

_MERGES_SHOWN = 12
_SHOWN = {
    "merge": Column("Merge", ",d"),
    "left": Column("Left", "token"),
    "right": Column("Right", "token"),
    "token": Column("Result", "token"),
    "count": Column("Count", ",d"),
    "tied": Column("Tied with", ",d"),
    "vocab_size": Column("Vocabulary size", ",d"),
}


def section(results: StoryResults, study: Study, options: Story) -> Section:
    model, merges = results.model, results.tables["story"]
    source = f"{plural(results.characters, 'character')} of {results.language}"
    caption = "“Tied with” is how many other pairs had the same count."
    first = range(min(len(merges), _MERGES_SHOWN))
    title = "How often each merged pair occurs"
    axes = {"merge": "Merge", "count": "Occurrences of the merged pair"}
    return Section(
        "Where tokens come from",
        "Byte-pair encoding starts from single symbols, joins the most frequent neighbouring pair "
        "into a new token, and repeats. A tiny vocabulary grown on this corpus shows why common "
        "words end up whole and rare ones stay in pieces.",
        findings=[
            f"In {source}, the vocabulary grows from {len(model.learned.alphabet):,} characters to "
            f"{model.vocab_size:,} tokens. A tie decided {(merges.tied > 0).sum():,} of its "
            f"{plural(len(merges), 'merge')}."
        ],
        headlines=0,
        charts=[chart_of("story", title, "lines", merges, axes, log_y=True)],
        tables=[Table("story", merges, "The first merges", _SHOWN, caption, first)],
        examples=list(_examples(results.words, model, study)) if results.words else [],
        methods=f"For illustration, {plural(len(merges), 'BPE merge')} (Sennrich et al., 2016) "
        f"were learned over {source}, with the {model.recipe.split} split and "
        f"{model.recipe.ties} ties.",
        citations=[
            "Sennrich, R., Haddow, B. and Birch, A. (2016). Neural Machine Translation of Rare "
            "Words with Subword Units. Proceedings of ACL 2016, 1715–1725."
        ],
    )


def _examples(words: Sequence[Word], model: Model, study: Study) -> Iterator[Example]:
    followed = max(words, key=lambda w: (w.tokens == 1, len(w.text) - w.tokens, w.frequency))
    yield _coming_together(followed.text, model)
    commonest = max(words, key=lambda word: word.frequency)
    rarest = max(words, key=lambda word: (-word.frequency, len(word.text)))
    for word in dict.fromkeys([commonest, rarest]):
        yield _side_by_side(word, model, study)


def _coming_together(word: str, model: Model) -> Example:
    applied = reference.merges_applied(model.bpe.base_ids(word), model.bpe.rule)
    rows = []
    for merges in sorted({0, *(merge.rank + 1 for merge in applied)}):
        ids = model.after(merges).bpe.encode_piece(word)
        label = f"After merge {merges:,}" if merges else "At the start"
        rows.append(Shown(label, [model.token_bytes(id) for id in ids]))
    return Example(f"{_quoted(word)} comes together", rows, "Each row is a merge that changes it.")


def _side_by_side(word: Word, model: Model, study: Study) -> Example:
    # Parsing a vocabulary costs more than all the rest, so one tokenizer stands for them all.
    spec, tokenizer = next(iter(study.tokenizers.items()))
    # A tokenizer that puts a space before each text must not be given a second one.
    tokens = tokenizer.show(word.text.removeprefix(" ")).tokens
    if b"".join(tokens) != word.text.encode():
        tokens = tokenizer.show(word.text).tokens
    is_kept = b"".join(tokens).strip() == word.text.encode().strip()
    note = None if is_kept else f"{plural(len(tokens), 'token')}, but the text is changed"
    tiny = Shown(f"Tiny vocabulary of {model.vocab_size:,}", model.show(word.text).tokens)
    seen = "once" if word.frequency == 1 else f"{word.frequency:,} times"
    return Example(f"{_quoted(word.text)}, seen {seen}", [tiny, Shown(spec, tokens, note)])


def _quoted(word: str) -> str:
    return f"“{visible(word.strip(' ') or word)}”"
