import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from scipy.stats import ttest_rel

from arcsurv import ActiveSession, RegCoxModel, compare_samplers
from arcsurv.active.savings import SamplerComparison
from arcsurv.datasets import load_gbsg, load_mgus2, load_pbcseq
from arcsurv.exceptions import ArcsurvError

FORMULA = "Surv(time, status) ~ age + log(nodes) + grade"
DESIGN = {"initial": 60, "batch_size": 20, "rounds": 2, "repeats": 3, "lam": 0.01}


class FirstRows:
    def select(self, state, n, rng):
        return np.flatnonzero(state.available)[:n]


@pytest.fixture(scope="module")
def trial():
    samplers = {"importance": "importance", "_$x$ <b>": FirstRows()}
    return compare_samplers(FORMULA, load_gbsg(), samplers, **DESIGN)


def test_samplers_share_each_split_and_random_is_added(trial):
    assert len(trial.table) == 3 * 3 * 3
    start = trial.table[trial.table["round"] == 0]
    errors = start.pivot(index="repeat", columns="sampler", values="error")
    np.testing.assert_allclose(errors["importance"], errors["random"])
    assert errors["random"].nunique() == 3


def test_error_and_risk_ratio_are_against_the_fit_on_all_labels(trial):
    data, seed = load_gbsg(), int(np.random.SeedSequence(0).generate_state(1)[0])
    session = ActiveSession.from_formula(
        FORMULA, data, initial=60, test_size=0.3, lam=0.01, seed=seed
    )
    session.run(2)
    test, rest = data.loc[session.test], data.drop(session.test)
    fits = session.results, RegCoxModel.from_formula(FORMULA, rest).fit(lam=0.01)
    horizon = rest.loc[rest["status"] == 1, "time"].median()
    risks = [1 - fit.survival_curves(test).at([horizon]).to_numpy().mean() for fit in fits]
    row = trial.table.set_index(["repeat", "sampler", "round"]).loc[0, "importance", 2]
    assert row["error"] == pytest.approx(
        np.var(fits[0].predict(test) - fits[1].predict(test)), 1e-3
    )
    assert row["risk_ratio"] == pytest.approx(risks[0] / risks[1], 1e-4)


def test_the_final_table_worked_on_paper():
    random, own = [0.60, 0.62, 0.70], [0.63, 0.66, 0.71]
    table = pd.DataFrame(
        {
            "sampler": ["random"] * 3 + ["own"] * 3,
            "repeat": [0, 1, 2] * 2,
            "concordance": random + own,
            "error": [3, 4, 5, 0.5, 1, 1.5],
        }
    ).assign(round=1, n_labelled=100, n_rows=1000, risk_ratio=1.0)
    row = SamplerComparison(table).final.loc["own"]
    # A quarter of 1/100 - 1/1000 is 1/m - 1/1000 at m = 1 / 0.00325.
    assert row["labels_saved"] == pytest.approx(1 / 0.325)
    assert row["labels_saved_lower"] < row["labels_saved"] < row["labels_saved_upper"]
    interval = ttest_rel(own, random).confidence_interval()
    assert (row["difference_lower"], row["difference_upper"]) == pytest.approx(interval)


def test_workers_do_not_change_the_table(trial):
    import joblib

    with joblib.parallel_config(backend="threading"):
        samplers = {"importance": "importance", "_$x$ <b>": FirstRows()}
        again = compare_samplers(FORMULA, load_gbsg(), samplers, n_jobs=2, **DESIGN)
    pd.testing.assert_frame_equal(again.table, trial.table)


def test_labels_stay_text_in_the_summary_and_the_plot(trial):
    assert "labels saved" in str(trial.summary())
    assert "&lt;b&gt;" in trial.summary().as_html()
    assert len(trial.plot().axes) == 3
    ax = trial.plot(pyplot.subplots()[1])
    assert list(ax.lines[0].get_xdata()) == [60, 80, 100]
    assert len(ax.get_legend().texts) == 3


def test_a_start_without_events_missing_values_an_id_column_and_a_pool_that_runs_out():
    data = load_gbsg().iloc[::5].reset_index()
    data.loc[:5, "age"] = np.nan
    design = DESIGN | {"initial": 2, "batch_size": 60, "rounds": 5, "repeats": 1}
    trial = compare_samplers(FORMULA, data, "variance", id="pid", **design)
    errors = trial.table.loc[trial.table["sampler"] == "variance", "error"].to_numpy()
    assert np.isnan(errors[0])
    assert errors[2] == pytest.approx(0, abs=1e-9)
    assert trial.final["labels_saved"].isna().all()
    assert "variance" in str(trial.summary())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"samplers": []}, "one or more"),
        ({"samplers": [FirstRows(), FirstRows()]}, "distinct labels"),
        ({"samplers": {"random": "gradient"}}, "kept for"),
        ({"test_size": 0}, "test_size"),
        ({"rounds": 0}, "rounds"),
        ({"initial": None}, "initial"),
        ({"path": "study.db"}, "path="),
    ],
)
def test_bad_settings_are_refused(change, message):
    with pytest.raises(ArcsurvError, match=message):
        compare_samplers(FORMULA, load_gbsg(), **{"samplers": ["gradient"]} | DESIGN | change)


def test_with_a_prior_the_savings_are_counted_against_random_sampling_without_it():
    earlier = RegCoxModel.from_formula(FORMULA, load_gbsg()).fit(lam=0)
    design = DESIGN | {"lam": "cv", "rounds": 1, "repeats": 2}
    plain, borrowing = (
        compare_samplers(FORMULA, load_gbsg(), ["random"], prior=prior, **design)
        for prior in (None, earlier)
    )
    np.testing.assert_array_equal(borrowing.table["error_without_prior"], plain.table["error"])
    assert plain.final.loc["random", "labels_saved"] == pytest.approx(1)
    assert borrowing.final.loc["random", "labels_saved"] > 1.5
    assert "the prior alone" in " ".join(str(borrowing.summary()).split())


@pytest.mark.parametrize("case", ["subjects", "cause"])
def test_the_error_is_over_the_test_rows_for_subjects_with_several_rows_and_for_a_cause(case):
    formula, data, options = (
        "Surv(start, stop, status) ~ age + log(bili)",
        load_pbcseq(),
        {"id": "id"},
    )
    if case == "cause":
        formula, data, options = (
            "Surv(time, status, censored=0) ~ age + sex",
            load_mgus2(),
            {"cause": 2},
        )
    options |= {"initial": 300, "lam": 0.01, "test_size": 0.3}
    trial = compare_samplers(formula, data, "random", batch_size=9, rounds=1, repeats=1, **options)
    seed = int(np.random.SeedSequence(0).generate_state(1)[0])
    session = ActiveSession.from_formula(formula, data, seed=seed, batch_size=9999, **options)
    first, whole = session.results, session.run(1).results
    test = data.iloc[session.test] if case == "subjects" else data.loc[session.test]
    if case == "cause":
        horizon = data.drop(session.test).query("status == 2")["time"].median()
        risks = [fit.incidence_curves(test, 2).at(horizon).mean().item() for fit in (first, whole)]
        assert trial.table["risk_ratio"][0] == pytest.approx(risks[0] / risks[1])
        first, whole = first[2], whole[2]
    assert trial.table["error"][0] == pytest.approx(
        np.var(first.predict(test) - whole.predict(test))
    )
