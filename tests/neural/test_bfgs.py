import numpy as np
from numpy.testing import assert_allclose
from scipy.optimize import rosen, rosen_der

from arcsurv.neural import bfgs


def valley(theta):
    return 1 + rosen(theta), rosen_der(theta)


def test_finds_the_minimum_of_rosenbrocks_valley():
    minimum = bfgs.minimise(valley, np.full(6, -0.5), 0.05, 1e-14)
    assert minimum.converged
    assert_allclose(minimum.theta, 1, atol=1e-5)


def test_a_start_at_the_minimum_stays():
    theta, value, converged = bfgs.minimise(valley, np.ones(3), 0.05, 1e-8)
    assert (theta.tolist(), value, converged) == ([1, 1, 1], 1, True)
