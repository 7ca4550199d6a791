"""Pickles that commit e4979c2 wrote (make.py) give the numbers that it computed."""

import lzma
import pickle
from pathlib import Path

import numpy as np
import pytest

import arcsurv
from arcsurv.exceptions import ArcsurvError

RAW = lzma.decompress((Path(__file__).parent / "release_0_1_0.pickle.xz").read_bytes())
PREDICTING = ["cv", "kernel", "own_function", "sparse", "coxboost", "boostci", "plann"]


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    (path := tmp_path_factory.mktemp("pickles") / "old.pickle").write_bytes(RAW)
    return arcsurv.migrate_pickle(path)


@pytest.mark.parametrize("name", PREDICTING)
def test_predictions_are_as_they_were(samples, name):
    results, expected = samples[name]
    np.testing.assert_allclose(results.predict(), expected, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("name", ["cox", "table", "session"])
def test_standard_errors_are_as_they_were(samples, name):
    results, expected = samples[name]
    np.testing.assert_allclose(results.bse, expected, rtol=1e-6)


def test_other_results_are_as_they_were(samples):
    for name in "path", "debiased":
        np.testing.assert_allclose(samples[name][0].params, samples[name][1], atol=1e-6)
    test, expected = samples["test_ph"]
    np.testing.assert_allclose(test.table, expected, rtol=1e-5)
    curves, expected = samples["kaplan_meier"]
    np.testing.assert_allclose(curves.tidy().to_numpy(float), expected)


def test_rebuilt_results_do_all_that_new_ones_do(samples, tmp_path):
    lung = arcsurv.datasets.load_lung().head(90)
    for name in "cv", "own_function":
        results = samples[name][0]
        fitted = results.predict()
        np.testing.assert_allclose(results.predict(lung)[fitted.index], fitted)
    results = samples["cv"][0]
    assert results.lam == results.cv.lam_min
    assert "observations deleted" in str(results.summary())
    assert results.validate(reps=2).notna().all(axis=None)
    assert pickle.loads(pickle.dumps(results)).params.equals(results.params)
    samples["cox"][0].report(tmp_path / "report.html")
    assert "wt_loss" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("content", [RAW[:5000], b"", b"time,status"])
def test_another_file_is_refused(content, tmp_path):
    (tmp_path / "other").write_bytes(content)
    with pytest.raises(ArcsurvError, match="pickle of arcsurv"):
        arcsurv.migrate_pickle(tmp_path / "other")


def test_an_old_bound_method_does_not_hide_what_the_file_holds(tmp_path):
    curves = b"carcsurv.curves\nCoxCurves\n)\x81"
    method = b"cbuiltins\ngetattr\n(carcsurv.cox\nCoxResults\n)\x81V_limits\ntR"
    (tmp_path / "curves").write_bytes(curves + b"}Vlimits\n" + method + b"sb.")
    with pytest.raises(ArcsurvError, match="holds a CoxCurves"):
        arcsurv.migrate_pickle(tmp_path / "curves")


def test_a_bootstrap_is_refused_for_want_of_its_seed(tmp_path):
    (tmp_path / "boot").write_bytes(b"carcsurv.cox.bootstrap\nBootstrap\n)\x81}Vreps\nK\x14sb.")
    with pytest.raises(ArcsurvError, match=r"seed.*bootstrap\(reps=20\)"):
        arcsurv.migrate_pickle(tmp_path / "boot")


def test_an_absent_file_is_called_so(tmp_path):
    with pytest.raises(ArcsurvError, match=r"absent: No such file or directory\.$"):
        arcsurv.migrate_pickle(tmp_path / "absent")
