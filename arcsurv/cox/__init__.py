"""The penalised Cox model: its solver, and what follows a fit."""

from arcsurv.cox.model import RegCoxModel
from arcsurv.cox.path import CoxPath
from arcsurv.cox.results import CoxResults
from arcsurv.penalties.elastic_net import ElasticNet, KernelElasticNet

__all__ = ["CoxPath", "CoxResults", "ElasticNet", "KernelElasticNet", "RegCoxModel"]
