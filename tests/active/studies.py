"""A simulated cohort, and studies on it, for the tests of sessions, files and sheets."""

import sqlite3
from contextlib import closing

import pandas as pd
import pytest

from arcsurv import ActiveSession
from tests.active.pools import simulate

FORMULA = "Surv(time, status) ~ a + b"
OUTCOME = ["time", "status"]
every_coding = pytest.mark.parametrize(
    ("status", "codes"),
    [
        ("status", [0, 1]),
        ("status", [1, 2]),
        ("status == 2", [0, 2]),
        ("status == 'd'", ["a", "d"]),
    ],
)


def cohort(N=120, **shape):
    y, X, _ = simulate(N, 2, **shape)
    table = pd.DataFrame(X, [f"P{row}" for row in range(N)], ["a", "b"])
    table = table.assign(time=y.stop, status=y.event * 1)
    return table if y.start is None else table.assign(entry=y.start)


def simulation(data, formula=FORMULA, **options):
    return ActiveSession.from_formula(
        formula, data, **{"initial": 30, "batch_size": 10, "lam": 0.01} | options
    )


def review(data, formula=FORMULA, **options):
    """A study that starts with no outcome at all."""
    return simulation(data.drop(columns=OUTCOME), formula, initial=None, **options)


def expert(data, columns=OUTCOME):
    return lambda batch: data.loc[batch.index, columns]


def label(id, time, status):
    return pd.DataFrame({"time": [time], "status": [status]}, [id])


def held(session):
    return session.labels[OUTCOME].T.to_dict("list")


def words(summary):
    return " ".join(str(summary).split())


def sql(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        return database.execute(statement).fetchall()
