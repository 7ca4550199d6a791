import pandas as pd
import polars
import pytest
from hypothesis import given
from hypothesis import strategies as st

from arcsurv import ehr
from arcsurv.exceptions import ArcsurvError
from tests.ehr.paper import ADMISSIONS, OUTCOMES, admissions_of, outcomes, stays_of


def test_stays_worked_on_paper():
    stays = stays_of(ADMISSIONS)
    assert list(stays) == ["id", "in", "out", "stay", "time", "status", "outcome"]
    assert outcomes(stays) == OUTCOMES
    assert list(stays.loc[3, ["in", "out"]]) == list(pd.to_datetime(["2024-01-01", "2024-01-25"]))


@pytest.mark.parametrize(("horizon", "of_b"), [(60, 60), (90, 65)])
def test_longer_horizons(horizon, of_b):
    stays = stays_of(ADMISSIONS, horizon=horizon)
    assert list(stays["time"]) == [30, 31, 18, 1, of_b, 0]
    assert list(stays["status"]) == [1, 1, 0, 1, 0, 0]


def test_death_and_last_contact_worked_on_paper():
    admissions = admissions_of(
        (1, "2024-01-01", "2024-01-05", "2024-01-15", None),  # lost after 10 days
        (2, "2024-01-01", "2024-01-05", None, "2024-01-12"),  # dies at home after 7
        (3, "2024-01-01", "2024-01-05", None, None),
        (3, "2024-01-08", "2024-01-11", None, "2024-01-11"),  # returns after 3, and dies there
        (4, "2024-01-01", "2024-01-05", "2024-01-06", None),
        (4, "2024-01-25", "2024-01-28", None, None),  # itself a contact after the "last"
        (5, "2024-01-01", "2024-01-05", None, None),
        (5, "2024-01-09", None, None, None),  # still in hospital
        (6, "2024-01-01", "2024-01-05", "2024-12-31", "2024-06-01"),  # followed past the records
        (7, "2024-01-01", "2024-01-05", None, None),  # followed to their end, 28 January
        extra=["seen", "dead"],
    )
    stays = stays_of(admissions, last_seen="seen", died="dead")
    assert list(stays["outcome"]) == [0, 2, 1, 1, 0, 1, 0, 0]
    assert outcomes(stays) == [
        (1, 1, 10, 0),
        (2, 1, 7, 0),
        (3, 1, 3, 1),
        (4, 1, 20, 1),
        (4, 2, 0, 0),
        (5, 1, 4, 1),
        (6, 1, 30, 0),
        (7, 1, 23, 0),
    ]


@pytest.mark.parametrize(
    "change",
    [
        lambda table: table.sample(frac=1, random_state=0),
        lambda table: pd.concat([table, table]),
        lambda table: table.set_index("id"),
        lambda table: table.astype("category"),
        lambda table: table.reindex(range(-1, 11)),
        lambda table: table.assign(id=table["id"] + [" ", "", ""] * 3),
        polars.from_pandas,
    ],
)
def test_the_shape_of_the_table_changes_nothing(change):
    stays = stays_of(change(ADMISSIONS))
    assert outcomes(stays.assign(id=stays["id"].str.strip())) == OUTCOMES


def test_a_column_of_deaths_may_be_empty():
    assert outcomes(stays_of(ADMISSIONS.assign(dead=float("nan")), died="dead")) == OUTCOMES


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 60), st.integers(0, 9)), min_size=1))
def test_against_a_walk_through_the_nights_in_hospital(rows):
    # In half days, so that a night at home parts two stays.
    beds = {(who, h) for who, day, stay in rows for h in range(2 * day, 2 * (day + stay) + 1)}
    end, expected = max(h for _, h in beds), []
    for who, h in sorted(bed for bed in beds if (bed[0], bed[1] + 1) not in beds):
        back = [days for days in range(1, 8) if (who, h + 2 * days) in beds]
        time = back[0] if back else min(7, (end - h) // 2)
        expected.append((who, 1 + sum(row[0] == who for row in expected), time, int(bool(back))))
    dates = pd.date_range("2024-02-01", periods=70)
    admissions = admissions_of(*((who, dates[d], dates[d + stay]) for who, d, stay in rows))
    assert outcomes(stays_of(admissions, horizon=7)) == expected


@pytest.mark.parametrize(
    ("row", "column", "value", "message"),
    [
        (2, "out", "2024-03-11", "out is before in in row 2: 2024-03-11"),
        (4, "in", None, "in is missing in row 4"),
        (1, "id", None, "id is missing in row 1"),
        (0, "out", None, "out is missing, though the patient was admitted again, in row 0"),
        (0, "dead", "2024-02-20", "in is after dead in row 2"),
        ([0, 1], "dead", ["2024-05-01", "2024-05-02"], "dead differs .* row 0"),
        (8, "dead", "9999-12-31", "dead is not between .* row 8"),
    ],
)
def test_faults_name_their_rows(row, column, value, message):
    admissions = ADMISSIONS.assign(dead=None)
    admissions.loc[row, column] = value
    with pytest.raises(ArcsurvError, match=message):
        stays_of(admissions, died="dead")


def test_bad_arguments_are_refused():
    with pytest.raises(ArcsurvError, match=r"no column 'death'.*'id', 'in', 'out'"):
        stays_of(ADMISSIONS, died="death")
    with pytest.raises(ArcsurvError, match="horizon"):
        stays_of(ADMISSIONS, horizon=0)
    with pytest.raises(ArcsurvError, match="no rows"):
        stays_of(ADMISSIONS[:0])
    with pytest.raises(ArcsurvError, match="three columns"):
        ehr.readmissions(ADMISSIONS, id="id", admitted="in", discharged="in")
