"""Check that long calls show a bar and hear Ctrl-C, and that hopeless ones are refused at once.

The calls run in a child process, on a pseudo-terminal and under a memory cap. This process watches
the terminal, and sends SIGINT to a call that has had its time.
"""

import argparse
import json
import os
import pty
import resource
import select
import signal
import subprocess
import sys
import tempfile
import termios
import time
import warnings
from functools import cache, lru_cache, partial
from pathlib import Path

from benchmarks.timing import pin_environment

pin_environment()

import numpy as np  # noqa: E402

import arcsurv  # noqa: E402
from arcsurv.exceptions import ArcsurvError  # noqa: E402
from benchmarks import shapes  # noqa: E402
from benchmarks.calls import COX, REGRESSIONS, build  # noqa: E402
from benchmarks.problems import FORMULA, simulate  # noqa: E402

MEMORY_CAP, ALLOWED_SECONDS = 8 * 2**30, 2
MILLION = 1_000_000
AFT, FINE_GRAY, CAUSE_SPECIFIC = REGRESSIONS.values()
PLANN, FOREST, COXBOOST, BOOSTCI = (
    partial(build, getattr(arcsurv, f"{name}Model"))
    for name in ("PLANN", "SurvivalForest", "CoxBoost", "BoostCI")
)
data = lru_cache(2)(simulate)


def fit(model, n, p, *arguments, **options):
    return lambda: partial(
        lambda problem: model(problem, "arrays").fit(*arguments, **options), data(n, p)
    )


@lru_cache(1)
def fitted(model, n, p, **options):
    return model(data(n, p), "formula").fit(**options)


def after(title, model, n, p, calls, **options):
    """Cases that start from one fit. Each of the `calls` takes the results and the problem."""

    def prepare(call):
        return partial(call, fitted(model, n, p, **options), data(n, p))

    return {
        f"{name} of {title}, {n:,} x {p:,}": partial(prepare, call) for name, call in calls.items()
    }


def formula(model, text, n, p, change=lambda table: table, **settings):
    return lambda: partial(
        lambda table: model.from_formula(text, table, **settings).fit(lam=0),
        change(data(n, p).table),
    )


def with_missing_values(table):
    lost = np.random.default_rng(0).random(table.shape) < 0.05
    return table.mask(lost & table.columns.str.startswith("x"))


def codes(model, n, p, **options):
    return lambda: partial(
        lambda problem: model(problem, "arrays").fit(**options), shapes.codes(0, n, p)
    )


def times(problem):
    return np.quantile(problem.time, [0.25, 0.5, 0.75])


def start_session(problem):
    options = {"initial": 500, "test_size": 0.1, "path": "study.db"}
    return arcsurv.ActiveSession.from_formula(FORMULA, problem.table, **options)


@cache
def session():
    Path("study.db").unlink(missing_ok=True)
    return start_session(data(MILLION, 20)).run(2)


def with_session(call):
    return lambda: partial(call, session(), data(MILLION, 20))


def curves(res, problem, cause):
    if cause is None:
        return res.survival_curves(problem.table)
    return res.incidence_curves(problem.table, cause=cause)


def of_any_model(cause=None):
    return {
        "summary": lambda res, p: str(res.summary()),
        "curves": lambda res, p: curves(res, p, cause).at(times(p)),
        "assess": lambda res, p: res.assess(None, times(p), cause),
    }


def of_a_regression(cause=None):
    intervals = {"intervals": lambda res, p: curves(res, p, cause).conf_int(times(p))}
    return of_any_model(cause) | intervals | REPORT


REPORT = {"report": lambda res, p: res.report("report.html")}
OF_COX = of_a_regression() | {
    "test_ph": lambda res, p: res.test_ph(),
    "dfbeta": lambda res, p: res.residuals("dfbeta"),
    "anova": lambda res, p: res.anova(),
}
OF_MANY_ROWS = {
    "medians": lambda res, p: res.survival_curves().median(),
    "conditional": lambda res, p: res.survival_curves(given=times(p)[0]).rmst(times(p)[2]),
    "marginal": lambda res, p: res.marginal_curves("x0", [0, 1]).conf_int(times(p)),
    "validate": lambda res, p: res.validate(),
    "save": lambda res, p: res.save("model.json"),
    "compare_models": lambda res, p: arcsurv.compare_models({"a": res, "b": res}, p.table),
}
OF_A_PENALTY = REPORT | {
    "summary": lambda res, p: str(res.summary()),
    "debiased": lambda res, p: str(res.debiased().summary()),
}
# Each case prepares its data, and gives the call that is watched.
CASES = {
    "refused: Cox, lam=0, 300 x 20,000": fit(COX, 300, 20_000, lam=0),
    "refused: AFT, 300 x 20,000": fit(AFT, 300, 20_000),
    "refused: Fine-Gray, 300 x 20,000": fit(FINE_GRAY, 300, 20_000),
    "refused: cause-specific, 300 x 20,000": fit(CAUSE_SPECIFIC, 300, 20_000),
    "refused: PLANN, 300 x 20,000": fit(PLANN, 300, 20_000),
    "refused: lam=0, codes, 100,000 x 50,000": codes(COX, 100_000, 50_000, lam=0),
    "refused: forest, codes, 100,000 x 50,000": codes(FOREST, 100_000, 50_000),
    "refused: forest, 1,000,000 x 20": fit(FOREST, MILLION, 20),
    "Cox, 1,000,000 x 20": fit(COX, MILLION, 20),
    "AFT, enet, 1,000,000 x 20": fit(AFT, MILLION, 20, "enet"),
    "Fine-Gray, enet, 1,000,000 x 20": fit(FINE_GRAY, MILLION, 20, "enet"),
    "PLANN, 1,000,000 x 20": fit(PLANN, MILLION, 20),
    "CoxBoost, 1,000,000 x 20": fit(COXBOOST, MILLION, 20),
    "BoostCI, 1,000,000 x 20": fit(BOOSTCI, MILLION, 20),
    "forest, 400,000 x 20": fit(FOREST, 400_000, 20),
    "PLANN, 300 x 1,000": fit(PLANN, 300, 1000),
    "PLANN, 2,000 x 1,000": fit(PLANN, 2000, 1000),
    "forest, 5,000 x 5,000": fit(FOREST, 5000, 5000),
    "Cox, ridge, 5,000 x 5,000": fit(COX, 5000, 5000, "ridge"),
    "Cox, ken, 5,000 x 5,000": fit(COX, 5000, 5000, "ken"),
    "Cox, group, 5,000 x 5,000": fit(COX, 5000, 5000, "group"),
    "Cox, oscar, 5,000 x 5,000": fit(COX, 5000, 5000, "oscar"),
    "Cox, lam=0, 20,000 x 5,000": fit(COX, 20_000, 5000, lam=0),
    "AFT, 20,000 x 5,000": fit(AFT, 20_000, 5000),
    "Fine-Gray, 20,000 x 5,000": fit(FINE_GRAY, 20_000, 5000),
    "Cox, lam=0, codes, 50,000 x 8,000": codes(COX, 50_000, 8000, lam=0),
    "tt(), 100,000 x 20": formula(arcsurv.RegCoxModel, f"{FORMULA} + tt(x0, log(t))", 100_000, 20),
    "imputation, 100,000 x 20": formula(
        arcsurv.RegCoxModel, FORMULA, 100_000, 20, with_missing_values, missing="impute"
    ),
    **after("Cox", COX, MILLION, 20, OF_COX | OF_MANY_ROWS, lam=0),
    **after("Cox", COX, 8000, 3500, OF_COX, lam=0),
    **after("lasso", COX, 20_000, 3500, OF_A_PENALTY, penalty="lasso", lam=0.02),
    **after("ridge", COX, 2000, 5000, OF_A_PENALTY, penalty="ridge", lam=1.0),
    **after("AFT", AFT, MILLION, 20, of_a_regression()),
    **after("Fine-Gray", FINE_GRAY, MILLION, 20, of_a_regression(cause=1)),
    **after("cause-specific", CAUSE_SPECIFIC, 200_000, 20, of_a_regression(cause=1)),
    **after("PLANN", PLANN, 200_000, 20, of_any_model(), decay=1.0, starts=1, tol=0.01),
    **after("forest", FOREST, 200_000, 20, of_any_model(), trees=25, min_leaf=20_000),
    "session, start": lambda: partial(start_session, data(MILLION, 20)),
    "session, run": with_session(lambda study, p: study.run(100)),
    "session, query": with_session(lambda study, p: study.query()),
    "session, summary": with_session(lambda study, p: str(study.summary())),
    "session, report": with_session(lambda study, p: study.report("report.html")),
    "session, open": with_session(lambda _, p: arcsurv.ActiveSession.open("study.db", p.table)),
}
FIRST_COMPILE = "the first compile"


class Ear:
    """Finds the longest CPU time for which a signal, be it Ctrl-C's, would wait for its handler."""

    def __enter__(self):
        self.last, self.longest, self.place = time.process_time(), 0, ""
        signal.signal(signal.SIGPROF, self.hear)
        signal.signal(signal.SIGINT, self.hear)
        signal.setitimer(signal.ITIMER_PROF, 0.05, 0.05)
        return self

    def hear(self, number, frame):
        if (wait := time.process_time() - self.last) > self.longest:
            while frame.f_back and not frame.f_globals["__name__"].startswith("arcsurv"):
                frame = frame.f_back
            self.longest, self.place = wait, f"{frame.f_globals['__name__']}:{frame.f_lineno}"
        self.last = time.process_time()
        if number == signal.SIGINT:
            raise KeyboardInterrupt

    def __exit__(self, *_):
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.setitimer(signal.ITIMER_PROF, 0)
        self.hear(None, sys._getframe())


def child(names):
    """Make each call, between two lines of JSON."""
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    warnings.simplefilter("ignore")
    for name in names:
        call = CASES.get(name, fit(COX, 300, 20))()
        begun, ending = time.process_time(), "done"
        try:
            with Ear() as ear:
                print(json.dumps(name), flush=True)
                call()
        except KeyboardInterrupt:
            ending = "interrupted"
        except ArcsurvError:
            ending = "refused"
        except Exception as error:
            ending = f"FAILED with {error!r:.80}"
        print(json.dumps([ending, time.process_time() - begun, ear.longest, ear.place]), flush=True)


def watch(names, patience, **environment):
    """Run the cases in a child, and print a row for each. Gives the number that missed."""
    terminal, stderr = pty.openpty()
    termios.tcsetwinsize(stderr, (24, 100))
    environment |= {"PYTHONPATH": str(Path(__file__).parents[1])}
    command = [sys.executable, "-m", "benchmarks.answering", "--child", *names]
    pipes = {"stdout": subprocess.PIPE, "stderr": stderr, "bufsize": 0}
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(command, cwd=folder, env=os.environ | environment, **pipes) as process,
    ):
        return sum(not watch_one(process, terminal, patience) for _ in names)


def watch_one(process, terminal, patience):
    """Print what one call did, and say whether it answered."""
    written = b""
    while terminal in select.select([terminal, process.stdout], [], [])[0]:
        written += os.read(terminal, 2**16)  # the bars of the preparation
    if not (line := process.stdout.readline()):
        raise SystemExit(written.decode()[-2000:])
    name, seen, sent = json.loads(line), [time.monotonic()], None
    while process.stdout not in (
        ready := select.select([terminal, process.stdout], [], [], 0.1)[0]
    ):
        if ready and os.read(terminal, 2**16).strip():
            seen.append(time.monotonic())
        if not sent and time.monotonic() - seen[0] > patience:
            process.send_signal(signal.SIGINT)
            sent = time.monotonic()
    silent = np.diff([*seen, time.monotonic()]).max()
    waited = time.monotonic() - sent if sent else 0
    ending, seconds, deaf, place = json.loads(process.stdout.readline())
    expected = ["refused"] if name.startswith("refused") else ["done", "interrupted", "refused"]
    answered = ending in expected and max(silent, deaf, waited) <= ALLOWED_SECONDS
    answered &= ending != "refused" or seconds <= ALLOWED_SECONDS
    figures = f"{seconds:.1f} | {silent:.1f} | {deaf:.1f} | {f'{waited:.1f}' if sent else ''}"
    verdict = "met" if answered else f"MISSED, deaf longest at {place}"
    print(f"| {name} | {ending} | {figures} | {verdict} |", flush=True)
    return answered


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.answering", description=__doc__)
    parser.add_argument("--only", nargs="+", default=[""], metavar="WORD", help="cases to keep")
    parser.add_argument("--patience", type=float, default=8, help="the seconds before Ctrl-C")
    parser.add_argument("--child", nargs="+", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.child:
        return child(given.child)
    names = [name for name in [*CASES, FIRST_COMPILE] if any(word in name for word in given.only)]
    print("| call | ending | CPU s | silent | deaf | Ctrl-C | result |\n" + "| --- " * 7 + "|")
    missed = 0
    if chosen := [name for name in names if name in CASES]:
        missed += watch(chosen, given.patience)
    if FIRST_COMPILE in names:
        with tempfile.TemporaryDirectory() as empty:
            missed += watch([FIRST_COMPILE], given.patience, NUMBA_CACHE_DIR=empty)
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main())
