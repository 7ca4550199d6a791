"""The saved form of a design, and formulas that call the user's own functions."""

import json
import pickle

import numpy as np
import pytest
from scipy import special

from arcsurv.exceptions import ArcsurvError
from arcsurv.formula import Design, frame_from_formula
from tests.formula import frame_of

CALLS = []


def halve(x, by=2):
    CALLS.append(x)
    return x / by


def test_an_own_function_works_and_pickles_but_is_not_saved(data):
    data.loc["v", "x"] = np.nan
    frame = frame_from_formula("Surv(time, status) ~ halve(x, by=4) + special.expit(z)", data)
    np.testing.assert_allclose(frame.X.T, [data.x.dropna() / 4, special.expit(data.z.drop("v"))])
    assert CALLS[-1].notna().all()
    design = pickle.loads(pickle.dumps(frame.design))
    assert design.encode({"x": [8], "z": [0]}).X.tolist() == [[2, 0.5]]
    with pytest.raises(ArcsurvError, match=r"own function halve, special.expit.*pickle"):
        design.to_dict()


def test_a_function_written_by_the_user_hides_a_known_one_but_an_import_does_not(data):
    from math import sqrt  # noqa: F401

    def center(x):
        return x - 50

    frames = [frame_from_formula(f"Surv(time, status) ~ {f}(x)", data) for f in ("center", "sqrt")]
    np.testing.assert_allclose([frame.X[0, 0] for frame in frames], [50, 10])


def test_a_local_function_may_give_a_factor_or_several_columns(data):
    def first(g):
        return g.str.upper()

    def both(z):
        return np.column_stack([z, -z])

    def broken(z):
        return z.iloc[:2]

    frame = frame_from_formula("Surv(time, status) ~ first(g) + both(z)", data)
    assert frame.design.names == ["first(g)[T.B]", "first(g)[T.C]", "both(z)[1]", "both(z)[2]"]
    with pytest.raises(ArcsurvError, match=r"Cannot compute broken\(z\).*each row"):
        frame_from_formula("Surv(time, status) ~ broken(z)", data)


@pytest.mark.parametrize(
    "code",
    [
        "halve(x)",
        "I(halve(x))",
        "I(x ** halve(2))",
        "x + offset(halve(x))",
        "strata(halve(x))",
        "eval('1')",
        "__import__('math').pi",
        "np.load(x)",
        "x.__class__.__base__()",
        "log(x).real",
        "I(x[0])",
        "I((lambda: x)())",
        "I([v for v in x])",
        "I(f'{x}')",
        "I(x + 9 ** 9 ** 9)",
        "I(x^1e9)",
        "(x + z)^99999999",
        "scale(x)",
    ],
)
def test_a_saved_formula_with_anything_unknown_is_refused_and_nothing_runs(code, data):
    saved = frame_of("x", data).design.to_dict()
    CALLS.clear()
    for formula in (f"Surv(time, status) ~ {code}", f"Surv({code}, status) ~ x"):
        with pytest.raises(ArcsurvError):
            Design.from_dict(saved | {"formula": formula})
    assert CALLS == []


def test_a_damaged_design_is_refused(data):
    saved = frame_of("g + ns(x, 2)", data).design.to_dict()
    for key in saved.keys() - {"id"}:  # which format 1 lacks
        with pytest.raises(ArcsurvError):
            Design.from_dict({name: value for name, value in saved.items() if name != key})
    for change in ({"levels": {"g": [[1]]}}, {"widths": {"x": 10**12}}, {"outcome": 3}):
        with pytest.raises(ArcsurvError):
            Design.from_dict(saved | change)


def test_the_dot_keeps_its_meaning_and_no_row_or_id_is_kept(data):
    data["id"] = [f"patient-{k}" for k in range(6)]
    design = frame_of(". + cluster(id)", data.set_axis(data.id.to_numpy())).design
    text = json.dumps(design.to_dict(), allow_nan=False)
    assert "patient" not in text
    assert b"patient" not in pickle.dumps(design)
    new = Design.from_dict(json.loads(text)).encode(data.assign(extra=1).drop(columns="id"))
    assert new.X.shape == (6, 4)
