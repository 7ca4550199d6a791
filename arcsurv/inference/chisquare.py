"""Inverses and chi-square tests that do not depend on the units of the columns."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from arcsurv.arrays import Floats
from arcsurv.linalg.square import cholesky, eigh, inverse_factor, matmul

_EPSILON = np.finfo(np.float64).eps
_NEGLIGIBLE = 1e-11  # an eigenvalue of a matrix with a unit diagonal that counts as zero
_REGULAR = 1e-9  # one that is safely above it


def inverse(matrix: Floats) -> Floats:
    """The inverse of an information matrix; a direction without information gets a huge value."""
    values, vectors = _diagonalised(matrix)
    vectors /= np.sqrt(np.maximum(values, _EPSILON))
    return matmul(vectors, vectors.T)


def pseudo_inverse(matrix: Floats) -> Floats:
    """The inverse in the directions in which the matrix is not zero."""
    values, vectors = _diagonalised(matrix)
    vectors /= np.sqrt(np.where(values > _NEGLIGIBLE, values, np.inf))
    return matmul(vectors, vectors.T)


def square_root(covariance: Floats) -> Floats:
    """An R with R R' equal to `covariance`, which may be singular."""
    scale, correlations = _scaled(covariance)
    values, vectors = eigh(correlations)
    return covariance.diagonal()[:, None] / scale * vectors * np.sqrt(values.clip(0))


def chi_square(vector: Floats, covariance: Floats) -> tuple[float, int]:
    """v' inverse(C) v and its degrees of freedom, over the directions in which C is not zero."""
    values, vectors = _diagonalised(covariance)
    kept = values > _NEGLIGIBLE
    return float(((vector @ vectors[:, kept]) ** 2 / values[kept]).sum()), int(kept.sum())


def upper_tail(statistic: float, df: float) -> float:
    """The p-value of a chi-square statistic; NaN where nothing is tested."""
    return float(chdtrc(df, max(statistic, 0))) if df > 0 else np.nan


def table_of_tests(tests: Sequence[tuple[str, float, int]]) -> pd.DataFrame:
    """A row for each name, statistic and degrees of freedom, with the p-value."""
    rows = [(statistic, df, upper_tail(statistic, df)) for _, statistic, df in tests]
    return pd.DataFrame(rows, [test[0] for test in tests], ["statistic", "df", "pvalue"])


def _diagonalised(matrix: Floats) -> tuple[Floats, Floats]:
    """Values d and vectors V with V' matrix V = diag(d), so that its inverse is V diag(1 / d) V'.

    Near singularity they come from the eigenvalues at a unit diagonal. Elsewhere d is 1, and V
    comes from Cholesky's factor at a tenth of the cost.
    """
    scale, scaled = _scaled(matrix)
    if (factor := cholesky(scaled)) is not None:
        vectors = inverse_factor(factor)
        if np.linalg.norm(vectors) < _REGULAR**-0.5:  # so no eigenvalue is under _REGULAR
            return np.ones(len(matrix)), vectors / scale
    values, vectors = eigh(scaled)
    return values, vectors / scale


def _scaled(matrix: Floats) -> tuple[Floats, Floats]:
    """A column of scales, and the matrix with a unit diagonal."""
    diagonal = matrix.diagonal()
    scale = np.sqrt(np.where(diagonal > 0, diagonal, 1))[:, None]
    return scale, matrix / scale.T / scale
