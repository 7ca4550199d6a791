"""From admissions to stays, each with its time to readmission."""

from typing import Any

import numpy as np
import pandas as pd

from arcsurv.arrays import Floats, Ints
from arcsurv.checks import check_count
from arcsurv.ehr.dates import Dates, check_order, read_dates
from arcsurv.ehr.records import FILL_OR_DROP, column_of, read_labels, refuse
from arcsurv.exceptions import ArcsurvError
from arcsurv.progress import clocked


@clocked
def readmissions(
    admissions: Any,
    *,
    id: str,
    admitted: str,
    discharged: str,
    horizon: int = 30,
    last_seen: str | None = None,
    died: str | None = None,
    dayfirst: bool | None = None,
    timezone: str | None = None,
) -> pd.DataFrame:
    """Give one row a hospital stay, with the time from its discharge to the next admission.

    Admissions that overlap, or begin on the day of a discharge, are one stay. A stay that ends in
    death, or has no discharge yet, counts as a readmission but has no row of its own.

    Parameters
    ----------
    admissions : DataFrame
        One row an admission, in any order.
    id, admitted, discharged : str
        The columns that hold the patient and the two dates.
    horizon : int
        The days of follow-up. A return on the horizon's day counts.
    last_seen : str, optional
        A column with the date of the patient's last contact, which censors. A patient without one
        is followed to the end of the records: the latest admission or discharge of anyone.
    died : str, optional
        A column with the date of death, which ends follow-up. Either date may be on any of the
        patient's rows.
    dayfirst : bool, optional
        How to read text such as 01/02/2024, if the rest of its column does not show it.
    timezone : str, optional
        The hospital's zone, in which days are counted. The default is that of the dates.

    Returns
    -------
    DataFrame
        The id and the two dates under their own names, `stay` (1, 2, ... for each patient), `time`
        (calendar days from discharge), `status` (1 for a readmission) and `outcome` (0 censored,
        1 readmitted, 2 died first), by patient and stay.

    Examples
    --------
    >>> admissions = pd.DataFrame(
    ...     {
    ...         "patient": ["a", "a", "a", "b"],
    ...         "came": ["2024-01-01", "2024-01-04", "2024-01-20", "2024-06-01"],
    ...         "left": ["2024-01-04", "2024-01-08", "2024-01-22", "2024-06-03"],
    ...     }
    ... )
    >>> readmissions(admissions, id="patient", admitted="came", discharged="left")
      patient       came       left  stay  time  status  outcome
    0       a 2024-01-01 2024-01-08     1    12       1        1
    1       a 2024-01-20 2024-01-22     2    30       0        0
    2       b 2024-06-01 2024-06-03     1     0       0        0
    """
    horizon = check_count("horizon", horizon)
    ids = column_of(admissions, id, "admissions")
    unknown = pd.Series(pd.NaT, ids.index)
    columns = [column_of(admissions, name, "admissions") for name in (discharged, admitted)] + [
        unknown if name is None else column_of(admissions, name, "admissions")
        for name in (last_seen, died)
    ]
    if len({id, admitted, discharged, "stay", "time", "status", "outcome"}) < 7:
        raise ArcsurvError(
            "id, admitted and discharged must name three columns, none called stay, time, status "
            "or outcome."
        )
    left, came, seen, death = read_dates(columns, dayfirst, timezone)
    patient = read_labels(ids).codes
    blank = (patient < 0) & np.isnan(came.day) & np.isnan(left.day)
    if blank.all():
        raise ArcsurvError("admissions has no rows.")
    refuse((patient < 0) & ~blank, ids, "is missing", FILL_OR_DROP)
    came.refuse(np.isnan(came.day) & ~blank, "is missing", FILL_OR_DROP)
    check_order(came, left)
    left.refuse(
        np.isnan(left.day) & (came.day < _latest(came.day, patient)),
        "is missing, though the patient was admitted again,",
        FILL_OR_DROP,
    )
    death_day = _death_day(death, came, patient)
    last_contact = _latest(seen.day, patient)
    last_contact[np.isnan(last_contact)] = np.nanmax([came.day, left.day])

    first, last = _merge(np.flatnonzero(~blank), patient, came, left)
    discharge = left.day[last]
    returns = np.append(patient[first][1:] == patient[first][:-1], False)
    to_return = np.where(returns, np.roll(came.day[first], -1) - discharge, np.inf)
    # A later admission shows that the patient was still followed, whatever `last_seen` says.
    followed = np.where(returns, to_return, np.fmin(last_contact, death_day)[first] - discharge)
    went_home = ~np.isnan(discharge) & ~(death_day[first] <= discharge)
    time, readmitted = followed.clip(0, horizon), to_return <= horizon
    died_first = death_day[first] - discharge <= time
    stays = pd.DataFrame(
        {
            id: ids.iloc[first].array,
            admitted: came.moments[first],
            discharged: left.moments[last],
            "stay": pd.Series(first).groupby(patient[first]).cumcount() + 1,
            "time": time,
            "status": readmitted,
            "outcome": np.select([readmitted, died_first], [1, 2]),
        }
    )
    return stays[went_home].astype({"time": "int64", "status": "int64"}).reset_index(drop=True)


def _latest(days: Floats, patient: Ints) -> Floats:
    """For each row, the latest of its patient's days."""
    return pd.Series(days).groupby(patient).transform("max").to_numpy(copy=True)


def _death_day(death: Dates, came: Dates, patient: Ints) -> Floats:
    day = _latest(death.day, patient)
    death.refuse(death.day < day, "differs from the same patient's other rows", "Keep one date.")
    came.refuse(came.day > day, f"is after {death.column.name}", "Correct one of the dates.")
    return day


def _merge(rows: Ints, patient: Ints, came: Dates, left: Dates) -> tuple[Ints, Ints]:
    """For each stay, by patient and date, the rows of its first admission and last discharge."""
    rows = rows[np.lexsort((came.instant[rows], patient[rows]))]
    ends = pd.Series(np.nan_to_num(left.day[rows], nan=np.inf))
    in_until = ends.groupby(patient[rows]).cummax().to_numpy()
    begins = np.append(True, (np.diff(patient[rows]) != 0) | (came.day[rows][1:] > in_until[:-1]))
    by_discharge = rows[np.lexsort((left.instant[rows], begins.cumsum()))]  # NaT sorts last
    return rows[begins], by_discharge[np.append(begins[1:], True)]
