"""A fit that borrows from an earlier model, and what its summary says of that."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from arcsurv.arrays import Floats
from arcsurv.exceptions import first_few
from arcsurv.penalties.elastic_net import ElasticNet
from arcsurv.regression.crossval import CrossValidation
from arcsurv.regression.estimate import Borrowed, Estimate
from arcsurv.regression.job import Job
from arcsurv.solver.penalty import Penalty, PenaltyFactory, Target
from arcsurv.transfer import Prior
from arcsurv.transfer.averaging import average_modes, likelihood_power

MOST_AVERAGED = 50  # columns; among more, few usually matter, which Gaussian priors do not expect
_NEGLIGIBLE = 0.005  # a weight that would be printed as 0
_MOVED = 0.1  # a change of a standardised coefficient that is worth naming
_AVERAGED = str(ElasticNet()), str(ElasticNet(l1_ratio=0))

Tuned: TypeAlias = tuple[Estimate, CrossValidation | None]


class GaussianPriors(ElasticNet):
    """Stands for the averaged priors where results name their penalty."""

    def __str__(self) -> str:
        return (
            "Gaussian priors near the earlier model, mixed with the ordinary fit by their evidence"
        )


@dataclass(frozen=True, eq=False)
class _Centred:
    penalty: PenaltyFactory
    centre: Floats

    def on(self, target: Target) -> Penalty:
        penalty = copy(self.penalty.on(target))
        penalty.centre = self.centre * target.covariates.unit
        return penalty


def centred(penalty: PenaltyFactory, centre: Floats | None) -> PenaltyFactory:
    """The penalty that shrinks towards `centre`, if there is one, in place of zero."""
    return penalty if centre is None else _Centred(penalty, centre)


def borrow(
    job: Job,
    prior: Prior,
    centre: Floats,
    tune: Callable[[Floats | None], Tuned],
    progress: bool | None,
) -> Tuned:
    """The fit nearest to `centre` that the data support; `centre` is on the loss's scale.

    Under the default penalty or ridge, on a narrow and complete design, the averaged priors and the
    ordinary fit are mixed by the evidence. Otherwise `tune` cross-validates the penalty around zero
    and around `centre`, and the better one is kept.
    """
    covariates, penalty = job.covariates, job.penalty
    plain = type(penalty) is ElasticNet and penalty.factor is None and str(penalty) in _AVERAGED
    narrow = len(centre) <= MOST_AVERAGED and job.frame.incomplete is None
    if plain and narrow and job.standardize:
        (estimate, weight), choice = _averaged(job, prior, centre, progress), None
        if weight < _NEGLIGIBLE:
            estimate, choice = tune(None)
        elif weight < 1 - _NEGLIGIBLE:
            beta = weight * estimate.beta + (1 - weight) * tune(None)[0].beta
            estimate = replace(estimate, beta=beta)
    else:
        fits = [tune(None), tune(centre)]
        weight = int(np.argmin([choice.best_loss for _, choice in fits if choice]))
        estimate, choice = fits[weight]
    change = (estimate.beta - centre) * covariates.unit * covariates.scale * ~covariates.constant
    notes = _notes(prior, job.frame.design.names, change)
    return replace(estimate, borrowed=Borrowed(float(weight), centre, notes)), choice


def _averaged(
    job: Job, prior: Prior, centre: Floats, progress: bool | None
) -> tuple[Estimate, float]:
    loss, covariates, unit = job.loss, job.covariates, job.covariates.unit
    counts = bool((loss.weights == np.round(loss.weights)).all())
    power = prior.precision_gain * likelihood_power(loss, job.offset, counts, job.frame.cluster)
    new = np.array([name not in prior.coefficients for name in job.frame.design.names])
    average = average_modes(loss, job.offset, covariates, centre * unit, new, power, progress)
    # The ridge of the same mean strength.
    lam = float(np.mean(np.diag(average.precision) / covariates.scale**2) / loss.weights.sum())
    job.warn_of([], [] if average.converged else [lam], average.kkt)
    estimate = Estimate(
        average.beta / unit,
        lam,
        average.kkt,
        average.converged,
        unbounded=np.empty(0, np.int64),
        penalty=GaussianPriors(l1_ratio=0),
        precision=unit[:, None] * average.precision * unit,
    )
    return estimate, average.prior_weight


def _notes(prior: Prior, names: list[str], change: Floats) -> list[str]:
    """The terms that moved from the prior, the largest `change` first, and those not matched."""
    moved = [names[j] for j in np.argsort(-abs(change), kind="stable") if abs(change[j]) > _MOVED]
    lacking = [name for name in names if name not in prior.coefficients]
    lists = {
        f"Moved from the prior by over {_MOVED} a standard deviation": moved or ["no term"],
        "Not in the prior, and so started at 0": lacking,
        "In the prior but not in this model, and so not used": prior.unused,
    }
    return [f"{heading}: {first_few(terms, 20)}." for heading, terms in lists.items() if terms]
