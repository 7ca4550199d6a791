import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from scipy import stats

from arcsurv import CoxBoostModel, RegCoxModel, Surv, compare_models
from arcsurv.datasets import load_lung, load_veteran
from arcsurv.exceptions import ArcsurvError, ArcsurvWarning

LUNG = load_lung()
FOLDS = np.arange(len(LUNG)) % 4


def cox(right, data=LUNG, **settings):
    return RegCoxModel.from_formula(f"Surv(time, status) ~ {right}", data, **settings).fit(lam=0)


def test_scores_equal_refitting_by_hand_on_the_rows_that_all_can_use():
    rights = {"small": "age", "large": "sex + ph_ecog + meal_cal"}
    fits = {name: cox(right) for name, right in rights.items()}
    comparison = compare_models(fits, LUNG, cv=FOLDS, times=[100, 300])
    complete = LUNG.assign(fold=FOLDS).dropna(subset=["ph_ecog", "meal_cal"])
    by_hand = {
        name: pd.DataFrame(
            cox(right, complete.drop(test.index)).evaluate(test, [100, 300])
            for _, test in complete.groupby("fold")
        )
        for name, right in rights.items()
    }
    assert list(comparison.table.index) == ["small", "large"] and comparison.nobs == len(complete)
    for score in "concordance", "brier":
        gains = by_hand["large"][score] - by_hand["small"][score]
        interval = stats.t.interval(0.95, 3, gains.mean(), gains.std() * np.sqrt(1 / 4 + 1 / 3))
        row = comparison.table.loc["large"].filter(like=score)
        np.testing.assert_allclose(row, [by_hand["large"][score].mean(), gains.mean(), *interval])


def test_a_model_does_not_differ_from_itself():
    table = compare_models({"a": cox("sex"), "b": cox("sex")}, LUNG, cv=3, repeats=2).table
    assert (table.filter(regex="diff|lower|upper") == 0).all(axis=None)


def test_tuning_is_repeated_and_workers_change_nothing():
    boosted = CoxBoostModel.from_formula("Surv(time, status) ~ age + sex", LUNG).fit(cv=FOLDS)
    fits = {"cox": cox("age"), "boosted": boosted}
    with parallel_config(backend="threading"):
        assert compare_models(fits, LUNG, 2, n_jobs=2).scores.equals(
            compare_models(fits, LUNG, 2).scores
        )


def test_a_cluster_in_any_model_keeps_copies_of_a_row_in_one_fold():
    rng = np.random.default_rng(0)
    noise = pd.DataFrame(rng.standard_normal((80, 15))).add_prefix("x")
    noise = noise.assign(time=rng.exponential(size=80), status=1, id=range(80))
    copies = noise.loc[noise.index.repeat(5)].reset_index(drop=True)
    fits = {"plain": cox(". - id", copies), "clustered": cox("x0 + cluster(id)", copies)}
    together = compare_models(fits, copies, 4).table.loc["plain", "concordance"]
    apart = compare_models({"plain": fits["plain"]}, copies, 4).table.loc["plain", "concordance"]
    assert together < 0.55 < apart


def test_weights_given_as_values_are_kept_or_missed_aloud():
    weights = 1.0 + np.arange(len(LUNG)) % 5
    named = cox("age + sex", LUNG.assign(w=weights), weights="w")
    given = cox("age + sex", weights=weights)
    table = compare_models({"named": named, "given": given}, LUNG.assign(w=weights)).table
    assert table.loc["given", "brier_diff"] == 0
    with pytest.raises(ArcsurvError, match="'given' was fitted with weights"):
        compare_models({"given": given}, LUNG[:200])


def test_models_with_different_strata_are_ranked_on_the_same_pairs():
    data = load_veteran().assign(fit=lambda table: table["karno"] > 50)
    fits = {"term": cox("fit + trt", data), "strata": cox("strata(fit) + trt", data)}
    assert compare_models(fits, data).table.loc["strata", "concordance"] > 0.6


def test_array_models_are_compared_on_their_own_rows():
    fit = RegCoxModel(Surv(LUNG["time"], LUNG["status"]), LUNG[["age"]]).fit(lam=0)
    assert compare_models({"a": fit}).table.equals(compare_models({"a": cox("age")}, LUNG).table)


def test_the_plot_and_summary_keep_names_as_text():
    comparison = compare_models({"$a$": cox("age"), "<b>": cox("sex")}, LUNG, cv=3)
    ax = comparison.plot(score="brier")
    assert [label.get_text() for label in ax.get_yticklabels()] == [r"\$a\$", "<b>"]
    assert ax.lines[1].get_xdata()[1] == comparison.table.loc["<b>", "brier_diff"]
    assert "&lt;b&gt;" in comparison.summary().as_html()


def test_what_cannot_be_compared_is_refused():
    years = RegCoxModel.from_formula("Surv(time / 365, status) ~ age", LUNG)
    with pytest.raises(ArcsurvError, match="dict of fitted models"):
        compare_models({"unfitted": years}, LUNG)
    with pytest.raises(ArcsurvError, match="different rows or outcomes"):
        compare_models({"days": cox("age"), "years": years.fit(lam=0)}, LUNG)
    with pytest.raises(ArcsurvError, match="repeats"):
        compare_models({"a": cox("age")}, LUNG, cv=FOLDS, repeats=2)


def test_folds_too_small_to_score_are_warned_of():
    with pytest.warns(ArcsurvWarning, match="use fewer"):
        compare_models({"a": cox("age", load_veteran()[:20])}, cv=20)


def test_refits_show_no_bars_of_their_own_and_need_a_score(capsys):
    model = CoxBoostModel.from_formula("Surv(time, status) ~ karno", load_veteran())
    fits = {"boost": model.fit(3, progress=True)}
    assert "CoxBoost" in capsys.readouterr().err
    compare_models(fits, cv=2, progress=False)
    assert not capsys.readouterr().err
    with pytest.raises(ArcsurvError, match="scores is empty"):
        compare_models(fits, scores=[])
