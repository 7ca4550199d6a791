"""What a manuscript needs of competing risks: each cause's effects, tables and figures."""

import docx
import pytest
from pandas.testing import assert_frame_equal, assert_series_equal

import arcsurv
from arcsurv import AalenJohansen, CauseSpecificModel, RegCoxModel, datasets
from arcsurv.exceptions import ArcsurvError, ConvergenceWarning

MGUS = datasets.load_mgus2()
OUTCOME, RIGHT = "Surv(time, status, censored=0) ~ ", "rcs(age, 3) * sex + mspike"
AGES = {"age": 80}, {"age": 60}, {"sex": "F"}


@pytest.fixture(scope="module")
def res():
    return CauseSpecificModel.from_formula(OUTCOME + RIGHT, MGUS).fit()


@pytest.mark.parametrize("cause", [1, 2])
def test_effects_are_those_of_cox_with_other_causes_censored(res, cause):
    cox = RegCoxModel.from_formula(f"Surv(time, status == {cause}) ~ {RIGHT}", MGUS).fit(lam=0)
    assert_series_equal(res.contrast(*AGES, cause=cause), cox.contrast(*AGES))
    assert_series_equal(res.contrast(*AGES).loc[cause], cox.contrast(*AGES), check_names=False)
    assert_frame_equal(res.effects(per=10).loc[cause], cox.effects(per=10))
    assert_frame_equal(res.anova().loc[cause], cox.anova())
    assert_frame_equal(res.effect_curve("age").loc[cause], cox.effect_curve("age"))
    assert_frame_equal(res.table(cause=cause).table, cox.table().table)
    assert_frame_equal(res.test_ph(cause=cause).table, cox.test_ph().table)
    assert_frame_equal(
        res.subgroups("sex", "hgb", cause=cause).table, cox.subgroups("sex", "hgb").table
    )


def test_a_curve_of_effects_needs_its_cause(res):
    assert len(res.plot_effect("age", by="sex", cause=1).get_legend().get_texts()) == 2
    with pytest.raises(ArcsurvError, match="Say which cause"):
        res.plot_effect("age")


@pytest.mark.parametrize("settings", [{}, {"missing": "impute", "imputations": 2}])
def test_a_saved_models_table_has_a_part_for_each_cause(settings, tmp_path):
    res = CauseSpecificModel.from_formula(OUTCOME + "sex", MGUS, **settings).fit()
    res.save(tmp_path / "m.json")
    table = arcsurv.load(tmp_path / "m.json").table({"cause=1": "Progression", "sex": "Sex"})
    assert list(table.table.index.unique(0)) == ["Progression: 115 events", "Cause 2: 860 events"]
    table.save(tmp_path / "t.docx")
    assert [part.cell(1, 0).text for part in docx.Document(tmp_path / "t.docx").tables] == [
        "Sex"
    ] * 2


def test_the_remedy_for_a_changing_effect_is_one_that_the_model_takes(res):
    assert "split_follow_up" in (note := res.test_ph(cause=2).summary().notes[0])
    assert "tt(" not in note
    cox = RegCoxModel.from_formula("Surv(time, status == 2) ~ age", MGUS).fit(lam=0)
    assert "tt(age, log(t + 1))" in cox.test_ph().summary().notes[0]
    product = RegCoxModel.from_formula("Surv(time, status == 2) ~ age:hgb", MGUS).fit(lam=0)
    assert "split_follow_up" in (note := product.test_ph().summary().notes[0])
    assert "tt(" not in note


def test_a_warning_names_its_cause():
    rows = MGUS.assign(rare=(MGUS["status"] != 1) & (MGUS["age"] == 70))
    with pytest.warns(ConvergenceWarning, match="likelihood of cause 1 has no finite maximum"):
        CauseSpecificModel.from_formula(OUTCOME + "rare", rows).fit()


def test_a_causes_name_is_no_mathematics_on_an_axis():
    rows = MGUS.assign(status=MGUS["status"].map({0: "no", 1: r"$\sic$", 2: "death"}))
    aj = AalenJohansen.from_formula("Surv(time, status, censored='no') ~ 1", rows).fit()
    ax = aj.plot(cause=r"$\sic$")
    ax.figure.canvas.draw()
    assert ax.get_ylabel().endswith(r"\$\sic\$")


def test_a_long_legend_lies_beside_the_curves():
    ax = AalenJohansen.from_formula(OUTCOME + "sex + I(age > 70)", MGUS).fit().plot()
    ax.figure.canvas.draw()
    assert ax.get_legend().get_window_extent().x0 >= ax.get_window_extent().x1


def test_forest_plots_have_the_causes_labels(res):
    figure = res.plot(labels={"cause=2": "Death"})
    assert [ax.get_title("left") for ax in figure.axes] == ["Cause 1", "Death"]
