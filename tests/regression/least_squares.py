"""A whole model on the seams: least squares on log time, with an intercept."""

from functools import cached_property

import numpy as np

from arcsurv.regression import RegressionModel, RegressionResults
from arcsurv.solver.loss import Derivatives, Loss


class Squares(Loss):
    def __init__(self, y, weights):
        self.y, self.weights, self.event = y, weights, weights > 0

    def intercept(self, eta):
        return np.average(self.y - eta, weights=self.weights)

    def at(self, eta):
        errors = eta + self.intercept(eta) - self.y
        return Derivatives(-self.weights @ errors**2 / 2, self.weights * errors, self.weights)

    def only(self, kept):
        return Squares(self.y, self.weights * kept)


class SquaresResults(RegressionResults):
    name = "Least squares"

    def curves_of(self, frame):
        raise NotImplementedError


class SquaresModel(RegressionModel):
    results_class = SquaresResults

    @cached_property
    def loss(self):
        return Squares(np.log(self.frame.y.stop), self.frame.weights)
