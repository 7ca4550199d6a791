"""One column's information, against the diagonal of the whole matrix."""

import numpy as np
import pytest
from scipy import sparse

from arcsurv import Surv
from arcsurv.learners.information import column_information
from arcsurv.linalg.in_memory import InMemoryMatrix
from arcsurv.risk.likelihood import PartialLikelihood
from arcsurv.risk.riskset import RiskSets


@pytest.mark.parametrize("kind", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize("seed", range(16))
def test_a_columns_information_is_on_the_diagonal(seed, kind):
    efron, late, stratified, extreme = (bool(seed >> bit & 1) for bit in range(4))
    rng, n = np.random.default_rng(seed), 60
    stop, weights = rng.integers(2, 12, n), rng.uniform(0.5, 2, n)
    y = Surv(late * rng.integers(stop), stop, rng.random(n) < 0.7)
    sets = RiskSets(y, stratified * rng.integers(3, size=n), weights, efron)
    X = rng.normal(2, 1, (n, 4)) * (rng.random((n, 4)) < [0.3, 0.3, 1, 0])
    eta = rng.normal(size=n) + extreme * 900 * (stop < 5)
    likelihood = PartialLikelihood(sets.only(rng.random(n) < 0.9), eta)
    columns = InMemoryMatrix.of(kind(X), weights)
    found = list(map(column_information(columns, likelihood), range(4)))
    np.testing.assert_allclose(found, likelihood.information(columns.standardised()).diagonal())
