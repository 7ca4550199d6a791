"""The standardised group lasso: Simon and Tibshirani (2012), Statistica Sinica 22, 983-1001."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from arcsurv.arrays import Floats, Ints
from arcsurv.compiled.jit import compiled
from arcsurv.exceptions import ArcsurvError, first_few
from arcsurv.linalg.chunks import chunks
from arcsurv.penalties.factors import check_one_a_column, is_named, read_factors
from arcsurv.solver.penalty import Penalty, Target, Terms

_DEPENDENT = 1e-11  # an eigenvalue of a group's correlations that is only rounding
_ONE_LABEL_EACH = "Give a label for each column, as in ['a', 'a', 'b']."
_COLUMNS_AT_ONCE = 48  # small groups share one product, which costs less than a call for each


@dataclass(frozen=True, eq=False)
class GroupLasso:
    """The penalty ``sum_g factor_g sqrt(columns_g) sd(X_g b_g)``: a group enters or leaves whole.

    Parameters
    ----------
    groups : array-like, optional
        A label for each column. By default each term of the formula is a group.
    factor : array-like or dict, optional
        As in `ElasticNet`, and equal within a group. A dict may name the labels of `groups`.

    Examples
    --------
    >>> from arcsurv import RegCoxModel, datasets
    >>> formula = "Surv(time, status) ~ celltype + ns(age, df = 3)"
    >>> params = RegCoxModel.from_formula(formula, datasets.load_veteran()).fit("group", 0.2).params
    >>> (params != 0).tolist()
    [True, True, True, False, False, False]
    """

    groups: Any = None
    factor: Any = None

    def __str__(self) -> str:
        return "group lasso"

    def on(self, target: Target) -> "GroupNorms":
        """The norms of the groups, in coordinates that make a group's columns uncorrelated."""
        group = self.labels(target.design)
        codes, factors = group.codes.astype(np.int64), self.factors(target.design)
        (by_group := np.empty(len(group.categories)))[codes] = factors
        if len(uneven := np.unique(codes[by_group[codes] != factors])):
            raise ArcsurvError(
                f"The columns of {first_few(group.categories[uneven])} have different penalty "
                "factors, but a group is penalised whole. Give its columns one factor."
            )
        penalty = GroupNorms(codes, by_group * np.sqrt(np.bincount(codes)))
        if target.standardize:
            penalty.basis = _whitening(target, codes)
        return penalty

    def factors(self, design: Terms) -> Floats:
        """One penalty factor a column."""
        if self.groups is None or not (isinstance(self.factor, Mapping) or is_named(self.factor)):
            return read_factors(self.factor, design)
        group, names = self.labels(design), np.array(design.names)
        by_column = {
            name: value
            for key, value in self.factor.items()
            for name in names[group == key].tolist() or [key]
        }
        return read_factors(by_column, design)

    def labels(self, design: Terms) -> pd.Categorical:
        """Each column's group."""
        if self.groups is None:
            terms = {j: term for term, columns in design.terms.items() for j in columns}
            return pd.Categorical([terms[j] for j in range(len(terms))])
        labels = self.groups
        if isinstance(labels, Mapping) or is_named(labels):
            labels = [labels.get(name) for name in design.names]
        check_one_a_column("groups", labels, design, _ONE_LABEL_EACH)
        if {list, np.ndarray} & set(map(type, labels)):
            raise ArcsurvError(f"groups holds lists. {_ONE_LABEL_EACH}")
        if (absent := pd.isna(group := pd.Categorical(labels))).any():
            raise ArcsurvError(
                f"groups has no label for {first_few(np.array(design.names)[absent])}. Give each "
                "column one; a column may be a group of its own."
            )
        return group.remove_unused_categories()


class GroupNorms(Penalty):
    """The Euclidean norm of each group's entries, times its weight. `group` has a code an entry."""

    def __init__(self, group: Ints, weights: Floats) -> None:
        self._group, self._weights = group, weights
        self.unpenalised = np.flatnonzero(weights[group] == 0)

    def value(self, b: Floats) -> Floats:
        """The penalty at each row of `b`."""
        return self._norms(b) @ self._weights

    def change(self, old: Floats, new: Floats) -> Floats:
        """The change of the penalty, group by group so that nothing cancels."""
        return (self._norms(new) - self._norms(old)) @ self._weights

    def prox(self, b: Floats, steps: Floats) -> Floats:
        """Shorten each group by its threshold."""
        b, shrunk = np.ascontiguousarray(b), np.empty(b.shape)
        _shorten(b, self._norms(b), steps.flatten(), self._group, self._weights, shrunk)
        return shrunk

    def take(self, columns: Ints, width: int) -> "GroupNorms":
        """The penalty on some columns."""
        present, group = np.unique(self._group[columns], return_inverse=True)
        return GroupNorms(group, self._weights[present])

    def curvature(self, b: Floats) -> Floats:
        """A norm is straight along its group's own direction, and curved across it."""
        norms = self._norms(b[None])[0, self._group]
        across = np.eye(len(b)) - np.outer(b / norms, b / norms)
        return across * (self._group == self._group[:, None]) * (self._weights[self._group] / norms)

    def lam_max(self, gradient: Floats) -> float:
        """The dual norm of the gradient."""
        norms, penalised = self._norms(gradient[None])[0], self._weights > 0
        return float((norms[penalised] / self._weights[penalised]).max(initial=0))

    def _norms(self, b: Floats) -> Floats:
        norms = np.zeros((len(b), len(self._weights)))
        _set_norms(np.ascontiguousarray(b), self._group, norms)
        return norms


@compiled
def _set_norms(b: Floats, group: Ints, norms: Floats) -> None:
    for row in range(len(b)):
        for j in range(len(group)):
            norms[row, np.uint32(group[j])] += b[row, j] ** 2
        for g in range(norms.shape[1]):
            norms[row, g] = np.sqrt(norms[row, g])


@compiled
def _shorten(
    b: Floats, norms: Floats, steps: Floats, group: Ints, weights: Floats, shrunk: Floats
) -> None:
    """`norms` become the shares that the groups keep."""
    for row in range(len(b)):
        for g in range(len(weights)):
            norms[row, g] = max(1 - steps[row] * weights[g] / max(norms[row, g], 1e-300), 0)
        for j in range(len(group)):
            kept = norms[row, np.uint32(group[j])]
            shrunk[row, j] = b[row, j] * kept if kept else 0.0


def _whitening(target: Target, group: Ints) -> sparse.csc_array:
    """The basis in which each group's columns are uncorrelated, with variance 1 or 0."""
    covariates = target.covariates
    standardising = ~covariates.constant / covariates.scale
    parts: list[tuple[Any, ...]] = [(np.empty(0), np.empty(0, np.int64), np.empty(0, np.int64))]
    for columns in _by_size(group):
        values, vectors = np.linalg.eigh(_correlations(target, columns, standardising[columns]))
        lengths = np.where(values > _DEPENDENT, values, np.inf) ** -0.5
        blocks = standardising[columns, None] * vectors * lengths[:, None]
        parts.append(tuple(map(np.ravel, np.broadcast_arrays(blocks, *_pairs(columns)))))
    entries, rows, columns = map(np.concatenate, zip(*parts))
    basis = sparse.csc_array((entries, (rows, columns)), shape=(len(group), len(group)))
    basis.eliminate_zeros()
    return basis


def _by_size(group: Ints) -> Iterator[Ints]:
    """For each size of group, the columns of such groups, a row a group."""
    order = np.argsort(group, kind="stable")
    sizes = np.bincount(group)[group[order]]
    return (order[sizes == size].reshape(-1, size) for size in np.unique(sizes))


def _correlations(target: Target, columns: Ints, standardising: Floats) -> Floats:
    """The correlation matrix of each row of `columns`; a constant column has zeros."""
    count, size = columns.shape
    if size == 1:
        return (standardising[:, None] > 0).astype(float)
    shares = target.loss.weights / target.loss.weights.sum()
    covariances = np.empty((count, size, size))
    for some in chunks(count, size, _COLUMNS_AT_ONCE):
        places = np.arange(columns[some].size).reshape(-1, size)
        gram = target.covariates.take(columns[some].ravel()).gram(shares)
        covariances[some] = gram[_pairs(places)]
    return covariances * standardising[:, :, None] * standardising[:, None]


def _pairs(columns: Ints) -> tuple[Ints, Ints]:
    """The row and column numbers of each group's square block."""
    return columns[:, :, None], columns[:, None]
