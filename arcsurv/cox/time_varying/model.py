"""What changes in a Cox model when its formula has tt() terms."""

from functools import cached_property
from typing import Any

import numpy as np

from arcsurv.arrays import Bools, Floats
from arcsurv.cox.time_varying.likelihood import TimeVaryingLikelihood
from arcsurv.cox.time_varying.loss import StandIn, TimeVaryingLoss
from arcsurv.cox.time_varying.results import TimeVaryingCoxResults
from arcsurv.exceptions import ArcsurvError
from arcsurv.linalg.in_memory import InMemoryMatrix
from arcsurv.regression import RegressionModel


class WithTimeEffects(RegressionModel[Any]):
    """The loss and the matrix of a Cox model with tt() terms."""

    results_class = TimeVaryingCoxResults
    takes_time_effects, takes_copies = True, False
    ties: str

    @cached_property
    def untimed_center(self) -> Floats:
        """The mean row, before any column is multiplied by its function of time."""
        return np.average(self.frame.untimed, axis=0, weights=self.frame.weights)

    @cached_property
    def loss(self) -> TimeVaryingLoss:
        """Minus the log partial likelihood."""
        if not self.frame.y.event.any():
            raise ArcsurvError("These rows hold no event, so there is nothing to fit.")
        likelihood = TimeVaryingLikelihood.of(self.frame, self.ties == "efron", self.untimed_center)
        return TimeVaryingLoss(likelihood, StandIn.of(likelihood), self.untimed_center)

    @cached_property
    def offset(self) -> Floats:
        """The loss holds the offset itself."""
        return np.zeros(len(self.frame))

    @cached_property
    def covariates(self) -> InMemoryMatrix:
        """The stand-in for the design."""
        return InMemoryMatrix.of(self.loss.stand_in.X, self.frame.weights)

    def held_out_concordance(self, rows: Bools, etas: Floats) -> Floats:
        """Refused: a row has no one linear predictor to be ranked by."""
        raise ArcsurvError("With tt(), lambda is chosen by deviance. Leave scoring= out.")
