"""The first merges, one word coming together, and words under a tiny and a real vocabulary."""

from functools import partial

from audit.adapters.model import Model
from audit.analyses.base import Results, Study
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
_story = partial(
    Section,
    "Where tokens come from",
    "Byte-pair encoding starts from single symbols, joins the most frequent neighbouring pair into "
    "a new token, and repeats. A tiny vocabulary grown on this corpus shows why common words end "
    "up whole and rare ones stay in pieces.",
    headlines=0,
)


def section(results: Results, study: Study, options: Story) -> Section:
    if not isinstance(results, StoryResults):
        return _story(notes=["The sample holds no text to learn from."])
    model, words, merges = results.model, results.words, results.tables["story"]
    source = f"{plural(results.characters, 'character')} of {results.language}"
    caption = "“Tied with” is how many other pairs had the same count."
    first = range(min(len(merges), _MERGES_SHOWN))
    table = Table("story", merges, "The first merges", _SHOWN, caption, first)
    if merges.empty:
        finding = f"No pair of characters occurs twice in {source}, so nothing is merged."
        return _story([finding], tables=[table])
    title = "How often each merged pair occurs"
    axes = {"merge": "Merge", "count": "Occurrences of the merged pair"}
    followed = max(words, key=lambda w: (w.tokens == 1, len(w.text) - w.tokens, w.frequency))
    # The commonest word, the commonest that stays in pieces, and a long one among the rarest.
    contrasting = [
        max(words, key=lambda word: word.frequency),
        max(words, key=lambda word: (min(word.tokens, 3), word.frequency)),
        max(words, key=lambda word: (-word.frequency, len(word.text))),
    ]
    return _story(
        _findings(model, results.tokens, source, study.may_quote),
        charts=[chart_of("story", title, "lines", merges, axes, log_y=True)],
        tables=[table],
        examples=[
            _coming_together(followed.text, model),
            *(_side_by_side(word, model, study) for word in dict.fromkeys(contrasting)),
        ],
        notes=[
            "The tiny vocabulary is an illustration, and no other figure in this report depends on "
            "it. Its words are runs of letters in the text that it was trained on, so in a script "
            "without spaces they can be whole phrases."
        ],
        methods=f"For illustration, {plural(len(merges), 'BPE merge')} (Sennrich et al., 2016) "
        f"were learned over {source}, with the {model.recipe.split} split and "
        f"{model.recipe.ties} ties.",
        citations=[
            "Sennrich, R., Haddow, B. and Birch, A. (2016). Neural Machine Translation of Rare "
            "Words with Subword Units. Proceedings of ACL 2016, 1715–1725."
        ],
    )


def _findings(model: Model, tokens: int, source: str, may_quote: bool) -> list[str]:
    merges, first = model.merges, model.merges[0]
    left, right = (
        "a space" if s == b" " else _quoted(s.decode()) for s in (first.left, first.right)
    )
    pair = f"{left} and {right}, a pair" if may_quote else "a pair"
    return [
        f"In {source}, the first merge joins {pair} that occurs {first.count:,} times.",
        f"After {plural(len(merges), 'merge')} the vocabulary has grown from "
        f"{plural(len(model.learned.alphabet), 'character')} to {model.vocab_size:,} tokens, and "
        f"the text takes {plural(tokens, 'token')}.",
        f"A tie decided {sum(merge.tied > 0 for merge in merges):,} of those merges: where several "
        "pairs were the most frequent, the one that occurs first was taken.",
    ]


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
