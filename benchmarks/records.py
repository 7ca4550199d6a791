"""Time the preparation of a million admissions and ten million lab values.

Run `python benchmarks/records.py`. The target is a minute for both functions together.
"""

import time

import numpy as np
import pandas as pd

from arcsurv import ehr

TESTS = [f"test{number}" for number in range(14)]
MINUTE = pd.Timedelta(minutes=1)


def simulate(n_admissions, seed=0):
    """Unsorted tables with text ids, overlaps, and ten results an admission, some of them late."""
    rng = np.random.default_rng(seed)
    ids = pd.Series(rng.integers(n_admissions // 4, size=n_admissions)).map("P{:07d}".format)
    came = (
        pd.Timestamp("2010-01-01") + pd.Series(rng.integers(5_000_000, size=n_admissions)) * MINUTE
    )
    left = came + pd.Series(rng.integers(60, 14_000, size=n_admissions)) * MINUTE
    admissions = pd.DataFrame({"id": ids, "admitted": came, "discharged": left})
    labs = admissions.sample(10 * n_admissions, replace=True, random_state=seed, ignore_index=True)
    return admissions, pd.DataFrame(
        {
            "id": labs["id"],
            "taken": labs["admitted"] + pd.Series(rng.integers(8_000, size=len(labs))) * MINUTE,
            "test": pd.Series(TESTS).take(rng.integers(len(TESTS), size=len(labs))).array,
            "value": rng.lognormal(size=len(labs)),
        }
    )


def measure(admissions, labs):
    """CPU seconds of each function."""
    begun = time.process_time()
    stays = ehr.readmissions(admissions, id="id", admitted="admitted", discharged="discharged")
    between = time.process_time()
    ehr.lab_features(labs, stays, id="id", taken="taken", test="test", value="value")
    ended = time.process_time()
    return {"readmissions": between - begun, "lab_features": ended - between, "both": ended - begun}


def main():
    rows = {}
    for n in 100_000, 1_000_000:
        admissions, labs = simulate(n)
        rows["datetime", n] = measure(admissions, labs)
        rows["text", n] = measure(admissions.astype(str), labs.astype({"taken": str}))
    print(pd.DataFrame(rows).T.sort_index().rename_axis(["dates", "admissions"]).round(2))


if __name__ == "__main__":
    main()
