"""The penalised Cox model: its solver, and what follows a fit."""

from arcsurv.cox.model import RegCoxModel
from arcsurv.cox.path import CoxPath
from arcsurv.cox.penalties import ElasticNet, KernelElasticNet
from arcsurv.cox.results import CoxResults

__all__ = ["CoxPath", "CoxResults", "ElasticNet", "KernelElasticNet", "RegCoxModel"]
