"""From texts to a trained model: how languages are weighed."""

import math
import pickle
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import IO, TYPE_CHECKING

from audit.adapters.model import Model
from audit.analyses import waste
from audit.bpe.encode.pipeline import between
from audit.bpe.train import trainer
from audit.bpe.train.recipe import Recipe
from audit.core import files
from audit.core.batches import in_batches
from audit.core.display import listing, plural
from audit.core.errors import AuditError
from audit.core.progress import Progress
from audit.core.segments import Entry
from audit.core.tokenizer import well_formed

if TYPE_CHECKING:
    from audit.building.balance import Steering

Texts = Mapping[str, Iterable[str]]


def on_texts(
    texts: Iterable[str], recipe: Recipe, jobs: int, scheduler: str | None, progress: Progress
) -> Model:
    """Train on texts whose languages do not matter."""
    texts = between(recipe.special_tokens, texts)
    if scheduler:
        from audit.engine import schedule, words

        pool = schedule.Workers(scheduler=scheduler).pool()
        counts = words.count(in_batches(texts), recipe, pool, progress)
        model = Model(recipe, trainer.train_on_counts(counts, recipe, progress))
    else:
        model = Model(recipe, trainer.train(texts, recipe, jobs, progress))
    waste.warn(model, 1, progress)
    return model


def on_languages(
    texts: Texts, recipe: Recipe, steer: Texts | None, jobs: int, progress: Progress
) -> Model:
    """Train by the recipe's weights or, with `steer`, for parity."""
    stated = weights_of(recipe, texts)
    weights = {name: stated.get(name, 1) for name in texts if stated.get(name) != 0}
    plain = {name: between(recipe.special_tokens, texts[name]) for name in weights}
    if steer is None:
        model = Model(recipe, trainer.train_weighted(plain, weights, recipe, jobs, progress))
        waste.warn(model, math.ceil(min(weights.values())), progress)
    else:
        steer = {name: between(recipe.special_tokens, own) for name, own in steer.items()}
        model = Model(recipe, trainer.train_parity(plain, steer, recipe, jobs, progress))
        waste.warn(model, 1, progress)
    return model


def weights_of(recipe: Recipe, names: Iterable[str]) -> dict[str, float]:
    """The recipe's weights, by the text's own names: `pl` is a weight for `pol_Latn`."""
    from audit.corpora import languages

    known, weights = languages.told_apart(names, {}), dict[str, float]()
    for query, weight in recipe.weights:
        for name in languages.find(query, known, "the training text"):
            if name in weights:
                raise AuditError(f"{name} is given two weights.\nGive it one.")
            weights[name] = weight
    if all(weights.get(name) == 0 for name in known):
        raise AuditError("every weight is 0, so no text is left to train on.\nRaise one.")
    return weights


def steering(spec: str | None, split: str | None, progress: Progress) -> "Steering | None":
    """The corpus of `--steer`, if there is one."""
    from audit.building.balance import read

    return None if spec is None else read(spec, split, progress)


def on_entries(
    entries: Iterable[Entry],
    recipe: Recipe,
    steering: "Steering | None",
    jobs: int,
    scheduler: str | None,
    progress: Progress,
) -> Model:
    """Train as the recipe says. Parity without `steering` is steered by the entries themselves."""
    if recipe.weights or recipe.balance:
        model = _on_sorted(entries, recipe, steering, jobs, scheduler, progress)
    else:
        model = on_texts((entry.text for entry in entries), recipe, jobs, scheduler, progress)
    learned = len(model.learned.steps)
    if learned < (recipe.merges or 0) or model.vocab_size < (recipe.vocab_size or 0):
        often = f" that occurs {recipe.min_frequency:,} times" * (recipe.min_frequency > 1)
        progress.warn(
            f"training stopped after {plural(learned, 'merge')}: no pair{often} was left to merge."
        )
    return model


def _on_sorted(
    entries: Iterable[Entry],
    recipe: Recipe,
    steering: "Steering | None",
    jobs: int,
    scheduler: str | None,
    progress: Progress,
) -> Model:
    if scheduler:
        raise AuditError(
            "--weight and --balance count each language on this machine.\nLeave out --scheduler."
        )
    with files.os_errors("write", tempfile.gettempdir()), tempfile.TemporaryFile() as file:
        with progress.stage("Sorting the text by language"):
            sorted_out = _ByLanguage(entries, file)
        if not sorted_out.sizes:
            raise AuditError("there is no text to train on.\nCheck the corpus and --languages.")
        weights = weights_of(recipe, sorted_out.sizes)
        if recipe.balance:
            steer = _steering_texts(sorted_out, steering, weights, progress)
        else:
            steer = None
            progress.tell(_shares(sorted_out.sizes, weights))
        texts = {name: sorted_out.texts(name) for name in sorted_out.sizes}
        return on_languages(texts, recipe, steer, jobs, progress)


class _ByLanguage:
    """A corpus may mix its languages and be read only once, so it is sorted into a scratch file."""

    def __init__(self, entries: Iterable[Entry], file: IO[bytes]) -> None:
        self._file, self._places = file, defaultdict[str, list[int]](list)
        #: The bytes and the number of texts of each language, in the order of their first texts.
        self.sizes, self.counts = Counter[str](), Counter[str]()
        for batch in in_batches(entries, lambda entry: len(entry.text)):
            texts = defaultdict(list)
            for entry in batch:
                texts[entry.language].append(entry.text)
            for name, own in texts.items():
                self._places[name].append(file.tell())
                pickle.dump(own, file)
                self.sizes[name] += len(well_formed("".join(own)).encode())
                self.counts[name] += len(own)

    def texts(self, name: str) -> Iterator[str]:
        for place in self._places[name]:
            self._file.seek(place)
            yield from pickle.load(self._file)


def _shares(sizes: Mapping[str, int], weights: Mapping[str, float]) -> str:
    weighted = {name: size * weights.get(name, 1) for name, size in sizes.items()}
    order = sorted(weighted, key=lambda name: -weighted[name])
    shares = [f"{name} {weighted[name] / sum(weighted.values()):.1%}" for name in order]
    return f"Shares of the bytes, after weighting: {listing(shares, 12)}."


def _steering_texts(
    training: _ByLanguage,
    corpus: "Steering | None",
    weights: Mapping[str, float],
    progress: Progress,
) -> dict[str, list[str]]:
    """What has no translation, such as code, is steered by a sample of its own text."""
    from audit.building import balance as steering

    counts = {name: n for name, n in training.counts.items() if weights.get(name) != 0}
    if corpus:
        steer = steering.from_corpus(corpus, counts)
    else:
        steer = {name: list(training.texts(name)) for name in steering.parallel_among(counts)}
    if weighted := [name for name in steer if name in weights]:
        raise AuditError(
            f"parity decides the share of {weighted[0]}, so it takes no weight.\n"
            "Leave out its --weight, or --balance."
        )
    by = corpus.title if corpus else "the training text, taken as translations"
    progress.tell(f"Parity is steered by {by}: {listing(list(steer), 12)}.")
    shortest = min(len("".join(own).encode()) for own in steer.values())
    for name in [name for name in counts if name not in steer]:
        wanted = shortest * weights.get(name, 1)
        steer[name] = list(steering.sample(training.texts(name), training.sizes[name], wanted))
        progress.tell(
            f"{name} has no translation, so {wanted:,.0f} bytes of its own text steer it. "
            f"--weight {name}=W scales that."
        )
    return steer
