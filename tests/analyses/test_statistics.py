import numpy as np
import pytest

from audit.analyses import statistics


def premium_trial(random, documents, seed):
    """Whether an interval covers a known premium, in documents of very unequal length."""
    reference = 1 + random.poisson(random.lognormal(4, 0.9, documents))
    tokens = random.poisson(reference * 1.8 * random.gamma(40, 1 / 40, documents))
    low, high = statistics.ratio_intervals(tokens[:, None], reference[:, None], seed)
    return low[0] <= 1.8 <= high[0]


def summary_trial(random, documents, seed):
    """Whether a median premium and a Gini coefficient are covered, and the false findings.

    Those are among 300 comparisons of six equally good tokenizers on 20 languages: their share,
    and whether any is left after adjustment.
    """
    true = np.array([1, 1.2, 1.25, 1.3, 1.5, 1.6, 2, 3, 5, 7])
    summaries = (lambda premiums: np.median(premiums[..., 1:], axis=-1), statistics.gini)
    reference = 1 + random.poisson(size := random.lognormal(4, 0.9, documents))
    tokens = random.poisson(reference[:, None] * true * random.gamma(40, 1 / 40, (documents, 10)))
    tokens[:, 0] = reference
    sums = statistics.resampled_sums(tokens, seed)
    estimates = {f: statistics.estimate(f(sums / sums[:, :1]), reference) for f in summaries}
    equal = 1 + random.poisson(size[:, None, None] * random.gamma(40, 1 / 40, (documents, 20, 6)))
    sides = (equal[:, :, side].reshape(documents, -1) for side in np.triu_indices(6, 1))
    p_values = statistics.ratio_p_values(*sides)
    covered = [own.low <= f(true) <= own.high for f, own in estimates.items()]
    return [*covered, (p_values < 0.05).mean(), statistics.holm(p_values).min() < 0.05]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("documents", "documented"),
    [(30, [0.947, 0.964, 0.947, 0.057, 0.049]), (300, [0.938, 0.943, 0.948, 0.052, 0.053])],
)
def test_the_coverage_of_intervals_and_the_rate_of_false_findings(documents, documented):
    # Side by side, the two trials of a seed share its resamples, which take long to draw.
    one, other = np.random.default_rng(documents), np.random.default_rng(documents)
    found = [
        [premium_trial(one, documents, seed), *summary_trial(other, documents, seed)]
        for seed in range(1000)
    ]
    assert np.mean(found, axis=0).round(3).tolist() == documented


def test_an_f1_interval_covers_the_true_one():
    random, covered = np.random.default_rng(0), 0
    for trial in range(400):
        matched, extra, missed = random.poisson([0.8, 1.2, 0.7], (200, 3)).T
        sums = statistics.resampled_sums(np.c_[2 * matched, 2 * matched + extra + missed], trial)
        found = statistics.estimate(sums[:, 0] / sums[:, 1], np.ones(200))
        covered += found.low <= 1.6 / 3.5 <= found.high
    assert 0.93 <= covered / 400 <= 0.97


def test_the_tails_of_students_t_are_those_of_the_tables():
    t, degrees = np.array([12.706, 2.228, 3.646, 1.962, 0]), np.array([1.0, 10, 30, 1000, 5])
    assert statistics.t_tail(t, degrees) == pytest.approx([0.05, 0.05, 0.001, 0.05, 1], rel=2e-3)
    # With two degrees of freedom the tail is 1 - t / √(2 + t²), which is about 1 / t².
    assert statistics.t_tail(np.array([1e6]), np.array([2.0])) == pytest.approx(
        1e-12, rel=1e-6, abs=0
    )


def test_holm_by_hand():
    adjusted = statistics.holm(np.array([0.04, np.nan, 0.01, 0.03, 0.9]))
    assert adjusted == pytest.approx([0.09, np.nan, 0.04, 0.09, 0.9], nan_ok=True)


def test_p_values_of_no_difference_and_of_an_exact_one():
    below = np.tile(np.arange(1, 41)[:, None], 3)
    above = below * [1, 2, 1]
    above[7, 2] += 5
    same, double, once = statistics.ratio_p_values(above, below)
    assert (same, double < 1e-20, once > 0.3) == (1, True, True)


def test_an_exact_ratio_has_no_spread():
    below = np.arange(1, 41)[:, None]
    assert np.allclose(statistics.ratio_intervals(3 * below, below, seed=0), 3)


def test_a_difference_in_one_block_is_no_evidence():
    below = np.full((40, 1), 50)
    above = below.copy()
    above[7] += 5
    low, high = statistics.ratio_intervals(above, below, seed=0)
    assert 0.9 < low[0] <= 1 < high[0] < 1.1


def test_gini_by_hand():
    # The mean absolute difference of 1, 2, 3 is 8/9, and their mean is 2.
    assert statistics.gini(np.array([3.0, 1, 2])) == pytest.approx(2 / 9)
    assert statistics.gini(np.array([2.0, 2])) == 0


def test_renyi_efficiency_is_over_the_full_vocabulary():
    assert statistics.renyi_efficiency(np.array([5, 5, 5, 5]), 16) == pytest.approx(0.5)
