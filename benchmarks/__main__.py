"""Time arcsurv beside its peers. Set ADELIE_PYTHON to the Python of an environment with adelie."""

import argparse
import shlex
import subprocess
import sys
import time
import traceback
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from functools import partial
from importlib import import_module
from inspect import getdoc
from io import StringIO
from pathlib import Path

from benchmarks.timing import pin_environment

pin_environment()

from benchmarks import report  # noqa: E402
from benchmarks.rows import HEADINGS, RUN, SECTIONS, Row, geometric_mean  # noqa: E402

# Modules with their own options.
STUDIES = [
    "calls",
    "answering",
    "labels",
    "imputation",
    "inference",
    "plann",
    "boosting",
    "records",
    "assessment",
    "incidence",
]
ALONE = ["path", "ken", "threads", "limit", "cluster"]  # never run beside another section
LINE = "{:<28} {:>11}  {:<17} {:>11} {:>7} {:>9}  {:<7} {}"


def measured(measure, case, arguments):
    """A case's row. One that fails says so, and the run goes on."""
    try:
        row = measure(*arguments)
    except Exception as error:
        traceback.print_exc(limit=-3)
        row = Row(float("nan"), "", float("nan"), note=type(error).__name__, exact=False)
    row.case = case
    print(LINE.format(*row.cells()), flush=True)
    return row


def run_section(name, words):
    (measure, cases, mean_target), begun = SECTIONS[name], time.monotonic()
    chosen = [case for case in cases if any(word in case for word in words)]
    if not chosen:
        return []
    print(f"\n{name}: {getdoc(measure)}\n{LINE.format(*HEADINGS)}", flush=True)
    rows = [measured(measure, case, cases[case]) for case in chosen]
    if mean_target and len(rows) == len(cases):
        rows.append(measured(geometric_mean, "geometric mean", (rows, mean_target)))
    print(f"({time.monotonic() - begun:.0f} s)")
    return rows


def run_quietly(name, words, seed):
    """For a worker: the rows, and what the section would print."""
    load_sections()
    RUN.seed = seed
    with redirect_stdout(StringIO()) as printed:
        return run_section(name, words), printed.getvalue()


def run_sections(names, words, jobs):
    """Each section's rows. With several `jobs`, those not in ALONE share the machine."""
    shared = [name for name in names if jobs > 1 and name not in ALONE]
    results = {name: run_section(name, words) for name in names if name not in shared}
    with ProcessPoolExecutor(jobs) as pool:
        answers = pool.map(partial(run_quietly, words=words, seed=RUN.seed), shared)
        for name, (rows, printed) in zip(shared, answers):
            results[name] = rows
            print(printed, end="", flush=True)
    return {name: results[name] for name in names if results[name]}


def load_sections():
    for module in (
        "paths",
        "groups",
        "defaults",
        "fits",
        "aft",
        "competing",
        "resources",
        "features",
        "cluster",
        "assessment",
    ):
        import_module(f"benchmarks.{module}")


def main():
    load_sections()
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    names = f"by default {', '.join(SECTIONS)}; when named, the studies {', '.join(STUDIES)}"
    parser.add_argument("sections", nargs="*", help=names)
    parser.add_argument("--only", nargs="+", default=[""], metavar="WORD", help="cases to keep")
    parser.add_argument("--write", type=Path, metavar="FOLDER", help="for speed.md and speed.png")
    parser.add_argument("--seed", type=int, default=0, help="draws the fresh shapes")
    parser.add_argument("--jobs", type=int, default=1, help="sections that run at once")
    given = parser.parse_args()
    RUN.seed = given.seed
    if unknown := set(given.sections) - {*SECTIONS, *STUDIES}:
        parser.error(f"no section {', '.join(unknown)}; the sections are {names}")

    chosen = given.sections or SECTIONS
    results = run_sections([name for name in chosen if name not in STUDIES], given.only, given.jobs)
    for name in (name for name in chosen if name in STUDIES):
        subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
    if results:
        print("\n" + report.tally(results))
    elif not set(given.sections) & set(STUDIES):
        parser.error(f"no case's name holds {' or '.join(given.only)}")
    if results and given.write:
        report.write(results, given.write, f"{parser.prog} {shlex.join(sys.argv[1:])}")
    return any(not row.exact for rows in results.values() for row in rows)


if __name__ == "__main__":
    sys.exit(main())
