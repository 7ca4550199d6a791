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


def test_many_weights():
    target, curvature = np.linspace(-1, 1, 2000), np.linspace(1, 10, 2000)

    def bowl(theta):
        return 1 + curvature @ (theta - target) ** 2, 2 * curvature * (theta - target)

    minimum = bfgs.minimise(bowl, np.zeros(2000), 0.05, 1e-12)
    assert minimum.converged
    assert_allclose(minimum.theta, target, atol=1e-5)


def test_a_start_at_the_minimum_stays():
    theta, value, converged = bfgs.minimise(valley, np.ones(3), 0.05, 1e-8)
    assert (theta.tolist(), value, converged) == ([1, 1, 1], 1, True)
