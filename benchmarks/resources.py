"""The sections on memory and on starting up."""

import os
import subprocess
import sys
import tempfile
from importlib.resources import files
from importlib.util import find_spec

from scipy import sparse

from benchmarks.paths import lambdas
from benchmarks.problems import SHAPES, sparse_design
from benchmarks.rows import Row, section
from benchmarks.timing import peak_megabytes

LARGE = ["ehr", "tall", "wide", "square"]


@section(
    {
        f"{name}, {method}": (SHAPES[name], method)
        for name in LARGE
        for method in ("fit_path", "fit")
    }
    | {"tall, fit, formula": (SHAPES["tall"], "fit", "lasso", "formula")}
    | {"wide, fit_path, ken": (SHAPES["wide"], "fit_path", "ken")}
    | {"wide, fit, ridge": (SHAPES["wide"], "fit", "ridge")}
    | {"sparse, fit_path": (sparse_design, "fit_path")}
)
def memory(make, method, penalty="lasso", interface="arrays"):
    """Peak memory of a path or a cross-validation, one copy of the design matrix included."""
    problem = make()
    X, lams = problem.X, lambdas(problem) * {"ken": 2, "ridge": 1000}.get(penalty, 1)
    size = sum(x.nbytes for x in ([X.data, X.indices] if sparse.issparse(X) else [X])) / 1e6

    def fit(lams):
        return getattr(problem.model(interface), method)(penalty, lams=lams).params

    fit(lams[:5])  # imports and compiles
    return Row(size + peak_megabytes(lambda: fit(lams)), "X", size, 2.5, cost=True, unit="MB")


READ = (
    f"import pandas; gbsg = pandas.read_csv({str(files('arcsurv.datasets') / 'data/gbsg.csv')!r})"
)
OURS = """from arcsurv import RegCoxModel
print(RegCoxModel.from_formula("Surv(rfstime, status) ~ age + nodes", gbsg).fit({}).summary())"""
LIFELINES = """from lifelines import CoxPHFitter
CoxPHFitter().fit(gbsg, "rfstime", "status", formula="age + nodes").print_summary()"""


def new_process(code, **variables):
    """The CPU seconds of a new Python that runs `code`, and what it wrote to stderr."""
    command, before = [sys.executable, "-c", f"{READ}\n{code}"], os.times()
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, check=True)
    return sum(os.times()[2:4]) - sum(before[2:4]), done.stderr.decode()


def warm_process(code):
    return min(new_process(code)[0] for _ in range(3))


FITS = {"fit(lam=0)": ("lam=0",), "fit()": ("",)}


@section(FITS)
def startup(options):
    """A new process that imports, reads gbsg, fits from a formula and prints the summary."""
    ours = warm_process(OURS.format(options))
    if not find_spec("lifelines"):
        return Row.beside_fastest(ours, {}, 1, ["lifelines skipped (not installed)"])
    return Row(ours, "lifelines", warm_process(LIFELINES), 1)


@section(FITS)
def compilation(options):
    """What the first such process of an install takes beyond a later one."""
    with tempfile.TemporaryDirectory() as empty:
        (first, notice), (later, _) = (
            new_process(OURS.format(options), NUMBA_CACHE_DIR=empty) for _ in range(2)
        )
    note = "with a notice" if "compiling" in notice else "with no notice"
    return Row(first - later, "the allowance", 10, 1, note, cost=True)
