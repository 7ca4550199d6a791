"""The intercept and scales that are best for a given linear predictor, by Newton's method.

The predictor is eta = -X b / scale, and the location of log time is -scale x (eta + c). With
strata, `scale` is the geometric mean of the rows' scales. The parameters here are c, and each
stratum's log shape, -log(its scale). Steps are taken in the shapes themselves: with one scale and
no delayed entry, the log-likelihood is concave in (eta, c, shape) (Burridge, 1981; Pratt, 1981).
"""

import numpy as np

from arcsurv.aft.distributions import EXTREME_VALUE
from arcsurv.aft.likelihood import N_TERMS, SURVIVED, Pieces, fill_terms
from arcsurv.arrays import Floats
from arcsurv.compiled.jit import compiled

_MOST_TRIALS = 300
_SETTLED = 1e-11  # a step that counts as none
_LAST_STEP = 1e-6  # leaves an error of about its square
_MOST_SHRINKING = 0.9  # of a shape, in one step
_LONGEST_STEP = 20.0  # at first; where z's curvature vanishes, Newton's step has no sense


@compiled
def profile_many(
    pieces: Pieces, shares: Floats, etas: Floats, thetas: Floats, logliks: Floats
) -> None:
    """`profile` each row of `etas`, which becomes minus the log-likelihood's derivative by it.

    Each starts from the answer before it, and if that fails from its own row of `thetas`.
    """
    terms, size = np.empty((N_TERMS, len(pieces.rows))), thetas.shape[1]
    information, warm = np.empty((size, size)), thetas[0].copy()
    for row in range(len(etas)):
        eta, theta = etas[row], thetas[row]
        logliks[row] = profile(pieces, shares, eta, warm, terms, information)
        if logliks[row] > -np.inf:
            _copy(warm, theta)
        else:
            logliks[row] = profile(pieces, shares, eta, theta, terms, information)
            _copy(theta, warm)
        for i in range(len(eta)):
            eta[i] = 0.0
        if logliks[row] > -np.inf:
            for begin, end, _, stratum in pieces.runs:
                ratio = _ratio(shares, theta, stratum)
                for i in range(begin, end):
                    eta[pieces.rows[i]] -= ratio * pieces.weights[i] * terms[1, i]


@compiled
def profile(
    pieces: Pieces, shares: Floats, eta: Floats, theta: Floats, terms: Floats, information: Floats
) -> float:
    """Move `theta` to the maximum, and fill in the pieces' `terms` and theta's `information`.

    `shares` are the strata's shares of the weight; there are none if the scale is fixed. Gives the
    log-likelihood without its constants, or -inf, with `theta` unchanged, if it finds no maximum.
    """
    size = len(theta)
    best, trial, step, score = theta.copy(), theta.copy(), np.zeros(size), np.zeros(size)
    highest, length, longest, last = -np.inf, 0.0, _LONGEST_STEP, False
    for _ in range(_MOST_TRIALS):
        loglik, observed, expected = _evaluate(
            pieces, shares, eta, trial, terms, score, information
        )
        if not (loglik >= highest - 1e-12 * abs(highest) or (last and loglik > -np.inf)):
            length, last = length / 2, False
        elif pieces.family == EXTREME_VALUE and expected > 3 * observed:
            trial[0] -= np.log(expected / observed)  # Newton's steps down an exponential are 1 long
            continue
        else:
            _copy(trial, best)
            _solve(information, score, step)
            highest, reach, length = loglik, abs(step[0]), 1.0
            for j in range(1, size):
                reach = max(reach, abs(step[j]))
                length = min(length, _MOST_SHRINKING / max(-step[j], _MOST_SHRINKING))
            if not (loglik > -np.inf and reach < np.inf):
                break
            if last or reach < _SETTLED:
                _copy(best, theta)
                return loglik
            if length * reach > longest:
                length, longest = longest / reach, 2 * longest
            last = reach < _LAST_STEP
        trial[0] = best[0] + length * step[0]
        for j in range(1, size):
            trial[j] = best[j] + np.log1p(length * step[j])
    return -np.inf


@compiled
def add_derivatives(
    pieces: Pieces, shares: Floats, eta: Floats, theta: Floats, terms: Floats, by_row: Floats
) -> None:
    """Add up, in the four rows of `by_row`, minus the log-likelihood's derivatives.

    They are by eta; by eta twice; and by eta and the log shape, first of the row's own stratum
    and then through the mean of all.
    """
    for begin, end, _, stratum in pieces.runs:
        ratio = _ratio(shares, theta, stratum)
        for i in range(begin, end):
            row, weight = pieces.rows[i], ratio * pieces.weights[i]
            first, second = weight * terms[1, i], weight * ratio * terms[3, i]
            by_row[0, row] -= first
            by_row[1, row] += second
            by_row[2, row] += weight * terms[4, i] - first
            by_row[3, row] += first - (eta[row] + theta[0]) * second


@compiled
def _evaluate(
    pieces: Pieces,
    shares: Floats,
    eta: Floats,
    theta: Floats,
    terms: Floats,
    score: Floats,
    information: Floats,
) -> tuple[float, float, float]:
    """The log-likelihood, and the weight of the events with the curvature that it should match.

    Fills in the score and information by c and by a relative change of each shape.
    """
    n_strata = max(len(shares), 1)
    u, shapes, ratios = np.empty(len(pieces.rows)), np.ones(n_strata), np.ones(n_strata)
    for i in range(len(u)):
        u[i] = eta[pieces.rows[i]] + theta[0]
    for s in range(len(shares)):
        shapes[s], ratios[s] = np.exp(theta[1 + s]), _ratio(shares, theta, s)
    fill_terms(pieces, u, shapes, ratios, terms)

    # The mean log shape enters through the ratios. It is a further parameter here, the last.
    last = len(theta)
    first, second = np.zeros(last + 1), np.zeros((last + 1, last + 1))
    loglik = observed = 0.0
    for begin, end, kind, stratum in pieces.runs:
        w, own_u = pieces.weights[begin:end], u[begin:end]
        r, own = ratios[stratum], min(1 + stratum, last)
        m, um, _ = _moments(w, own_u, terms[1, begin:end])
        mm, umm, uumm = _moments(w, own_u, terms[3, begin:end])
        me, ume, _ = _moments(w, own_u, terms[4, begin:end])
        loglik += np.dot(w, terms[0, begin:end])
        observed += 0.0 if kind == SURVIVED else r * r * w.sum()
        first[0] += r * m
        first[own] += np.dot(w, terms[2, begin:end])
        first[last] -= r * um
        second[0, 0] += r * r * mm
        second[0, own] += r * (me - m)
        second[0, last] += r * (m - r * umm)
        second[own, own] += np.dot(w, terms[5, begin:end])
        second[own, last] += r * (um - ume)
        second[last, last] += r * (r * uumm - um)
    score[0], information[0, 0] = first[0], second[0, 0]
    for j in range(1, last):
        share = shares[j - 1]
        score[j] = first[j] + share * first[last]
        information[0, j] = information[j, 0] = second[0, j] + share * second[0, last]
        for k in range(1, last):
            crossed = share * second[k, last] + shares[k - 1] * second[j, last]
            information[j, k] = crossed + share * shares[k - 1] * second[last, last]
        information[j, j] += second[j, j] + share * first[last]
    return loglik, observed, second[0, 0]


@compiled
def _ratio(shares: Floats, theta: Floats, stratum: int) -> float:
    """A stratum's shape over the geometric mean of all."""
    return np.exp(theta[1 + stratum] - np.dot(shares, theta[1:])) if len(shares) > 1 else 1.0


@compiled
def _solve(information: Floats, score: Floats, step: Floats) -> None:
    """Newton's step by Cholesky's method, which goes uphill since negative pivots are reversed."""
    size, factor = len(score), information.copy()
    for j in range(size):
        pivot = abs(information[j, j] - np.dot(factor[j, :j], factor[j, :j]))
        factor[j, j] = np.sqrt(max(pivot, 1e-14 * abs(information[j, j]), 1e-100))
        for k in range(j + 1, size):
            factor[k, j] = (information[k, j] - np.dot(factor[k, :j], factor[j, :j])) / factor[j, j]
        step[j] = (score[j] - np.dot(factor[j, :j], step[:j])) / factor[j, j]
    for j in range(size - 1, -1, -1):
        step[j] /= factor[j, j]
        for k in range(j):
            step[k] -= factor[j, k] * step[j]


@compiled
def _moments(weights: Floats, u: Floats, values: Floats) -> tuple[float, float, float]:
    """The weighted sums of the values times 1, u and u squared."""
    plain = once = twice = 0.0
    for i in range(len(values)):
        term = weights[i] * values[i]
        plain += term
        once += term * u[i]
        twice += term * u[i] * u[i]
    return plain, once, twice


@compiled
def _copy(source: Floats, target: Floats) -> None:
    for i in range(len(source)):
        target[i] = source[i]
