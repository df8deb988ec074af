import numpy as np
import pytest

from leadwise.tasks.statistics.bootstrap import (
    Resampled,
    bootstrap,
    correlation_of,
    mean_of,
    median_of,
    patient_weights,
)
from leadwise.tasks.statistics.results import ResultKey, benjamini_hochberg, contrasts

KEY = ResultKey("test")


def all_weights(patient_id, **options):
    return np.concatenate(list(patient_weights(patient_id, **options)))


def test_a_resample_takes_as_many_patients_as_there_are_with_all_their_records():
    weights = all_weights(["a", "b", "a", "c", "c"], draws=200)

    assert weights.shape == (200, 5)
    assert np.array_equal(weights[:, 0], weights[:, 2])
    assert np.array_equal(weights[:, 3], weights[:, 4])
    assert np.all(weights[:, [0, 1, 3]].sum(axis=1) == 3)
    assert weights.mean(axis=0) == pytest.approx(1, abs=0.2)


def test_resamples_depend_on_the_seed_and_not_on_the_order_of_records():
    patient_id = [f"p{number % 7}" for number in range(20)]
    weights = all_weights(patient_id, draws=9)

    assert np.array_equal(all_weights(patient_id[::-1], draws=9), weights[:, ::-1])
    assert not np.array_equal(all_weights(patient_id, draws=9, seed=1), weights)


def test_a_large_cohort_comes_in_small_blocks():
    blocks = list(patient_weights([str(number) for number in range(100_000)], draws=30))

    assert sum(len(block) for block in blocks) == 30
    assert max(block.nbytes for block in blocks) < 1e7


@pytest.mark.parametrize(("statistic", "plain"), [(mean_of, np.nanmean), (median_of, np.nanmedian)])
@pytest.mark.parametrize("n_records", [30, 31])
def test_averages_equal_those_of_the_repeated_records(statistic, plain, n_records):
    rng = np.random.default_rng(n_records)
    values = rng.normal(size=(n_records, 2)).round(1)
    values[:3, 1] = np.nan
    patient_id = [str(number) for number in rng.integers(20, size=n_records)]

    result = bootstrap(statistic(values), patient_id, draws=50)

    repeats = all_weights(patient_id, draws=50).astype(int)
    expected = [plain(np.repeat(values, row, axis=0), axis=0) for row in repeats]
    np.testing.assert_allclose(result.value, plain(values, axis=0), atol=1e-12)
    np.testing.assert_allclose(result.draws, expected, atol=1e-12)


def test_correlation_equals_that_of_the_repeated_records_and_is_nan_for_a_constant():
    first, second = np.random.default_rng(0).normal(size=(2, 30, 2))
    second[:, 1] = 0.1
    weights = all_weights([str(number) for number in range(30)], draws=10)

    correlations = correlation_of(first, second)(weights)

    pairs = np.stack([first[:, 0], second[:, 0]])
    expected = [np.corrcoef(pairs.repeat(row, axis=1))[0, 1] for row in weights.astype(int)]
    np.testing.assert_allclose(correlations[:, 0], expected)
    assert np.isnan(correlations[:, 1]).all()


def test_copies_of_a_patients_record_do_not_narrow_the_interval():
    values = np.random.default_rng(0).normal(size=40)
    patient_id = [str(number) for number in range(40)]

    once = bootstrap(mean_of(values), patient_id).interval()
    five_times = bootstrap(mean_of(np.tile(values, 5)), patient_id * 5).interval()

    assert five_times == pytest.approx(once)
    assert once[1] - once[0] == pytest.approx(2 * 1.96 * values.std() / 40**0.5, rel=0.1)


@pytest.mark.parametrize("statistic", [mean_of, median_of])
@pytest.mark.parametrize("values", [[], [np.nan] * 10])
def test_no_values_give_null_with_the_reason(statistic, values):
    patient_id = list("abcdefghij")[: len(values)]

    (row,) = KEY.estimates({"average": bootstrap(statistic(np.array(values)), patient_id, draws=5)})

    assert (row.value, row.low, row.high) == (None, None, None)
    assert row.null_because


@pytest.mark.parametrize(("n_records", "reason"), [(9, "there are under 10 records"), (10, None)])
def test_a_statistic_needs_ten_records_however_its_row_is_made(n_records, reason):
    mean = bootstrap(mean_of(np.arange(n_records)), list("abcdefghij")[:n_records], draws=20)

    rows = KEY.estimates({"resampled": mean, "plain": 4.5}, n_records)

    assert {(row.value, row.null_because) for row in rows} == {(None if reason else 4.5, reason)}
    assert (rows[0].low is None) == bool(reason)


def test_a_count_is_given_however_few_the_records():
    (row,) = KEY.exact({"n": 3}, 3)

    assert (row.value, row.n_records, row.null_because) == (3, 3, None)


def test_a_paired_difference_is_tighter_than_its_terms():
    values = np.random.default_rng(0).normal(size=50)
    both = np.stack([values + 0.01, values], axis=1)
    result = bootstrap(mean_of(both), [str(number) for number in range(50)], draws=200)

    difference = result[0] - result[1]

    assert difference.interval() == pytest.approx((0.01, 0.01))
    assert difference.p_value() == 1 / 200


def test_benjamini_hochberg_matches_a_worked_example_and_skips_nan():
    adjusted = benjamini_hochberg(np.array([0.04, np.nan, 0.01, 0.03, 0.5]))

    np.testing.assert_allclose(adjusted, [0.16 / 3, np.nan, 0.04, 0.16 / 3, 0.5])


def test_contrasts_are_adjusted_within_their_family():
    def difference(share_below_zero):
        draws = np.where(np.arange(100) < 100 * share_below_zero, -1.0, 1.0)
        return Resampled(value=np.array(1.0), draws=draws, n_records=10)

    shares = {"clear": 0.02, "unclear": 0.3}
    rows = contrasts([(KEY.under(condition=k), difference(v)) for k, v in shares.items()], "gain")

    assert {(row.item, row.metric): row.value for row in rows} == pytest.approx(
        {
            ("clear", "gain"): 1,
            ("clear", "p_value"): 0.04,
            ("clear", "p_adjusted"): 0.08,
            ("unclear", "gain"): 1,
            ("unclear", "p_value"): 0.6,
            ("unclear", "p_adjusted"): 0.6,
        }
    )
