"""The cause of a policy: one text, trained with each way of splitting digits."""

import numpy as np

from audit.adapters.model import Model
from audit.bpe.split import patterns
from audit.bpe.train import trainer
from audit.bpe.train.recipe import Recipe
from audit.core.tally import mixed

#: Enough for each of the 1,100 groups of two and three digits to become a token.
MERGES = 1200
EXAMPLE = "1234567+2019=1236586"
_DRAWS = 6000


def training_text() -> list[str]:
    """Numbers, one to a text, skewed as in prose: small ones, round ones and recent years lead.

    Many corpora hold too few numbers to learn from, so these are generated.
    """
    size, rounding, age = (mixed(np.arange(_DRAWS), seed) / 2**63 for seed in range(3))
    amounts = (10 ** (7 * size**2)).astype(np.int64)
    unit = 10 ** (4 * rounding**3).astype(np.int64)
    rounded = np.where(amounts > unit, amounts // unit * unit, amounts)
    years = 2025 - (150 * age[: _DRAWS // 3] ** 3).astype(np.int64)
    groups = [f"{n:0{width}}" for width in (2, 3) for n in range(10**width)]
    return [*map(str, rounded), *map(str, years), *groups]


def models() -> dict[str, Model]:
    """A model for each way of splitting digits. Nothing else differs between them."""
    texts = training_text()
    recipes = {digits: Recipe(MERGES, split="gpt2", digits=digits) for digits in patterns.DIGITS}
    return {
        digits: Model(recipe, trainer.train(texts, recipe)) for digits, recipe in recipes.items()
    }
