"""The optimality conditions, computed from their definition with none of arcsurv's code."""

import numpy as np


def loss_gradient(problem):
    """The function from a linear predictor to the derivative of -loglik / W by it."""
    n, weights = len(problem.time), problem.row_weights
    start = np.full(n, -np.inf) if problem.start is None else problem.start
    ranks = np.unique(np.r_[start, problem.time], return_inverse=True)[1].reshape(2, n)
    # One axis of time on which the strata follow one another.
    start, stop = ranks + (0 if problem.strata is None else 2 * n * problem.strata)
    dead = np.flatnonzero(problem.status)
    dead = dead[stop[dead].argsort()]
    _, first, tie, size = np.unique(stop[dead], True, True, True)
    gone = (np.arange(len(dead)) - first[tie]) / size[tie] * (problem.ties == "efron")
    mean_weight = (np.bincount(tie, weights[dead]) / size)[tie]

    def sums_from_each_death(ends):
        order = (-ends).argsort()
        count = np.searchsorted(-ends[order], -stop[dead], "right")
        return lambda values: _running(values[order])[count]

    not_left, not_entered = sums_from_each_death(stop), sums_from_each_death(start)
    entry, exit = np.searchsorted(stop[dead], [start, stop], "right")

    def by_eta(eta):
        risk = weights * np.exp(eta - eta.max())
        at_risk = (not_left(risk) - not_entered(risk)).astype(float)
        hazard = mean_weight / (at_risk - gone * np.bincount(tie, risk[dead])[tie])
        cumulative = _running(hazard)
        hazard_at_risk = (cumulative[exit] - cumulative[entry]).astype(float)
        hazard_at_risk[dead] -= np.bincount(tie, gone * hazard)[tie]
        return (risk * hazard_at_risk - weights * problem.status) / weights.sum()

    return by_eta


def _running(values):
    return np.r_[0, values.cumsum(dtype=np.longdouble)]  # differences of these must not cancel


def violation(problem, lams, betas, coupling=None):
    """The largest violation on standardised columns. `betas` has a row for each lambda."""
    mean, scale = problem.moments
    by_eta, b, lams = loss_gradient(problem), betas * scale, np.asarray(lams)[:, None]
    gradients = np.array([by_eta(eta) for eta in np.ascontiguousarray(betas @ problem.X.T)])
    of_penalty = (
        b if coupling is None else _kernel_gradient((problem.X - mean) / scale, b, coupling)
    )
    gradient = gradients @ problem.X / scale + lams * (1 - problem.l1_ratio) * of_penalty
    l1 = lams * problem.l1_ratio
    return np.where(b == 0, abs(gradient) - l1, abs(gradient + l1 * np.sign(b))).max().clip(0)


def _kernel_gradient(Z, b, coupling, sigma=0.3):
    """The gradient of the kernel elastic net's quadratic, from K's rows for the columns in use."""
    used = b.any(axis=0)
    K = np.exp((Z[:, used].T @ Z / len(Z) - 1) / sigma**2)
    if coupling == "kernel":
        return 2 * b[:, used] @ K
    of_penalty = b - 2 * b[:, used] @ K
    of_penalty[:, used] += 2 * b[:, used] * K.sum(axis=1)
    return of_penalty
