"""The sections on competing risks."""

from dataclasses import replace
from functools import partial

import numpy as np

from arcsurv import AalenJohansen, CauseSpecificModel, FineGrayModel, Surv
from benchmarks import peers
from benchmarks.problems import simulate
from benchmarks.rows import Row, section
from benchmarks.timing import fastest, peak_megabytes, warm

FORMULA = "Surv(time, status, censored=0) ~ ."


def with_causes(rows, columns):
    """A simulated problem in which about half of the events are of a second cause."""
    problem = simulate(rows, columns)
    second = (
        np.random.default_rng(0).logistic(size=rows) < problem.X[:, -1] / problem.X[:, -1].std()
    )
    return replace(problem, status=problem.status * (1 + second))


def outcome(problem):
    return Surv(problem.time, problem.status, censored=0)


def comprisk(problem):
    from comprisk import FineGrayRegression

    fit = partial(FineGrayRegression(robust_se=True).fit, time=problem.time, event=problem.status)
    return warm(lambda: fit(problem.X).coef_)


def comprisk_path(problem, lams):
    from comprisk import PenalizedFineGrayRegression

    model = PenalizedFineGrayRegression(n_lambda=2, lambda_min_ratio=0.9)
    model.fit(problem.X[:100], time=problem.time[:100], event=problem.status[:100])  # compiles
    model.set_params(lambdas=lams)
    return fastest(
        lambda: model.fit(problem.X, time=problem.time, event=problem.status).coef_path_.T
    )


def violation(problem, lams, betas):
    """The largest breach of the lasso's conditions, by sorted sums. The times have no ties."""
    order = np.argsort(problem.time)
    X, status, n = problem.X[order], problem.status[order, None], len(order)
    lost = (status[:, 0] == 0) / (n - np.arange(n))
    uncensored = np.append(1, np.cumprod(1 - lost)[:-1])[:, None]
    eta = (X - X.mean(axis=0)) @ betas.T
    risk, stays = np.exp(eta - eta.max(axis=0)), (status == 2) / uncensored
    total = risk[::-1].cumsum(axis=0)[::-1] + uncensored * (stays * risk).cumsum(axis=0)
    hazard = (status == 1) / total
    lived = hazard.cumsum(axis=0) + stays * (uncensored * hazard)[::-1].cumsum(axis=0)[::-1]
    score, lam = ((status == 1) - risk * lived).T @ X / X.std(axis=0) / n, lams[:, None]
    return np.where(betas, abs(score - lam * np.sign(betas)), abs(score) - lam).max()


@section(
    {
        "20,000 x 30": (20_000, 30, "arrays", 5),
        "20,000 x 30, formula": (20_000, 30, "formula", 5),
        "300 x 8": (300, 8, "arrays", None),
    }
)
def fine_gray(rows, columns, interface, target):
    """`FineGrayModel.fit()` with its robust standard errors."""
    problem = with_causes(rows, columns)

    def fit():
        if interface == "formula":
            res = FineGrayModel.from_formula(FORMULA, problem.table, cause=1).fit()
        else:
            res = FineGrayModel(outcome(problem), problem.X, cause=1).fit()
        return res.params.to_numpy(), res.bse

    ours, (beta, _) = warm(fit)
    seconds, notes = peers.contest({"comprisk": comprisk}, problem)
    error = violation(problem, np.zeros(1), beta[None])
    notes = [f"violation {error:.1e}", *notes]
    return Row.beside_fastest(ours, seconds, target, notes, exact=error <= 1e-6)


@section(
    {
        "3,000 x 20": (3000, 20, 1e-3),
        "1,000 x 100": (1000, 100, 0.05),
        "500 x 400": (500, 400, 0.25),
    }
)
def fine_gray_path(rows, columns, ratio):
    """A Fine-Gray lasso path of 100 lambdas. On wide data it stops sooner, for the peer's sake."""
    problem = with_causes(rows, columns)

    def path(**options):
        return FineGrayModel(outcome(problem), problem.X, cause=1).fit_path("lasso", **options)

    lams = path(lam_min_ratio=ratio).lams
    ours, betas = warm(lambda: path(lams=lams).params.to_numpy())
    error = violation(problem, lams, betas)
    seconds, notes = peers.contest(
        {"comprisk": comprisk_path},
        problem,
        lams,
        remark=lambda betas: f", violation {violation(problem, lams, betas):.1e}",
    )
    notes = [f"violation {error:.1e}", *notes]
    return Row.beside_fastest(ours, seconds, 30, notes, exact=error <= 1e-6)


def incidence_table(problem):
    aj = AalenJohansen(outcome(problem), problem.X[:, 0] > 0).fit()
    return aj.table()


@section({f"{n:,} rows": (n,) for n in (2000, 20_000)})
def aalen_johansen(rows):
    """The incidence of two causes in two groups, with standard errors at every event time."""
    problem = with_causes(rows, 2)
    ours = warm(partial(incidence_table, problem))[0]
    seconds, notes = peers.contest({"survfit": partial(peers.in_r, "Aalen-Johansen")}, problem)
    return Row.beside_fastest(ours, seconds, 5, notes)


def absolute_risk(problem):
    res = CauseSpecificModel(outcome(problem), problem.X).fit()
    times = np.quantile(problem.time, [0.25, 0.5, 0.75])
    limits = res.incidence_curves(problem.X[:10], cause=1).conf_int(times)
    return limits, res.incidence_curves(cause=1).at(times)


JOBS = {
    "Fine-Gray": lambda problem: FineGrayModel(outcome(problem), problem.X, cause=1).fit().bse,
    "Fine-Gray path": lambda problem: FineGrayModel(outcome(problem), problem.X, cause=1).fit_path(
        "lasso", n_lams=20
    ),
    "Aalen-Johansen": incidence_table,
    "absolute risk": absolute_risk,
}


@section({name: (job,) for name, job in JOBS.items()})
def competing_growth(job):
    """The time for a million rows of 10 columns, over that for 100,000; n log n would give 12.

    The allowance is twice that, since the larger arrays no longer fit in the processor's cache.
    """
    small, large = (with_causes(rows, 10) for rows in (10**5, 10**6))
    seconds = warm(partial(job, small))[0], fastest(partial(job, large))[0]
    memory = [peak_megabytes(partial(job, problem)) for problem in (small, large)]
    note = f"peak memory {memory[1]:.0f} MB against {memory[0]:.0f} MB"
    return Row(seconds[1], "100,000 rows", seconds[0], 24, note, cost=True)
