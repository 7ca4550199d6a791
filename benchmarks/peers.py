"""How each peer is called. Its data is put into the form that it likes before the clock starts."""

import os
import subprocess
import tempfile
import warnings
from pathlib import Path

import numpy as np
from scipy import sparse

from benchmarks.problems import FORMULA
from benchmarks.timing import fastest, thread_settings

HERE = Path(__file__).parent
CAP = 60  # seconds for a peer's whole process


class Skipped(Exception):
    """A peer that does not count; the message says why."""


def standardised(problem):
    """The columns for the peers: glmnet 5.0 needs them centred, and the others do not scale."""
    mean, scale = problem.moments
    return np.asfortranarray((problem.X - mean) / scale)


def run_script(command, problem, lams, threads, *job):
    """The seconds that a peer's script prints, and the path that it leaves."""
    arrays = {name: getattr(problem, name) for name in ("time", "status", "start", "strata")}
    arrays |= {"weights": problem.weights, "l1_ratio": problem.l1_ratio, "lams": lams}
    if sparse.issparse(problem.X):
        X = sparse.csc_array(problem.X / problem.moments[1])
        arrays |= {"data": X.data, "indices": X.indices, "indptr": X.indptr}
    else:
        arrays["X"] = standardised(problem).T
    with tempfile.TemporaryDirectory() as folder:
        for name, values in arrays.items():
            if values is not None:
                np.asarray(values, float).tofile(Path(folder, name))
        command = [*command, folder, problem.ties, str(threads), *job]
        environment = os.environ | thread_settings(threads)
        try:
            done = subprocess.run(command, env=environment, capture_output=True, timeout=CAP)
        except FileNotFoundError:
            raise Skipped(f"{command[0]} is not installed") from None
        except subprocess.TimeoutExpired:
            raise Skipped(f"stopped after {CAP} s") from None
        if done.returncode:
            raise Skipped("failed: " + " ".join(done.stderr.decode().split())[-150:])
        betas = Path(folder, "betas")
        path = np.fromfile(betas).reshape(-1, problem.X.shape[1]) if betas.exists() else None
    return float(done.stdout), path


def in_r(job, problem, lams=None, threads=1):
    """One of the jobs of peers.R."""
    return run_script(["Rscript", HERE / "peers.R"], problem, lams, threads, job)


def adelie(problem, lams, threads, group_size=1):
    if not (python := os.environ.get("ADELIE_PYTHON")):
        raise Skipped("ADELIE_PYTHON is not set")
    return run_script([python, HERE / "adelie_path.py"], problem, lams, threads, str(group_size))


def scikit_survival(problem, lams, threads):
    from sksurv.linear_model import CoxnetSurvivalAnalysis

    X, y = standardised(problem), np.rec.fromarrays([problem.status, problem.time])
    coxnet = CoxnetSurvivalAnalysis(alphas=lams, l1_ratio=problem.l1_ratio)
    return fastest(lambda: coxnet.fit(X, y).coef_.T, threads)


def lifelines(problem):
    from lifelines import CoxPHFitter

    return fastest(lambda: CoxPHFitter().fit(problem.table, "time", "status").standard_errors_)


def statsmodels(problem):
    from statsmodels.duration.hazard_regression import PHReg

    if len(problem.time) > 10_000:
        raise Skipped("not run beyond 10,000 rows")
    return fastest(lambda: PHReg(problem.time, problem.X, problem.status, ties="efron").fit().bse)


def survival(problem):
    import survival as package

    formula = FORMULA.replace(".", " + ".join(problem.table.columns[:-2]))
    return fastest(lambda: package.vcov(package.coxph(formula, problem.table, ties="efron")))


def contest(peers, *arguments, remark=lambda answer: ""):
    """The seconds of each `peer(*arguments)` that counts, and a note on every one."""
    seconds, notes = {}, []
    for name, peer in peers.items():
        try:
            with warnings.catch_warnings(action="ignore"):
                taken, answer = peer(*arguments)
            notes.append(f"{name} {taken:.3g} s{remark(answer)}")
            seconds[name] = taken
        except (Skipped, ImportError, ArithmeticError) as reason:
            notes.append(f"{name} skipped ({reason})")
    return seconds, notes
