"""A large table lends its memory to the design matrix, and editing it changes no model."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import arcsurv
from arcsurv import RegCoxModel, Surv
from arcsurv.formula import frame_from_arrays, frame_from_formula

FORMULA = "Surv(time, status) ~ ."
NAMES = [f"x{j + 1}" for j in range(20)]
rng = np.random.default_rng(0)
X = np.asfortranarray(rng.normal(size=(27_000, 20)))
TIME, STATUS = rng.exponential(np.exp(X[:, 0])), rng.integers(0, 2, len(X)).astype(float)


def one_block():
    values = np.asfortranarray(np.column_stack([TIME, STATUS, X]))
    return pd.DataFrame(values, columns=["time", "status", *NAMES])


def outcome_apart():
    return pd.DataFrame(X.copy("F"), columns=NAMES).assign(time=TIME, status=STATUS.astype(int))


def copies_on_write():
    table = pd.DataFrame({"a": [1.0]})
    return np.shares_memory(table.to_numpy(), table.reset_index(drop=True).to_numpy())


def shares(frame, table):
    return np.shares_memory(frame.X, table["x1"].to_numpy())


EDITS = {
    "setitem": lambda t: t.__setitem__("x1", 0.0),
    "rows": lambda t: t.__setitem__(slice(0, 5), 0.0),
    "mask": lambda t: t.__setitem__(t > 1, 0.0),
    "loc": lambda t: t.loc.__setitem__((t["x2"] > 0, "x3"), 0.0),
    "whole column": lambda t: t.loc.__setitem__((slice(None), "x4"), 0.0),
    "iloc": lambda t: t.iloc.__setitem__((slice(None), slice(None)), 0.0),
    "iat": lambda t: t.iat.__setitem__((0, 6), 0.0),
    "operator": lambda t: t.__imul__(2),
    "operator on a column": lambda t: t.__setitem__("x6", t["x6"].__iadd__(1)),
    "clip": lambda t: t.clip(-1, 1, inplace=True),
    "replace": lambda t: t.replace(X[0, 7], 0.0, inplace=True),
    "update": lambda t: t.update(pd.DataFrame({"x9": [0.0]})),
    "del": lambda t: t.__delitem__("x10"),
}


@pytest.mark.parametrize("make", [one_block, outcome_apart])
@pytest.mark.parametrize("first", EDITS)
def test_no_edit_of_the_table_reaches_the_matrix(make, first):
    table = make()
    frame = frame_from_formula(FORMULA, table)
    assert shares(frame, table) == copies_on_write()
    rows = frame.X[:]  # a view is as safe when the frame has gone
    del frame
    for name in dict.fromkeys([first, "iat", "iloc"]):
        EDITS[name](table)
    assert_array_equal(rows, X)


def test_results_and_files_are_those_of_a_copy(tmp_path):
    table = one_block()
    model = RegCoxModel.from_formula(FORMULA, table)
    copied = RegCoxModel.from_formula(FORMULA, dict(table.items()) | {"x1": X[:, 0].astype("g")})
    assert not shares(copied.frame, table)
    assert len(pickle.dumps(model.frame.X)) == pytest.approx(X.nbytes, abs=1000)
    table.iloc[:, :] = 0.0
    expected = copied.fit(lam=0)
    for each in (model, pickle.loads(pickle.dumps(model))):
        assert_allclose(each.fit(lam=0).predict(), expected.predict(), atol=1e-12)
    model.fit(lam=0).save(tmp_path / "model.json")
    assert_allclose(arcsurv.load(tmp_path / "model.json").predict(one_block()), expected.predict())


def test_a_wrapped_array_is_used_as_the_array_itself_is():
    y, table = Surv(TIME, STATUS), pd.DataFrame(X, columns=NAMES, copy=False)
    assert np.shares_memory(frame_from_arrays(y, X).X, X)
    assert np.shares_memory(frame_from_arrays(y, table).X, X) == copies_on_write()


@pytest.mark.parametrize(
    ("change", "right", "expected"),
    [
        (lambda t: t.assign(time=np.r_[np.nan, TIME[1:]]), ".", X[1:]),
        (lambda t: t.astype({"x5": "Float64"}), ".", X),
        (lambda t: t.assign(x5=X[:, 4]), ".", X),
        (lambda t: t.round().astype(int), ".", X.round()),
        (lambda t: t.iloc[1:], ".", X[1:]),
        (lambda t: t, "x2 + .", X[:, [1, 0, *range(2, 20)]]),
        (lambda t: t, ". + I(2 * x1)", np.column_stack([X, 2 * X[:, 0]])),
    ],
    ids=["missing", "nullable", "apart", "integers", "strided", "reordered", "expression"],
)
def test_any_other_table_is_copied(change, right, expected):
    table = change(one_block())
    frame = frame_from_formula(f"Surv(time, status) ~ {right}", table)
    assert not shares(frame, table)
    assert frame.X.dtype == np.float64
    assert frame.X.flags.f_contiguous
    assert_array_equal(frame.X, expected)
