"""Each stay's summary statistics of the laboratory values taken during it."""

import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from arcsurv.arrays import Bools, Floats, Ints
from arcsurv.checks import check_number, check_size
from arcsurv.columns import Factor, as_numbers, is_missing, numbers_in, read_column
from arcsurv.ehr.dates import FIRST_DAY, LAST_DAY, Dates, check_order, read_dates
from arcsurv.ehr.records import FILL_OR_DROP, column_of, read_labels, refuse
from arcsurv.exceptions import ArcsurvError, first_few
from arcsurv.formula import as_dataframe
from arcsurv.progress import clocked

STATISTICS = ("mean", "min", "max", "last", "sd", "count", "missing")
_ALL_DAYS = int((LAST_DAY - FIRST_DAY).astype(int)) + 2


@clocked
def lab_features(
    labs: Any,
    stays: Any,
    *,
    id: str,
    taken: str,
    test: str,
    value: str,
    admitted: str | None = None,
    discharged: str | None = None,
    tests: Sequence[Any] | None = None,
    typical: Mapping[Any, float] | None = None,
    dayfirst: bool | None = None,
    timezone: str | None = None,
) -> pd.DataFrame:
    """Give each stay's summary statistics of each lab, on the log scale.

    A stay's row depends on the values taken between its admission and its discharge, and on
    nothing else. Where a time of day is not recorded, the whole day belongs to the stay.

    Parameters
    ----------
    labs : DataFrame
        One row a result, in any order. Rows without a value are ignored.
    stays : DataFrame
        The result of `readmissions`, or some of its rows.
    id, taken, test, value : str
        The columns of `labs` that hold the patient (as in `stays`), the date, the name of the
        test and its result.
    admitted, discharged : str, optional
        The dates' columns in `stays`, if they are not where `readmissions` put them.
    tests : list, optional
        The tests to summarise. The default is all that were taken during some stay. For new
        patients, give the list that the model was fitted on.
    typical : dict, optional
        For any test, the value that stands in where it was never taken. The default is 0. Any
        value gives the same unpenalised Cox fit; for other models, give a normal one.
    dayfirst, timezone : optional
        As in `readmissions`.

    Returns
    -------
    DataFrame
        On the index of `stays`, seven columns a test. ``<test>_mean``, ``_min``, ``_max``,
        ``_last``, ``_sd`` and ``_count`` are log(1 + x) of the statistic, so a zero stays zero;
        a negative x gives -log(1 - x). ``<test>_missing`` is 1 if the test was never taken.

    Examples
    --------
    >>> from arcsurv.datasets import make_ehr
    >>> from arcsurv.ehr import readmissions
    >>> admissions, labs = make_ehr(patients=50)
    >>> stays = readmissions(admissions, id="id", admitted="admitted", discharged="discharged")
    >>> features = lab_features(labs, stays, id="id", taken="taken", test="test", value="value")
    >>> features.shape[1], list(features)[:3]
    (98, ['albumin_mean', 'albumin_min', 'albumin_max'])
    >>> first_stays = stays[["time", "status"]].join(features)[stays["stay"] == 1]
    """
    labs, stays = as_dataframe(labs), as_dataframe(stays)
    ids, moments, names, results = (column_of(labs, c, "labs") for c in (id, taken, test, value))
    left, came, drawn = read_dates(
        [*_date_columns(stays, discharged, admitted), moments], dayfirst, timezone
    )
    patients, lab_patients = read_labels(column_of(stays, id, "stays")), read_labels(ids)
    kinds, values = read_labels(names), read_column(results, str(value))
    known = ~is_missing(read_labels(results) if isinstance(values, Factor) else values)
    for missing, column in (
        (is_missing(patients), column_of(stays, id, "stays")),
        (np.isnan(came.day), came.column),
        (np.isnan(left.day), left.column),
        (known & is_missing(lab_patients), ids),
        (known & np.isnan(drawn.day), moments),
        (known & is_missing(kinds), names),
    ):
        refuse(missing, column, "is missing", FILL_OR_DROP)
    check_order(came, left)

    stay = _stay_of(_matched(lab_patients, patients, id), drawn, patients.codes, came, left)
    used = known & (stay >= 0)
    wanted = _wanted(tests, kinds, used, names)
    if not wanted:
        raise ArcsurvError(
            f"No result in labs was taken during a stay, so there is no test to summarise. Check "
            f"{id} and {taken}, or list the tests in tests=."
        )
    stand_ins = _stand_ins(typical, wanted, kinds.levels)
    kinds = kinds.with_levels(wanted)
    rows = np.flatnonzero(used & ~is_missing(kinds))
    numbers = _numbers(values[rows], results.iloc[rows])

    n_tests, n_stays = len(kinds.levels), len(stays)
    check_size("Lab features", n_stays, n_tests * len(STATISTICS), "Choose some with tests=.")
    features = np.empty((n_tests, len(STATISTICS), n_stays))
    cell = kinds.codes[rows] * n_stays + stay[rows]
    summaries = _summaries(cell, numbers, drawn.instant[rows], np.repeat(stand_ins, n_stays))
    for j, summary in enumerate(summaries):
        features[:, j] = summary.reshape(n_tests, n_stays)
    columns = [f"{name}_{statistic}" for name in kinds.levels for statistic in STATISTICS]
    return pd.DataFrame(features.reshape(len(columns), n_stays).T, stays.index, columns, copy=False)


def _date_columns(stays: pd.DataFrame, discharged: Any, admitted: Any) -> list[pd.Series]:
    """The dates as named; else under the usual names, as the only two, or just before `stay`."""
    names, usual = list(stays.columns), ["admitted", "discharged"]
    dates = [name for name, dtype in stays.dtypes.items() if dtype.kind == "M"]
    if not set(usual) <= set(names):
        if len(dates) == 2:
            usual = dates
        elif "stay" in names[2:]:
            usual = names[: names.index("stay")][-2:]
    return [
        column_of(stays, default if given is None else given, f"stays (see {keyword}=)")
        for keyword, given, default in (
            ("discharged", discharged, usual[1]),
            ("admitted", admitted, usual[0]),
        )
    ]


def _matched(lab_patients: Factor, patients: Factor, name: str) -> Ints:
    """Each result's patient among those of the stays, or -1."""
    ours, theirs = patients.levels, lab_patients.levels
    if ours and theirs and isinstance(ours[0], str) != isinstance(theirs[0], str):
        raise ArcsurvError(
            f"{name} is text in one table and numbers in the other: {first_few(map(repr, theirs))} "
            f"in labs, {first_few(map(repr, ours))} in stays. Read both as text."
        )
    if len(ours) > 1 and theirs and set(ours).isdisjoint(theirs):  # one patient may have no test
        raise ArcsurvError(
            f"No {name} in labs ({first_few(map(repr, theirs))}) is among those in stays "
            f"({first_few(map(repr, ours))}). Spell the ids alike, with the same leading zeros. "
            "If these patients really had no test, give labs no rows, and list the tests in tests=."
        )
    return lab_patients.with_levels(ours).codes


def _stay_of(lab_patient: Ints, drawn: Dates, patient: Ints, came: Dates, left: Dates) -> Ints:
    """The stay during which each result was taken, or -1."""
    if len(patient) == 0:
        return np.full(len(lab_patient), -1)
    # One time line holds all patients, one after another.
    begins, ends = patient * _ALL_DAYS + came.day, patient * _ALL_DAYS + left.day
    order = np.argsort(begins)
    overlaps = np.zeros(len(order), bool)
    overlaps[order[1:]] = begins[order[1:]] <= ends[order[:-1]]
    came.refuse(overlaps, "falls in another stay", "Merge the stays with ehr.readmissions.")
    day = lab_patient * _ALL_DAYS + drawn.day
    stay = order[np.searchsorted(begins[order], day, side="right") - 1]
    during = (begins[stay] <= day) & (day <= ends[stay])
    during &= ~(drawn.timed & came.timed[stay] & (drawn.instant < came.instant[stay]))
    if left.timed.any():  # then a discharge at midnight may really have been at midnight
        during &= ~(drawn.timed & (drawn.instant > left.instant[stay]))
    return np.where(during, stay, -1)


def _wanted(tests: Any, kinds: Factor, used: Bools, column: pd.Series) -> list[Any]:
    """The tests to summarise. One spelt in two ways would silently lose some of its results."""
    if tests is not None and not pd.api.types.is_list_like(tests):
        raise ArcsurvError(f"tests must be a list of names, not {tests!r}.")
    wanted = kinds[used].present() if tests is None else list(dict.fromkeys(tests))
    spelling = {_plain(name): name for name in wanted}
    listed = set(() if tests is None else wanted)
    other = [spelling.get(_plain(x), x) != x and x not in listed for x in kinds.levels]
    remedy = "Spell each test in one way or, if these do differ, list them all in tests=."
    refuse(used & kinds.spread(other, False), column, "respells another test's name", remedy)
    return wanted


def _plain(name: Any) -> str:
    return unicodedata.normalize("NFKC", str(name)).casefold().rstrip(".")


def _numbers(values: Any, column: pd.Series) -> Floats:
    if isinstance(values, Factor):
        numbers = values.spread(numbers_in(values.levels))
    else:
        numbers = as_numbers(values, str(column.name))
    remedy = "Correct it, make it missing, or leave the test out with tests=."
    refuse(~np.isfinite(numbers), column, "is not a finite number", remedy)
    return numbers


def _stand_ins(typical: Mapping[Any, float] | None, tests: list[Any], known: list[Any]) -> Floats:
    typical = {} if typical is None else typical
    if not isinstance(typical, Mapping | pd.Series) or set(dict(typical)) - {*tests, *known}:
        raise ArcsurvError(
            f"typical must be a dict from tests to values, not {typical!r}. The tests are "
            f"{first_few(map(repr, tests), 20)}; add others with tests=."
        )
    return np.array([check_number(f"typical[{t!r}]", typical.get(t, 0), -np.inf) for t in tests])


def _summaries(cell: Ints, values: Floats, when: np.ndarray, stand_in: Floats) -> Iterator[Floats]:
    """The STATISTICS in turn, for every cell: a test in a stay."""
    count = np.bincount(cell, minlength=len(stand_in))

    def mean(of: Floats, rows: Any = slice(None)) -> Floats:
        total = np.bincount(cell[rows], of[rows], len(count))
        return total / np.bincount(cell[rows], minlength=len(count)).clip(1)

    def largest(of: np.ndarray) -> np.ndarray:
        top = np.full(len(count), of.min(initial=0))
        np.maximum.at(top, cell, of)
        return top

    def level(statistic: Floats) -> Floats:
        return _log(np.where(count > 0, statistic, stand_in))

    average, ticks = mean(values), when.view(np.int64)
    yield level(average)
    yield level(-largest(-values))
    yield level(largest(values))
    yield level(mean(values, ticks == largest(ticks)[cell]))  # results of one moment have no order
    yield _log(np.sqrt(mean((values - average[cell]) ** 2) * count / (count - 1).clip(1)))
    yield _log(count)
    yield (count == 0).astype(np.float64)


def _log(x: np.ndarray) -> Floats:
    return np.copysign(np.log1p(np.abs(x)), x)
