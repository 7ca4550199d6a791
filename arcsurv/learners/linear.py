"""Results of boosting: a linear score, and the curves of a Cox model on it."""

from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from arcsurv.arrays import Floats
from arcsurv.base import Model, counts_of
from arcsurv.cox.baseline import Baseline
from arcsurv.cox.hazards import ProportionalHazards
from arcsurv.frame import Frame
from arcsurv.metrics.harrell import harrell_c
from arcsurv.risk.likelihood import PartialLikelihood
from arcsurv.risk.riskset import RiskSets
from arcsurv.tables import Summary


class BoostingModel(Model):
    """A model whose score is turned into curves on its `risk_sets`."""

    risk_sets: RiskSets


class LinearResults(ProportionalHazards[BoostingModel]):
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
        "mean_offset": float,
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
        model: BoostingModel,
        options: dict[str, Any],
        beta: Floats,
        steps: int,
        how: str,
    ) -> None:
        super().__init__(model, options)
        self.beta, self.steps = beta, steps
        beta.flags.writeable = False
        self.facts = [*counts_of(model.frame), f"{steps} steps, {how}"]

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """The results that `save` wrote; the baseline of format 1 is at an offset of zero."""
        return super().from_state({"mean_offset": 0.0} | state)

    @property
    def params(self) -> pd.Series:
        """The coefficients on the data's scale; 0 for a column that no step chose."""
        return pd.Series(self.beta, self.design.names, name="coef", copy=True)

    @cached_property
    def concordance(self) -> float:
        """Harrell's C on the fitted rows."""
        frame = self.model.frame
        risks = self.eta_of(frame)[:, None]
        return float(harrell_c(frame.y, risks, frame.weights, frame.strata)[0])

    @cached_property
    def likelihood(self) -> PartialLikelihood:  # type: ignore[override]
        """The partial likelihood of the score, times `slope`."""
        return PartialLikelihood(self.model.risk_sets, self.log_ratio_of(self.model.frame))

    def log_ratio_of(self, frame: Frame) -> Floats:
        """`slope` times the score, less that of the mean row."""
        return self.slope * self.eta_of(frame)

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
