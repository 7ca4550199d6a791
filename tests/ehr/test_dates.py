import pandas as pd
import pytest

from arcsurv.exceptions import ArcsurvError
from tests.ehr.paper import ADMISSIONS, OUTCOMES, admissions_of, outcomes, stays_of

DETROIT = "America/Detroit"


def late(dates):
    return dates + pd.Timedelta("23h30min")


def spelled(pattern):
    return lambda dates: late(dates).dt.strftime(pattern)


def rewritten(came, left):
    dates = ADMISSIONS[["in", "out"]].apply(pd.to_datetime)
    return ADMISSIONS.assign(**{"in": came(dates["in"]), "out": left(dates["out"])})


FORMS = {
    "datetime": lambda dates: dates,
    "seconds": lambda dates: dates.astype("datetime64[s]"),
    "date": lambda dates: dates.dt.date,
    "arrow date": lambda dates: dates.dt.date.astype("date32[pyarrow]"),
    "arrow time": lambda dates: late(dates).astype("timestamp[ms][pyarrow]"),
    "period": lambda dates: dates.dt.to_period("D"),
    "objects": lambda dates: late(dates).astype(object),
    "time of day": late,
    "zoned": lambda dates: late(dates).dt.tz_localize(DETROIT),
    "midnight in UTC": lambda dates: dates.dt.tz_localize("UTC"),
    "number": lambda dates: dates.dt.strftime("%Y%m%d").astype(float),
} | {
    pattern: spelled(pattern)
    for pattern in (
        "%Y/%m/%d",
        "%Y%m%dT%H%M%S",
        "%Y%m%d%H%M",
        " %d %B %Y ",
        "%b %d, %Y %I:%M %p",
        "%d%b%Y:%H:%M:%S",
        "%A, %B %d, %Y",
        "%Y-%m-%dT%H:%M:%S.%fZ",
        "%Y-%m-%d %H:%M+05:30",
    )
}


@pytest.mark.parametrize("form", FORMS.values(), ids=list(FORMS))
def test_every_form_gives_the_same_days(form):
    for came, left in (form, form), (form, FORMS["date"]), (FORMS["date"], form):
        assert outcomes(stays_of(rewritten(came, left))) == OUTCOMES


@pytest.mark.parametrize("pattern", ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y %H:%M", "%m-%d-%y"])
def test_the_one_order_that_suits_a_column_is_taken(pattern):
    assert outcomes(stays_of(rewritten(spelled(pattern), spelled(pattern)))) == OUTCOMES


@pytest.mark.parametrize(
    "others", [["03/04/2024"], ["2024-03-25", "25 March 2024"], ["25/03/2024", "03/25/2024"]]
)
def test_a_column_that_suits_both_orders_or_neither_is_ambiguous(others):
    rows = [(who, "2024-01-01", out) for who, out in enumerate(["05/03/2024", *others])]
    with pytest.raises(ArcsurvError, match=r"out is ambiguous in .*05/03/2024.*dayfirst"):
        stays_of(admissions_of(*rows))
    for dayfirst, month in (True, 3), (False, 5):
        assert stays_of(admissions_of(rows[0]), dayfirst=dayfirst)["out"][0].month == month


@pytest.mark.parametrize("pattern", ["%d.%m.%y %H:%M", "%d-%b-%y"])
def test_a_short_year_that_could_be_the_day_needs_the_order_stated(pattern):
    admissions = rewritten(spelled(pattern), spelled(pattern))
    with pytest.raises(ArcsurvError, match=r"out is ambiguous in \d rows \(0, 1, .*dayfirst"):
        stays_of(admissions)
    assert outcomes(stays_of(admissions, dayfirst=True)) == OUTCOMES


def test_one_impossible_day_does_not_turn_a_columns_days_into_years():
    with pytest.raises(ArcsurvError, match="out is ambiguous in row 0"):
        stays_of(admissions_of((1, "2024-01-01", "25/03/24"), (2, "2024-01-01", "31/04/24")))


def test_dayfirst_leaves_year_first_dates_alone():
    assert outcomes(stays_of(ADMISSIONS, dayfirst=True)) == OUTCOMES


def test_a_date_that_contradicts_dayfirst_is_refused():
    with pytest.raises(ArcsurvError, match="dayfirst=True in row 0: 01/13/2024"):
        stays_of(admissions_of((1, "02/01/2024", "01/13/2024")), dayfirst=True)


@pytest.mark.parametrize(
    "text",
    [
        *("2024-02-30", "2024-13-01", "2024-03", "March 2024", "5 March", "today", "10:30", 45296),
        *("2024-03-05 25:00", "2024-03-05 10:00 IST", "2024-03-05 10:00+99:00", "Tue Mar 2024"),
    ],
)
def test_what_is_not_a_whole_date_is_refused(text):
    with pytest.raises(ArcsurvError, match="out is not a whole date in row 0"):
        stays_of(admissions_of((1, "2024-01-01", text)))


def test_days_are_counted_in_the_hospitals_zone():
    zoned = FORMS["zoned"]

    def utc(dates):
        return zoned(dates).dt.tz_convert("UTC")

    assert outcomes(stays_of(rewritten(zoned, utc))) == OUTCOMES
    assert outcomes(stays_of(rewritten(utc, FORMS["date"]), timezone=DETROIT)) == OUTCOMES
    with pytest.raises(ArcsurvError, match="not known"):
        stays_of(ADMISSIONS, timezone="Detroit")


def test_times_whose_zone_is_unsettled_need_it_named():
    def with_offsets(dates):  # the clocks go forward on 10 March
        return FORMS["zoned"](dates).astype(str)

    for admissions in rewritten(with_offsets, with_offsets), rewritten(late, FORMS["zoned"]):
        with pytest.raises(ArcsurvError, match=r"rows \(.*timezone="):
            stays_of(admissions)
        assert outcomes(stays_of(admissions, timezone=DETROIT)) == OUTCOMES


def test_an_offset_after_a_name_keeps_its_sign():
    stays = stays_of(admissions_of((1, "2024-01-01", "2024-01-05 10:00 GMT+2")))
    assert stays.loc[0, "out"] == pd.Timestamp("2024-01-05 08:00Z")


def test_a_discharge_hours_before_its_admission_is_refused():
    with pytest.raises(ArcsurvError, match="out is before in in row 0"):
        stays_of(admissions_of((1, "2024-01-01 15:00", "2024-01-01 09:00")))
