"""OSCAR: Bondell and Reich (2008), Biometrics 64, 115-123."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from arcsurv.arrays import Bools, Floats, Ints
from arcsurv.checks import check_number
from arcsurv.compiled.jit import compiled
from arcsurv.penalties.factors import read_factors
from arcsurv.solver.penalty import Penalty, Target

_KINK = 1e7  # stands for an infinite curvature


@dataclass(frozen=True, eq=False)
class OSCAR:
    """The penalty ``sum_j |b_j| + c / (p - 1) sum_{j < k} max(|b_j|, |b_k|)``.

    It gives correlated columns standardised coefficients of exactly equal size.

    Parameters
    ----------
    c : float
        How strongly sizes are drawn together; 0 is the lasso.
    factor : array-like or dict, optional
        As in `ElasticNet`: each b_j is multiplied by its factor. p counts the penalised columns.

    Examples
    --------
    >>> from arcsurv import OSCAR, RegCoxModel, datasets
    >>> lung = datasets.load_lung().assign(copy=lambda lung: lung.age)
    >>> model = RegCoxModel.from_formula("Surv(time, status) ~ age + copy", lung)
    >>> params = model.fit(OSCAR(c=2), lam=0.01).params
    >>> bool(params["age"] == params["copy"] > 0)
    True
    """

    c: float = 1.0
    factor: Any = None

    def __post_init__(self) -> None:
        check_number("c", self.c)

    def __str__(self) -> str:
        return f"OSCAR (c {self.c:g})"

    def on(self, target: Target) -> "SortedL1":
        """The same sum by ranks: the largest size is the maximum of p - 1 pairs, and so on."""
        covariates, factor = target.covariates, read_factors(self.factor, target.design)
        count = int(np.count_nonzero(factor))
        penalty = SortedL1(1 + self.c * np.arange(count)[::-1] / max(count - 1, 1), factor > 0)
        size = target.size * np.where(factor > 0, factor, 1)
        penalty.basis = sparse.csc_array(sparse.diags(~covariates.constant / size))
        penalty.scale = np.where(covariates.constant, 1, covariates.scale / size)
        return penalty


class SortedL1(Penalty):
    """The sizes of the `penalised` entries, largest first, times falling `weights`."""

    def __init__(self, weights: Floats, penalised: Bools) -> None:
        self._weights, self._penalised = weights, np.flatnonzero(penalised)
        self.unpenalised = np.flatnonzero(~penalised)

    def value(self, b: Floats) -> Floats:
        """The penalty at each row of `b`."""
        return self._ranked(b) @ self._weights

    def change(self, old: Floats, new: Floats) -> Floats:
        """The change of the penalty, rank by rank so that nothing cancels."""
        return (self._ranked(new) - self._ranked(old)) @ self._weights

    def prox(self, b: Floats, steps: Floats) -> Floats:
        """Isotonic regression of the thresholded sizes (Zeng and Figueiredo, 2014)."""
        order = self._penalised[np.argsort(-abs(b[:, self._penalised]))]
        _shrink_by_rank(shrunk := b.copy(), order, steps * self._weights)
        return shrunk

    def take(self, columns: Ints, width: int) -> "SortedL1":
        """The penalty on some columns. The others are zero, so they take the last ranks."""
        penalised = ~np.isin(columns, self.unpenalised)
        return SortedL1(self._weights[: penalised.sum()], penalised)

    def curvature(self, b: Floats) -> Floats:
        """Entries of equal size move as one: a kink keeps them from parting."""
        tied = np.isclose(abs(b), abs(b)[:, None], rtol=1e-9, atol=0)
        together = tied * np.outer(np.sign(b), np.sign(b)) / tied.sum(axis=1)
        return _KINK * (np.eye(len(b)) - together)

    def lam_max(self, gradient: Floats) -> float:
        """The dual norm of the gradient."""
        return float((self._ranked(gradient).cumsum() / self._weights.cumsum()).max(initial=0))

    def _ranked(self, b: Floats) -> Floats:
        return -np.sort(-abs(b[..., self._penalised]))


@compiled
def _shrink_by_rank(b: Floats, order: Ints, thresholds: Floats) -> None:
    """Lower each size by its rank's threshold, and pool neighbours that would change places."""
    sums, counts = np.empty(order.shape[1]), np.empty(order.shape[1], np.int64)
    for row in range(len(b)):
        top = -1
        for rank, j in enumerate(order[row]):
            top += 1
            sums[top], counts[top] = abs(b[row, j]) - thresholds[row, rank], 1
            while top and sums[top] * counts[top - 1] >= sums[top - 1] * counts[top]:
                top -= 1
                sums[top] += sums[top + 1]
                counts[top] += counts[top + 1]
        first = 0
        for pool in range(top + 1):
            size = max(sums[pool] / counts[pool], 0.0)
            for j in order[row, first : first + counts[pool]]:
                b[row, j] = -size if b[row, j] < 0 and size else size
            first += counts[pool]
