"""Cause-specific Cox models on several imputations."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from arcsurv.competing.cause_hazard import CauseHazardResults
from arcsurv.competing.cause_specific_results import CauseSpecificResults
from arcsurv.curves.pooled import PooledCurves
from arcsurv.marginal.pooled import PooledMarginalCurves
from arcsurv.regression.pooled.results import PooledResults

if TYPE_CHECKING:
    import pandas as pd
    from numpy.typing import ArrayLike

    from arcsurv.columns import Level
    from arcsurv.curves import Curves
    from arcsurv.frame import Frame
    from arcsurv.io import PathLike


class PooledCauseSpecificResults(CauseSpecificResults):
    """As `CauseSpecificResults`, with `PooledResults` for each cause and mean curves."""

    kind = "pooled_cause_specific"
    _fits: list[Any]

    @cached_property
    def fits(self) -> list[CauseSpecificResults]:
        """The results of each imputation."""
        imputations = []
        for own in zip(*(pooled.fits for pooled in self._fits)):
            results = CauseSpecificResults.__new__(CauseSpecificResults)
            shared = {name: vars(self)[name] for name in ("design", "options", "causes", "_facts")}
            vars(results).update(shared, _fits=list(own), _model=own[0]._model)
            imputations.append(results)
        return imputations

    @property
    def df(self) -> pd.DataFrame:
        """The coefficients' degrees of freedom, a column a cause."""
        return self._by_cause([fit.df for fit in self._fits], axis=1)

    @property
    def fmi(self) -> pd.DataFrame:
        """The coefficients' fractions of missing information, a column a cause."""
        return self._by_cause([fit.fmi for fit in self._fits], axis=1)

    def incidence_of(self, frame: Frame, cause: Level) -> Curves:
        return PooledCurves([fit.incidence_of(frame, cause) for fit in self.fits])

    def curves_of(self, frame: Frame) -> Curves:
        """Survival free of every cause."""
        return PooledCurves([fit.curves_of(frame) for fit in self.fits])

    def marginal_curves(
        self, variable: str, values: ArrayLike | None = None, *, cause: object = None
    ) -> Any:
        """As for one fit, pooled."""
        each = [fit.marginal_curves(variable, values, cause=cause) for fit in self.fits]
        return PooledMarginalCurves(each)

    @property
    def end_of_follow_up(self) -> float:
        return self.fits[0].end_of_follow_up

    def refit(self, frame: Frame, **changes: Any) -> Self:
        """Repeat the whole fit on other rows, which are imputed anew."""
        self._fits[0].require_imputation()
        return super().refit(frame, **changes)

    def save(self, path: PathLike, *, intervals: bool = False) -> None:
        """Write the results as JSON; `intervals` is as for `CoxResults.save`."""
        self._write(path, _fits=[fit.state(intervals) | {"design": None} for fit in self._fits])

    @classmethod
    def _restore_fit(cls, state: dict[str, Any]) -> Any:
        return PooledResults.from_state(state | {"of": CauseHazardResults})
