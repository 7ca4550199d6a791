"""The likelihood from scipy's distributions and numerical derivatives, and data to try it on."""

import numpy as np
import pandas as pd
from scipy import stats

from arcsurv import AFTModel

DISTS = ["weibull", "lognormal", "loglogistic", "exponential"]
OUTCOMES = {
    "right": "Surv(time, status)",
    "interval": "Surv(left, right, type = 'interval2')",
    "late": "Surv(entry, time, status)",
}
ERRORS = dict(zip(DISTS, [stats.gumbel_l, stats.norm, stats.logistic, stats.gumbel_l]))


def time_distribution(dist, location, scale):
    if dist == "lognormal":
        return stats.lognorm(scale, scale=np.exp(location))
    family = stats.fisk if dist == "loglogistic" else stats.weibull_min
    return family(1 / scale, scale=np.exp(location))


def logliks(dist, y, location, scale):
    """Each row's log-likelihood."""
    error, (low, high) = ERRORS[dist], y.bounds()
    with np.errstate(divide="ignore"):
        entry = np.zeros(len(y)) if y.start is None else y.start
        z0, z1, z2 = ((np.log(time) - location) / scale for time in (entry, low, high))
        exact = error.logpdf(np.where(low > 0, z1, 0)) - np.log(scale * low)
        within = np.log(
            np.where(z2 < 0, error.cdf(z2) - error.cdf(z1), error.sf(z1) - error.sf(z2))
        )
    return np.where(low == high, exact, within) - error.logsf(z0)


def derivative(function, at, step=1e-5):
    """Central differences, with the parameters along the last axis."""
    steps = step * np.eye(len(at))
    return np.stack([(function(at + h) - function(at - h)) / (2 * step) for h in steps], axis=-1)


def smooth_gradient(res):
    """The gradient of -loglik / W by the penalised coefficients, and by the other parameters.

    The former are b / scale on standardised columns, which are returned first. With strata,
    `scale` is the geometric mean of the rows' scales.
    """
    frame = res.model.frame
    X = frame.X if isinstance(frame.X, np.ndarray) else frame.X.toarray()
    shares = frame.weights / frame.weights.sum()
    mean = shares @ X
    sd = np.sqrt(shares @ (X - mean) ** 2)
    Z, b = (X - mean) / sd, res.params.to_numpy()[1:]
    log_scales = np.log(np.ravel(res.scale))
    gamma = b * sd / np.exp(shares @ log_scales[frame.strata])

    def by_row(predictor, others):
        own = others[1:][frame.strata] * (res.dist != "exponential")
        location = others[0] + np.exp(shares @ own) * predictor + frame.offset
        return -shares * logliks(res.dist, frame.y, location, np.exp(own))

    others = np.append(res.params.iloc[0] + mean @ b, log_scales)
    by_predictor = derivative(lambda h: by_row(Z @ gamma + h, others), np.zeros(1))[:, 0]
    return gamma, by_predictor @ Z, derivative(lambda t: by_row(Z @ gamma, t).sum(), others)


def simulate(n=150, p=4, seed=0, dist="weibull", scale=0.7):
    """Correlated columns, with one set of times under each kind of censoring."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p)) + 0.6 * rng.normal(size=(n, 1))
    log_time = 3 + X[:, :3] @ [0.6, -0.4, 0.2] + scale * ERRORS[dist].rvs(size=n, random_state=rng)
    event, end = np.exp(log_time), rng.exponential(70, n)
    time, status, dated = np.minimum(event, end), event < end, rng.random(n) < 0.3
    visit = 8 * (time // 8)
    return (
        pd.DataFrame(X * np.geomspace(0.1, 10, p) + 2)
        .add_prefix("x")
        .assign(
            time=time,
            status=status,
            left=np.where(status & ~dated, visit, time),
            right=np.where(status, np.where(dated, time, visit + 8), np.nan),
            entry=time * rng.random(n) * (rng.random(n) < 0.5) * 0.6,
            group=rng.choice(list("abc"), n),
            shift=rng.normal(0, 0.3, n),
            weight=rng.uniform(0.5, 2, n),
        )
    )


def model_of(data, dist="weibull", outcome="right", more="", **options):
    columns = " + ".join(name for name in data if name.startswith("x"))
    return AFTModel.from_formula(
        f"{OUTCOMES[outcome]} ~ {columns}{more}", data, dist=dist, **options
    )
