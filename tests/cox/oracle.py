"""The partial likelihood and the penalties by literal loops over their definitions."""

from types import SimpleNamespace

import numpy as np

from arcsurv import RegCoxModel, Surv


def simulate(n, p, seed=0, rho=0.3, tied=False, late=False, strata=1, weighted=False, offset=False):
    rng = np.random.default_rng(seed)
    X = np.sqrt(1 - rho) * rng.normal(size=(n, p)) + np.sqrt(rho) * rng.normal(size=(n, 1))
    eta = X[:, :4] @ np.array([0.8, -0.6, 0.4, 0.3])[:p]
    death, loss = rng.exponential(size=n) / np.exp(eta), rng.exponential(2, n)
    stop = np.ceil(4 * np.minimum(death, loss)) if tied else np.minimum(death, loss)
    start = stop * rng.uniform(0, 0.9, n) * (rng.random(n) < 0.6)
    return SimpleNamespace(
        X=X * rng.uniform(0.5, 3, p) + rng.normal(size=p),
        start=(np.floor(start) if tied else start) if late else None,
        stop=stop,
        event=(death < loss) | (np.arange(n) < 2),
        strata=rng.integers(strata, size=n),
        weights=rng.uniform(0.3, 3, n) if weighted else np.ones(n),
        offset=rng.normal(0, 0.4, n) * offset,
    )


def rows(data, kept):
    return SimpleNamespace(**{k: v if v is None else v[kept] for k, v in vars(data).items()})


def outcome(data):
    times = [data.stop] if data.start is None else [data.start, data.stop]
    return Surv(*times, data.event)


def model(data, X=None, **settings):
    extras = {"strata": data.strata, "weights": data.weights, "offset": data.offset}
    return RegCoxModel(outcome(data), data.X if X is None else X, **extras, **settings)


def risk_sets(data):
    """Each event time's rows at risk, and which of those die."""
    for stratum, time in sorted(set(zip(data.strata[data.event], data.stop[data.event]))):
        entered = True if data.start is None else data.start < time
        at_risk = np.flatnonzero((data.strata == stratum) & entered & (data.stop >= time))
        yield at_risk, data.event[at_risk] & (data.stop[at_risk] == time)


def likelihood(data, eta, ties="efron", hessian=False):
    """The log-likelihood, and its first derivative or minus its second by eta."""
    loglik = (data.weights * data.event) @ eta
    score, curvature = data.weights * data.event, np.zeros((len(eta), len(eta)) if hessian else 0)
    for at_risk, dying in risk_sets(data):
        weights, top, deaths = data.weights[at_risk], eta[at_risk].max(), dying.sum()
        share = weights[dying].mean()
        for j in range(deaths):
            risk = (
                weights * np.exp(eta[at_risk] - top) * (1 - dying * j / deaths * (ties == "efron"))
            )
            chance = risk / risk.sum()
            loglik -= share * (np.log(risk.sum()) + top)
            score[at_risk] -= share * chance
            if hessian:
                spread = np.diag(chance) - np.outer(chance, chance)
                curvature[np.ix_(at_risk, at_risk)] += share * spread
    return loglik, curvature if hessian else score


def standardised(data):
    shares = data.weights / data.weights.sum()
    centred = data.X - shares @ data.X
    sd = np.sqrt(shares @ centred**2)
    return centred / sd, sd


def penalty_gradient(data, penalty, factor, b):
    """The gradient of the penalty's quadratic part at each row of b, for lambda = 1."""
    if not hasattr(penalty, "sigma"):
        return (1 - penalty.l1_ratio) * factor * b
    Z, K = standardised(data)[0], penalty.kernel
    if K is None:
        K = np.exp(-(1 - (Z.T * data.weights) @ Z / data.weights.sum()) / penalty.sigma**2)
    K = K * np.sqrt(np.outer(factor, factor))
    if penalty.coupling == "laplacian":
        K = np.diag(K.sum(axis=1) + factor / 2) - K
    return 2 * (1 - penalty.l1_ratio) * b @ K


def violations(data, penalty, lams, betas, ties="efron", standardize=True):
    """Each lambda's largest violation of the optimality conditions, on standardised columns."""
    (Z, sd), betas, lams = standardised(data), np.atleast_2d(betas), np.reshape(lams, (-1, 1))
    factor = np.ones(len(sd)) if penalty.factor is None else np.asarray(penalty.factor, float)
    size = sd if standardize else np.ones(len(sd))
    scores = np.array([likelihood(data, Z @ (b * sd) + data.offset, ties)[1] for b in betas])
    of_penalty = penalty_gradient(data, penalty, factor, betas * size)
    gradient = -scores @ Z / data.weights.sum() + lams * of_penalty * size / sd
    limit = lams * penalty.l1_ratio * factor * size / sd
    worst = np.where(betas == 0, abs(gradient) - limit, abs(gradient + limit * np.sign(betas)))
    return worst.max(axis=1).clip(0)
