"""The models that a study can fit, behind the one interface that the sampling needs.

Samplers and weights work on a single-event outcome and on log hazard ratios. A model says which
outcome that is, fits the labels, and puts its coefficients on that scale.
"""

from dataclasses import replace
from typing import Any, TypeAlias, cast

import numpy as np

from arcsurv.active.sampling.labelled import FEWEST_EVENTS
from arcsurv.aft import AFTModel
from arcsurv.aft.distributions import DISTRIBUTIONS
from arcsurv.aft.model import check_intercept
from arcsurv.aft.results import AFTResults
from arcsurv.arrays import Ints
from arcsurv.checks import check_choice
from arcsurv.columns import Level, spell
from arcsurv.competing import CauseSpecificModel
from arcsurv.competing.cause_specific_results import CauseSpecificResults
from arcsurv.competing.causes import causes_in
from arcsurv.cox import RegCoxModel
from arcsurv.exceptions import ArcsurvError, first_few
from arcsurv.frame import Frame
from arcsurv.regression import AnyResults
from arcsurv.surv import Surv

StudyResults: TypeAlias = AnyResults | CauseSpecificResults

_NO_EFFECTS = 1e6  # a lambda that leaves a cause its baseline alone


class StudyModel:
    """Cox's model. Another model overrides what differs."""

    cause: Level | None = None
    on_log_time = False

    def served(self, y: Surv) -> Surv:
        """The single-event outcome that the sampling serves."""
        return y

    def can_fit(self, y: Surv, strata: Ints, n_strata: int) -> bool:
        """Whether labels that hold enough events meet any further need of the model."""
        return True

    def fit(self, frame: Frame, ties: str, options: dict[str, Any]) -> StudyResults:
        """Results on the labelled rows."""
        return RegCoxModel.from_frame(frame, ties=ties).fit(**options)

    def regression(self, fit: object) -> AnyResults:
        """The part of `fit`, or of an earlier model, that is about the served outcome."""
        return cast(AnyResults, fit)

    def hazard_slope(self, fit: AnyResults) -> float:
        """About how much the log hazard rises with the regression's x'beta + offset."""
        return 1.0


class AFTStudy(StudyModel):
    """An accelerated failure time model."""

    on_log_time = True

    def __init__(self, dist: str) -> None:
        self.dist = dist

    def can_fit(self, y: Surv, strata: Ints, n_strata: int) -> bool:
        """Each stratum has a scale, which needs events of its own."""
        events = np.bincount(strata[y.event], minlength=n_strata)
        return bool(events.min() >= FEWEST_EVENTS and y.stop.max() > 0)

    def fit(self, frame: Frame, ties: str, options: dict[str, Any]) -> StudyResults:
        y, notes = frame.y, []
        if (zero := y.stop == 0).any():  # one such label must not bring the study to a halt
            stand_in = y.stop[~zero].min() / 2
            y = Surv.from_clean(np.where(zero, stand_in, y.stop), y.event, y.start)
            notes.append(
                f"A time of 0 has no logarithm, so it counts as {stand_in:g}, half of the shortest "
                f"other time, for {first_few(frame.index[zero])}."
            )
        fit = AFTModel.from_frame(replace(frame, y=y), dist=self.dist).fit(**options)
        return fit.adjusted(notes=notes) if notes else fit

    def hazard_slope(self, fit: AnyResults) -> float:
        # An event brings one unit of information on a log hazard, whatever the distribution.
        loss = fit.model.loss
        per_event = fit.likelihood.diagonal.sum() / loss.weights[loss.event].sum()
        return -float(np.sqrt(per_event) / cast(AFTResults, fit).scales.mean())


class CauseStudy(StudyModel):
    """A Cox model for each of competing causes. The sampling serves one of them."""

    cause: Level

    def __init__(self, cause: Level) -> None:
        self.cause = cause

    def served(self, y: Surv) -> Surv:
        if any(spell(cause) == spell(self.cause) for cause in causes_in(y)):
            return y.for_cause(self.cause)
        return Surv.from_clean(y.stop, np.zeros(len(y), bool), y.start)

    def fit(self, frame: Frame, ties: str, options: dict[str, Any]) -> StudyResults:
        lams, priors = {}, {}
        for cause in causes_in(frame.y):
            own = spell(cause) == spell(self.cause)
            # Another cause may have too few events to cross-validate, or to estimate effects from.
            rare = not own and frame.y.for_cause(cause).event.sum() < FEWEST_EVENTS
            lams[cause] = _NO_EFFECTS if rare else options["lam"]
            priors[cause] = options.get("prior") if own else None
        options = options | {"lam": lams, "prior": priors}
        return CauseSpecificModel.from_frame(frame, ties=ties).fit(**options)

    def regression(self, fit: object) -> AnyResults:
        return fit[self.cause] if isinstance(fit, CauseSpecificResults) else super().regression(fit)


def study_model(name: str, cause: Level | None, frame: Frame) -> StudyModel:
    """The model of that name, if it suits the outcome of the study."""
    check_choice("model", name, ["cox", *DISTRIBUTIONS])
    if name != "cox":
        check_intercept(frame)
    outcome = frame.design.outcome
    kind = None if outcome is None else outcome.kind
    if kind == "interval":
        raise ArcsurvError(
            "A study's labels are exact or right-censored times, not intervals. Use "
            "Surv(time, status), or fit AFTModel to outcomes that are already known."
        )
    if cause is None:
        if kind == "causes":
            raise ArcsurvError(
                "The outcome has competing causes. Say with cause= which one the sampling is to "
                "serve; the labels and the results keep them all."
            )
        return StudyModel() if name == "cox" else AFTStudy(name)
    if kind == "single":
        raise ArcsurvError(
            "cause= needs an outcome with competing causes. Name the censoring value, as in "
            "Surv(time, status, censored=0): every other value is a cause."
        )
    if name != "cox":
        raise ArcsurvError(f"Competing causes get a Cox model each. Leave out model={name!r}.")
    return CauseStudy(cause)
