"""The Cox model of one cause's hazard, which reads outcomes that have causes."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from arcsurv.columns import Level
from arcsurv.competing.causes import name_of
from arcsurv.cox import CoxResults, RegCoxModel
from arcsurv.frame import Frame
from arcsurv.regression.job import Job
from arcsurv.solver.penalty import PenaltyFactory
from arcsurv.surv import Surv


def censor_others(frame: Frame, cause: Level) -> Frame:
    """The frame in which `cause` is the event, and every other cause a censoring."""
    y = frame.y
    if y is None or y.causes is None:
        return frame
    event = np.asarray(y.cause == y.causes.index(cause) + 1)
    return replace(frame, y=Surv.from_clean(y.stop, event, y.start))


class CauseHazardResults(CoxResults):
    """Cox results for one cause.

    Their survival curves are those of a world without the other causes, so one minus them is no
    risk: `CauseSpecificResults.incidence_curves` gives that.
    """

    kind = "cause_hazard"
    saved: ClassVar[dict[str, type]] = CoxResults.saved | {"event": object}

    @cached_property
    def event(self) -> Level:
        """The cause whose hazard this is."""
        return self.model.settings["cause"]

    @property
    def title(self) -> str:
        return f"Cox model for the hazard of {name_of(self.event)} ({self.ties.capitalize()} ties)"

    def frame_of(self, newdata: Any, **needs: bool) -> Frame:
        return censor_others(super().frame_of(newdata, **needs), self.event)


class CauseHazardModel(RegCoxModel):
    """The Cox model in which the setting `cause` is the event."""

    results_class = CauseHazardResults
    penalised_by_default = False

    def _take(self, frame: Frame, settings: dict[str, Any]) -> None:
        super()._take(censor_others(frame, settings["cause"]), settings)

    def configure(self, ties: str = "efron", cause: Level | None = None, **unknown: Any) -> None:
        super().configure(ties, **unknown)

    def _job(
        self, penalty: str | PenaltyFactory, standardize: bool, curvature: str, tol: float
    ) -> Job:
        job = super()._job(penalty, standardize, curvature, tol)
        return replace(job, whose=f" of {name_of(self.settings['cause'])}")
