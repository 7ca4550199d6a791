"""The baseline and curves of any linear predictor under proportional hazards."""

from functools import cached_property

import numpy as np

from arcsurv.arrays import Floats
from arcsurv.base import ModelT
from arcsurv.cox.baseline import Baseline
from arcsurv.curves import Curves, ProportionalCurves, last_times
from arcsurv.frame import Frame
from arcsurv.marginal.influence import HazardInfluence, MeanInfluence
from arcsurv.regression.predictor import LinearPredictor
from arcsurv.risk.likelihood import PartialLikelihood


class ProportionalHazards(LinearPredictor[ModelT]):
    """Results whose hazard is a baseline times the exponential of `log_ratio_of` a row."""

    likelihood: PartialLikelihood  # at the fitted rows' log ratios

    def log_ratio_of(self, frame: Frame) -> Floats:
        """The log of each row's hazard over the mean row's."""
        return self.eta_of(frame)

    @cached_property
    def baseline(self) -> Baseline:
        """The hazard of the mean row."""
        frame, sets = self.model.frame, self.likelihood.sets
        follow_up = last_times(frame.y.stop, frame.strata, frame.n_strata)
        return Baseline(sets.time, sets.stratum, self.likelihood.log_hazard, follow_up)

    def curves_of(self, frame: Frame) -> Curves:
        """exp(-H(t) x the hazard ratio), with each row's covariates held fixed over time."""
        steps, log_ratio = self.baseline.steps, self.log_ratio_of(frame)
        return ProportionalCurves(
            frame.source_index, frame.positions, steps, frame.strata, log_ratio
        )

    def mean_influence(self, frame: Frame, shares: Floats) -> MeanInfluence:
        """Through the baseline as well as the coefficients."""
        return HazardInfluence([self], np.ones(1, bool), frame, shares)
