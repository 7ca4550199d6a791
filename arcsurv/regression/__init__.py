"""What every regression on a linear predictor shares: a model needs only its `Loss`."""

from typing import Any, TypeAlias

from arcsurv.regression.model import RegressionModel
from arcsurv.regression.results import RegressionResults

AnyResults: TypeAlias = RegressionResults[Any]

__all__ = ["AnyResults", "RegressionModel", "RegressionResults"]
