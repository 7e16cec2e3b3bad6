import numpy as np
import pytest
from scipy.stats import binomtest, norm

from palmid.evaluation.layouts import Shot
from palmid.evaluation.metrics import Rate, at_false_positives, cumulative_matches, equal_error
from palmid.evaluation.protocol import Accepted
from palmid.evaluation.trials import impostor_claims


def test_no_errors_still_leave_an_interval():
    rate = Rate.of([False] * 1000)
    assert (rate.count, rate.total, rate.percent) == (0, 1000, 0)
    assert rate.interval == pytest.approx((0, 100 * (1 - 0.025 ** (1 / 1000))))


@pytest.mark.parametrize(
    ("count", "total"), [(1, 1), (1, 2), (3, 19), (2000, 4000), (3999, 4000), (7, 200_000)]
)
def test_the_interval_is_clopper_and_pearsons(count, total):
    expected = [100 * end for end in binomtest(count, total).proportion_ci()]
    assert Rate.of(index < count for index in range(total)).interval == pytest.approx(expected, rel=1e-6)


def test_nothing_tried_is_no_rate():
    assert Rate.of([]).percent is None


def test_cmc_counts_unlisted_probes_as_misses():
    assert [rate.percent for rate in cumulative_matches([1, 1, 3, None], 3)] == [50, 50, 75]


def test_eer_of_two_normal_distributions():
    impostor = norm.ppf(np.arange(0.5, 5000) / 5000)
    percent, point = equal_error(impostor + 2, impostor)
    assert percent == pytest.approx(100 * norm.cdf(-1), abs=0.03)
    assert point.threshold == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize(
    ("genuine", "impostor", "percent"),
    [([3, 4], [1, 2], 0), ([1, 2], [3, 4], 100), ([1, 1], [1, 1], 50), ([-np.inf] * 2, [1, 2], 100)],
)
def test_eer_at_the_extremes(genuine, impostor, percent):
    assert equal_error(np.array(genuine, float), np.array(impostor, float))[0] == percent


@pytest.mark.parametrize(("percent", "accepted", "missed"), [(1, 0, 3), (25, 1, 2), (50, 1, 2), (75, 3, 1)])
def test_the_threshold_for_a_rate_never_exceeds_it(percent, accepted, missed):
    point = at_false_positives(percent, np.array([-np.inf, 2, 4, 9]), np.array([1.0, 2, 2, 5]))
    assert (point.false_positives.count, point.false_negatives.count) == (accepted, missed)


@pytest.mark.parametrize(("most", "expected"), [(0, 0), (7, 7), (1000, 20)])
def test_impostor_pairs_are_distinct_bounded_and_seeded(most, expected):
    palms = list("abcde")
    probes = [Accepted(Shot(None, "", palm, "", ""), None, 0) for palm in palms]
    claims = impostor_claims(probes, palms, most, seed=3)
    pairs = {(probe.shot.palm, palm) for probe, claimed in claims.items() for palm in claimed}
    assert len(pairs) == sum(map(len, claims.values())) == expected
    assert all(own != claimed for own, claimed in pairs)
    assert claims == impostor_claims(probes, palms, most, seed=3)
