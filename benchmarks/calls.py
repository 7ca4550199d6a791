"""Time the default calls of every model on drawn shapes, to find any that falls off a cliff."""

import argparse
import tempfile
import time
import warnings
from pathlib import Path

from benchmarks.timing import pin_environment

pin_environment()

import numpy as np  # noqa: E402
import pandas as pd  # noqa: E402

import arcsurv  # noqa: E402
from benchmarks import shapes  # noqa: E402
from benchmarks.problems import FORMULA  # noqa: E402

REPS = 10  # of validate and bootstrap, whose time grows in proportion


def with_causes(problem):
    """The table in which every third event is a competing one."""
    competing = problem.status & (np.arange(len(problem.time)) % 3 == 0)
    return problem.table.assign(status=1 * problem.status + competing)


def competing(model, **settings):
    formula = FORMULA.replace("status", "status, censored=0")
    return lambda p: model.from_formula(formula, with_causes(p), **settings).fit("enet")


FITS = {
    "Cox, formula": lambda p: p.model("formula").fit(),
    **{
        f"Cox, {name}": lambda p, name=name: p.model().fit(name)
        for name in ("lasso", "ken", "oscar")
    },
    "AFT": lambda p: arcsurv.AFTModel(p.y, p.X).fit("enet"),
    "Fine-Gray": competing(arcsurv.FineGrayModel, cause=1),
    "cause-specific": competing(arcsurv.CauseSpecificModel),
    "CoxBoost": lambda p: arcsurv.CoxBoostModel(p.y, p.X).fit(),
    "session": lambda p: arcsurv.ActiveSession.from_formula(FORMULA, p.table).run(3),
}
CALLS = {
    "summary": lambda res, folder: str(res.summary()),
    "validate": lambda res, folder: res.validate(reps=REPS),
    "bootstrap": lambda res, folder: res.bootstrap(reps=REPS),
    "report": lambda res, folder: res.report(Path(folder, "report.html")),
}


def timed(call, *arguments):
    begun = time.process_time()
    answer = call(*arguments)
    return time.process_time() - begun, answer


def measure(problem, fits):
    """The CPU seconds of each fit, and of what is done with the first one's results."""
    seconds, results = zip(*(timed(FITS[name], problem) for name in fits))
    with tempfile.TemporaryDirectory() as folder:
        later = {name: timed(call, results[0], folder)[0] for name, call in CALLS.items()}
    return dict(zip(fits, seconds)) | later


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.calls", description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--shapes", type=int, default=len(shapes.FAMILIES))
    parser.add_argument("--fits", nargs="+", default=list(FITS), choices=list(FITS))
    given, rows = parser.parse_args(), {}
    warnings.simplefilter("ignore", arcsurv.exceptions.ArcsurvWarning)
    measure(shapes.simulated(0, shapes.mixed, 300, 10), given.fits)  # compiles
    for number in range(given.shapes):
        problem = shapes.drawn(given.seed, number)
        name = f"{shapes.family(number).__name__}, {problem}, {problem.status.sum()} events"
        rows[name] = measure(problem, given.fits)
        print(name, {call: round(seconds, 2) for call, seconds in rows[name].items()}, flush=True)
    table = pd.DataFrame(rows)
    means = np.exp(np.log(table).mean(axis=1))
    summary = {"geometric mean": means, "worst": table.max(axis=1), "on": table.idxmax(axis=1)}
    print(pd.DataFrame(summary).round(3).to_string())


if __name__ == "__main__":
    main()
