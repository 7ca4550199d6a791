"""Factors and products of square matrices, during which Ctrl-C is heard however large they are."""

from functools import reduce

import numpy as np
from scipy.linalg import lapack

from arcsurv.arrays import Floats
from arcsurv.parallel import interruptibly

# SciPy's routines are several times as fast as NumPy's, but let no other thread run meanwhile.
_LARGEST_FOR_SCIPY = 4000


def cholesky(matrix: Floats) -> Floats | None:
    """The upper triangular U with U'U equal to `matrix`; None unless it is positive definite."""
    if len(matrix) <= _LARGEST_FOR_SCIPY:
        factor, failed = lapack.dpotrf(matrix) if len(matrix) else (matrix, 0)
        return None if failed else np.asarray(factor)
    try:
        return interruptibly(np.linalg.cholesky, matrix.T).T
    except np.linalg.LinAlgError:
        return None


def inverse_factor(factor: Floats) -> Floats:
    """The inverse of what `cholesky` gave."""
    if 0 < len(factor) <= _LARGEST_FOR_SCIPY:
        return np.asarray(lapack.dtrtri(factor)[0])
    return interruptibly(np.linalg.inv, factor)


def eigh(matrix: Floats) -> tuple[Floats, Floats]:
    """The eigenvalues, rising, and the eigenvectors of a symmetric matrix."""
    return interruptibly(np.linalg.eigh, matrix)


def matmul(*matrices: Floats) -> Floats:
    """Their product, from left to right."""
    return reduce(lambda left, right: interruptibly(np.matmul, left, right), matrices)
