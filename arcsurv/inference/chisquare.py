"""Inverses and chi-square tests that do not depend on the units of the columns."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from arcsurv.arrays import Floats

_EPSILON = np.finfo(np.float64).eps
_NEGLIGIBLE = 1e-11  # an eigenvalue of a matrix with a unit diagonal that counts as zero


def inverse(matrix: Floats) -> Floats:
    """The inverse of an information matrix; a direction without information gets a huge value."""
    values, vectors = _spectrum(matrix)
    return (vectors / np.maximum(values, _EPSILON)) @ vectors.T


def pseudo_inverse(matrix: Floats) -> Floats:
    """The inverse in the directions in which the matrix is not zero."""
    values, vectors = _spectrum(matrix)
    return (vectors / np.where(values > _NEGLIGIBLE, values, np.inf)) @ vectors.T


def square_root(covariance: Floats) -> Floats:
    """An R with R R' equal to `covariance`, which may be singular."""
    values, vectors = _spectrum(covariance)
    return covariance.diagonal()[:, None] * vectors * np.sqrt(values.clip(0))


def chi_square(vector: Floats, covariance: Floats) -> tuple[float, int]:
    """v' inverse(C) v and its degrees of freedom, over the directions in which C is not zero."""
    values, vectors = _spectrum(covariance)
    kept = values > _NEGLIGIBLE
    return float(((vector @ vectors[:, kept]) ** 2 / values[kept]).sum()), int(kept.sum())


def upper_tail(statistic: float, df: float) -> float:
    """The p-value of a chi-square statistic; NaN where nothing is tested."""
    return float(chdtrc(df, max(statistic, 0))) if df > 0 else np.nan


def table_of_tests(tests: Sequence[tuple[str, float, int]]) -> pd.DataFrame:
    """A row for each name, statistic and degrees of freedom, with the p-value."""
    rows = [(statistic, df, upper_tail(statistic, df)) for _, statistic, df in tests]
    return pd.DataFrame(rows, [test[0] for test in tests], ["statistic", "df", "pvalue"])


def _spectrum(matrix: Floats) -> tuple[Floats, Floats]:
    """Eigenvalues after scaling to a unit diagonal, and vectors with that scaling undone."""
    diagonal = matrix.diagonal()
    scale = np.sqrt(np.where(diagonal > 0, diagonal, 1))
    values, vectors = np.linalg.eigh(matrix / scale / scale[:, None])
    return values, vectors / scale[:, None]
