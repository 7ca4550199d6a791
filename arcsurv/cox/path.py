"""A Cox model's coefficients along a list of lambdas."""

from arcsurv.cox.results import CoxResults
from arcsurv.regression.path import Path


class CoxPath(Path[CoxResults]):
    """The solutions of a penalised Cox model, one for each lambda.

    Attributes
    ----------
    lams : array
    kkt : array
        Each lambda's largest violation of the optimality conditions, on standardised columns.
    converged : array of bool
    """
