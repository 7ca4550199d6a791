import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from arcsurv.exceptions import ArcsurvError
from arcsurv.formula import Design, NewData, frame_from_arrays
from arcsurv.surv import Surv
from tests.formula import frame_of

Y = Surv([4, 5, 6], [1, 0, 1])
X = np.array([[1.0, 0], [0, 2], [3, 4]])


def dense(matrix):
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def reloaded(design):
    return Design.from_dict(json.loads(json.dumps(design.to_dict(), allow_nan=False)))


@pytest.mark.parametrize("kind", [lambda table: table, pl.from_pandas])
def test_a_dataframe_takes_the_formulas_road(kind, data):
    data.loc["v", "x"] = np.nan
    data["site"] = data.status
    expected = frame_of("x + g + strata(site) + offset(z) + cluster(g)", data, weights="z")
    beside = {"strata": data.site, "offset": data.z, "weights": data.z, "cluster": data.g}
    if kind is pl.from_pandas:
        beside = {name: pl.from_pandas(values) for name, values in beside.items()}
    y = Surv(data.time.to_numpy(), data.status.to_numpy())
    frame = frame_from_arrays(y, kind(data[["x", "g"]]), **beside)
    for field in ("X", "weights", "offset", "strata", "cluster", "positions"):
        np.testing.assert_array_equal(getattr(frame, field), getattr(expected, field))
    assert frame.design.names == expected.design.names
    assert frame.design.strata_labels == ["site=0", "site=1"]


@pytest.mark.parametrize(
    "given",
    [
        X.tolist(),
        X.astype("int8"),
        X.astype("float32"),
        X.astype(object),
        X.astype(">f8"),
        np.repeat(X, 2, axis=1)[:, ::2],
        sparse.csr_matrix(X),
        sparse.coo_array(X.astype(int)),
    ],
)
def test_every_kind_of_matrix_becomes_float64(given):
    frame = frame_from_arrays(Y, given)
    assert frame.X.dtype == np.float64
    assert isinstance(frame.X, sparse.csc_array) if sparse.issparse(given) else frame.X.flags.forc
    np.testing.assert_array_equal(dense(frame.X), X)
    assert frame.design.terms == {"x1": [0], "x2": [1]}


def test_a_contiguous_matrix_or_a_pool_on_disk_is_not_copied(tmp_path):
    for given in (X, np.asfortranarray(X)):
        assert frame_from_arrays(Y, given).X is given
    for y, dtype in [(Y, "float64"), (None, "float32")]:
        np.save(tmp_path / dtype, X.astype(dtype))
        mapped = np.load(tmp_path / f"{dtype}.npy", mmap_mode="r")
        frame = frame_from_arrays(y, mapped)
        assert np.shares_memory(frame.X, mapped)
        assert frame.take([0]).X.tolist() == X[:1].astype(dtype).tolist()


def test_repeated_sparse_entries_are_summed_without_touching_the_users():
    given = sparse.csc_array(([1.0, 2.0], [0, 0], [0, 2]), shape=(3, 1))
    assert (frame_from_arrays(Y, given).X.data.tolist(), given.nnz) == ([3], 2)


@pytest.mark.parametrize("kind", [np.array, sparse.csr_array, np.ma.masked_invalid])
def test_missing_values_drop_rows(kind):
    given = kind(np.where(X == 2, np.nan, X))
    np.testing.assert_array_equal(dense(frame_from_arrays(Y, given).X), X[[0, 2]])
    with pytest.raises(ArcsurvError, match=r"missing values in row 1, in x2 \(1\)"):
        frame_from_arrays(Y, given, missing="raise")


@pytest.mark.parametrize("name", ["strata", "offset", "weights", "cluster"])
def test_what_is_given_beside_the_matrix_is_checked(name):
    assert frame_from_arrays(Y, X, **{name: [1, None, 2]}).positions.tolist() == [0, 2]
    with pytest.raises(ArcsurvError, match="has 2 values, but the data has 3 rows"):
        frame_from_arrays(Y, X, **{name: [1, 2]})
    with pytest.raises(ArcsurvError, match=f"index of {name}"):
        frame_from_arrays(Y, pd.DataFrame(X), **{name: pd.Series([1, 2, 3], [2, 1, 0])})


@pytest.mark.parametrize(
    ("y", "given", "message"),
    [
        (Y, np.where(X == 3, -np.inf, X), "x1 is infinite or undefined in row 2"),
        (Y, sparse.csr_array(np.where(X == 4, np.inf, X)), "x2 is infinite or undefined in row 2"),
        (Y, [[1, "a"], [2, "b"], [3, "a"]], "must be numbers"),
        (Y, X + 1j, "complex"),
        (Y, [[1], [2, 3], [4]], "differ in length"),
        (Y, None, "must be a matrix"),
        (Y, X[:2], "y has 3 values, but the data has 2 rows"),
        ([4, 5, 6], X, r"must be arcsurv.Surv\(time, status\)"),
        (Surv(pd.Series([4, 5, 6], [2, 1, 0]), [1, 1, 1]), pd.DataFrame(X), "index of y"),
    ],
)
def test_bad_arrays_are_refused(y, given, message):
    with pytest.raises(ArcsurvError, match=message):
        frame_from_arrays(y, given)


def test_new_rows_are_matched_by_name_or_else_by_position():
    named = reloaded(frame_from_arrays(Y, pd.DataFrame(X, columns=["a", "b"])).design)
    numbered = reloaded(frame_from_arrays(Y, X).design)
    for design, new in [
        (named, pd.DataFrame({"b": [2], "other": "q", "a": 1})),
        (named, pd.Series({"b": 2, "a": 1})),
        (named, [1, 2]),
        (numbered, pd.DataFrame({"x2": [2], "x1": 1})),
        (numbered, pd.DataFrame({"p": [1], "q": 2})),
        (numbered, sparse.csr_array([[1, 2]])),
    ]:
        assert dense(design.encode(new).X).tolist() == [[1, 2]]
    with pytest.raises(ArcsurvError, match="no column 'b'"):
        named.encode({"a": [1], "c": [2]})
    with pytest.raises(ArcsurvError, match="has 3 columns, but the fit had 2"):
        numbered.encode(np.ones((2, 3)))


def test_new_rows_bring_their_strata_offset_and_outcome():
    fit = frame_from_arrays(Surv([4, 5, 6], [2, 1, 2]), X, strata=list("qpq"), offset=[1, 2, 3])
    design = reloaded(fit.design)
    new = NewData(X[:2], Surv([1, 2], [1, 1]), strata=["q", "p"], offset=[7, 8])
    frame = design.encode(new, outcome=True)
    assert (frame.strata.tolist(), frame.offset.tolist()) == ([1, 0], [7, 8])
    assert not frame.y.event.any()
    assert len(design.encode(NewData(X, offset=[0, 0, 0]), need_strata=False)) == 3
    with pytest.raises(ArcsurvError, match=r"NewData\(X, y=..., strata=..., offset=...\)"):
        design.encode(X, outcome=True)
    with pytest.raises(ArcsurvError, match="'stratum=r'"):
        design.encode(NewData(X[:1], strata=["r"], offset=[0]))


def test_named_strata_are_found_among_new_columns(data):
    design = frame_from_arrays(Surv(data.time, data.status), data.x, strata=data[["g"]]).design
    assert design.encode(data).strata.tolist() == [1, 0, 2, 0, 1, 2]


def test_an_outcome_is_not_taken_for_covariates():
    with pytest.raises(ArcsurvError, match="not a Surv"):
        frame_from_arrays(Y, Y)
