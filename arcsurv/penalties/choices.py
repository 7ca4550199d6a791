"""The built-in penalties, by the names that users and stored files give them."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from arcsurv.checks import check_choice
from arcsurv.penalties.adaptive import AdaptiveLasso
from arcsurv.penalties.elastic_net import ElasticNet, KernelElasticNet
from arcsurv.penalties.factors import read_factors
from arcsurv.penalties.group import GroupLasso
from arcsurv.penalties.oscar import OSCAR
from arcsurv.solver.penalty import PenaltyFactory, Terms

# Each is a dataclass whose fields are its constructor's keywords, so a file can hold it.
PENALTIES: dict[str, type] = {
    "enet": ElasticNet,
    "ken": KernelElasticNet,
    "group": GroupLasso,
    "adaptive": AdaptiveLasso,
    "oscar": OSCAR,
}
_WORDS: dict[str, Callable[[], PenaltyFactory]] = {
    "lasso": partial(ElasticNet, 1.0),
    "ridge": partial(ElasticNet, 0.0),
    **PENALTIES,
}


def as_penalty(penalty: str | PenaltyFactory) -> PenaltyFactory:
    """The penalty that a word stands for."""
    if not isinstance(penalty, str | type) and isinstance(penalty, PenaltyFactory):
        return penalty
    return _WORDS[check_choice("penalty", penalty, _WORDS)]()


def check_against(penalty: PenaltyFactory, design: Terms) -> None:
    """Refuse factors or groups that do not fit the design, before there is an outcome to fit."""
    if isinstance(penalty, GroupLasso):
        penalty.labels(design)
        penalty.factors(design)
    elif type(penalty) in PENALTIES.values():
        read_factors(vars(penalty)["factor"], design)


def candidates(penalty: PenaltyFactory) -> list[PenaltyFactory]:
    """The penalties among which cross-validation is to choose."""
    if isinstance(penalty, ElasticNet) and isinstance(penalty.l1_ratio, tuple):
        return [replace(penalty, l1_ratio=ratio) for ratio in penalty.l1_ratio]
    return [penalty]
