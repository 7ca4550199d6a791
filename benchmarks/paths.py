"""The sections that time a path of 100 lambdas."""

import sys
from dataclasses import replace
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from arcsurv import ElasticNet, KernelElasticNet
from arcsurv.linalg import products
from arcsurv.linalg.in_memory import InMemoryMatrix
from arcsurv.risk.likelihood import PartialLikelihood
from benchmarks import peers, problems, shapes
from benchmarks.optimality import violation
from benchmarks.problems import SHAPES, cohort, simulate, with_efron, with_strata
from benchmarks.rows import RUN, Row, section
from benchmarks.timing import fastest, warm

TOL = 1e-6
GLMNET = {"glmnet": partial(peers.in_r, "glmnet")}
GENERAL_PEERS = GLMNET | {"adelie": peers.adelie}
ALL_PEERS = GENERAL_PEERS | {"scikit-survival": peers.scikit_survival}


def lambdas(problem):
    largest = problem.model().fit_path(ElasticNet(problem.l1_ratio), n_lams=1).lams[0]
    return largest * np.geomspace(1, problem.lam_min_ratio, 100)


def our_path(problem, lams, penalty=None, interface="arrays"):
    penalty = penalty or ElasticNet(problem.l1_ratio)
    return problem.model(interface).fit_path(penalty, lams=lams, tol=TOL).params.to_numpy()


def race(problem, rivals, target, threads=1, interface="arrays", loosest=np.inf):
    """Our path beside the fastest peer that returns all of it."""
    lams = lambdas(problem)

    def check(path):
        if len(path) < len(lams):
            raise peers.Skipped(f"stops at {len(path)} lambdas")
        if (theirs := violation(problem, lams, path / problem.moments[1])) > loosest:
            raise peers.Skipped(f"its violation is {theirs:.0e}")
        return f" ({theirs:.0e})"

    with threadpool_limits(threads):
        ours, betas = warm(lambda: our_path(problem, lams, interface=interface), threads)
    worst = violation(problem, lams, betas)
    seconds, notes = peers.contest(rivals, problem, lams, threads, remark=check)
    notes = [str(problem), f"violation {worst:.1e}", *notes]
    return Row.beside_fastest(ours, seconds, target, notes, exact=worst <= TOL)


@section({shape: (shape,) for shape in SHAPES}, mean_target=6)
def path(shape):
    """The lasso path with Breslow ties. A peer's own violation is in brackets."""
    return race(SHAPES[shape](), ALL_PEERS, 3)


def drawn(number):
    return shapes.drawn(RUN.seed, number)


def codes(n):
    return replace(shapes.codes(RUN.seed, n), l1_ratio=0.5, lam_min_ratio=0.1)


@section(
    {f"{1 + k}, {shapes.family(k).__name__}": (partial(drawn, k),) for k in range(16)}
    | {f"codes, {n:,} rows": (partial(codes, n),) for n in (2000, 10_000)}
    | {"square, mixed": (lambda: shapes.simulated(RUN.seed, shapes.mixed, 1500, 1500),)},
    mean_target=6,
)
def fresh(make):
    """Lasso and elastic-net paths on shapes that the seed draws, beside peers within 1e-3."""
    problem = make()
    rivals = ALL_PEERS if isinstance(problem.X, np.ndarray) else GLMNET
    return race(problem, rivals, 1, loosest=1e-3)


VARIANTS = {
    "Efron": with_efron,
    "weights": problems.with_weights,
    "strata": with_strata,
    "(start, stop]": problems.with_late_entry,
}


@section({f"{shape}, {name}": (shape, name) for shape in SHAPES for name in VARIANTS})
def variants(shape, name):
    """The lasso path with Efron ties, weights, five strata, or late entry for half of the rows."""
    return race(VARIANTS[name](SHAPES[shape]()), GENERAL_PEERS, 3)


@section(
    {f"{shape}, {kind}": (shape, kind) for shape in SHAPES for kind in ("kernel", "laplacian")}
)
def ken(shape, coupling):
    """The kernel elastic net's path under each coupling, as a multiple of our elastic net's."""
    problem = replace(SHAPES[shape](), l1_ratio=0.5)
    lams, penalty = lambdas(problem), KernelElasticNet(coupling=coupling)
    ours, betas = warm(lambda: our_path(problem, lams, penalty))
    enet, _ = fastest(lambda: our_path(problem, lams))
    worst = violation(problem, lams, betas, coupling)
    return Row(ours, "elastic net", enet, 2, f"violation {worst:.1e}", True, exact=worst <= TOL)


@section(
    {f"down to {ratio}": (partial(problems.sparse_design, ratio),) for ratio in (0.1, 0.05)}
    | {"codes, down to 0.05": (problems.sparse_codes,)}
)
def sparse(make):
    """The lasso path on a sparse matrix of which 0.5% is filled."""
    return race(make(), GLMNET, 2)


@section(
    {
        "blocks, lasso": (lambda: simulate(1000, 200, problems.blocks), 1),
        "blocks, wide, elastic net": (lambda: simulate(200, 5000, problems.blocks), 0.5),
        "AR(1), lasso": (lambda: simulate(3000, 150, problems.autoregressive), 1),
        "AR(1), wide, lasso": (lambda: simulate(500, 3000, problems.autoregressive), 1),
        "AR(1), ridge": (lambda: simulate(1000, 100, problems.autoregressive), 0),
        "independent, wide, ridge": (lambda: simulate(200, 2000, rho=0), 0),
        "binary, elastic net": (lambda: simulate(5000, 100, problems.binary, 365), 0.5),
        "rare, lasso": (lambda: simulate(5000, 200, problems.binary, 365, rarest=0.002), 1),
        "5 times, Efron, lasso": (lambda: with_efron(simulate(10_000, 50, times=5)), 1),
        "no ties, few columns, lasso": (lambda: simulate(30_000, 10), 1),
        "2,500 strata, lasso": (lambda: with_strata(simulate(10_000, 30), 2500), 1),
        "formula, ehr, elastic net": (SHAPES["ehr"], 0.5, "formula"),
        "formula, pbc, elastic net": (partial(cohort, "pbc"), 0.5, "formula"),
        "formula, flchain, lasso": (partial(cohort, "flchain"), 1, "formula"),
        "gbsg, lasso": (partial(cohort, "gbsg"), 1),
        "colon, ridge": (partial(cohort, "colon"), 0),
        "nafld1, elastic net": (partial(cohort, "nafld1"), 0.5),
        "heart, (start, stop], lasso": (partial(cohort, "heart"), 1),
    }
)
def assorted(make, l1_ratio, interface="arrays"):
    """Paths on other data and penalties than the five shapes'. The peers always get arrays."""
    problem = replace(make(), l1_ratio=l1_ratio)
    return race(problem, GENERAL_PEERS, None, interface=interface)


@section({shape: (shape,) for shape in SHAPES})
def threads(shape):
    """The lasso path with two threads on both sides, by the wall clock."""
    return race(SHAPES[shape](), GENERAL_PEERS, None, threads=2)


# The functions that read their argument X: the design, or a working set of its columns.
READERS = [InMemoryMatrix.of, products.times, products.transposed_times]
READERS += [PartialLikelihood.score, PartialLikelihood.information]


def numbers_read(call):
    readers, sizes = {reader.__code__ for reader in READERS}, []

    def watch(frame, event, _):
        if event == "call" and frame.f_code in readers:
            sizes.append(frame.f_locals["X"].size)

    sys.setprofile(watch)
    try:
        call()
    finally:
        sys.setprofile(None)
    return sum(sizes)


@section({shape: (shape,) for shape in SHAPES})
def limit(shape):
    """The lasso path as a multiple of its physical limit: `X @ beta`, times the passes over X."""
    problem = SHAPES[shape]()
    fit, beta = partial(our_path, problem, lambdas(problem)), np.ones(problem.X.shape[1])
    ours, one_pass = warm(fit)[0], fastest(lambda: problem.X @ beta)[0]
    passes = numbers_read(fit) / problem.X.size
    note = f"{passes:.1f} passes of {1e3 * one_pass:.3g} ms"
    return Row(ours, "its passes", passes * one_pass, note=note, cost=True)
