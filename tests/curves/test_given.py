"""Curves of those who have survived to some time."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import quad

from arcsurv import KaplanMeier, Surv
from tests.curves.test_curves import Tabulated, proportional


def test_on_paper():
    curves = KaplanMeier(Surv([1, 2, 3, 4, 5], [1] * 5)).fit().curves.given(2)
    assert_allclose(curves.at([0, 2, 3, 4.5, 6]), [[1, 1, 2 / 3, 1 / 3, np.nan]])
    assert (curves.median().item(), curves.rmst(1).item()) == (4, 1)
    assert curves.rmst(5).item() == pytest.approx(4)


def test_a_row_that_cannot_survive_so_long_has_no_curve():
    km = KaplanMeier(Surv([1, 2, 1, 4, 5], [1, 1, 1, 1, 0]), list("aabbb")).fit()
    assert_allclose(km.curves.given(3).at(4, extend=True), [[np.nan], [0.5]])
    assert_allclose(km.curves.given(3).rmst(5), [np.nan, 4.5])


@pytest.mark.parametrize("eta", [0, 4])
def test_the_mean_keeps_its_digits_when_survival_was_unlikely(eta):
    curves = proportional(np.array([1.0, 2, 3]), [1, 1.01, 2], np.array([eta], float))
    assert curves.given(1.5).rmst(3).item() == pytest.approx(2 + np.exp(-0.01 * np.exp(eta)))


@pytest.mark.parametrize("early", [0.5, 30])
def test_smooth_curves(early):
    curves = Tabulated([1, 2, 4], [[early, early + 0.3, early + 2]], stepwise=False).given(1.5)
    assert curves.median().item() == pytest.approx(2 + (np.log(2) - 0.15) / 0.85)
    area = quad(
        lambda t: np.exp(-np.interp(t, [1.5, 2, 4], [0, 0.15, 1.85])), 0, 3, points=[1.5, 2]
    )
    assert curves.rmst(3).item() == pytest.approx(area[0])
