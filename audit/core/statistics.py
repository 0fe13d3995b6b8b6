"""Intervals and summary measures. docs/analyses.md gives the formulas and their sources."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

CONFIDENCE = 0.95
RESAMPLES = 1000
#: With fewer blocks than this, a bootstrap interval is too unreliable to print.
FEWEST_BLOCKS = 20
#: The order at which Zouhar et al. (2023) found Rényi efficiency to track translation quality.
RENYI_ORDER = 2.5
# A relative standard error below this is rounding noise.
_NO_SPREAD = 1e-7


@lru_cache(maxsize=8)
def _resamples(blocks: int, seed: int) -> Floats:
    """How often each block is drawn. Row 0 is the sample itself; the others are resamples."""
    # numpy promises that RandomState's stream never changes, so intervals stay reproducible.
    draws = np.random.RandomState(seed).randint(blocks, size=(RESAMPLES, blocks))
    draws += np.arange(RESAMPLES)[:, None] * blocks
    counts = np.bincount(draws.ravel(), minlength=draws.size).reshape(draws.shape)
    return np.vstack([np.ones(blocks), counts])


def ratio_intervals(
    above: NDArray[np.int64], below: NDArray[np.int64], seed: int
) -> tuple[Floats, Floats]:
    """Intervals for ratios of sums. Each row is a block, and each column one ratio.

    A block's numerator and denominator are drawn together, which makes the bootstrap paired. It is
    the symmetric bootstrap-t on the log scale, as plain percentiles are too narrow for a few dozen
    documents of unequal length.
    """
    if len(above) < FEWEST_BLOCKS:
        return np.full(above.shape[1], np.nan), np.full(above.shape[1], np.nan)
    weights = _resamples(len(above), seed)
    y, x = above.astype(np.float64), below.astype(np.float64)
    with np.errstate(divide="ignore", invalid="ignore"):
        sum_y, sum_x, yy, xy, xx = np.hsplit(weights @ np.hstack([y, x, y * y, x * y, x * x]), 5)
        ratios = sum_y / sum_x
        variances = yy / sum_y**2 - 2 * xy / (sum_y * sum_x) + xx / sum_x**2
        errors = np.sqrt(np.where(variances > _NO_SPREAD**2, variances, 0))
        shifts = np.abs(np.log(ratios[1:] / ratios[0]))
        reach = _quantile(shifts / errors[1:]) * errors[0]
        # Where only a few blocks differ, many resamples have no spread to divide by.
        reach = np.where(np.isfinite(reach), reach, _quantile(shifts))
    return ratios[0] * np.exp(-reach), ratios[0] * np.exp(reach)


def _quantile(values: Floats) -> Floats:
    place = int(CONFIDENCE * len(values))
    found: Floats = np.partition(values, place, axis=0)[place]
    return found


def gini(costs: Floats) -> float:
    """Half the mean absolute difference between two costs, over the mean cost."""
    ordered, n = np.sort(costs), len(costs)
    return float(((2 * np.arange(1, n + 1) - n - 1) * ordered).sum() / (n * ordered.sum()))


def renyi_efficiency(counts: NDArray[np.int64], vocabulary_size: int) -> float:
    """The Rényi entropy of token use, over that of using the whole vocabulary evenly."""
    if vocabulary_size < 2 or not counts.sum():
        return float("nan")
    entropy = np.log(((counts / counts.sum()) ** RENYI_ORDER).sum()) / (1 - RENYI_ORDER)
    return float(abs(entropy) / np.log(vocabulary_size))


def ratio(above: float, below: float) -> float:
    """`above / below`, and missing where there is nothing to divide by."""
    return above / below if below else float("nan")
