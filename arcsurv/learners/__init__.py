"""The ARC paper's comparators: two kinds of boosting, and a random survival forest."""

from arcsurv.learners.boostci import BoostCIModel, BoostCIResults
from arcsurv.learners.coxboost import CoxBoostModel, CoxBoostResults
from arcsurv.learners.forest import SurvivalForestModel, SurvivalForestResults

__all__ = [
    "BoostCIModel",
    "BoostCIResults",
    "CoxBoostModel",
    "CoxBoostResults",
    "SurvivalForestModel",
    "SurvivalForestResults",
]
