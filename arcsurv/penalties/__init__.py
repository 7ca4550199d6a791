"""The penalties that users choose."""

from arcsurv.penalties.adaptive import AdaptiveLasso
from arcsurv.penalties.elastic_net import ElasticNet, KernelElasticNet
from arcsurv.penalties.group import GroupLasso
from arcsurv.penalties.oscar import OSCAR

__all__ = ["OSCAR", "AdaptiveLasso", "ElasticNet", "GroupLasso", "KernelElasticNet"]
