import json
import os

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from arcsurv import ActiveSession, datasets, io
from arcsurv.exceptions import ArcsurvError

KEYS = st.sampled_from(["", "name", "$array", "$float", "$pairs", 3])
LEAVES = st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["nan", 'é"\n'])
LEAVES |= arrays.arrays(
    st.sampled_from(["f8", "i8", "?"]), arrays.array_shapes(min_side=0, max_side=3)
)
VALUES = st.recursive(
    LEAVES,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)


@given(value=VALUES)
def test_values_come_back_from_strict_json(tmp_path_factory, value):
    path = tmp_path_factory.getbasetemp() / "value.json"
    io.write_model(path, {"value": value})
    json.loads(path.read_text(), parse_constant=pytest.fail)
    np.testing.assert_equal(io.read_model(path)["value"], value)


def test_a_table_comes_back(tmp_path):
    table = pd.DataFrame(
        {"a": [1.5, np.nan], 2: [1, 2], "c": ["x", "y"]}, pd.Index(["u", "v"], name="i")
    )
    io.write_model(tmp_path / "t", {"table": table})
    pd.testing.assert_frame_equal(io.read_model(tmp_path / "t")["table"], table)


def test_a_failed_write_leaves_the_old_file_and_no_other(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    path = tmp_path / "model.json"
    io.write_text(path, "old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(ArcsurvError, match="No space left"):
        io.write_text(path, "new")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.skipif(os.name != "posix", reason="permissions and links")
def test_replacing_keeps_a_file_private_and_a_link_a_link(tmp_path):
    path, link = tmp_path / "model.json", tmp_path / "latest.json"
    path.touch(0o600)
    link.symlink_to(path)
    io.write_text(link, "new")
    assert link.is_symlink()
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)


def test_paths_that_cannot_be_used_are_named(tmp_path):
    for path in (tmp_path, tmp_path / "absent" / "model.json"):
        with pytest.raises(ArcsurvError, match="Cannot write"):
            io.write_model(path, {})
        with pytest.raises(ArcsurvError, match="Cannot read"):
            io.read_model(path)


def test_the_size_limit_holds_both_ways(tmp_path, monkeypatch):
    io.write_model(tmp_path / "large", {"values": np.arange(100)})
    monkeypatch.setattr(io, "MAX_FILE_BYTES", 200)
    with pytest.raises(ArcsurvError, match="limit"):
        io.read_model(tmp_path / "large")
    with pytest.raises(ArcsurvError, match="limit"):
        io.write_model(tmp_path / "other", {"values": np.arange(100)})
    assert not (tmp_path / "other").exists()


def test_a_session_file_is_never_overwritten(tmp_path):
    lung, path = datasets.load_lung(), tmp_path / "review"
    session = ActiveSession.from_formula("Surv(time, status) ~ age", lung, initial=40, path=path)
    before = path.read_bytes()
    with pytest.raises(ArcsurvError, match="session file"):
        session.results.save(path)
    assert path.read_bytes() == before
