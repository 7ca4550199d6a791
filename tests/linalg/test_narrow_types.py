"""A design of int8 or float32 gives the fit of its float64 copy, without that copy being made."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

from arcsurv import AFTModel, FineGrayModel, RegCoxModel, Surv
from arcsurv.regression import fitted


def genotypes(n, p, dtype):
    rng = np.random.default_rng(0)
    X = rng.binomial(2, rng.uniform(0.1, 0.5, p), (n, p)).astype(dtype)
    time = np.ceil(5 * rng.exponential(size=n) / np.exp(X[:, :3] @ [0.6, -0.5, 0.4])).clip(1, 20)
    return Surv(time, time < 20), X


@pytest.mark.parametrize("model", [RegCoxModel, AFTModel])
@pytest.mark.parametrize("dtype", ["int8", "float32", "bool"])
@pytest.mark.parametrize("options", [{"lam": 0}, {"penalty": "ken", "lam": 0.01}], ids=str)
def test_the_results_are_those_of_float64(model, dtype, options):
    y, X = genotypes(7000, 30, dtype)
    if dtype != "bool":
        X[:, 4] += 100
    narrow, wide = (model(y, values).fit(**options) for values in (X, X.astype(float)))
    assert narrow.model.frame.X.itemsize < 8
    np.testing.assert_allclose(narrow.params, wide.params, atol=1e-6)
    np.testing.assert_allclose(narrow.predict(X), wide.predict(), atol=1e-5)
    np.testing.assert_allclose(*(r.survival_curves(X[:3]).at([5]) for r in (narrow, wide)), 1e-5)
    assert narrow.aic == pytest.approx(wide.aic)


@pytest.mark.parametrize("shape", [(40_000, 100), (400, 10_000)])
@pytest.mark.parametrize("dtype", ["int8", "float32"])
def test_a_mapped_design_is_never_copied_whole(shape, dtype, tmp_path):
    y, X = genotypes(*shape, dtype)
    np.save(tmp_path / "X.npy", X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")

    def study(X):
        res = RegCoxModel(y, X).fit(cv=2, lams=[0.25, 0.2, 0.15])
        str(res.summary())
        return res.predict(X)

    study(mapped)  # compiles
    tracemalloc.start()
    risks = study(mapped)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * X.size / 2
    assert risks.std() > 0
    np.testing.assert_allclose(risks, study(X.astype(float)), atol=1e-6)


@pytest.mark.parametrize("model", [RegCoxModel, AFTModel, FineGrayModel])
def test_robust_errors_are_put_together_from_parts(model, monkeypatch):
    monkeypatch.setattr(fitted, "_BLOCK", 1000)
    (y, X), options = genotypes(7000, 20, "int8"), {"cluster": np.arange(7000) // 3}
    if model is FineGrayModel:
        y, options = Surv(y.stop, y.event * np.resize([1, 2], 7000), censored=0), {"cause": 1}
    narrow, wide = (model(y, values, **options).fit(lam=0) for values in (X, X.astype(float)))
    np.testing.assert_allclose(narrow.cov_params(), wide.cov_params(), rtol=1e-6, atol=1e-11)


def genotype_table(n, p, dtype, **others):
    y, X = genotypes(n, p, "int8")
    table = pd.DataFrame(X).add_prefix("g").astype(dtype)
    return table.assign(time=y.stop, status=y.event, **others)


@pytest.mark.parametrize(
    ("dtype", "other", "expected"),
    [
        ("int8", np.arange(5000) % 60, "int8"),
        ("bool", np.resize(["f", "m", None], 5000), "int8"),
        ("uint8", np.arange(5000.0), "int16"),
        ("Int8", pd.array(np.resize([1, 5, None], 5000), "Int8"), "int8"),
        ("int8[pyarrow]", np.arange(5000) / 4, "float32"),
        ("float16", np.arange(5000, dtype=np.float32) / 7, "float32"),
        ("int8", np.arange(5000) / 7, "float64"),
        ("int8", np.arange(5000) + 2**40, "float64"),
    ],
)
def test_a_table_keeps_the_narrowest_type_that_changes_no_value(dtype, other, expected):
    table = genotype_table(5000, 45, dtype, other=other)
    plain = table.astype({f"g{j}": float for j in range(45)})
    narrow, wide = (
        RegCoxModel.from_formula("Surv(time, status) ~ . + g0:other", data).exog
        for data in (table, plain)
    )
    assert (narrow.dtype, wide.dtype) == (expected, "float64")
    np.testing.assert_array_equal(narrow, wide)


@pytest.mark.parametrize("shape", [(20_000, 300), (400, 10_000)])
def test_a_table_of_genotypes_is_never_copied_to_float64(shape):
    table = genotype_table(*shape, "int8", sex=np.resize(["f", "m"], shape[0]))

    def study(data):
        res = RegCoxModel.from_formula("Surv(time, status) ~ .", data).fit("lasso", lam=0.15)
        return res.predict(data)

    expected = study(table.astype({"g0": float}))  # compiles
    tracemalloc.start()
    risks = study(table)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * np.prod(shape) / 2
    assert risks.std() > 0
    np.testing.assert_allclose(risks, expected, atol=1e-6)
