"""The Kaplan-Meier model: an outcome and its groups."""

from typing import Any, Generic, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from arcsurv.base import Model
from arcsurv.checks import check_choice
from arcsurv.curves.limits import CONF_TYPES
from arcsurv.formula import frame_of_groups
from arcsurv.kaplan_meier.groups import GroupResults
from arcsurv.kaplan_meier.results import KaplanMeierResults
from arcsurv.surv import Surv

ResultsT = TypeVar("ResultsT", bound=GroupResults)


class GroupModel(Model, Generic[ResultsT]):
    """An outcome and its groups, each of which gets curves of its own."""

    needs_events = False
    results_class: type[ResultsT]

    def __init__(
        self,
        y: Surv,
        groups: ArrayLike | None = None,
        *,
        weights: ArrayLike | None = None,
        cluster: ArrayLike | None = None,
        id: ArrayLike | None = None,
        missing: str = "drop",
        conf_type: str = "log",
    ) -> None:
        no_columns = np.empty((len(y) if isinstance(y, Surv) else 0, 0))
        super().__init__(
            y,
            no_columns,
            strata=groups,
            weights=weights,
            cluster=cluster,
            id=id,
            missing=missing,
            conf_type=conf_type,
        )

    @classmethod
    def from_formula(  # type: ignore[override]
        cls,
        formula: str,
        data: Any,
        *,
        weights: ArrayLike | None = None,
        id: ArrayLike | None = None,
        missing: str = "drop",
        conf_type: str = "log",
    ) -> Self:
        """Make a group of each combination of the right side's variables, in R's order.

        ``~ 1`` gives one curve, and ``~ trt + strata(site)`` tests `trt` within sites. `weights`
        and `id` are a column's name, or values.

        Examples
        --------
        >>> from arcsurv import datasets
        >>> km = KaplanMeier.from_formula("Surv(time, status) ~ 1", datasets.load_lung()).fit()
        >>> km.tidy()
               n  events  median  median_lower  median_upper
        all  228     165   310.0         285.0         363.0
        """
        frame = frame_of_groups(formula, data, weights=weights, id=id, missing=missing)
        return cls.from_frame(frame, conf_type=conf_type)

    def configure(self, conf_type: str = "log") -> None:
        self.conf_type = check_choice("conf_type", conf_type, CONF_TYPES)

    def fit(self, seed: int = 0, *, conf_type: str | None = None) -> ResultsT:
        """Estimate the curves, with the model's `conf_type` unless one is given.

        Nothing is random: `seed` is there because every model takes it.
        """
        chosen = self.conf_type if conf_type is None else conf_type
        options = {"conf_type": check_choice("conf_type", chosen, CONF_TYPES)}
        return self.results_class(self, options)


class KaplanMeier(GroupModel[KaplanMeierResults]):
    """One survival curve for each group, with no model for the hazard.

    Parameters
    ----------
    y : Surv
        The outcome, right-censored or (start, stop].
    groups : array-like, optional
        Each row's group.
    weights : array-like, optional
        Whole numbers count as repeated rows. Others are sampling weights, with robust variances.
    cluster : array-like, optional
        Rows that are not independent; variances are then robust.
    id : array-like, optional
        The subject, where one has several rows. With recurrent events, variances are robust.
    missing : {"drop", "raise"}
        What to do with rows that have a missing value.
    conf_type : {"log", "log-log", "plain"}
        The scale on which confidence limits are symmetric, as R's ``conf.type``.

    Examples
    --------
    >>> from arcsurv import Surv
    >>> y = Surv([1, 2, 3, 4, 5, 6], [1, 1, 0, 1, 1, 1])
    >>> KaplanMeier(y, list("aaabbb")).fit().curves.median().tolist()
    [2.0, 5.0]
    """

    results_class = KaplanMeierResults
