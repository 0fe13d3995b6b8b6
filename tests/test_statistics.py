import numpy as np
import pytest

from audit.core import statistics


def coverage(documents, trials=1000):
    """Documents of very unequal length, each with a premium of its own around a known one."""
    random, premium, covered = np.random.default_rng(documents), 1.8, 0
    for trial in range(trials):
        reference = 1 + random.poisson(random.lognormal(4, 0.9, documents))
        tokens = random.poisson(reference * premium * random.gamma(40, 1 / 40, documents))
        low, high = statistics.ratio_intervals(tokens[:, None], reference[:, None], seed=trial)
        covered += low[0] <= premium <= high[0]
    return covered / trials


@pytest.mark.slow
def test_intervals_cover_a_known_premium_with_300_documents():
    assert coverage(300) == pytest.approx(0.938)


def test_intervals_cover_a_known_premium_with_30_documents():
    assert coverage(30) == pytest.approx(0.947)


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
