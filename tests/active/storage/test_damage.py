"""A damaged session file never opens with other labels, and gives up what can still be read."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from arcsurv import ActiveSession
from arcsurv.active import read_labels
from arcsurv.exceptions import ArcsurvError, ArcsurvWarning
from tests.active.studies import OUTCOME, cohort, expert, label, review, sql

DATA = cohort()


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    path = tmp_path_factory.mktemp("study") / "study.db"
    session = review(DATA, batch_size=25, path=path).run(3, expert(DATA))
    session.teach(label(session.train[0], 99, 1))
    session.query()
    return path.read_bytes(), read_labels(path)


def is_refused(content, path, labels):
    path.write_bytes(content)
    try:
        assert read_labels(path).equals(labels)
    except ArcsurvError:
        assert path.read_bytes() == content
        return True
    return False


def test_flipped_bits_are_found_or_harmless(whole, tmp_path):
    content, labels = whole
    rng, refused = np.random.default_rng(0), 0
    for place in rng.choice(np.flatnonzero(np.frombuffer(content, np.uint8)), 80):
        flipped = bytearray(content)
        flipped[place] ^= 1 << rng.integers(8)
        refused += is_refused(flipped, tmp_path / "study.db", labels)
    assert refused > 40


def test_zeroed_sectors_are_found_or_harmless(whole, tmp_path):
    content, labels = whole
    used = [at for at in range(0, len(content), 512) if any(content[at : at + 512])]
    zeroed = (content[:at] + bytes(512) + content[at + 512 :] for at in used[::2])
    assert sum(is_refused(one, tmp_path / "study.db", labels) for one in zeroed) > len(used) / 3


@pytest.mark.parametrize(
    "change",
    [
        "DELETE FROM events WHERE number = (SELECT event FROM latest)",
        "UPDATE entries SET stop = 98 WHERE stop = 99",
        "UPDATE pool SET probability = zeroblob(length(probability))",
        "UPDATE study SET value = '[3]' WHERE name = 'test'",
    ],
)
def test_a_change_that_sqlite_cannot_see_is_found(whole, tmp_path, change):
    (path := tmp_path / "study.db").write_bytes(whole[0])
    triggers = sql(path, "SELECT name, sql FROM sqlite_master WHERE type = 'trigger'")
    statements = [*(f"DROP TRIGGER {name}" for name, _ in triggers), change]
    with closing(sqlite3.connect(path)) as database:
        database.executescript(";".join([*statements, *(text for _, text in triggers)]))
    with pytest.raises(ArcsurvError, match="damaged"):
        ActiveSession.open(path, DATA)


def test_what_can_be_read_is_offered(whole, tmp_path):
    content, labels = whole
    at = content.index(b'{"time": ', len(content) - 9000)
    (path := tmp_path / "study.db").write_bytes(content[:at] + bytes(512) + content[at + 512 :])
    with pytest.raises(ArcsurvError, match=r"salvage=True\) can still read \d+ labels"):
        ActiveSession.open(path, DATA)
    with pytest.warns(ArcsurvWarning, match="Others may be lost"):
        salvaged = read_labels(path, salvage=True)
    assert 30 < len(salvaged) < len(labels)
    assert salvaged.equals(labels.loc[salvaged.index, OUTCOME])


def test_a_file_of_format_1_gets_sqlites_own_check(tmp_path):
    path = shutil.copy(Path(__file__).with_name("session_format_1.db"), tmp_path / "study.db")
    content, labels = path.read_bytes(), read_labels(path)
    for at in range(0, len(content), 512):
        is_refused(content[:at] + bytes(512) + content[at + 512 :], path, labels)
