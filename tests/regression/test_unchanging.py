"""Results never change, whatever the caller does to the inputs or to what results hand out."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import arcsurv
from arcsurv import RegCoxModel, Surv
from arcsurv.exceptions import ArcsurvError

FITS = {
    "RegCoxModel": {"lam": 0},
    "CoxBoostModel": {"cv": 3},
    "BoostCIModel": {"steps": 5},
    "PLANNModel": {"hidden": 2, "decay": [0.4, 0.8], "starts": 1},
    "SurvivalForestModel": {"trees": 3},
}
FORMS = {
    "array": np.array,
    "sparse": sparse.csc_array,
    "integer sparse": lambda X: sparse.csc_matrix(X.astype(int)),
    "wrapped": lambda X: pd.DataFrame(X, columns=list("abc"), copy=False),
}


def inputs(n=80, p=3):
    rng = np.random.default_rng(0)
    X = rng.poisson(2, (n, p)).astype(float)
    time, event = rng.exponential(np.exp(-X[:, 0] / 2)), rng.random(n) < 0.8
    return time, event, X, rng.integers(1, 4, n).astype(float)


def spoil(value):
    """Edit in place, if that is allowed."""
    if sparse.issparse(value):
        value.data[::2] = 0
        value.eliminate_zeros()
    elif isinstance(value, pd.DataFrame | pd.Series):
        value.iloc[:] = value.iloc[::-1].to_numpy()
    elif isinstance(value, list):
        value.clear()
    elif isinstance(value, np.ndarray) and value.flags.writeable:
        value[:] = value[::-1] * 2


def outputs(res, curves):
    return [str(res.summary()), res.predict().tolist(), curves.at([0.3]).to_numpy().tolist()]


@pytest.mark.parametrize(
    ("name", "form"),
    [(name, "array") for name in FITS] + [("RegCoxModel", form) for form in list(FORMS)[1:]],
)
def test_editing_the_inputs_changes_nothing(name, form):
    answers = []
    for edited in (False, True):
        time, event, X, weights = inputs()
        X, new = FORMS[form](X.copy()), FORMS[form](X[:5].copy())
        res = getattr(arcsurv, name)(Surv(time, event), X, weights=weights).fit(**FITS[name])
        curves = res.survival_curves(new)
        for value in (time, event, X, new, weights) if edited else ():
            spoil(value)
        answers.append(outputs(res, curves))
        if name == "RegCoxModel":
            answers[-1].append(np.array(curves.conf_int([0.3])).tolist())
    assert answers[0] == answers[1]


@pytest.mark.parametrize("name", FITS)
def test_editing_what_results_hand_out_changes_nothing(name):
    time, event, X, _ = inputs()
    res = getattr(arcsurv, name)(Surv(time, event), X).fit(**FITS[name])
    names = ["params", "beta", "tests", "selection", "edges", "losses", "knots", "cv"]
    handed_out = [name for name in names if hasattr(res, name)]

    def read():
        return outputs(res, res.survival_curves()), [repr(getattr(res, n)) for n in handed_out]

    before, summary = read(), res.summary()
    for value in (
        res.model.exog,
        res.model.exog_names,
        res.predict(),
        summary.notes,
        summary.facts,
    ):
        spoil(value)
    for own in handed_out:
        spoil(getattr(res, own))
    assert read() == before


def test_paths_cross_validation_and_resamples_hand_out_copies():
    time, event, X, _ = inputs()
    model = RegCoxModel(Surv(time, event), X)
    lams, factor = np.array([0.2, 0.1, 0.05]), {"x1": 0}
    res = model.fit(arcsurv.ElasticNet(factor=factor), lams=lams, cv=3)
    path, boot, ph = model.fit_path(lams=lams), res.bootstrap(5), res.test_ph()

    def read():
        return [path.lams, path.params, path.kkt, res.cv.table, boot.draws, boot.lams, ph.table]

    before = repr([*read(), res.bootstrap(5)])
    for value in [lams, *read()]:
        spoil(value)
    factor["x1"] = 100
    assert repr([*read(), res.bootstrap(5)]) == before


@pytest.mark.parametrize("form", [np.asarray, sparse.csc_array])
def test_an_edit_of_a_large_shared_matrix_is_noticed(form, monkeypatch):
    monkeypatch.setattr("arcsurv.frame.MOST_COPIED", 100)
    time, event, X, _ = inputs()
    X = form(X)
    res = RegCoxModel(Surv(time, event), X).fit(lam=0)
    assert res.model.frame.X is X or np.shares_memory(res.model.frame.X.data, X.data)
    (X.data if sparse.issparse(X) else X[7])[1] += 0.01
    for call in (res.summary, res.predict, res.residuals, res.bootstrap, res.model.fit):
        with pytest.raises(ArcsurvError, match="X has been changed"):
            call()


CALLS = [
    lambda res: res.predict(),
    lambda res: res.bse,
    lambda res: res.llf,
    lambda res: res.model.score(res.params),
    lambda res: res.residuals(),
    lambda res: res.survival_curves().conf_int([0.3]),
    lambda res: res.effects(),
    lambda res: res.subgroups("x1", ["x3"]).table,
    lambda res: res.marginal_curves("x3").at([0.3]),
    lambda res: res.validate(2),
    lambda res: res.bootstrap(2).draws,
]


@pytest.mark.parametrize("name", ["RegCoxModel", "AFTModel"])
@pytest.mark.parametrize("call", CALLS)
def test_no_call_answers_from_an_edited_shared_matrix(name, call, monkeypatch):
    monkeypatch.setattr("arcsurv.frame.MOST_COPIED", 100)
    time, event, X, _ = inputs()
    X[:, 2] = X[:, 2] > 1
    intact, res = (getattr(arcsurv, name)(Surv(time, event), x).fit(lam=0) for x in (X.copy(), X))
    spoil(X)
    try:
        assert repr(call(res)) == repr(call(intact))
    except ArcsurvError as error:
        assert "X has been changed" in str(error)


@pytest.mark.parametrize(
    ("name", "option", "value"),
    [
        ("RegCoxModel", "standardize", "no"),
        ("RegCoxModel", "lam", np.array([0.1, 0.2])),
        ("RegCoxModel", "progress", "no"),
        ("RegCoxModel", "seed", "a"),
        ("RegCoxModel", "n_jobs", 1.5),
        ("RegCoxModel", "repeats", np.array([1, 2])),
        ("CoxBoostModel", "progress", "no"),
        ("BoostCIModel", "n_jobs", "all"),
        ("PLANNModel", "calibrate", "no"),
        ("SurvivalForestModel", "progress", "no"),
    ],
)
def test_options_are_refused_by_name(name, option, value):
    time, event, X, _ = inputs()
    with pytest.raises(ArcsurvError, match=f"{option} must be"):
        getattr(arcsurv, name)(Surv(time, event), X).fit(**FITS[name] | {option: value})


def test_a_session_keeps_its_own_copy_of_a_small_pool():
    answers = []
    for factor in (1, 10):
        time, event, X, _ = inputs()
        session = arcsurv.ActiveSession(Surv(time, event), X, initial=30, lam=0.01)
        X *= factor
        answers.append(session.fit(lam=0).params)
    assert answers[0].equals(answers[1])
