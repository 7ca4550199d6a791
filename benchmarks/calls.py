"""Time the default calls of every model on drawn shapes, to find any that falls off a cliff."""

import argparse
import signal
import tempfile
import time
import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks.timing import pin_environment

pin_environment()

import numpy as np  # noqa: E402
import pandas as pd  # noqa: E402
from numba.core.event import install_recorder  # noqa: E402
from scipy import sparse  # noqa: E402

import arcsurv  # noqa: E402
from arcsurv.exceptions import ArcsurvError, ArcsurvWarning  # noqa: E402
from benchmarks import shapes  # noqa: E402

REPS = 2  # of validate and bootstrap, whose time grows in proportion
ROUNDS, FIRST_LABELS = 5, 100
KINDS = len(shapes.FAMILIES) + 1  # of shape: the last is sparse codes


def build(model, problem, interface, /, *, compete=False, terms=".", **settings):
    """A model or a session. With `compete`, every third event is a competing one."""
    status = 1 * problem.status
    if compete:
        status += problem.status & (np.arange(len(status)) % 3 == 0)
    if interface == "arrays":
        y = arcsurv.Surv(problem.time, status, censored=0 if compete else None)
        return model(y, problem.X, **settings)
    formula = f"Surv(time, status{', censored=0' * compete}) ~ {terms}"
    table = problem.table.assign(status=status) if compete else problem.table
    return model.from_formula(formula, table, **settings)


def as_dense(problem, columns):
    X = problem.X[:, :columns]
    return replace(problem, X=X.toarray() if sparse.issparse(X) else X.copy())


def of_groups(model, compete=False):
    """Curves for the rows above and below the first column's mean."""

    def grouped(problem, interface):
        x = as_dense(problem, 1).X
        groups = replace(problem, X=1.0 * (x > x.mean()).ravel())
        return build(model, groups, interface, compete=compete)

    return grouped


def with_time_effect(problem, _):
    """Of the first 50 columns, one has an effect that changes."""
    return COX(as_dense(problem, 50), "formula", terms=". + tt(x0, log(t))")


def imputed(problem, interface):
    """Of the first 50 columns, five lack a tenth of their values."""
    problem = as_dense(problem, 50)
    first = problem.X[:, :5]
    first[np.random.default_rng(0).random(first.shape) < 0.1] = np.nan
    return COX(problem, interface, missing="impute")


def fit(model, *arguments, **options):
    return lambda problem, interface: model(problem, interface).fit(*arguments, **options)


def session(**settings):
    start = partial(build, arcsurv.ActiveSession, initial=FIRST_LABELS, test_size=0.2, **settings)
    return lambda problem, interface: start(problem, interface).run(ROUNDS)


COX = partial(build, arcsurv.RegCoxModel)
REGRESSIONS = {
    "AFT": partial(build, arcsurv.AFTModel),
    "Fine-Gray": partial(build, arcsurv.FineGrayModel, compete=True, cause=1),
    "cause-specific": partial(build, arcsurv.CauseSpecificModel, compete=True),
}
FITS = {
    "Cox": fit(COX),
    "Cox, lam=0": fit(COX, lam=0),
    **{f"Cox, {p}": fit(COX, p) for p in ("lasso", "ridge", "ken", "adaptive", "group", "oscar")},
    "Cox, tt()": fit(with_time_effect),
    "Cox, imputed": fit(imputed),
    "Kaplan-Meier": fit(of_groups(arcsurv.KaplanMeier)),
    "Aalen-Johansen": fit(of_groups(arcsurv.AalenJohansen, compete=True)),
    **{name: fit(model) for name, model in REGRESSIONS.items()},
    **{f"{name}, enet": fit(model, "enet") for name, model in REGRESSIONS.items()},
    "PLANN": fit(partial(build, arcsurv.PLANNModel)),
    "CoxBoost": fit(partial(build, arcsurv.CoxBoostModel)),
    "BoostCI": fit(partial(build, arcsurv.BoostCIModel)),
    "forest": fit(partial(build, arcsurv.SurvivalForestModel)),
    "session": session(),
    "session, AFT": session(model="weibull"),
    "session, causes": session(compete=True, cause=1),
}


def validate(res):
    return res.validate(reps=REPS, cause=1 if res.model.frame.y.causes else None)


def report(res):
    with tempfile.TemporaryDirectory() as folder:
        res.report(Path(folder, "report.html"))


# These cost several fits each, so they take turns.
COSTLY = {"validate": validate, "bootstrap": lambda res: res.bootstrap(reps=REPS), "report": report}


class Stopped(BaseException):
    """The call has had its time."""


def stop(*_):
    raise Stopped


def timed(call, limit):
    """The CPU seconds, how the call ended, and its answer. A call that compiled is made again."""
    while True:
        with install_recorder("numba:compile") as compilations:
            measured = timed_once(call, limit)
        if not compilations.buffer or measured[1] == "stopped":
            return measured


def timed_once(call, limit):
    signal.signal(signal.SIGPROF, stop)
    begun, ending, answer = time.process_time(), "done", None
    try:
        signal.setitimer(signal.ITIMER_PROF, limit)
        answer = call()
    except Stopped:
        ending = "stopped"
    except ArcsurvError as error:
        ending, answer = "refused", error
    except Exception as error:
        ending, answer = "failed", error
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    return time.process_time() - begun, ending, answer


def measure(problem, name, turn, limit):
    """Time a fit, its summary and a costly call: for each, its name, seconds, ending and answer."""
    interface = "arrays" if turn % 2 or sparse.issparse(problem.X) else "formula"
    interface = "formula" if "tt()" in name else interface
    _, ending, res = fitted = timed(partial(FITS[name], problem, interface), limit)
    yield "run" if name.startswith("session") else "fit", interface, *fitted
    if ending == "done":
        yield "summary", interface, *timed(lambda: str(res.summary()), limit)
        offered = [call for call in COSTLY if hasattr(res, call)]
        call = offered[turn // 2 % len(offered)]
        yield call, interface, *timed(partial(COSTLY[call], res), limit)


def drawn(seed, number):
    """The shape of this `number`, with its name."""
    lap, kind = divmod(number, KINDS)
    if kind < len(shapes.FAMILIES):
        problem = shapes.drawn(seed, lap * len(shapes.FAMILIES) + kind)
        family = shapes.family(kind).__name__.replace("_", " ")
    else:
        rows, columns = 10 ** np.random.default_rng([seed, number]).uniform([3, 2.5], [4.3, 3.7])
        problem, family = shapes.codes(seed, int(rows), int(columns)), "codes"
    return problem, f"{family}, {problem}, {problem.status.sum():,} events"


def closing_table(table):
    """In Markdown, a row for each call of each model. Refused calls are counted, and not timed."""
    lines = ["| model | call | calls | mean | worst | on | not done |", "| --- " * 7 + "|"]
    ranks = {name: rank for rank, name in enumerate([*FITS, "fit", "run", "summary", *COSTLY])}
    table = table.sort_values(["model", "call"], key=lambda names: names.map(ranks))
    for (model, call), own in table.groupby(["model", "call"], sort=False):
        endings = own["ending"][own["ending"] != "done"].value_counts()
        others = ", ".join(f"{count} {ending}" for ending, count in endings.items())
        times = ["", "", ""]
        if len(ran := own[own["ending"] != "refused"]):
            seconds = ran["seconds"].clip(lower=0.001)  # a timer makes the CPU's clock coarse
            worst, mean = ran.loc[seconds.idxmax()], np.exp(np.log(seconds).mean())
            times = [f"{mean:.2g}", f"{seconds.max():.2g}", f"{worst.on}, {worst.interface}"]
        lines.append(f"| {' | '.join([model, call, str(len(own)), *times, others])} |")
    return "\n".join(lines)


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.calls", description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--shapes", type=int, nargs="+", default=range(KINDS), help="by number")
    parser.add_argument("--fits", nargs="+", default=list(FITS), choices=list(FITS))
    parser.add_argument("--limit", type=float, default=10, help="the CPU seconds of a call")
    given, rows = parser.parse_args(), []
    warnings.simplefilter("ignore", ArcsurvWarning)
    for small in shapes.simulated(0, shapes.mixed, 300, 5), shapes.codes(0, 300, 30):
        for turn, name in enumerate(given.fits):
            list(measure(small, name, 0 if turn else 4, limit=0))  # imports and compiles
    for number in given.shapes:
        problem, shape = drawn(given.seed, number)
        print(f"{number}. {shape}")
        for name in given.fits:
            print(f"  {name:22}", end="")
            turn = number + list(FITS).index(name)
            for call, interface, seconds, ending, answer in measure(
                problem, name, turn, given.limit
            ):
                rows.append((name, call, shape, interface, seconds, ending))
                why = "" if ending == "done" else f" {ending} {str(answer or '')[:60]}"
                print(f"{call} {seconds:.2f}{why}", end="; ")
            print(flush=True)
    table = pd.DataFrame(rows, columns=["model", "call", "on", "interface", "seconds", "ending"])
    print(closing_table(table))
    print(f"\n{len(table)} calls took {table['seconds'].sum():.0f} s.")
    return (table["ending"] == "failed").any()


if __name__ == "__main__":
    raise SystemExit(int(main()))
