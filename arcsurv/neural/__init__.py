"""PLANN, the partial logistic artificial neural network."""

from arcsurv.neural.model import PLANNModel
from arcsurv.neural.results import PLANNResults

__all__ = ["PLANNModel", "PLANNResults"]
