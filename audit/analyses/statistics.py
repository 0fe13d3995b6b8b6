"""Intervals and summary measures.

Counts are summed by document into blocks. Each resample draws the same blocks for every language
and tokenizer, so the bootstrap is paired. It covers the choice of documents, not of domain.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from audit.core.segments import FEWEST_BLOCKS

Floats = NDArray[np.float64]

CONFIDENCE = 0.95
RESAMPLES = 1000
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


def why_no_interval(blocks: int, unit: str) -> str:
    """A row's `reason`, which is empty if there are enough blocks."""
    if blocks >= FEWEST_BLOCKS:
        return ""
    return (
        f"no interval: it needs {FEWEST_BLOCKS} blocks to resample, and the {unit}s fill {blocks}"
    )


def _quantile(values: Floats) -> Floats:
    place = int(CONFIDENCE * len(values))
    found: Floats = np.partition(values, place, axis=0)[place]
    return found


def resampled_sums(blocks: NDArray[np.number], seed: int) -> Floats:
    """The column sums of the blocks in row 0, and in the other rows those of each resample."""
    return _resamples(len(blocks), seed) @ blocks.astype(np.float64)


def freedom(sizes: NDArray[np.number]) -> Floats:
    """The degrees of freedom of each column's blocks. A few large blocks leave few (Kish)."""
    own = sizes.astype(np.float64)
    found: Floats = np.maximum(own.sum(axis=0) ** 2 / np.maximum((own**2).sum(axis=0), 1) - 1, 1)
    return found


def t_tail(t: Floats, degrees: Floats) -> Floats:
    """P(|T| > |t|) for Student's T. With t = √ν tan θ, the density of θ is cos θ to the ν - 1."""
    nodes, weights = _quadrature()

    def up_to(angle: Floats) -> Floats:
        heights = np.sin(angle[..., None] * nodes) ** (degrees[..., None] - 1)
        return angle * (heights @ weights)

    return up_to(np.arctan2(np.sqrt(degrees), np.abs(t))) / up_to(np.full_like(degrees, np.pi / 2))


@lru_cache(maxsize=1)
def _quadrature() -> tuple[Floats, Floats]:
    nodes, weights = np.polynomial.legendre.leggauss(64)
    return (nodes + 1) / 2, weights / 2


def ratio_p_values(above: NDArray[np.int64], below: NDArray[np.int64]) -> Floats:
    """For each column of `ratio_intervals`, the two-sided p-value of a true ratio of 1.

    A bootstrap cannot give the tiny values that hundreds of comparisons need, so this is a t-test.
    """
    if len(above) < FEWEST_BLOCKS:
        return np.full(above.shape[1], np.nan)
    y, x = above.astype(np.float64), below.astype(np.float64)
    with np.errstate(divide="ignore", invalid="ignore"):
        shares = (x + y) / (x + y).sum(axis=0)
        residuals = y / y.sum(axis=0) - x / x.sum(axis=0)
        errors = np.sqrt((residuals**2 / (1 - shares)).sum(axis=0))
        t = np.log(y.sum(axis=0) / x.sum(axis=0)) / errors
    return t_tail(np.where((y == x).all(axis=0), 0, t), freedom(x + y))


def holm(each: ArrayLike) -> Floats:
    """P-values adjusted so that the chance of any false finding is at most the level asked."""
    p_values = np.asarray(each, float)
    order = np.argsort(p_values)[: np.count_nonzero(~np.isnan(p_values))]
    adjusted = np.full(len(p_values), np.nan)
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return adjusted.clip(max=1)


class Estimate(NamedTuple):
    value: float
    low: float = math.nan
    high: float = math.nan
    #: Of a true value of 0.
    p_value: float = math.nan

    def columns(self, name: str, least: float = -np.inf, most: float = np.inf) -> dict[str, float]:
        """For a table: the value, and its interval, cut to the values that are possible."""
        low, high = np.maximum(self.low, least), np.minimum(self.high, most)
        return {name: self.value, f"{name}_low": low, f"{name}_high": high}


def estimate(resampled: Floats, sizes: NDArray[np.number]) -> Estimate:
    """A statistic of each row of `resampled_sums`, with a t interval. `sizes` are the blocks'."""
    value, others = float(resampled[0]), resampled[1:][np.isfinite(resampled[1:])]
    if len(sizes) < FEWEST_BLOCKS or not len(others) or math.isnan(value):
        return Estimate(value)
    degrees = float(freedom(sizes))
    # Around the estimate, so that the bias of a Gini coefficient widens its interval.
    error = math.sqrt(((others - value) ** 2).mean() * (degrees + 1) / degrees)
    reach, is_zero = _t_quantile(degrees) * error, abs(value) < _NO_SPREAD
    p_value = 1 if is_zero else t_tail(np.array(value / (error or _NO_SPREAD)), np.array(degrees))
    return Estimate(value, value - reach, value + reach, float(p_value))


@lru_cache(maxsize=64)
def _t_quantile(degrees: float) -> float:
    candidates = np.geomspace(1.9, 13, 400)
    tails = t_tail(candidates, np.full_like(candidates, degrees))
    return float(np.interp(CONFIDENCE - 1, -tails, candidates))


def gini(costs: Floats) -> Floats:
    """Half the mean absolute difference between two costs, over the mean cost, in each row."""
    ordered, n = np.sort(costs), costs.shape[-1]
    found: Floats = ordered @ (2 * np.arange(1, n + 1) - n - 1) / (n * ordered.sum(axis=-1))
    return found


def renyi_efficiency(counts: NDArray[np.int64], vocabulary_size: int) -> float:
    """The Rényi entropy of token use, over that of using the whole vocabulary evenly."""
    if vocabulary_size < 2 or not counts.sum():
        return float("nan")
    entropy = np.log(((counts / counts.sum()) ** RENYI_ORDER).sum()) / (1 - RENYI_ORDER)
    return float(abs(entropy) / np.log(vocabulary_size))
