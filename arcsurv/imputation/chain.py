"""Chained equations (van Buuren, Flexible Imputation of Missing Data, 2018), by statsmodels.

`MICEData` goes round the variables and does the predictive mean matching. It would build each
regression's table again from a formula, so this subclass gives it the regressions instead, from
one Gram matrix that is kept up to date.
"""

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import lapack
from statsmodels.imputation.mice import MICEData

from arcsurv.arrays import Floats, Ints

_DONORS = 5  # these two are the defaults of R's mice
_RIDGE = 1e-5
_TIE_BREAK = 1e-9


class Chain(MICEData):
    """One chain. Its `data` holds row numbers: each row's own, or that of the value's donor.

    Parameters
    ----------
    variables : list of ndarray
        Each incomplete variable, with NaN in its missing rows: one standardised column, or for a
        factor of over two levels an indicator for each.
    complete : ndarray
        The other predictors, standardised.
    """

    def __init__(self, variables: list[Floats], complete: Floats, rng: np.random.Generator) -> None:
        rows = np.arange(len(complete), dtype=np.float64)
        numbers = np.column_stack([np.where(np.isnan(v[:, 0]), np.nan, rows) for v in variables])
        names = [f"v{place}" for place in range(len(variables))]
        # statsmodels drops a row that has no value at all, so each row is given one.
        table = pd.DataFrame(np.column_stack([numbers, rows]), columns=[*names, "row"])
        super().__init__(table, rng=rng)
        self.k_pmm = _DONORS
        self._values = dict(zip(names, variables))
        ends = np.cumsum([0, *(v.shape[1] for v in variables)])
        self._own = {name: slice(*span) for name, span in zip(names, pairwise(ends))}
        self._Z = np.column_stack([*variables, complete, np.ones(len(rows))])
        self._others = {n: np.delete(np.arange(self._Z.shape[1]), self._own[n]) for n in names}
        self.donors = {name: np.arange(len(rows)) for name in names}
        for name in names:
            self._fill(name, rng.choice(self.ix_obs[name], len(self.ix_miss[name])))
            self.models[name], self.params[name] = _Predicted, None
        self._gram = self._Z.T @ self._Z

    def update(self, vname: str) -> None:
        """Draw one variable's missing values again, given all the others."""
        own, Z = self._own[vname], self._Z
        if own.stop - own.start == 1:
            self.impute_pmm(vname)
        else:
            self._store_changes(vname, self._draw_levels(vname))
        self._gram[own] = Z[:, own].T @ Z
        self._gram[:, own] = self._gram[own].T

    def get_split_data(self, vname: str) -> tuple[Any, ...]:
        """The donors, their predictions, and the missing rows' under coefficients drawn anew."""
        observed, missing = self.ix_obs[vname], self.ix_miss[vname]
        own, others = self._own[vname].start, self._others[vname]
        gram = self._observed_gram(vname)
        root = _cholesky(gram[others][:, others])
        half = lapack.dtrtrs(root, gram[own, others], lower=True)[0]
        squares, df = max(gram[own, own] - half @ half, 0), max(len(observed) - len(others), 1)
        noise = np.sqrt(squares / self.rng.chisquare(df)) * self.rng.standard_normal(len(others))
        betas = np.zeros((len(gram), 2))
        betas[others] = lapack.dtrtrs(root, np.array([half, half + noise]).T, True, trans=1)[0]
        # Without a little noise, rows with equal predictions would all have the same few donors.
        predicted = self._Z @ betas + _TIE_BREAK * self.rng.random((len(self._Z), 1))
        return observed, predicted[observed, 0], predicted[missing, 1], {}, {}

    def _draw_levels(self, name: str) -> Ints:
        """Donors for a factor, by linear discriminant analysis with its parameters drawn anew."""
        own, others, rng = self._own[name], self._others[name][:-1], self.rng
        gram, observed = self._observed_gram(name), self.ix_obs[name]
        counts = gram[own, -1].round()
        seen = np.flatnonzero(counts)
        counts, sums = counts[seen, None], gram[own][seen][:, others]
        scores = np.log(rng.gamma(counts.T)) + rng.gumbel(size=(len(self.ix_miss[name]), len(seen)))
        if len(others):
            within = gram[others][:, others] - sums.T @ (sums / counts)
            whiten = np.linalg.inv(_cholesky(within / max(len(observed) - len(seen), 1))).T
            means = sums / counts @ whiten + rng.standard_normal(sums.shape) / np.sqrt(counts)
            rows = self._Z[self.ix_miss[name]][:, others]
            scores += rows @ (whiten @ means.T) - (means * means).sum(axis=1) / 2
        examples = observed[self._values[name][observed][:, seen].argmax(axis=0)]
        return examples[scores.argmax(axis=1)]

    def _observed_gram(self, name: str) -> Floats:
        rows = self._Z[self.ix_miss[name]]
        return self._gram - rows.T @ rows

    def _fill(self, name: str, donors: Ints) -> None:
        missing = self.ix_miss[name]
        self.donors[name][missing] = donors
        self._Z[missing, self._own[name]] = self._values[name][np.atleast_1d(donors)]

    _store_changes = _fill  # where statsmodels puts the donors that it has matched


class _Predicted:
    """Stands for a fitted regression, whose predictions `get_split_data` has already made."""

    @staticmethod
    def predict(params: None, predicted: Floats) -> Floats:
        return predicted


def _cholesky(gram: Floats) -> Floats:
    """The lower factor, after a ridge that lets predictors be collinear or constant."""
    gram.flat[:: len(gram) + 1] += _RIDGE * (abs(gram.diagonal()) + 1)
    return lapack.dpotrf(gram, lower=True)[0]
