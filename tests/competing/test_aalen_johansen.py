import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import arcsurv
from arcsurv import KaplanMeier, Surv
from arcsurv.competing import AalenJohansen
from arcsurv.exceptions import ArcsurvError
from tests.competing.cohorts import cohort, formula, jackknife, simulated


def fit(data, right="z", late=False, **settings):
    return AalenJohansen.from_formula(formula(right, late), data, **settings).fit()


def test_on_paper():
    # At risk 5, 4, 2, 1, and S(t-) is 1, 4/5, 3/5, 3/10.
    y = Surv([1, 2, 2, 3, 4], ["relapse", "death", "no", "relapse", "death"], censored="no")
    aj = AalenJohansen(y).fit()
    assert_allclose(aj.incidence_curves(cause="relapse").at([0, 1, 2, 3]), [[0, 0.2, 0.2, 0.5]])
    assert_allclose(aj.incidence_curves(cause="death").at([1, 2, 4]), [[0, 0.2, 0.5]])
    assert_allclose(aj.table([1])["se"], [0, np.sqrt(0.2 * 0.8 / 5)])  # binomial, until a censoring
    assert_allclose(aj.incidence_curves(cause="relapse").given(2).at([2, 3]), [[0, 0.5]])


@given(st.integers(0, 10**6), st.integers(1, 3))
def test_risks_and_survival_sum_to_one(seed, causes):
    data = simulated(seed, 30, causes, grid=0.1)
    aj, times = fit(data, weights="w"), np.linspace(0, 3, 13)
    risks = sum(aj.incidence_curves(cause=cause).at(times, extend=True) for cause in aj.causes)
    overall = KaplanMeier.from_formula("Surv(time, cause > 0) ~ z", data, weights="w").fit()
    assert_allclose(1 - risks, overall.curves.at(times, extend=True), atol=1e-12)
    assert_allclose(aj.curves.at(times), overall.curves.at(times))


def test_a_difference_allows_for_clusters_that_span_the_groups():
    data = simulated(1, 45, grid=0.05)
    table = fit(data, "z + cluster(family)", weights="w").difference([0.2, 0.5], 1)

    def difference(rows):
        return fit(rows, weights="w").incidence_curves(cause=1).at([0.2, 0.5]).diff().iloc[1]

    assert_allclose(table["estimate"], difference(data))
    se = (table["upper"] - table["estimate"]) / 1.959964
    assert_allclose(se, jackknife(difference, data, data.family), rtol=1e-4)


def test_the_risk_given_a_time_is_that_of_those_who_outlive_it():
    data, times = cohort("mgus2"), [30, 60, 200]
    curves = fit(data, "sex").incidence_curves(cause=1).given(60)
    expected = fit(data[data.time > 60], "sex").incidence_curves(cause=1)
    assert_allclose(curves.at(times), expected.at(times))
    assert_allclose(curves.conf_int(times), expected.conf_int(times))


def test_a_group_without_the_cause_has_no_risk_and_no_event_is_no_error():
    y = Surv([1, 2, 3, 4, 5], [1, 2, 2, 0, 0], censored=0)
    aj = AalenJohansen(y, list("aabbc")).fit()
    assert_allclose(aj.incidence_curves(cause=1).at(2), [[0.5], [0], [0]])
    assert np.isfinite(aj.gray_test(1).statistic)
    empty = AalenJohansen(y[3:]).fit()
    assert empty.causes == () and empty.curves.at(4).iloc[0, 0] == 1
    assert "events= 0" in str(empty.summary())


def test_the_summary_and_plots_survive_saving(tmp_path):
    aj = fit(cohort("mgus2"), "sex")
    aj.save(tmp_path / "aj.json")
    loaded = arcsurv.load(tmp_path / "aj.json")
    assert str(loaded.summary()) == str(aj.summary())
    assert "Gray's test, cause 2= 11.65" in str(aj.summary())
    pd.testing.assert_frame_equal(loaded.table(), aj.table())
    assert loaded.gray_test(1).pvalue == aj.gray_test(1).pvalue
    labels = [text.get_text() for text in loaded.plot().get_legend().get_texts()]
    assert labels == [f"sex={sex}, cause {cause}" for cause in (1, 2) for sex in "FM"]


def test_the_plot_has_grays_test_and_the_numbers_at_risk():
    data = cohort("mgus2")
    ax = fit(data, "sex").plot(cause=1, times=[0, 120])
    women = data.time[data.sex == "F"]
    assert [text.get_text() for text in ax.texts[1:4]] == [
        "sex=F",
        "631",
        str((women >= 120).sum()),
    ]
    assert ax.get_legend().get_title().get_text() == "Gray's p = 0.27"
    assert ax.get_ylabel() == "Cumulative incidence of cause 1"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"late": True}, "delayed entry, as in 990 rows"),
        ({"weights": "fraction"}, "sampling weights"),
        ({"right": "sex + cluster(family)"}, "clusters"),
        ({"right": "1"}, "two groups"),
    ],
)
def test_grays_test_is_refused_where_it_does_not_hold(settings, message):
    aj = fit(cohort("mgus2"), **{"right": "sex"} | settings)
    assert "Gray" not in str(aj.summary())
    with pytest.raises(ArcsurvError, match=message):
        aj.gray_test(1)
