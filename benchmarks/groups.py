"""The section that times the group lasso."""

from dataclasses import replace

import numpy as np

from arcsurv import GroupLasso
from benchmarks import peers
from benchmarks.optimality import loss_gradient
from benchmarks.paths import TOL
from benchmarks.problems import SHAPES
from benchmarks.rows import Row, section
from benchmarks.timing import warm

SIZE = 5  # columns a group


def orthonormal(problem):
    """The same problem with each group's columns uncorrelated, and the triangles that undo it."""
    n = len(problem.time)
    Q, R = np.linalg.qr((problem.X - problem.moments[0]).reshape(n, -1, SIZE).swapaxes(0, 1))
    return replace(problem, X=np.sqrt(n) * Q.swapaxes(0, 1).reshape(n, -1)), R / np.sqrt(n)


def violation(problem, lams, betas):
    """The longest of the groups' smallest subgradients, where their columns are orthonormal."""
    by_eta, by_group = loss_gradient(problem), (len(lams), -1, SIZE)
    gradients = (np.array([by_eta(eta) for eta in betas @ problem.X.T]) @ problem.X).reshape(
        by_group
    )
    b, limits = betas.reshape(by_group), np.sqrt(SIZE) * lams[:, None]
    norms = np.linalg.norm(b, axis=2)
    gradients += b * (limits / np.where(norms > 0, norms, np.inf))[..., None]
    return (np.linalg.norm(gradients, axis=2) - limits * (norms == 0)).max()


@section({shape: (shape,) for shape in SHAPES}, mean_target=3)
def groups(shape):
    """The group lasso's path, five columns a group. adelie is handed orthonormal groups."""
    problem = SHAPES[shape]()
    problem = replace(
        problem, X=np.ascontiguousarray(problem.X[:, : problem.X.shape[1] // SIZE * SIZE])
    )
    penalty, (even, triangles) = (
        GroupLasso(np.arange(problem.X.shape[1]) // SIZE),
        orthonormal(problem),
    )
    largest = problem.model().fit_path(penalty, n_lams=1).lams[0]
    lams = largest * np.geomspace(1, problem.lam_min_ratio, 100)
    ours, path = warm(lambda: problem.model().fit_path(penalty, lams=lams, tol=TOL).params)
    betas = triangles @ path.to_numpy().reshape(len(lams), -1, SIZE, 1)
    worst = violation(even, lams, betas.reshape(len(lams), -1))

    def check(path):
        return f" ({violation(even, lams[: len(path)], path):.0e}, {len(path)} lambdas)"

    seconds, notes = peers.contest({"adelie": peers.adelie}, even, lams, 1, SIZE, remark=check)
    notes = [str(problem), f"violation {worst:.1e}", *notes]
    return Row.beside_fastest(ours, seconds, 3, notes, exact=worst <= TOL)
