"""Results of boosting: a linear score, and the curves of a Cox model on it."""

from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy import sparse

from arcsurv.arrays import Floats
from arcsurv.base import Model, Results, counts_of
from arcsurv.cox.baseline import Baseline
from arcsurv.curves import Curves, ProportionalCurves, last_times
from arcsurv.frame import Frame
from arcsurv.metrics.harrell import harrell_c
from arcsurv.risk.likelihood import PartialLikelihood
from arcsurv.tables import Summary


class LinearResults(Results):
    """A score x'beta + offset.

    Attributes
    ----------
    steps : int
        The boosting steps taken.
    slope : float
        The log hazard ratio of one unit of the score.
    """

    title: ClassVar[str]
    saved: ClassVar[dict[str, type]] = {
        "beta": np.ndarray,
        "center": np.ndarray,
        "steps": int,
        "slope": float,
        "baseline": Baseline,
        "concordance": float,
        "nobs": int,
        "n_events": int,
        "facts": list,
    }
    slope: float

    def __init__(
        self,
        model: Model,
        options: dict[str, Any],
        beta: Floats,
        steps: int,
        how: str,
    ) -> None:
        super().__init__(model, options)
        self.beta, self.steps = beta, steps
        self.center = model.frame.weights @ model.frame.X / model.frame.weights.sum()
        self.nobs, self.n_events = len(model.frame), int(model.frame.y.event.sum())
        self.facts = [*counts_of(model.frame), f"{steps} steps, {how}"]

    @property
    def params(self) -> pd.Series:
        """The coefficients on the data's scale; 0 for a column that no step chose."""
        return pd.Series(self.beta, self.design.names, name="coef", copy=True)

    @cached_property
    def concordance(self) -> float:
        """Harrell's C on the fitted rows."""
        frame = self.model.frame
        risks = self.centred_score(frame)[:, None]
        return float(harrell_c(frame.y, risks, frame.weights, frame.strata)[0])

    @cached_property
    def baseline(self) -> Baseline:
        """The hazard of the mean row, at an offset of zero."""
        frame, sets = self.model.frame, self.model.risk_sets
        likelihood = PartialLikelihood(sets, self.slope * self.centred_score(frame))
        follow_up = last_times(frame.y.stop, frame.strata, frame.n_strata)
        return Baseline(sets.time, sets.stratum, likelihood.log_hazard, follow_up)

    def centred_score(self, frame: Frame) -> Floats:
        """(x - mean x)'beta + offset. Unlike BLAS, these sums give equal rows equal scores."""
        if sparse.issparse(frame.X):
            return frame.X @ self.beta - self.center @ self.beta + frame.offset
        terms = ((frame.X[:, j] - self.center[j]) * self.beta[j] for j in np.flatnonzero(self.beta))
        return sum(terms, frame.offset.copy())

    def risk_of(self, frame: Frame) -> Floats:
        """x'beta + offset."""
        return self.centred_score(frame) + self.center @ self.beta

    def curves_of(self, frame: Frame) -> Curves:
        """exp(-H(t) exp(slope x score))."""
        eta = self.slope * self.centred_score(frame)
        return ProportionalCurves(
            frame.source_index, frame.positions, self.baseline.steps, frame.strata, eta
        )

    def summary(self) -> Summary:
        """The chosen columns with their coefficients and hazard ratios."""
        chosen = self.params[self.beta != 0]
        with np.errstate(over="ignore"):
            table = chosen.to_frame().assign(**{"hazard ratio": np.exp(self.slope * chosen)})
        return Summary(
            self.title,
            [*filter(None, [self.design.formula]), *self.facts],
            [table] if len(table) else [],
            [
                f"{len(chosen)} of {len(self.beta)} columns chosen",
                f"Concordance= {self.concordance:.3f} on the fitted rows",
            ],
            self.design.notes,
        )
