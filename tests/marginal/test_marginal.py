import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from arcsurv import (
    AFTModel,
    CauseSpecificModel,
    FineGrayModel,
    RegCoxModel,
    Surv,
    datasets,
    split_follow_up,
)
from arcsurv.exceptions import ArcsurvError
from tests.competing.cohorts import cohort, formula, jackknife, simulated
from tests.reference import cases

Z = 1.959964
SINGLE = "Surv(time, cause > 0) ~ "


def cox(data, right, **settings):
    return RegCoxModel.from_formula(SINGLE + right, data, **settings).fit(lam=0)


@pytest.mark.parametrize("case", cases("marginal"), ids=lambda case: case["right"])
def test_risks_and_differences_are_those_of_ate(case):
    times = case["times"]
    if case["name"] == "colon":
        deaths = datasets.load_colon(raw=True).query("etype == 2").assign(cause=lambda t: t.status)
        res = cox(deaths, case["right"], ties=case["ties"])
        curves = res.marginal_curves("rx", ["Obs", "Lev", "Lev+5FU"])
        risk, upper, lower = 1 - np.array([curves.at(times), *curves.conf_int(times)])
        difference = -curves.difference(times)[["estimate", "upper", "lower"]].to_numpy().T
    else:
        data = cohort("mgus2").assign(time=lambda t: t.time + t.id / 1e4)
        res = CauseSpecificModel.from_formula(formula(case["right"]), data).fit()
        curves = res.marginal_curves("sex", cause=case["cause"])
        risk, lower, upper = np.array([curves.at(times), *curves.conf_int(times)])
        difference = curves.difference(times).to_numpy().T[:3]
        # ate's product over steps is 4e-4 from survfit's exponential, which our risks follow.
        women = res.incidence_curves(data.assign(sex="F"), case["cause"]).at(times)
        assert_allclose(risk[0], women.mean())
    for ours, theirs in ((risk, lower, upper), case["risk"]), (difference, case["difference"]):
        estimate, *limits = np.reshape(ours, (3, -1))
        assert_allclose(estimate, theirs["estimate"], atol=5e-4 if "cause" in case else 1e-7)
        width = np.subtract(theirs["upper"], theirs["lower"])
        assert (abs(np.subtract(limits, [theirs["lower"], theirs["upper"]])) < 0.02 * width).all()


def fit(kind, data, right="x * z + strata(site) + cluster(family)"):
    settings = {"weights": "w", "ties": "breslow"}
    if kind == "cox":
        return cox(data, right, **settings).marginal_curves("z")
    if kind == "fine-gray":
        res = FineGrayModel.from_formula(formula(right), data, cause=1, **settings).fit()
        return res.marginal_curves("z")
    res = CauseSpecificModel.from_formula(formula(right), data, **settings).fit()
    return res.marginal_curves("z", cause=None if kind == "event-free" else 2)


@pytest.mark.parametrize("kind", ["cox", "fine-gray", "cause-specific", "event-free"])
def test_intervals_are_the_jackknifes(kind):
    data = simulated(1, 75, grid=0.05)
    data.loc[data.cause == 0, "time"] = 9  # so that Fine and Gray's weights are known

    def estimates(rows):
        curves = fit(kind, rows)
        at = curves.at(0.4)[0.4].to_numpy()
        return [at[1], *np.diff(at), *np.diff(curves.rmst(0.6))]

    curves = fit(kind, data)
    lower, upper = (limit.iloc[1, 0] for limit in curves.conf_int(0.4))
    tables = curves.difference(0.4), curves.rmst_difference(0.6)
    widths = [upper - lower, *((table["upper"] - table["lower"]).item() for table in tables)]
    assert_allclose(widths, 2 * Z * jackknife(estimates, data, data.family), rtol=1e-3)


def test_an_exponential_model_on_paper():
    # Each arm's rate is its events over its time, and the variance of its log is 1 / events.
    y = Surv([1, 2, 3, 2, 4, 6], [1, 1, 1, 1, 1, 0])
    curves = AFTModel(y, np.c_[[0.0, 0, 0, 1, 1, 1]], dist="exponential").fit()
    curves = curves.marginal_curves(curves.design.names[0])
    rate, events = np.array([1 / 2, 1 / 6]), np.array([3, 2])
    survival, area = np.exp(-2 * rate), (1 - np.exp(-2 * rate)) / rate
    for table, values, slopes in [
        (curves.difference(2), survival, 2 * rate * survival),
        (curves.rmst_difference(2), area, area - 2 * survival),
    ]:
        margin = Z * np.sqrt(np.sum(slopes**2 / events))
        assert_allclose(
            table.iloc[0, :3], np.diff(values) + margin * np.array([0, -1, 1]), rtol=1e-6
        )
    assert_allclose(curves.median(), np.log(2) / rate, rtol=1e-6)


def test_the_curve_is_the_mean_of_the_subjects_and_whole_weights_are_repeated_rows():
    data, times = simulated(2, 3000).assign(w=lambda t: 1 + t.index % 3), [0.2, 1]
    repeated = data.loc[data.index.repeat(data.w)]
    res = cox(data, "ns(x, df = 2) + z", weights="w", ties="breslow")
    curves = res.marginal_curves("x", [-1, 2])
    means = [res.survival_curves(repeated.assign(x=x)).at(times).mean() for x in (-1, 2)]
    assert_allclose(curves.at(times), means)
    assert list(curves.index) == ["x=-1", "x=2"]
    tables = [
        cox(rows, "x + z", ties="breslow", weights=w).marginal_curves("z").difference(times)
        for rows, w in ((data, "w"), (repeated, None))
    ]
    assert_allclose(*tables, rtol=1e-5, atol=1e-12)


def test_arrays_and_split_rows_give_the_formulas_answer():
    data = simulated(3, 80).assign(subject=np.arange(80))
    expected = cox(data, "x + z + strata(site) + cluster(subject)").marginal_curves("z")
    y, X = Surv(data.time, data.cause > 0), data[["x", "z"]]
    halves = split_follow_up(data.assign(status=data.cause > 0), [0.2, 0.5])
    formula = "Surv(start, time, status) ~ x + z + strata(site)"
    models = [
        RegCoxModel(y, each, strata=data.site) for each in (X, X.to_numpy(), sparse.csr_array(X))
    ]
    for model in [*models, RegCoxModel.from_formula(formula, halves, id="subject")]:
        curves = model.fit(lam=0).marginal_curves(model.exog_names[1])
        assert_allclose(curves.difference(0.4), expected.difference(0.4), rtol=1e-6)
    with pytest.raises(ArcsurvError, match="Add id="):
        RegCoxModel.from_formula(formula, halves).fit(lam=0).marginal_curves("z")


def test_a_penalised_fit_has_estimates_and_no_intervals():
    res = RegCoxModel.from_formula(SINGLE + "x + z", simulated(0)).fit("ridge", 0.1)
    curves = res.marginal_curves("z")
    for table in curves.difference([0.2, 0.4]), curves.rmst_difference(0.4):
        assert table["estimate"].notna().all() and table.iloc[:, 1:].isna().all(axis=None)
    assert len(curves.plot().get_lines()) == 2
    with pytest.raises(ArcsurvError, match="penalised"):
        curves.conf_int(0.2)


def test_bad_input():
    res = cox(simulated(0).assign(arm=["a", "b"] * 30), "x + arm")
    for call, message in [
        (lambda: res.marginal_curves("x"), "60 values.*values="),
        (lambda: res.marginal_curves("w"), "no variable"),
        (lambda: res.marginal_curves("arm", ["c"]), "'c'"),
        (lambda: res.marginal_curves("arm", [None]), "values must be"),
        (lambda: res.marginal_curves("arm", "a").difference(1), "two curves"),
    ]:
        with pytest.raises(ArcsurvError, match=message):
            call()
