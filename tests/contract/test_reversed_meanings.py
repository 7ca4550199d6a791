"""Input that could be taken for its opposite is read rightly, or questioned."""

import numpy as np
import pytest

from arcsurv import AalenJohansen, AFTModel, KaplanMeier, RegCoxModel, Surv, datasets, metrics
from arcsurv.exceptions import ArcsurvWarning

LUNG = datasets.load_lung()


@pytest.mark.parametrize("times", [[300], [200, 400]])
def test_one_minus_a_table_of_survival_is_scored_as_risk(times):
    fit = RegCoxModel.from_formula("Surv(time, status) ~ age + sex", LUNG).fit(lam=0)
    y, curves = Surv(LUNG.time, LUNG.status), fit.survival_curves(LUNG)
    risks = 1 - curves.at(times)
    for score in metrics.brier_score, metrics.time_auc:
        np.testing.assert_allclose(score(y, risks, times), score(y, curves, times))
    ratios = [metrics.calibration(y, p, times[0]).predicted_over_observed for p in (risks, curves)]
    assert ratios[0] == pytest.approx(ratios[1])


@pytest.mark.parametrize("model", [KaplanMeier, RegCoxModel, AFTModel])
def test_a_comparison_that_makes_everyone_an_event_is_questioned(model):
    with pytest.warns(ArcsurvWarning, match="every row an event.* 1: 63, 2: 165"):
        model.from_formula("Surv(time, s != 0) ~ sex", LUNG.assign(s=LUNG.status + 1))
    model.from_formula("Surv(time, status != 0) ~ sex", LUNG[LUNG.status == 1])


@pytest.mark.parametrize("name", ["censored", "Alive"])
def test_a_status_named_for_no_event_is_questioned(name):
    lung = LUNG.assign(**{name: 1 - LUNG.status})
    with pytest.warns(ArcsurvWarning, match=f"{name} == 0"):
        KaplanMeier.from_formula(f"Surv(time, {name}) ~ sex", lung)
    with pytest.warns(ArcsurvWarning, match=f"{name} == 0"):
        Surv(lung.time, lung[name])
    assert KaplanMeier.from_formula(f"Surv(time, {name} == 0) ~ 1", lung).fit().n_events == 165


def test_a_summary_without_causes_says_so():
    fit = AalenJohansen.from_formula("Surv(time, s, censored=0) ~ sex", LUNG.assign(s=0)).fit()
    assert "No row has an event." in str(fit.summary())
