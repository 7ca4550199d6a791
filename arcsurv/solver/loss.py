"""What the solver needs of a likelihood."""

from abc import abstractmethod
from typing import Protocol

import numpy as np

from arcsurv.arrays import Bools, Floats, Matrix, Reals, dense
from arcsurv.exceptions import ArcsurvError
from arcsurv.linalg.chunks import chunks
from arcsurv.linalg.products import transposed_times


class Derivatives:
    """Minus a log-likelihood near one linear predictor, eta.

    As it stands, this class serves a sum over rows with an intercept. Any other likelihood
    overrides `hessian_times`, and may override `information` with something faster.

    Attributes
    ----------
    loglik : float
    gradient : one entry a row
        The derivative of minus the log-likelihood by eta. It sums to zero.
    diagonal : one entry a row
        A diagonal matrix, at least 0, that is no smaller than the Hessian by eta and close to it.
    """

    def __init__(self, loglik: float, gradient: Floats, diagonal: Floats) -> None:
        self.loglik, self.gradient, self.diagonal = loglik, gradient, diagonal

    def hessian_times(self, vectors: Floats) -> Floats:
        """The Hessian by eta, which is positive semi-definite, times each column of `vectors`."""
        means = self.diagonal @ vectors / self.diagonal.sum()
        return self.diagonal[:, None] * (vectors - means)

    def information(self, X: Matrix, *, centre: Reals, float32: bool = False) -> Floats:
        """The Hessian by the coefficients of `X`, a dense or sparse matrix.

        Taking `centre` off the columns changes only the rounding. With `float32`, the answer is
        only for choosing a step, and may be approximate.
        """
        information = np.empty((X.shape[1], X.shape[1]))
        for some in chunks(X.shape[1], X.shape[0], least=32):
            columns = np.subtract(dense(X[:, some]), centre[some], dtype=float, order="C")
            products = self.hessian_times(columns)
            shifts = np.outer(products.sum(axis=0), centre)
            information[some] = transposed_times(X, products.T, float) - shifts
        return information


class Loss(Protocol):
    """Minus a log-likelihood, as a convex function of the linear predictor, eta.

    A loss ignores a shift of eta. Cox's does so by nature; one with an intercept or a scale
    maximises over these inside `at`, which is called profiling. Subclass this to inherit all
    but `at` and `only`.

    Attributes
    ----------
    weights : one entry a row
        The objective is the loss over their sum. A row that is left out has weight 0.
    event : one entry a row
        Whether the row counts and has an event. Their number says how many columns are many.
    curvature_growth : float
        The derivative by eta of the log of a row's curvature, if it is about the same everywhere:
        1 under proportional hazards. It only speeds the solver.
    """

    weights: Floats
    event: Bools
    curvature_growth: float = 0

    @abstractmethod
    def at(self, eta: Floats) -> Derivatives:
        """The log-likelihood and its derivatives at any finite `eta`, which is not changed."""

    def near(self, known: Derivatives, eta: Floats) -> Derivatives:
        """`at`, for a loss that profiles faster from what is `known` at a nearby predictor."""
        return self.at(eta)

    @abstractmethod
    def only(self, kept: Bools) -> "Loss":
        """The loss of the `kept` rows. The others stay in place, with weight 0."""

    def evaluate(self, etas: Reals, offset: Floats) -> Floats:
        """The log-likelihood at each row of ``etas + offset``; the row becomes its gradient.

        `etas` may be float32. Override this if many rows at once can be done faster.
        """
        logliks = np.empty(len(etas))
        for row, eta in enumerate(etas):
            derivatives = self.at(eta + offset)
            logliks[row], etas[row] = derivatives.loglik, derivatives.gradient
        return logliks

    def held_out_deviance(self, training: "Loss", etas: Floats, logliks: Floats) -> Floats:
        """The deviance of the rows that `training` leaves out, at each row of `etas`.

        `etas` include the offset and may be overwritten; `logliks` are the training rows' own.
        This is the difference of Verweij and van Houwelingen (1993, Stat Med 12, 2305-2314).
        """
        on_all_rows = self.evaluate(etas, np.zeros(etas.shape[1]))
        return 2 * (self.saturated - on_all_rows) - 2 * (training.saturated - logliks)

    @property
    def saturated(self) -> float:
        """The log-likelihood from which the deviance is measured."""
        return 0.0

    @property
    def informative(self) -> Bools:
        """The rows on whose eta the loss depends."""
        return self.weights > 0

    def curvature_bound(self, x: Floats) -> float:
        """A bound, for all eta, on the second derivative by the coefficient of the column `x`."""
        raise ArcsurvError("This model has no global bound on its curvature. Use 'local'.")
