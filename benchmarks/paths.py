"""The sections that time a path of 100 lambdas."""

import numpy as np

from arcsurv import ElasticNet
from benchmarks import peers
from benchmarks.optimality import violation
from benchmarks.problems import SHAPES
from benchmarks.rows import Row, section
from benchmarks.timing import warm

TOL = 1e-6
GLMNET = {"glmnet": peers.glmnet}
GENERAL_PEERS = GLMNET | {"adelie": peers.adelie}
ALL_PEERS = GENERAL_PEERS | {"scikit-survival": peers.scikit_survival}


def lambdas(problem):
    largest = problem.model().fit_path(ElasticNet(problem.l1_ratio), n_lams=1).lams[0]
    return largest * np.geomspace(1, problem.lam_min_ratio, 100)


def our_path(problem, lams, penalty=None, interface="arrays"):
    penalty = penalty or ElasticNet(problem.l1_ratio)
    return problem.model(interface).fit_path(penalty, lams=lams, tol=TOL).params.to_numpy()


def race(problem, rivals, target, threads=1, interface="arrays"):
    """Our path beside the fastest peer that returns all of it."""
    lams = lambdas(problem)

    def measure(peer):
        seconds, path = peer(problem, lams, threads)
        if len(path) < len(lams):
            raise peers.Skipped(f"stops at {len(path)} lambdas")
        return seconds, f" ({violation(problem, lams, path / problem.moments[1]):.0e})"

    ours, betas = warm(lambda: our_path(problem, lams, interface=interface), threads)
    worst = violation(problem, lams, betas)
    seconds, notes = peers.contest(rivals, measure)
    notes = [str(problem), f"violation {worst:.1e}", *notes]
    return Row.beside_fastest(ours, seconds, target, notes, exact=worst <= TOL)


@section({name: (make, 2 if name == "small" else 3) for name, make in SHAPES.items()}, 5)
def path(make, target):
    """The lasso path with Breslow ties. A peer's own violation is in brackets."""
    return race(make(), ALL_PEERS, target)
