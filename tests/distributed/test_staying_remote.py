"""What cannot run on the workers is refused by name, and nothing is gathered."""

import tracemalloc

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pytest
from dask.callbacks import Callback

import arcsurv
from arcsurv import RegCoxModel, Surv
from arcsurv.distributed import information, matrix, working_set
from arcsurv.exceptions import ArcsurvError
from tests.distributed.cases import simulate, table

Y, X = simulate(100, 6)
DATA, FORMULA = table(), "Surv(time, status) ~ b + c"
ARRAY, TABLE = da.from_array(X, (50, 6)), dd.from_pandas(DATA, npartitions=2)
OTHER_MODELS = [
    name for name in arcsurv.__all__ if name.endswith("Model") and name != "RegCoxModel"
]


class NothingRuns(Callback):
    def _start(self, graph):
        pytest.fail("Dask was asked to compute.")


@pytest.mark.parametrize("name", OTHER_MODELS)
def test_other_models_refuse_at_once(name):
    model = getattr(arcsurv, name)
    with NothingRuns():
        with pytest.raises(ArcsurvError, match=f"{name} cannot take a Dask Array"):
            model(Y, ARRAY)
        with pytest.raises(ArcsurvError, match=f"{name} cannot take a Dask DataFrame"):
            model.from_formula(FORMULA, TABLE)


@pytest.mark.parametrize(
    "call",
    [
        lambda: arcsurv.KaplanMeier.from_formula("Surv(time, status) ~ sex", TABLE),
        lambda: arcsurv.AalenJohansen.from_formula("Surv(time, status) ~ sex", TABLE),
        lambda: arcsurv.ActiveSession.from_formula(FORMULA, TABLE),
        lambda: arcsurv.ActiveSession(Y, ARRAY),
        lambda: arcsurv.compare_samplers(
            FORMULA, TABLE, ["random"], initial=20, batch_size=5, rounds=1
        ),
        lambda: arcsurv.split_follow_up(TABLE, [10]),
        lambda: arcsurv.merge_visits(DATA, TABLE),
        lambda: arcsurv.AFTModel(Y, X).fit().predict(ARRAY),
        lambda: arcsurv.AFTModel.from_formula(FORMULA, DATA).fit().evaluate(TABLE),
    ],
)
def test_other_entry_points_refuse_at_once(call):
    with NothingRuns(), pytest.raises(ArcsurvError, match="cannot take a Dask"):
        call()


def test_options_and_methods_are_refused_by_name(tmp_path):
    model = RegCoxModel.from_formula(FORMULA, TABLE)
    fit = model.fit(lam=0)
    calls = {
        "KernelElasticNet": lambda: model.fit("ken"),
        "curvature": lambda: model.fit(curvature="global"),
        "dfbeta": lambda: fit.residuals("dfbeta"),
        "terms": lambda: fit.predict(which="terms"),
        "gather": lambda: model.exog,
    }
    for name in ["bootstrap", "validate", "debiased", "test_ph", "subgroups", "report"]:
        calls[name] = getattr(fit, name)
    with NothingRuns():
        for name, call in calls.items():
            with pytest.raises(ArcsurvError, match=f"{name}.* Dask"):
                call()
    with pytest.raises(ArcsurvError, match="limits of curves"):
        fit.save(tmp_path / "model.json", intervals=True)
    with pytest.raises(ArcsurvError, match=r"effects.* Dask"):
        RegCoxModel(Y, ARRAY).fit(lam=0.1).effects()


def centre(x):
    return x - x.mean()


def test_a_prior_with_other_knots_is_refused():
    formula = "Surv(time, status) ~ ns(age, 2)"
    earlier = RegCoxModel.from_formula(formula, DATA[:200]).fit(lam=0)
    with pytest.raises(ArcsurvError, match=r"prior=.*ns\(age, 2\) cannot run on a Dask"):
        RegCoxModel.from_formula(formula, TABLE).fit(prior=earlier)


@pytest.mark.parametrize(
    ("terms", "missing", "name"),
    [("tt(b, log(t))", "drop", "tt"), ("centre(b)", "drop", "centre"), ("a", "impute", "impute")],
)
def test_terms_that_need_the_whole_table_are_refused_by_name(terms, missing, name):
    with pytest.raises(ArcsurvError, match=f"{name}.* cannot run on"):
        RegCoxModel.from_formula(f"Surv(time, status) ~ {terms}", TABLE, missing=missing)


def test_without_a_cluster_a_lazy_design_is_read_a_block_at_a_time(monkeypatch):
    for module, name in [(matrix, "_SMALL"), (working_set, "_SMALL_BYTES")]:
        monkeypatch.setattr(module, name, 0)
    monkeypatch.setattr(information, "IN_MEMORY", 2**14)
    n, p, rng = 32_000, 400, np.random.default_rng(0)
    y = Surv(rng.integers(1, 20, n), rng.random(n) < 0.5)
    lazy = da.random.default_rng(0).random((n, p), chunks=(n // 40, p))
    RegCoxModel(y[:3200], lazy[:3200]).fit(lam=1e-3).summary()  # compiles and imports
    tracemalloc.start()
    try:
        RegCoxModel(y, lazy).fit(lam=1e-3).summary()
        assert tracemalloc.get_traced_memory()[1] < lazy.nbytes / 4
    finally:
        tracemalloc.stop()
