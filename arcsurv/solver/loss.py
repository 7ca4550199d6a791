"""What the solver needs of a likelihood."""

from arcsurv.linalg.loss import Derivatives, Loss

__all__ = ["Derivatives", "Loss"]
