import json

import numpy as np
import pandas as pd
import pytest

from arcsurv import NewData, RegCoxModel, Surv
from arcsurv.exceptions import ArcsurvError
from arcsurv.formula import Design, frame_from_arrays, frame_from_formula

FORMULA = "Surv(start, stop, status) ~ x"


@pytest.fixture
def rows():
    return pd.DataFrame(
        {
            "who": list("qqpprr"),
            "start": [0, 2, 0, 3, 0, 1],
            "stop": [2, 6, 3, 5, 1, 4],
            "status": [0, 1, 0, 0, 0, 1],
            "x": [1.0, 2, 3, 1, 0, 4],
        },
        index=list("uvwxyz"),
    )


def test_subjects_are_numbered_as_they_appear_and_are_no_covariate(rows):
    y = Surv(rows.start, rows.stop, rows.status)
    for frame in (
        frame_from_formula("Surv(start, stop, status) ~ .", rows, id="who"),
        frame_from_formula("Surv(start, stop, status) ~ .", rows, id=rows.who),
        frame_from_arrays(y, rows[["x"]], id=rows.who),
    ):
        assert frame.subject.tolist() == frame.groups.tolist() == [0, 0, 1, 1, 2, 2]
        assert (list(frame.subject_labels), frame.design.names) == (list("qpr"), ["x"])
        assert frame.take([5, 0]).groups.tolist() == [2, 0]
        assert frame.cluster is None


def test_several_events_or_spells_or_sampling_weights_make_subjects_clusters(rows):
    for frame in (
        frame_from_formula(FORMULA, rows.assign(status=1), id="who"),
        frame_from_formula("Surv(stop, status) ~ x", rows, id="who"),
        frame_from_formula(FORMULA, rows, id="who", weights=np.full(6, 1.5)),
    ):
        assert frame.cluster.tolist() == [0, 0, 1, 1, 2, 2]


def test_groups_join_the_clusters_that_a_subject_moves_between(rows):
    frame = frame_from_formula(f"{FORMULA} + cluster(w)", rows.assign(w=list("abbbcc")), id="who")
    assert pd.factorize(frame.groups)[0].tolist() == [0, 0, 0, 0, 1, 1]


def test_overlapping_intervals_are_refused_in_a_fit_and_in_new_data(rows):
    bad = rows.assign(start=[0, 2, 0, 2, 0, 1])
    message = r"overlap in 2 rows \(w, x\), for the id p.*\(0, 3\] and \(2, 5\]"
    with pytest.raises(ArcsurvError, match=message):
        RegCoxModel.from_formula(FORMULA, bad, id="who")
    with pytest.raises(ArcsurvError, match=message):
        RegCoxModel(Surv(bad.start, bad.stop, bad.status), bad[["x"]], id=bad.who)
    saved = json.dumps(frame_from_formula(FORMULA, rows, id="who").design.to_dict())
    with pytest.raises(ArcsurvError, match=message):
        Design.from_dict(json.loads(saved)).encode(bad, outcome=True)


def test_paths_need_no_status(rows):
    design = frame_from_formula(FORMULA, rows).design
    paths = design.encode_paths(rows.drop(columns="status"), "who")
    assert (paths.y.stop.tolist(), paths.subject[-1]) == (rows.stop.tolist(), 2)
    y = Surv(rows.start, rows.stop, rows.status)
    design = frame_from_arrays(y, rows[["x"]]).design
    assert design.encode_paths(NewData(rows, y), "who").subject[-1] == 2
    with pytest.raises(ArcsurvError, match=r"must be Surv\(start, stop, status\)"):
        frame_from_formula("Surv(stop, status) ~ x", rows).design.encode_paths(rows, "who")


def test_rows_left_out_are_counted_by_cause_and_keep_their_outcomes(rows):
    rows = rows.assign(x=[1, None, 3, 1, None, None], w=[1, 1, 0, 1, 1, 1])
    left = frame_from_formula(FORMULA, rows, id="who", weights="w").left_out
    assert (left.rows, left.events, left.columns, left.weightless) == (3, 2, {"x": 3}, 1)
    assert (left.y.stop.tolist(), left.subject.tolist()) == ([6, 1, 4], [0, 2, 2])


def test_the_frames_table_does_not_change_with_the_users(rows):
    frame = frame_from_formula(FORMULA, rows)
    rows.loc[:, "x"] = 0.0
    assert frame.table.x.tolist() == [1, 2, 3, 1, 0, 4]
    assert list(frame_from_formula(FORMULA, rows, outcome=False).table) == ["who", "x"]
