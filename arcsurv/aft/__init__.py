"""Accelerated failure time models."""

from arcsurv.aft.model import AFTModel
from arcsurv.aft.results import AFTResults

__all__ = ["AFTModel", "AFTResults"]
