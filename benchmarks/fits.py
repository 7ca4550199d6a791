"""The sections that time whole fits, and what is done with them, beside a peer."""

from dataclasses import replace
from functools import partial
from shutil import which

import numpy as np

import arcsurv
from arcsurv import KaplanMeier, datasets, metrics
from benchmarks import peers, plann
from benchmarks.defaults import beside_cv_glmnet
from benchmarks.optimality import violation
from benchmarks.problems import FORMULA, SHAPES, simulate, with_efron
from benchmarks.rows import Row, section
from benchmarks.timing import fastest, warm

COXPH = {"coxph": partial(peers.in_r, "coxph")}
COX_PEERS = COXPH | {
    "survival (PyPI)": peers.survival,
    "lifelines": peers.lifelines,
    "statsmodels": peers.statsmodels,
}


@section(
    {
        "small, against coxph": (SHAPES["small"], COXPH, 1),
        "small": (SHAPES["small"], COX_PEERS, None),
        "ehr": (SHAPES["ehr"], COX_PEERS, 3),
        "tall": (SHAPES["tall"], COX_PEERS, 3),
        "a million rows": (lambda: simulate(1_000_000, 20, times=3650), COX_PEERS, 3),
    }
)
def unpenalised(make, rivals, target):
    """`fit(lam=0)` from a formula, with Efron ties and standard errors."""
    problem = with_efron(make())

    def fit():
        res = problem.model("formula").fit(lam=0)
        return res.params, res.bse

    ours, (params, _) = warm(fit)
    worst = violation(problem, [0], params.to_numpy()[None])
    seconds, notes = peers.contest(rivals, problem)
    notes = [str(problem), f"violation {worst:.1e}", *notes]
    return Row.beside_fastest(ours, seconds, target, notes, exact=worst <= 1e-6)


def curves(problem, res):
    return res.survival_curves(problem.table.head(100))


def deciles(problem):
    return np.quantile(problem.time, np.arange(1, 10) / 10)


def residuals(kind, refit=False):
    return lambda p, res: (p.model("formula").fit(lam=0) if refit else res).residuals(kind)


def kaplan_meier(problem):
    arms = problem.table[["time", "status"]].assign(arm=problem.X[:, 0] > 0)
    return KaplanMeier.from_formula("Surv(time, status) ~ arm", arms).fit()


# Each takes a problem and a new fit of it, and has a job of the same name in peers.R.
DIAGNOSTICS = {
    "concordance": lambda p, res: metrics.concordance(p.y, p.X[:, 0]).se,
    "curves": lambda p, res: curves(p, res).at(deciles(p)),
    "curves with intervals": lambda p, res: curves(p, res).conf_int(deciles(p)),
    **{f"fit and {kind}": residuals(kind, refit=True) for kind in ("martingale", "deviance")},
    **{kind: residuals(kind) for kind in ("score", "dfbeta", "schoenfeld", "scaled_schoenfeld")},
    "test_ph": lambda p, res: res.test_ph().table,
    "Kaplan-Meier": lambda p, res: kaplan_meier(p).tidy(),
    "log-rank": lambda p, res: kaplan_meier(p).logrank(),
}


@section({name: (name,) for name in DIAGNOSTICS})
def diagnostics(name):
    """Scores, curves and residuals on 100,000 x 10 with 3,650 times, beside R's survival.

    coxph computes martingale residuals as it fits, so two rows time the fit too, on both sides.
    """
    problem = with_efron(simulate(100_000, 10, times=3650))
    work = partial(DIAGNOSTICS[name], problem)
    ours, _ = warm(work, setup=lambda: problem.model("formula").fit(lam=0))
    seconds, notes = peers.contest({"R": partial(peers.in_r, name)}, problem)
    return Row.beside_fastest(ours, seconds, 2, notes)


@section(
    {f"{n:,} rows, {k} units": (n, k, s) for n, k, s in [(700, 5, 6), (700, 20, 3), (7000, 5, 1)]}
)
def network(n, hidden, starts):
    """One PLANN fit: the mean over random starts. nnet's table is built before the clock starts."""
    data = datasets.make_interactions(4, n)
    ours = plann.timed_fits(data, hidden, starts).mean()
    if not which("Rscript"):
        return Row.beside_fastest(ours["seconds"], {}, 30, ["nnet skipped (no Rscript)"])
    theirs = plann.nnet_fits(data, hidden, starts).mean()
    note = f"starts: {starts}; loss {ours['loss']:.1f}, nnet's {theirs['loss']:.1f}"
    return Row(ours["seconds"], "nnet", theirs["seconds"], 30, note)


def fitted_session(problem, **settings):
    session = arcsurv.ActiveSession.from_formula(FORMULA, problem.table, **settings)
    assert session.results.converged  # the first fit is not part of a round
    return session


def one_round(session):
    session.run(1)
    return session.results


@section({sampler: (sampler,) for sampler in ("importance", "gradient")})
def rounds(sampler):
    """A round of `ActiveSession` on ehr with 2,500 labels: query, teach, cross-validated refit."""
    problem = SHAPES["ehr"]()
    start = partial(fitted_session, problem, sampler=sampler, initial=2480)
    ours, res = warm(one_round, setup=start)
    rows = res.model.frame.index.to_numpy()
    labels = {name: getattr(problem, name)[rows] for name in ("X", "time", "status")}
    return beside_cv_glmnet(
        ours, res, replace(problem, **labels, weights=res.model.frame.weights), 5
    )


@section({sampler: (sampler,) for sampler in ("importance", "variance", "gradient", "uncertainty")})
def query(sampler):
    """`ActiveSession.query()` on 1,000,000 x 50 with 1,000 labels, as a multiple of one pass."""
    problem, beta = simulate(1_000_000, 50, times=3650), np.ones(50)
    start = partial(fitted_session, problem, sampler=sampler, initial=1000, lam=0.01)
    ours, _ = warm(arcsurv.ActiveSession.query, setup=start)
    return Row(ours, "X @ beta", fastest(lambda: problem.X @ beta)[0], 100, cost=True)
