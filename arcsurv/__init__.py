"""Survival regression with R's formulas and numbers, in statsmodels' style."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from arcsurv import datasets, ehr, exceptions, metrics
    from arcsurv.active import ActiveSession, compare_samplers
    from arcsurv.aft import AFTModel
    from arcsurv.comparison import compare_models
    from arcsurv.comparison.pooling import pool
    from arcsurv.competing import AalenJohansen, CauseSpecificModel, FineGrayModel
    from arcsurv.cox import RegCoxModel
    from arcsurv.followup import merge_visits, split_follow_up
    from arcsurv.formula import NewData
    from arcsurv.kaplan_meier import KaplanMeier
    from arcsurv.learners import BoostCIModel, CoxBoostModel, SurvivalForestModel
    from arcsurv.loading import load
    from arcsurv.neural import PLANNModel
    from arcsurv.penalties import OSCAR, AdaptiveLasso, ElasticNet, GroupLasso, KernelElasticNet
    from arcsurv.pickles import migrate_pickle
    from arcsurv.surv import Surv

__version__ = "0.2.0"

__all__ = [
    "OSCAR",
    "AFTModel",
    "AalenJohansen",
    "ActiveSession",
    "AdaptiveLasso",
    "BoostCIModel",
    "CauseSpecificModel",
    "CoxBoostModel",
    "ElasticNet",
    "FineGrayModel",
    "GroupLasso",
    "KaplanMeier",
    "KernelElasticNet",
    "NewData",
    "PLANNModel",
    "RegCoxModel",
    "Surv",
    "SurvivalForestModel",
    "compare_models",
    "compare_samplers",
    "datasets",
    "ehr",
    "exceptions",
    "load",
    "merge_visits",
    "metrics",
    "migrate_pickle",
    "pool",
    "split_follow_up",
]

# Each name is imported on first use, so that a Cox fit does not pay for the other models.
_HOMES = {
    "AFTModel": "aft",
    "AalenJohansen": "competing",
    "ActiveSession": "active",
    "AdaptiveLasso": "penalties",
    "BoostCIModel": "learners",
    "CauseSpecificModel": "competing",
    "CoxBoostModel": "learners",
    "ElasticNet": "penalties",
    "FineGrayModel": "competing",
    "GroupLasso": "penalties",
    "KaplanMeier": "kaplan_meier",
    "KernelElasticNet": "penalties",
    "NewData": "formula",
    "OSCAR": "penalties",
    "PLANNModel": "neural",
    "RegCoxModel": "cox",
    "Surv": "surv",
    "SurvivalForestModel": "learners",
    "compare_models": "comparison",
    "compare_samplers": "active",
    "load": "loading",
    "migrate_pickle": "pickles",
    "merge_visits": "followup",
    "pool": "comparison.pooling",
    "split_follow_up": "followup",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"arcsurv.{_HOMES[name]}"), name)
    if name in __all__:
        return import_module(f"arcsurv.{name}")
    raise AttributeError(f"module 'arcsurv' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
