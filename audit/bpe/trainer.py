"""Training a model from texts, or from the counts of their words."""

from collections.abc import Iterable

from audit.bpe.model import Model
from audit.bpe.recipe import Recipe
from audit.core.progress import QUIET, Progress


def train(texts: Iterable[str], recipe: Recipe, jobs: int = 1, progress: Progress = QUIET) -> Model:
    """Learn a model from texts, each split on its own. The result does not depend on `jobs`."""
    from audit.bpe import words
    from audit.bpe.learner import Learner

    if recipe.over_bytes:
        recipe.most_merges(256)  # refuses too small a size before any text is read
    with progress.stage("Counting words") as advance:
        learner = Learner(words.of_texts(texts, recipe.pattern, jobs, advance), recipe)
    return Model(recipe, learner.run(progress))


def count_words(texts: Iterable[str], recipe: Recipe) -> dict[bytes, int]:
    """How often each word occurs, in the order in which the words are first seen."""
    from audit.bpe import words

    return words.of_texts(texts, recipe.pattern, 1, lambda _texts: None).counts()


def train_on_counts(
    counts: Iterable[tuple[bytes, int]], recipe: Recipe, progress: Progress = QUIET
) -> Model:
    """Learn from the `count_words` of a corpus, or from those of its shards one after another."""
    from audit.bpe import words
    from audit.bpe.learner import Learner

    return Model(recipe, Learner(words.of_counts(counts), recipe).run(progress))
