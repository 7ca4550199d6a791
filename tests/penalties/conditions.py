"""The optimality conditions of each penalty, from its definition.

`score` is the gradient of loglik / W by the standardised coefficients `b`.
"""

import numpy as np
from scipy import linalg


def group_violation(Z, weights, score, b, lam, groups, factor=None):
    """In coordinates where a group's columns are orthonormal, its norm is that of Z b."""
    worst, root = 0.0, np.sqrt(weights / weights.sum())[:, None]
    for label in set(groups):
        inside = np.flatnonzero(np.asarray(groups) == label)
        limit = lam * np.sqrt(len(inside)) * (1 if factor is None else factor[inside[0]])
        part = root * Z[:, inside]
        Q = linalg.orth(part, rcond=1e-7)
        gradient = np.linalg.lstsq(part.T @ Q, score[inside], rcond=None)[0]
        if (effect := Q.T @ part @ b[inside]).any():
            worst = max(worst, linalg.norm(gradient - limit * effect / linalg.norm(effect)))
        else:
            worst = max(worst, linalg.norm(gradient) - limit)
    return worst


def oscar_value(b, c):
    sizes = abs(b)
    pairs = np.triu(np.maximum.outer(sizes, sizes), 1).sum()
    return sizes.sum() + c / max(len(b) - 1, 1) * pairs


def oscar_violation(score, b, lam, c, factor=None):
    """The steepest descent that comes of moving some coefficients of equal size together."""
    factor = np.ones(len(b)) if factor is None else np.asarray(factor, float)
    worst, kept = abs(score[factor == 0]).max(initial=0), factor > 0
    score, b = score[kept] / factor[kept], b[kept] * factor[kept]
    sizes = abs(b)
    for size in sizes[np.unique(sizes.round(11), return_index=True)[1]]:
        tied = abs(sizes - size) < 1e-11
        below = np.count_nonzero((sizes < size) & ~tied)
        # A size is the maximum of as many pairs as there are sizes below it.
        costs = lam * (1 + c * (below + np.arange(tied.sum())) / max(len(b) - 1, 1))
        gains = np.sort(score[tied] * np.sign(b[tied]) if size else abs(score[tied]))
        lengths = np.sqrt(np.arange(1, len(gains) + 1))
        worst = max(worst, ((gains - costs)[::-1].cumsum() / lengths).max())
        if size:
            worst = max(worst, ((costs - gains).cumsum() / lengths).max())
    return worst


def lasso_violation(score, b, limits):
    return np.where(b == 0, abs(score) - limits, abs(score - limits * np.sign(b))).max()
