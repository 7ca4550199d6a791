"""BoostCI: componentwise gradient boosting of a smoothed Uno's C (Mayr and Schmid, 2014)."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from arcsurv.checks import check_count, check_number, check_running
from arcsurv.cox import RegCoxModel
from arcsurv.learners.linear import BoostingModel, LinearResults
from arcsurv.learners.smooth_c import SmoothC
from arcsurv.learners.support import refuse_entry_and_offset, require_covariates
from arcsurv.linalg.in_memory import InMemoryMatrix
from arcsurv.progress import progress_bar
from arcsurv.risk.riskset import RiskSets

# The smoothed C bends by at most 0.2 along a standardised column, in units of sigma.
_DEFAULT_STEP, _LARGEST_STEP = 2.0, 1000.0


class BoostCIResults(LinearResults):
    """A BoostCI fit: `params`, `steps`, and what all results have. A higher score is worse."""

    kind = "boostci"
    title = "BoostCI"

    @cached_property
    def slope(self) -> float:  # type: ignore[override]
        """The coefficient of a Cox model on the score, from which the curves come."""
        frame = self.model.frame
        score = self.eta_of(frame)[:, None]
        cox = RegCoxModel(
            frame.y,
            pd.DataFrame(score, columns=["BoostCI's score"]),
            strata=frame.strata,
            weights=frame.weights,
        )
        return float(cox.fit(lam=0).beta[0])


class BoostCIModel(BoostingModel):
    """A linear score that is fitted for concordance, and assumes nothing of the hazard.

    Weights and strata are respected. Delayed entry and offsets are refused.

    Examples
    --------
    >>> from arcsurv.datasets import load_veteran
    >>> res = BoostCIModel.from_formula("Surv(time, status) ~ karno + age", load_veteran()).fit()
    >>> bool(res.params["karno"] < 0), round(res.concordance, 1)
    (True, 0.7)
    """

    def configure(self, **settings: Any) -> None:
        """Refuse what the smoothed C cannot respect."""
        super().configure(**settings)
        frame = self.frame
        require_covariates(frame, "BoostCI")
        refuse_entry_and_offset(frame, "BoostCI")
        self.risk_sets = RiskSets(frame.y, frame.strata, frame.weights, efron=True)

    def fit(
        self,
        steps: int = 200,
        *,
        learning_rate: float | None = None,
        sigma: float = 0.1,
        seed: int = 0,
        n_jobs: int = 1,
        progress: bool | None = None,
    ) -> BoostCIResults:
        """Boost from zero, each step along the column that best fits the gradient.

        Parameters
        ----------
        steps : int
            mboost's `mstop`.
        learning_rate : float, optional
            mboost's `nu`. A step of a given `nu` shrinks as the rows grow, so the default is
            2 x rows x sigma^2, with which `steps` means the same at any size.
        sigma : float
            The width of the sigmoid.
        seed, n_jobs
            As every model takes them. This fit draws nothing and uses one core.
        progress : bool, optional
        """
        options = {key: value for key, value in locals().items() if key != "self"}
        steps = check_count("steps", steps, 0)
        check_running(n_jobs, progress)
        unit = self.frame.weights.sum() * check_number("sigma", sigma, strict=True) ** 2
        if learning_rate is None:
            learning_rate = _DEFAULT_STEP * unit
        rate = check_number("learning_rate", learning_rate, 0, _LARGEST_STEP * unit, strict=True)
        columns, objective = (
            InMemoryMatrix.of(self.frame.verified().X, self.frame.weights),
            SmoothC(self.frame),
        )
        beta, score = np.zeros(columns.shape[1]), np.zeros(len(self.frame))  # in units of sigma
        with progress_bar(steps, "BoostCI", progress) as bar:
            for _ in range(steps):
                changes = rate / unit * columns.correlate(objective.gradient(score))
                j = int(np.abs(changes).argmax())
                beta[j] += changes[j]
                score += changes[j] * columns.column(j)
                bar.update(1)
        how = f"learning rate {rate:.4g}, sigma {sigma:g}"
        return BoostCIResults(self, options, sigma * columns.on_data_scale(beta), steps, how)
