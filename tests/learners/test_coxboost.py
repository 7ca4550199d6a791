import numpy as np
import pytest

from arcsurv import CoxBoostModel, RegCoxModel, Surv
from arcsurv.datasets import load_veteran, make_weibull
from arcsurv.exceptions import ArcsurvError, ConvergenceWarning
from tests.reference import table

DOT = "Surv(time, status) ~ ."


def test_one_step_worked_on_paper():
    # Standardised, x is (1, -1, 1, -1). The sets give U = 1 - 2/3 + 1 and I = 1 + 8/9 + 1; the
    # penalty is 9 x 4 events, and a unit of x is two standard deviations.
    fit = CoxBoostModel(Surv([1, 2, 3, 4], [1, 1, 1, 1]), np.array([[1.0], [0], [1], [0]])).fit(1)
    assert fit.params.item() == pytest.approx(2 * (4 / 3) / (26 / 9 + 36))


def breslow(time, event, X, eta):
    """The log-likelihood, each column's score and its information, from their definitions."""
    risk = (time >= time[event, None]) * np.exp(eta)
    share = risk / risk.sum(axis=1, keepdims=True)
    mean = share @ X
    loglik = eta[event].sum() - np.log(risk.sum(axis=1)).sum()
    return loglik, (X[event] - mean).sum(axis=0), (share @ X**2 - mean**2).sum(axis=0)


def literal_path(time, event, X, steps, rate):
    path, penalty = [np.zeros(X.shape[1])], event.sum() * (1 / rate - 1)
    for _ in range(steps):
        _, U, information = breslow(time, event, X, X @ path[-1])
        gain = U**2 / (information + penalty)
        path.append(path[-1] + (gain == gain.max()) * U / (information + penalty))
    return path


def arrays(data):
    X = data.iloc[:, 2:].to_numpy()
    return data["time"].to_numpy(), data["status"].to_numpy() == 1, (X - X.mean(0)) / X.std(0)


@pytest.mark.parametrize("rate", [0.1, 0.8])
def test_steps_equal_a_literal_loop_over_every_column(rate):
    data = make_weibull(60, 50, 0.5)
    fit = CoxBoostModel.from_formula(DOT, data).fit(40, learning_rate=rate)
    expected = literal_path(*arrays(data), 40, rate)[-1]
    np.testing.assert_allclose(fit.params * data.iloc[:, 2:].std(ddof=0), expected, atol=1e-10)


def test_cross_validation_equals_a_literal_loop():
    data, folds = make_weibull(240, 8), np.arange(240) % 3
    fit = CoxBoostModel.from_formula(DOT, data).fit(cv=folds, learning_rate=0.05)
    rows, deviance = arrays(data), np.zeros(len(fit.cv))
    for fold in range(3):
        train = [values[folds != fold] for values in rows]
        for step, beta in enumerate(literal_path(*train, len(fit.cv) - 1, 0.05)):
            own, whole = (breslow(*part, part[2] @ beta)[0] for part in (train, rows))
            deviance[step] += 2 * (own - whole) / 240
    np.testing.assert_allclose(fit.cv["deviance"], deviance)
    assert 50 < fit.steps == deviance.argmin()


@pytest.mark.parametrize(
    ("formula", "name", "settings"),
    [
        ("Surv(time, status) ~ karno + celltype", "veteran", {}),
        ("Surv(start, stop, event) ~ age + year + strata(surgery)", "heart", {}),
        ("Surv(time, status) ~ x1 + x2 + offset(off)", "tied", {"weights": "w_real"}),
        ("Surv(time, status) ~ x1 + x2", "tied", {"ties": "breslow"}),
    ],
)
def test_more_steps_approach_the_unpenalised_fit(formula, name, settings):
    cox = RegCoxModel.from_formula(formula, table(name), **settings).fit(lam=0)
    model = CoxBoostModel.from_formula(formula, table(name), **settings)
    fits = [model.fit(steps, learning_rate=0.4) for steps in (3, 30, 500)]
    distances = [(fit.params - cox.params).abs().max() for fit in fits]
    assert distances[0] > distances[1] > distances[2] and distances[2] < 1e-7
    np.testing.assert_allclose(fits[2].predict(), cox.predict(), atol=1e-6)
    curves = [fit.survival_curves().at([2, 8]) for fit in (fits[2], cox)]
    np.testing.assert_allclose(*curves, atol=1e-6)


def test_workers_change_nothing():
    from joblib import parallel_config

    model = CoxBoostModel.from_formula(DOT, load_veteran())
    with parallel_config(backend="threading"):
        assert model.fit(cv=3, n_jobs=2).cv.equals(model.fit(cv=3).cv)


def test_stopping_while_the_deviance_falls_is_warned_of():
    with pytest.warns(ConvergenceWarning, match="max_steps"):
        assert CoxBoostModel.from_formula(DOT, load_veteran()).fit(max_steps=3).steps == 3


@pytest.mark.parametrize("options", [{"steps": "auto"}, {"steps": -1}, {"learning_rate": 1}])
def test_bad_options_are_refused(options):
    with pytest.raises(ArcsurvError, match=next(iter(options))):
        CoxBoostModel.from_formula(DOT, load_veteran()).fit(**options)


def test_the_unit_of_the_weights_does_not_change_the_steps():
    data = make_weibull(200, 8, seed=2)
    steps = [
        CoxBoostModel.from_formula(DOT, data, weights=np.full(200, unit)).fit(cv=3).steps
        for unit in (1, 1e-4)
    ]
    assert steps[0] == steps[1] > 50


def test_the_default_rate_rises_once_many_steps_have_not_been_enough():
    data = make_weibull(60, 10, 0.9)
    model = CoxBoostModel.from_formula(DOT, data)
    assert model.fit(200).params.equals(model.fit(200, learning_rate=0.1).params)
    fits, limit = (
        [model.fit(500), model.fit(500, learning_rate=0.1)],
        RegCoxModel.from_formula(DOT, data),
    )
    assert limit.loglike(fits[0].params) > limit.loglike(fits[1].params)
    assert "learning rate 0.1 rising to 0.8" in str(fits[0].summary())
