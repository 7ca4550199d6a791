"""Simulated admissions and laboratory results of patients with heart failure."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from arcsurv.arrays import Floats
from arcsurv.checks import check_count, check_size
from arcsurv.progress import clocked

_OPENING = np.datetime64("2010-01-01T00:00")
_RECORDED_DAYS = 3652
_MOST_STAYS = 30
_DAY = 24 * 60  # times are in minutes

# A test's log is linear in three hidden states of the stay: poor kidneys, congestion and frailty.
_TESTS = pd.DataFrame.from_dict(
    {
        "albumin": (3.5, 0.15, 0.1, -0.1, -0.7, 0.6, 1),
        "alt": (26, 0.7, 0.0, 0.3, 0.0, 0.55, 0),
        "bicarbonate": (26, 0.14, -0.4, 0.0, 0.0, 0.99, 0),
        "bilirubin": (0.8, 0.6, 0.0, 0.4, 0.1, 0.55, 1),
        "bnp": (800, 0.9, 0.3, 0.8, 0.0, 0.8, 0),
        "bun": (28, 0.5, 0.8, 0.3, 0.1, 0.99, 0),
        "creatinine": (1.4, 0.4, 0.9, 0.0, 0.0, 0.99, 2),
        "glucose": (125, 0.3, 0.0, 0.0, 0.1, 0.98, 0),
        "haemoglobin": (11.5, 0.16, -0.3, 0.0, -0.6, 0.97, 1),
        "platelets": (215, 0.35, 0.0, -0.1, 0.0, 0.97, 0),
        "potassium": (4.2, 0.1, 0.4, 0.0, 0.0, 0.99, 1),
        "sodium": (138, 0.025, 0.0, -0.5, -0.2, 0.99, 0),
        "troponin": (0.03, 1.2, 0.3, 0.4, 0.0, 0.7, 2),
        "wbc": (8, 0.33, 0.0, 0.1, 0.3, 0.97, 1),
    },
    orient="index",
    columns=["median", "spread", "kidneys", "congestion", "frailty", "ordered", "decimals"],
)
TYPICAL_LABS: dict[str, float] = _TESTS["median"].to_dict()  # for lab_features(typical=)
_LOADINGS = _TESTS[["kidneys", "congestion", "frailty"]].to_numpy()
_LOG_HAZARD = np.array([0.35, 0.45, 0.3])


class Records(NamedTuple):
    """The two tables of a hospital's records."""

    admissions: pd.DataFrame
    labs: pd.DataFrame


@clocked
def make_ehr(patients: int = 5675, seed: int = 0) -> Records:
    """Simulate ten years of records, to stand in for the ARC paper's private ones.

    About a quarter of stays are followed by a readmission within 30 days, at a rate that rises
    with hidden states which the labs measure. Like real records, these hold transfers, deaths,
    zeros, tests never taken, and results from clinic visits after discharge.

    Parameters
    ----------
    patients : int
        The default gives first to fourth stays in about the numbers of the paper's HF1 to HF4.
    seed : int

    Returns
    -------
    admissions : DataFrame
        `id`, `admitted`, `discharged`, `last_seen`, `died`, `age` and `sex`.
    labs : DataFrame
        `id`, `taken`, `test` and `value`, of 14 tests: 98 columns from `ehr.lab_features`.
        `datasets.TYPICAL_LABS` has each test's median, for its `typical`.

    Examples
    --------
    >>> admissions, labs = make_ehr(patients=100, seed=1)
    >>> admissions["id"].nunique(), labs["test"].nunique()
    (100, 14)
    """
    check_size("Simulated records", check_count("patients", patients), 2500, "Ask for fewer.")
    rng = np.random.default_rng(check_count("seed", seed, 0))
    shape = (patients, _MOST_STAYS)
    age = rng.normal(70, 12, patients).clip(25, 98)
    lasting = rng.standard_normal((patients, 1, 3))
    lasting[:, 0, 2] = 0.8 * lasting[:, 0, 2] + 0.6 * (age - 70) / 12
    states = 0.7 * lasting + 0.7 * rng.standard_normal((*shape, 3))
    risk = np.exp(states @ _LOG_HAZARD)

    # Every patient has a course of stays; the records hold those before follow-up ends.
    length = 1 + rng.poisson(4 * risk**0.3)
    at_home = np.ceil(170 * (rng.exponential(size=shape) / risk) ** (1 / 0.75))
    left = rng.integers(_RECORDED_DAYS - 120, size=(patients, 1)) + (length + at_home).cumsum(1)
    left -= at_home
    came = left - length
    death = left[:, 0] + np.ceil(rng.exponential(1650 / risk.mean(1) ** 0.5))
    lost = np.minimum(left[:, 0] + np.ceil(rng.exponential(2700, patients)), _RECORDED_DAYS)
    end = np.minimum(death, lost)
    patient, _ = recorded = np.nonzero(came < end[:, None])
    left = np.minimum(left, np.where(death <= lost, death, _RECORDED_DAYS)[:, None])
    came = came[recorded] * _DAY + rng.integers(1, _DAY, size=len(patient))
    left = left[recorded] * _DAY + rng.integers(9 * 60, 19 * 60, size=len(patient))
    np.maximum.at(end, patient, left // _DAY)

    stays = pd.DataFrame(
        {
            "id": patient + 1,
            "admitted": _dates(came),
            "discharged": _dates(left),
            "last_seen": _dates(end * _DAY)[patient],
            "died": pd.Series(_dates(death * _DAY)[patient]).where((death <= lost)[patient]),
            "age": (
                age[patient] + (came - came[np.searchsorted(patient, patient)]) / _DAY / 365.25
            ).astype(int),
            "sex": rng.choice(["f", "m"], patients)[patient],
        }
    )
    labs = _results(patient + 1, came, left, end[patient] * _DAY, states[recorded], rng)
    return Records(_with_transfers(stays, rng), labs)


def _dates(minutes: np.ndarray) -> np.ndarray:
    return (_OPENING + minutes.astype(np.int64)).astype("M8[us]")


def _with_transfers(stays: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Record some stays as two admissions, as a move between wards often is."""
    moved = rng.random(len(stays)) < 0.05
    halfway = (stays["admitted"] + (stays["discharged"] - stays["admitted"]) / 2).dt.floor("min")
    before = stays.assign(discharged=stays["discharged"].mask(moved, halfway))
    after = stays.assign(admitted=halfway)[moved]
    return pd.concat([before, after]).sort_values(["admitted", "id"], ignore_index=True)


def _results(
    ids: np.ndarray,
    came: Floats,
    left: Floats,
    end: Floats,
    states: Floats,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """Each stay's results, and some from a clinic in the two weeks after it."""
    shape = (len(ids), len(_TESTS))
    ordered = _TESTS["ordered"].to_numpy()
    repeats = rng.poisson(0.4 * ordered**3 * ((left - came) / _DAY)[:, None])
    counts = (rng.random(shape) < ordered) * (1 + repeats)
    stay, test = np.divmod(np.repeat(np.arange(counts.size), counts.ravel()), len(_TESTS))
    in_clinic = rng.random(len(stay)) < 0.03 * (counts[stay, test] > 1)
    begins = np.where(in_clinic, left[stay] + 1, came[stay])
    taken = begins + rng.random(len(stay)) * np.where(in_clinic, 14 * _DAY, (left - came)[stay])

    own = np.sqrt(1 - (_LOADINGS**2).sum(1)) * rng.standard_normal(shape)
    z = 0.9 * (states @ _LOADINGS.T + own)[stay, test] + 0.4 * rng.standard_normal(len(stay))
    median, spread, decimals = _TESTS[["median", "spread", "decimals"]].to_numpy()[test].T
    labs = pd.DataFrame(
        {
            "id": ids[stay],
            "taken": _dates(taken),
            "test": pd.Categorical.from_codes(test, _TESTS.index),
            "value": np.round(median * np.exp(spread * z) * 10**decimals) / 10**decimals,
        }
    )
    return labs[~in_clinic | (taken < end[stay])].sort_values(
        "taken", kind="stable", ignore_index=True
    )
