"""Small records whose answers are worked on paper in the tests."""

import pandas as pd

from arcsurv import ehr


def admissions_of(*rows, extra=()):
    return pd.DataFrame(list(rows), columns=["id", "in", "out", *extra])


def stays_of(admissions, **options):
    return ehr.readmissions(admissions, id="id", admitted="in", discharged="out", **options)


def labs_of(*rows):
    return pd.DataFrame(list(rows), columns=["id", "at", "lab", "result"])


def features_of(labs, stays, **options):
    return ehr.lab_features(labs, stays, id="id", taken="at", test="lab", value="result", **options)


def outcomes(stays):
    return list(stays[["id", "stay", "time", "status"]].itertuples(index=False, name=None))


ADMISSIONS = admissions_of(
    ("a", "2024-01-01", "2024-01-05"),
    ("a", "2024-02-04", "2024-02-10"),  # on the 30th day
    ("a", "2024-03-12", "2024-03-13"),  # on the 31st: February has 29 days
    ("b", "2024-01-01", "2024-01-20"),
    ("b", "2024-01-03", "2024-01-04"),  # inside the first
    ("b", "2024-01-10", "2024-01-22"),  # overlaps the first, though not the second
    ("b", "2024-01-22", "2024-01-25"),  # a transfer
    ("b", "2024-01-26", "2024-01-26"),  # back the next day
    ("c", "2024-03-20", "2024-03-31"),  # the records end here
)
OUTCOMES = [
    ("a", 1, 30, 1),
    ("a", 2, 30, 0),
    ("a", 3, 18, 0),
    ("b", 1, 1, 1),
    ("b", 2, 30, 0),
    ("c", 1, 0, 0),
]
