"""A formula reads a Dask DataFrame as it reads the whole table."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import arcsurv
from arcsurv import RegCoxModel, Surv
from arcsurv.exceptions import ArcsurvError
from tests.distributed.cases import assert_same_fit, table

DATA = table()


@pytest.mark.parametrize(
    ("terms", "options"),
    [
        ("ns(age, 3) + site + a + factor(stage) * sex", {}),
        ("poly(b, 2) + scale(age):sex + C(site, Sum) + I(c > mean(c))", {"weights": "w"}),
        ("cut(age, 3) + a + strata(site) + offset(b / 4) + cluster(family)", {}),
        (". - family", {}),
    ],
)
def test_levels_knots_and_missing_values_come_from_the_whole_table(terms, options):
    formula, lazy = f"Surv(time, status) ~ {terms}", dd.from_pandas(DATA, npartitions=4)
    remote, local = (
        RegCoxModel.from_formula(formula, d, **options).fit(lam=0) for d in (lazy, DATA)
    )
    assert_same_fit(remote, local, 1e-9)
    assert str(remote.summary()) == str(local.summary())
    pd.testing.assert_series_equal(remote.predict(lazy), local.predict(DATA))


def test_parquet_files_with_their_own_categories_and_an_empty_partition(tmp_path):
    for number, (_, part) in enumerate(DATA.groupby("site")):
        part.astype({"site": "category"}).to_parquet(tmp_path / f"{number}.parquet")
    lazy = dd.read_parquet(tmp_path)
    lazy = lazy[lazy["site"] != "north"]
    formula = "Surv(time, status) ~ site + bs(age, df=4) + a + b"
    remote, local = (RegCoxModel.from_formula(formula, d) for d in (lazy, lazy.compute()))
    assert_same_fit(remote.fit(lam=0.01), local.fit(lam=0.01))


def test_unknown_categories_are_sorted_whatever_the_partitions():
    lazy = dd.from_pandas(DATA, npartitions=4).astype({"site": "category"})
    model = RegCoxModel.from_formula("Surv(time, status) ~ site", lazy)
    assert model.exog_names == ["site[T.north]", "site[T.south]", "site[T.west]"]


def test_the_dot_leaves_out_a_column_that_is_given_as_the_weights():
    lazy = dd.from_pandas(DATA[["time", "status", "b", "w"]], npartitions=2)
    model = RegCoxModel.from_formula("Surv(time, status) ~ .", lazy, weights=lazy["w"])
    assert model.exog_names == ["b"]


def test_effects_are_those_of_the_whole_table(tmp_path):
    formula = "Surv(time, status) ~ ns(age, 2) + sex * b + I(2 * b)"
    remote, local = (
        RegCoxModel.from_formula(formula, d).fit(lam=0) for d in (dd.from_pandas(DATA, 2), DATA)
    )
    for call in ("anova", "effects"):
        pd.testing.assert_frame_equal(getattr(remote, call)(), getattr(local, call)())
    assert str(remote.table()) == str(local.table())
    remote.save(tmp_path / "model.json")
    saved = arcsurv.load(tmp_path / "model.json")
    pd.testing.assert_series_equal(*(f.contrast({"age": 70}, {"age": 50}) for f in (saved, local)))


def test_a_table_of_genotypes_stays_narrow_on_the_workers():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.integers(0, 3, (3000, 50), np.int8)).add_prefix("g")
    data = data.assign(time=rng.random(3000), status=1, visits=np.arange(3000) // 10)
    remote, local = (
        RegCoxModel.from_formula("Surv(time, status) ~ .", d)
        for d in (dd.from_pandas(data, 3), data)
    )
    assert remote.frame.X.dtype == np.int16  # which only the last partitions need
    assert_same_fit(remote.fit(lam=0.01), local.fit(lam=0.01))


def test_a_dataframe_serves_as_the_matrix():
    lazy, columns = dd.from_pandas(DATA, npartitions=2), ["a", "sex", "age"]
    remote, local = (
        RegCoxModel(Surv(d["time"], d["status"]), d[columns], strata=d[["site"]]).fit(lam=0)
        for d in (lazy, DATA)
    )
    assert_same_fit(remote, local)
    pd.testing.assert_frame_equal(*(remote.survival_curves(d).at([50]) for d in (lazy, DATA)))


def test_faults_in_a_partition_are_named_when_the_model_is_made():
    lazy = dd.from_pandas(DATA, npartitions=2)
    with pytest.raises(ArcsurvError, match=r"log\(b\) is infinite or undefined"):
        RegCoxModel.from_formula("Surv(time, status) ~ log(b)", lazy)
    with pytest.raises(ArcsurvError, match="did you mean 'age'"):
        RegCoxModel.from_formula("Surv(time, status) ~ agee", lazy)
    with pytest.raises(ArcsurvError, match=r"missing values in .* a \(9\)"):
        RegCoxModel.from_formula("Surv(time, status) ~ a", lazy, missing="raise")


def test_rows_that_change_their_order_are_refused():
    rng = np.random.default_rng(0)
    lazy = dd.from_pandas(DATA, npartitions=2)
    lazy = lazy.map_partitions(lambda part: part.iloc[rng.permutation(len(part))], meta=lazy._meta)
    with pytest.raises(ArcsurvError, match="another order"):
        RegCoxModel.from_formula("Surv(time, status) ~ a", lazy)


SHUFFLES = {
    "merge": lambda d: d.drop(columns="b").merge(d[["row", "b"]], on="row"),
    "broadcast": lambda d: d.drop(columns="b").merge(d[["row", "b"]], on="row", broadcast=True),
    "sort": lambda d: d.sort_values("site"),
    "tasks": lambda d: d.shuffle("row", shuffle_method="tasks"),
}


@pytest.mark.parametrize("shuffle", SHUFFLES)
def test_shuffled_rows_are_never_paired_by_position(shuffle):
    data, formula = DATA.assign(row=range(len(DATA))), "Surv(time, status) ~ age + b"
    lazy = SHUFFLES[shuffle](dd.from_pandas(data, npartitions=3))
    y, local = (
        Surv(data["time"], data["status"]),
        RegCoxModel.from_formula(formula, data, weights="w"),
    )
    local = local.fit(lam=0)
    for call in (
        lambda: Surv(lazy["time"], lazy["status"]),
        lambda: RegCoxModel(y, lazy[["age", "b"]]),
        lambda: RegCoxModel(y, lazy[["age", "b"]].values),
        lambda: RegCoxModel(y, data[["age"]], strata=lazy[["site"]]),
        lambda: RegCoxModel.from_formula(formula, lazy, weights=lazy["w"] + 1),
        lambda: RegCoxModel.from_formula(formula, lazy, weights=data["w"].to_numpy()),
        lambda: local.predict(lazy),
    ):
        with pytest.raises(ArcsurvError, match=r"another order each time.*\.persist\(\)"):
            call()
    kept = lazy.persist()
    remote = RegCoxModel(Surv(kept["time"], kept["status"]), kept[["age", "b"]], weights=kept["w"])
    pd.testing.assert_series_equal(remote.fit(lam=0).params, local.params, rtol=1e-9)


def test_a_dask_series_in_another_order_than_the_table_is_refused():
    lazy, backwards = (dd.from_pandas(d, 2, sort=False) for d in (DATA, DATA[::-1]))
    with pytest.raises(ArcsurvError, match="index of y"):
        RegCoxModel(Surv(backwards["time"], backwards["status"]), lazy[["b"]])
    with pytest.raises(ArcsurvError, match="index of weights"):
        RegCoxModel.from_formula("Surv(time, status) ~ b", lazy, weights=backwards["w"] + 1)
    whole = DATA.reset_index(drop=True)
    restarting = lazy.map_partitions(lambda part: part.reset_index(drop=True))
    with pytest.raises(ArcsurvError, match=f"first differ in row {len(DATA) // 2 + 1},"):
        RegCoxModel(Surv(whole["time"], whole["status"]), restarting[["b"]])
