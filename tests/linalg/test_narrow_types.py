"""A design of int8 or float32 gives the fit of its float64 copy, without that copy being made."""

import tracemalloc

import numpy as np
import pytest

from arcsurv import AFTModel, RegCoxModel, Surv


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
