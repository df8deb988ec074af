import numpy as np
import pytest
from scipy import ndimage

from leadwise.tasks.signal.short_arrays import nearby, order_statistic, quantiles, quick_median


@pytest.mark.parametrize("n_columns", [5, 3200])
def test_the_median_of_any_number_of_rows_equals_numpys(n_columns):
    values = np.random.default_rng(0).normal(size=(50, n_columns))

    for n_rows in range(1, len(values) + 1):
        expected = np.median(values[:n_rows], axis=0)
        np.testing.assert_array_equal(quick_median(values[:n_rows]), expected)


def test_quantiles_pass_over_nan_as_numpys_do():
    values, levels = np.array([3, np.nan, 1, 7, 2.5, 4]), (0, 0.1, 0.5, 0.75, 1)

    assert quantiles(values, *levels) == pytest.approx(np.nanquantile(values, levels))
    assert np.isnan(quantiles(values[1:2], 0.5))


@pytest.mark.parametrize("length", [4, 7, 8])
def test_nearby_values_are_those_of_scipys_filters(length):
    values = np.random.default_rng(length).normal(size=9)

    median = order_statistic(nearby(values, length), 0.5)

    np.testing.assert_array_equal(median, ndimage.median_filter(values, length))
