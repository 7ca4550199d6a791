"""What every regression on a linear predictor shares: a model needs only its `Loss`."""

from arcsurv.regression.model import RegressionModel
from arcsurv.regression.results import RegressionResults

__all__ = ["RegressionModel", "RegressionResults"]
