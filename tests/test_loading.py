import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from arcsurv import RegCoxModel, Surv, io, load
from arcsurv.exceptions import ArcsurvError
from tests.cox.fits import fit, lung_fit, simulated
from tests.reference import cases, table

SAMPLE = Path(__file__).with_name("saved_format_1.json")  # R's case veteran_strata, with intervals
RICH = "Surv(entry, time, status) ~ ns(x1, 3) + x2 * I(x3 > 0) + strata(site) + offset(off)"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


def answers(res, new):
    curves = res.survival_curves(new)
    return [
        *(res.predict(new, which) for which in ("lp", "risk", "expected", "terms")),
        *(curves.at([0, 2.2, 7, 1e4]), curves.median(), curves.rmst(5), res.evaluate(new)),
        *(res.tidy(), [res.aic, res.bic, res.kkt], res.baseline_hazard()[["time", "cumhaz"]]),
    ]


@pytest.mark.parametrize("lam", [0, 0.02, "cv"])
def test_a_loaded_model_gives_the_same_answers(path, lam):
    data = table("delayed")
    res = fit(RICH, data, lam=lam, weights="w_real")
    res.save(path, intervals=True)
    load(path).save(path, intervals=True)
    loaded = load(path)
    assert loaded.summary().as_html() == res.summary().as_html()
    for ours, theirs in zip(answers(loaded, data), answers(res, data)):
        assert_array_equal(ours, theirs)
    if lam == "cv":
        assert loaded.cv.table.equals(res.cv.table)
    if lam:
        with pytest.raises(ArcsurvError, match="debiased"):
            _ = loaded.tests
    else:
        assert_array_equal(*(r.survival_curves(data).conf_int([3, 8]) for r in (loaded, res)))
        assert_array_equal(*(r.cov_params(robust=False) for r in (loaded, res)))
        assert loaded.wald_test_terms().table.equals(res.wald_test_terms().table)


def test_in_a_new_process(path):
    lung_fit().save(path)
    code = "import arcsurv, sys; print(arcsurv.load(sys.argv[1]).summary())"
    done = subprocess.run([sys.executable, "-c", code, path], capture_output=True, text=True)
    assert done.stdout.strip() == lung_fit().summary().as_text(), done.stderr


def test_arrays_aliased_columns_and_a_designs_own_variance_survive(path):
    data = simulated(0)
    X = data[["x0", "x0", "x1"]].to_numpy()
    res = RegCoxModel(Surv(data["time"], data["status"]), X).fit(lam=0)
    res = res.adjusted(lambda scores: 9 * scores.T @ scores, ["Sampled by design."])
    res.save(path)
    assert_array_equal(load(path).tidy(), res.tidy())
    assert_array_equal(load(path).predict(X), res.predict())
    assert "Sampled by design." in load(path).summary().as_text()


def test_the_sample_of_format_1_still_gives_rs_answers():
    (case,) = (case for case in cases("coxph") if case["name"] == "veteran_strata")
    loaded, curve = load(SAMPLE), case["survfit"][0]
    assert json.loads(SAMPLE.read_text())["version"] == 1
    assert_allclose([loaded.params, loaded.bse], [case["coef"], case["se"]], rtol=1e-6)
    curves = loaded.survival_curves(table("veteran").iloc[[curve["row"]]])
    assert_allclose(curves.conf_int(curve["times"])[0].iloc[0], curve["lower"], rtol=1e-6)


def test_the_sample_of_format_2_still_gives_rs_answers():
    sample = SAMPLE.with_name("saved_format_2.json")  # R's first tt() case, with an id
    case = json.loads((SAMPLE.parent / "reference/time.json").read_text())["tt"][0]
    loaded = load(sample)
    assert json.loads(sample.read_text())["version"] == 2
    assert_allclose([loaded.params, loaded.bse], [case["coef"], case["se"]], rtol=1e-6)
    assert_allclose(loaded.time_effects([80]).coef, case["coef"][1] + case["coef"][2] * np.log(100))


def numbers_in(value):
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return [number for item in items for number in numbers_in(item)]
    return [value] if isinstance(value, int | float) else []


@pytest.mark.parametrize("lam", [0, "cv"])
def test_no_row_or_id_is_in_the_file(path, lam):
    data = simulated(1, 80).set_axis([f"patient-{i}" for i in range(80)])
    data = data.assign(home=[f"family-{i // 2}" for i in range(80)])
    model = RegCoxModel.from_formula("Surv(time, status) ~ x0 + x1 + cluster(home)", data)
    model.fit(lam=lam, cv=np.arange(80) // 20).save(path)
    assert "patient-" not in path.read_text() and "family-" not in path.read_text()
    saved = np.array(numbers_in(json.loads(path.read_text())))
    columns, censored = data[["x0", "x1"]], data["time"][data["status"] == 0].nsmallest(15)
    private = np.r_[np.ravel(columns), np.ravel(columns - columns.mean()), censored]
    assert np.abs(saved - private[:, None]).min() > 1e-9


def test_only_a_file_with_intervals_gives_rows_away(path):
    """Why `intervals` is off by default: two neighbouring risk sets differ by one patient."""
    data = simulated(2, 20).assign(status=1).sort_values("time")
    res = fit("Surv(time, status) ~ x0 + x1", data)
    res.save(path, intervals=True)
    loaded = load(path)
    total = np.exp(-loaded.baseline.log_hazard)[:, None]
    rows = np.diff(total * loaded.uncertainty.means, axis=0) / np.diff(total, axis=0)
    assert_allclose(rows + loaded.center, data[["x0", "x1"]][:-1])
    res.save(path)
    with pytest.raises(ArcsurvError, match=r"training rows.*intervals=True"):
        load(path).survival_curves(data).conf_int([1])


@pytest.mark.parametrize("lam", [0, 0.05])
def test_what_needs_the_training_rows_says_so(path, lam):
    lung_fit(lam).save(path)
    loaded = load(path)
    methods = "predict survival_curves residuals plot_residuals test_ph validate bootstrap debiased"
    for ask in [*(getattr(loaded, name) for name in methods.split()), lambda: loaded.report(path)]:
        with pytest.raises(ArcsurvError, match="needs the training rows"):
            ask()


def test_any_cut_or_changed_byte_is_refused(path):
    whole = SAMPLE.read_bytes().rstrip()
    for place in np.random.default_rng(0).integers(len(whole), size=40):
        changed = b"[" if whole[place] != ord("[") else b"7"
        for damaged in (whole[:place], whole[:place] + changed + whole[place + 1 :]):
            path.write_bytes(damaged)
            with pytest.raises(ArcsurvError):
                load(path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "damaged"),
        (b"[1, 2]", "not a saved arcsurv model"),
        (b"\x80\x04\x95 a pickle", "not a saved arcsurv model"),
        (b"[" * 100_000, "damaged"),
        (b'{"format": "arcsurv-model", "version": 3}', "version 3, newer"),
        (b'{"format": "arcsurv-model", "version": "1"}', "damaged"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_other_files_are_refused(path, content, message):
    path.write_bytes(content)
    with pytest.raises(ArcsurvError, match=message):
        load(path)


def test_a_changed_digit_is_refused(path):
    path.write_text(SAMPLE.read_text().replace('"n_events":128', '"n_events":129'))
    with pytest.raises(ArcsurvError, match="checksum"):
        load(path)


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: content.update(kind="os.system"),
        lambda content: content["state"].pop("baseline"),
        lambda content: content["state"].update(beta="text"),
        lambda content: content["state"].update(beta=np.zeros(2)),
        lambda content: content["state"].update(center=np.zeros(2)),
        lambda content: content["state"].update(baseline=None),
        lambda content: content["state"]["baseline"].update(log_hazard=np.zeros(500)),
    ],
)
def test_a_well_formed_file_with_the_wrong_contents_is_refused(path, damage):
    content = io.read_model(SAMPLE)
    damage(content)
    io.write_model(path, content)
    with pytest.raises(ArcsurvError):
        load(path)


def test_code_in_a_formula_is_refused_and_not_run(path, tmp_path):
    content, marker = io.read_model(SAMPLE), tmp_path / "ran"
    content["state"]["design"]["formula"] += f" + I(open({str(marker)!r}, 'w').write('1'))"
    io.write_model(path, content)
    with pytest.raises(ArcsurvError):
        load(path)
    assert not marker.exists()


def test_a_formula_with_the_users_own_function_points_to_pickle(path):
    def halved(x):
        return x / 2

    res = RegCoxModel.from_formula("Surv(time, status) ~ halved(x0)", simulated(0)).fit(lam=0)
    with pytest.raises(ArcsurvError, match="pickle"):
        res.save(path)
    assert not path.exists()
