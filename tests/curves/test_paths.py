"""Curves along a subject's (start, stop] rows."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from arcsurv import NewData, RegCoxModel, Surv, datasets
from arcsurv.exceptions import ArcsurvError

HEART, TIMES = datasets.load_heart(), [10, 50, 100, 400]


@pytest.fixture(scope="module")
def res():
    data = HEART.rename(columns={"event": "status"})
    return RegCoxModel.from_formula("Surv(start, stop, status) ~ age", data).fit(lam=0)


def rows(*values):
    return pd.DataFrame(values, columns=["id", "start", "stop", "age"])


def test_a_path_that_never_changes_is_the_rows_own_curve(res):
    path = rows(("a", 30, 900, 5), ("a", 0, 30, 5), ("b", 20, 50, -3), ("b", 50, 900, -3))
    for given in None, 40:
        joined = res.survival_curves(path, id="id", given=given)
        for row, subject, start in (0, "a", 0), (2, "b", 20):
            own = res.survival_curves(path, given=given or start)
            for read in (
                lambda c: c.at(TIMES),
                lambda c: c.conf_int(TIMES)[0],
                lambda c: c.median(),
                lambda c: c.rmst(700),
            ):
                assert_allclose(read(joined).loc[subject], read(own).loc[row], equal_nan=False)
    assert len(joined.plot(ci=True).lines) == 2


def test_a_curve_ends_where_its_covariates_are_unknown(res):
    nan = np.nan
    path = rows(
        *[("last stop", 0, 60, 1)],
        *[("break", 0, 20, 1), ("break", 30, 900, 1)],
        *[
            ("missing later", 0, 60, 1),
            ("missing later", 60, 90, nan),
            ("missing later", 90, 900, 1),
        ],
        *[("missing first", 0, 5, nan), ("missing first", 5, 900, 1)],
        *[("missing all", 0, 900, nan)],
    )
    table = res.survival_curves(path, id="id").at(TIMES)
    assert list(table.index) == list(path["id"].unique())
    assert list(table.count(axis=1)) == [2, 1, 2, 0, 0]


def test_arrays_give_the_formulas_paths(res):
    path = rows((7, 0, 30, 5), (7, 30, 900, -9))
    frame = res.model.frame
    arrays = RegCoxModel(frame.y, frame.X).fit(lam=0)
    new = NewData(path[["age"]].to_numpy(), Surv(path["start"], path["stop"], [0, 0]))
    assert_allclose(
        arrays.survival_curves(new, id=[7, 7]).at(TIMES),
        res.survival_curves(path, id="id").at(TIMES),
    )


def test_bad_paths(res):
    with pytest.raises(ArcsurvError, match="overlap"):
        res.survival_curves(rows((1, 0, 30, 5), (1, 20, 90, 5)), id="id")
    with pytest.raises(ArcsurvError, match="subjects' rows"):
        res.survival_curves(id="id")
    with pytest.raises(ArcsurvError, match="given must be"):
        res.survival_curves(given=-1)
