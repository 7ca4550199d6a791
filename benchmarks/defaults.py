"""The sections that time the calls which users make, with their default options."""

from dataclasses import replace
from functools import partial

from benchmarks import peers, shapes
from benchmarks.optimality import violation
from benchmarks.problems import SHAPES, cohort, simulate, with_efron
from benchmarks.rows import RUN, Row, section
from benchmarks.timing import fastest, warm


def codes(n):
    return shapes.codes(RUN.seed, n)


def genotypes(p):
    return shapes.simulated(RUN.seed, shapes.genotypes, 500, p)


def beside_cv_glmnet(ours, res, problem, target):
    """cv.glmnet on its own default lambdas, with our default penalty and ties."""
    problem = replace(problem, l1_ratio=0.5, ties="efron")
    seconds, notes = peers.contest({"cv.glmnet": partial(peers.in_r, "cv.glmnet")}, problem)
    worst = violation(problem, [res.lam], res.params.to_numpy()[None])
    notes = [str(problem), f"violation {worst:.1e}", *notes]
    return Row.beside_fastest(ours, seconds, target, notes, exact=worst <= 1e-6)


@section(
    {
        "small": (SHAPES["small"], "formula"),
        "ehr": (SHAPES["ehr"], "formula"),
        **{f"codes, {n:,} rows": (partial(codes, n),) for n in (2000, 5000, 50_000)},
        "genotypes": (partial(genotypes, 5000),),
        "counts": (lambda: shapes.simulated(RUN.seed, shapes.counts, 300, 1000),),
        "many rows": (lambda: simulate(10_000, 40, times=3650), "formula"),
        "many columns": (lambda: simulate(200, 1000), "formula"),
        "pbc": (partial(cohort, "pbc"), "formula"),
        "gbsg": (partial(cohort, "gbsg"), "formula"),
    },
    mean_target=10,
)
def cv(make, interface="arrays"):
    """The default `fit()`: elastic net, Efron ties, ten folds, and each package's own lambdas."""
    problem = with_efron(make())
    return beside_cv_glmnet(*warm(lambda: problem.model(interface).fit()), problem, 3)


@section(
    {
        "ehr": (SHAPES["ehr"],),
        "genotypes": (partial(genotypes, 20_000),),
        "codes, 5,000 rows": (partial(codes, 5000),),
    }
)
def ken_fit(make):
    """The default `fit("ken")`, as a multiple of our elastic net's."""
    problem = with_efron(make())
    ours, enet = (warm(lambda p=p: problem.model().fit(p))[0] for p in ("ken", "enet"))
    return Row(ours, "elastic net", enet, 2.5, str(problem), cost=True)


FITS = {
    "pbc": (partial(cohort, "pbc"), "formula", {}),
    "ehr, lam=0": (SHAPES["ehr"], "formula", {"lam": 0}),
    "codes, 10,000 rows": (partial(codes, 10_000), "arrays", {}),
}


@section(
    {f"{call}, {fit}": (call, *FITS[fit]) for call in ("validate", "bootstrap") for fit in FITS}
)
def resamples(call, make, interface, options, reps=10):
    """Ten resamples, as a multiple of ten separate fits to the data."""
    problem = with_efron(make())
    one, res = warm(lambda: problem.model(interface).fit(**options))
    getattr(res, call)(reps=1)  # compiles
    ours, _ = fastest(lambda: getattr(res, call)(reps=reps))
    return Row(ours, "separate fits", reps * one, 1, str(problem), cost=True)
