import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from arcsurv import Surv
from arcsurv.formula import frame_from_arrays
from arcsurv.neural.inputs import Inputs, best_power, yeo_johnson

SKEWED = np.random.default_rng(0).lognormal(size=300)


def inputs_of(*columns, strata=None):
    ones = np.ones(len(columns[0]))
    frame = frame_from_arrays(Surv(ones, ones), np.column_stack(columns), strata=strata)
    return Inputs.learn(frame, ones, True).of(frame)[:, 1:]


@pytest.mark.parametrize("power", [-1.0, 0.0, 0.4, 2.0, 3.0])
def test_yeo_johnson_is_scipys(power):
    x = np.linspace(-3, 5, 17)
    assert_allclose(yeo_johnson(x, power), stats.yeojohnson(x, power), atol=1e-12)


def test_best_power_is_scipys_to_the_grids_step():
    x = np.sort(SKEWED - 1)
    assert best_power(x) == pytest.approx(stats.yeojohnson_normmax(x), abs=0.1)


def test_only_columns_of_many_values_are_bent_and_all_are_standardised():
    few = np.minimum(SKEWED.round(), 4) ** 2
    X = inputs_of(SKEWED, few, np.full(300, 0.1))
    assert abs(stats.skew(X[:, 0])) < 0.6 and stats.skew(SKEWED) > 3
    assert_allclose([X[:, 0].mean(), X[:, 0].std()], [0, 1], atol=1e-12)
    assert_allclose(X[:, 1], stats.zscore(few))
    assert not X[:, 2].any()


@pytest.mark.parametrize(("shift", "scale"), [(1e6, 1), (0, 1e-200), (0, 1e200)])
def test_origin_and_unit_do_not_matter(shift, scale):
    assert_allclose(inputs_of(shift + scale * SKEWED), inputs_of(SKEWED), atol=1e-7)


@pytest.mark.parametrize("wild", [1e12, -1e300])
def test_a_wild_value_does_not_flatten_the_rest(wild):
    x = np.append(np.log(SKEWED), wild)
    assert inputs_of(x)[:-1].std() > 0.3


def test_a_column_of_nearly_all_zeros():
    x = np.append(np.zeros(3000), np.arange(1.0, 9))
    assert np.all(np.diff(inputs_of(x)[-9:, 0]) > 0)


def test_strata_are_indicators():
    strata = np.arange(300) % 3
    assert_allclose(inputs_of(SKEWED, strata=strata), inputs_of(SKEWED, strata == 1, strata == 2))
