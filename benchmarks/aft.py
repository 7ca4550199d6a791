"""The section that times accelerated failure time models."""

from functools import partial

import numpy as np

from arcsurv import AFTModel
from benchmarks import peers
from benchmarks.problems import FORMULA, simulate
from benchmarks.rows import Row, section
from benchmarks.timing import fastest, warm

FITTERS = {"weibull": "Weibull", "lognormal": "LogNormal", "loglogistic": "LogLogistic"}


def survival(problem, dist):
    import survival as package

    formula = FORMULA.replace(".", " + ".join(problem.table.columns[:-2]))
    return fastest(lambda: package.vcov(package.survreg(formula, problem.table, dist=dist)))


def lifelines(problem, dist):
    import lifelines as package

    if dist not in FITTERS:
        raise peers.Skipped("it has no such model")
    fitter = getattr(package, f"{FITTERS[dist]}AFTFitter")
    return fastest(lambda: fitter().fit(problem.table, "time", "status").standard_errors_)


def survreg(problem, dist):
    return peers.in_r(f"survreg {dist}", problem)


@section(
    {
        **{dist: (partial(simulate, 20_000, 30), dist, 5) for dist in [*FITTERS, "exponential"]},
        "small": (partial(simulate, 300, 8), "weibull", None),
    }
)
def aft(make, dist, target):
    """`AFTModel.fit()` from a formula, with standard errors."""
    problem = make()

    def fit():
        res = AFTModel.from_formula(FORMULA, problem.table, dist=dist).fit()
        return res, res.bse

    ours, (res, bse) = warm(fit)
    # Newton's step from the estimate, by derivatives that the solver does not use.
    error = np.max(abs(res.cov_params() @ res.model.score(res.params)) / bse)
    rivals = {"survreg": survreg, "survival (PyPI)": survival, "lifelines": lifelines}
    seconds, notes = peers.contest(rivals, problem, dist)
    notes = [str(problem), f"{error:.1e} standard errors from the maximum", *notes]
    return Row.beside_fastest(ours, seconds, target, notes, exact=error <= 1e-6)
