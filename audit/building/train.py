"""Training on texts that are given in Python."""

from collections.abc import Iterable, Mapping
from itertools import chain

from audit.adapters.model import Model
from audit.bpe.train.recipe import Recipe
from audit.building import training
from audit.core.display import listing
from audit.core.errors import AuditError
from audit.core.limits import job_count
from audit.core.progress import QUIET
from audit.core.tokenizer import one_or_many


def train(
    texts: Iterable[str] | Mapping[str, Iterable[str]],
    *,
    merges: int | None = None,
    vocab_size: int | None = None,
    min_frequency: int = 1,
    base: str = "bytes",
    split: str = Recipe.split,
    ties: str = "first-seen",
    digits: str | None = None,
    max_token_length: int | None = None,
    special_tokens: Iterable[str] = (),
    weights: Mapping[str, float] | None = None,
    balance: str | None = None,
    steer: Mapping[str, Iterable[str]] | None = None,
    seed: int = 0,
    jobs: int | None = None,
) -> Model:
    """Train a BPE model on `texts`, each split on its own. One string is one text.

    Training stops at `merges` or `vocab_size`, or when no pair occurs `min_frequency` times.
    Given by language, texts can have `weights`, or `balance="parity"` with the parallel texts
    `steer`. docs/bpe.md describes the other options.
    """
    if not isinstance(weights, Mapping | None):
        raise AuditError(f"weights cannot be {weights!r:.60}.\nGive a dict, as in {{'pl': 2}}.")
    recipe = Recipe(
        merges,
        vocab_size,
        min_frequency,
        base,
        split,
        ties,
        digits,
        max_token_length,
        tuple(one_or_many(special_tokens, "special_tokens")),
        seed,
        weights=tuple((weights or {}).items()),
        balance=balance,
    )
    cores = job_count(jobs)
    if steer is not None and not balance:
        raise AuditError('steer is for parity-aware training.\nAdd balance="parity".')
    if weights and balance:
        raise AuditError("parity decides each language's share.\nLeave out weights, or balance.")
    if not weights and not balance:
        return training.on_texts(all_texts(texts, "texts"), recipe, cores, None, QUIET)
    given = _by_language(texts, "texts")
    if not balance:
        return training.on_languages(given, recipe, None, cores, QUIET)
    parallel = given if steer is None else _by_language(steer, "steer")
    listed = {name: list(own) for name, own in parallel.items() if name in given}
    if len({len(own) for own in listed.values() if own}) > 1:
        counts = listing([f"{len(own):,} in {name}" for name, own in listed.items()])
        fault = (
            f"parity needs the same steering text in each language, but the texts number {counts}."
        )
        if steer is None:
            raise AuditError(f"{fault}\nGive translations of one text as steer.")
        QUIET.warn(fault)
    return training.on_languages(listed if steer is None else given, recipe, listed, cores, QUIET)


def all_texts(texts: object, argument: str) -> Iterable[str]:
    """One text, several, or several by language."""
    if isinstance(texts, Mapping):
        return chain.from_iterable(_by_language(texts, argument).values())
    return _texts(texts, argument)


def _texts(texts: object, argument: str) -> Iterable[str]:
    if isinstance(texts, bytes | Mapping) or not isinstance(texts, Iterable):
        raise AuditError(f"{argument} cannot be {type(texts).__name__}.\nGive a list of strings.")
    return [texts] if isinstance(texts, str) else texts


def _by_language(texts: object, argument: str) -> dict[str, Iterable[str]]:
    if not isinstance(texts, Mapping) or not texts or not all(isinstance(n, str) for n in texts):
        raise AuditError(
            f"{argument} must be given by language here.\n"
            "Give a dict, as in {'en': [...], 'pl': [...]}."
        )
    return {name: _texts(own, argument) for name, own in texts.items()}
